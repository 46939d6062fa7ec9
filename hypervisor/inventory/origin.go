package inventory

// Origin says on whose word a host has a name or an address.
type Origin string

// The origins of names and addresses.
const (
	FromFlag        Origin = "flag"
	FromReservation Origin = "reservation"
	FromDNS         Origin = "dns"
	FromDomain      Origin = "domain"
	FromLease       Origin = "lease"
	// FromNode is the name of a Node that is this host.
	FromNode Origin = "node"
	// FromApprove is a statement that `nodevouch approve` has stored.
	FromApprove Origin = "approve"
	// FromResolver is a name that the resolver points at the host's addresses.
	FromResolver Origin = "resolver"
	// FromWire is an address that the domain answers for, from its own bridge port.
	FromWire Origin = "wire"
	// FromSLAAC is the IPv6 address that follows from a remote domain's MAC.
	FromSLAAC Origin = "slaac"
)

// rank orders claims to one name or address. The lowest number wins.
type rank int

const (
	rankStated rank = iota + 1
	rankReserved
	rankLeased
	rankResolved
	rankAnswered
	rankNode
	// rankForgeable is a lease that has only a DUID, which any guest can send.
	rankForgeable
)

// worth is what an origin's word counts for.
type worth struct {
	rank rank
	// phrase completes "it has the name from ...".
	phrase string
}

// worths is the one table of evidence.
var worths = map[Origin]worth{
	FromFlag:        {rankStated, "--host"},
	FromApprove:     {rankStated, "nodevouch approve"},
	FromReservation: {rankReserved, "its reservation"},
	FromDomain:      {rankReserved, "its libvirt name"},
	FromDNS:         {rankReserved, "a DNS entry"},
	FromLease:       {rankLeased, "its lease"},
	FromResolver:    {rankResolved, "the resolver"},
	FromWire:        {rankAnswered, "its answer on the wire"},
	FromSLAAC:       {rankAnswered, "its MAC, by SLAAC"},
	FromNode:        {rankNode, "its Node"},
}

// IsGiven reports whether o is one that no guest can choose.
func (o Origin) IsGiven() bool {
	w, known := worths[o]
	return known && w.rank <= rankReserved
}

// Phrase puts the origin into words, as in "named by its reservation".
func (o Origin) Phrase() string {
	if w, known := worths[o]; known {
		return w.phrase
	}
	return "its " + string(o)
}

// fact is what every claim has: whom it is about, on whose word, and where that was read.
type fact struct {
	// m is nil if it is about no known machine.
	m *Host
	// net is nil if it holds on every network.
	net    *network
	origin Origin
	// lease is set where the origin is one.
	lease *Lease
}

func (f fact) rank() rank {
	if f.lease != nil && f.lease.isForgeable() {
		return rankForgeable
	}
	return worths[f.origin].rank
}
