package inventory

// Origin says on whose word a host has a name or an address.
type Origin string

// The administrator gives names and addresses in these ways.
const (
	FromFlag Origin = "flag"
	// FromApprove is a manual entry that `nodevouch approve` has stored.
	FromApprove     Origin = "approve"
	FromReservation Origin = "reservation"
	// FromDNS is an entry in a hosts file, a zone file or libvirt's DNS.
	FromDNS    Origin = "dns"
	FromDomain Origin = "domain"
)

// A guest claims names and addresses in these ways.
const (
	FromLease Origin = "lease"
	// FromResolver is a name that the resolver points at the host's addresses.
	FromResolver Origin = "resolver"
	// FromWire is an address that the domain answers for, from its own bridge port.
	FromWire Origin = "wire"
	// FromSLAAC is the IPv6 address that follows from a remote domain's MAC.
	FromSLAAC Origin = "slaac"
	// FromNode is the name of a Node that is this host.
	FromNode Origin = "node"
)

// rank orders the claims to one name or address. The lowest number wins.
type rank int

const (
	rankManual rank = iota + 1
	rankReserved
	// rankDerived is a name that nodevouch makes of a given one. It and all below are claimed, not given.
	rankDerived
	rankLeased
	// rankForgeable is a lease that has only a DUID, which any guest can send.
	rankForgeable
	rankResolved
	rankAnswered
	rankNode
	// rankNone is that of a host with no claim, which is all that --allow-address gives it.
	rankNone
)

var origins = map[Origin]struct {
	rank rank
	// phrase completes "it has the name from ...".
	phrase string
}{
	FromFlag:        {rankManual, "--host"},
	FromApprove:     {rankManual, "nodevouch approve"},
	FromReservation: {rankReserved, "its reservation"},
	FromDomain:      {rankReserved, "its libvirt name"},
	FromDNS:         {rankReserved, "a DNS entry"},
	FromLease:       {rankLeased, "its lease"},
	FromResolver:    {rankResolved, "the resolver"},
	FromWire:        {rankAnswered, "its answer on the wire"},
	FromSLAAC:       {rankAnswered, "its MAC, by SLAAC"},
	FromNode:        {rankNode, "its Node"},
}

// IsGiven reports whether o is the administrator's word, which no guest can choose.
func (o Origin) IsGiven() bool {
	origin, known := origins[o]
	return known && origin.rank <= rankReserved
}

// Phrase puts the origin into words, as in "named by its reservation".
func (o Origin) Phrase() string {
	if origin, known := origins[o]; known {
		return origin.phrase
	}
	return "its " + string(o)
}
