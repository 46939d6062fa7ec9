package inventory

import (
	"cmp"
	"net/netip"
)

// QueryKind says who is asked, and for what.
type QueryKind int

// The kinds of question.
const (
	// AddressesOf asks the resolver for a node's name. A wildcard's answer is none.
	AddressesOf QueryKind = iota + 1
	// NamesOf asks the resolver for an address.
	NamesOf
	// ClusterAddresses asks the resolver for an api or apps name.
	ClusterAddresses
	// WhoAnswers asks the wire for an address.
	WhoAnswers
)

// Query has a Name or an Addr.
type Query struct {
	Kind QueryKind
	Name string
	Addr netip.Addr
}

// Compare puts questions in a fixed order.
func (q Query) Compare(o Query) int {
	return cmp.Or(cmp.Compare(q.Kind, o.Kind), cmp.Compare(q.Name, o.Name), q.Addr.Compare(o.Addr))
}

// Result is what the resolver or the wire said.
type Result struct {
	Query
	// Names and Addrs are the resolver's.
	Names []string
	Addrs []netip.Addr
	// MAC answered on Bridge, which has learnt that MAC on Ports.
	MAC, Bridge string
	Ports       []string
}

// QueryStatus is how a question stands that has been asked.
type QueryStatus struct {
	// Fresh is set if its answer is new enough to back an approval.
	Fresh bool
	// None says why there is no answer, if there is none.
	None string
	// Failed is set if that is because nobody could be asked.
	Failed bool
}

// QueryStatuses has each query that has ended at least once.
type QueryStatuses = map[Query]QueryStatus

// Kernel is what this machine's own kernel says of its links.
type Kernel struct {
	// Err is why it cannot be asked. The rest is then empty.
	Err     error
	Bridges []Bridge
	// Own are this machine's addresses, and DefaultGateways those of its default routes.
	Own, DefaultGateways []netip.Addr
	// Unplugged are the taps that are on no bridge.
	Unplugged []string
	// Heard are the neighbours that it has heard of unasked, by MAC. They are no evidence.
	Heard map[string][]netip.Addr
}

// Bridge is a Linux bridge.
type Bridge struct {
	Name string
	// Addrs are this machine's, each with its subnet's length.
	Addrs []netip.Prefix
}

// Probes is what was found out by asking. It only grants, and its failure
// makes no other source doubtful.
type Probes struct {
	Kernel Kernel
	// AsksDNS is set if one may be asked, and Probe if guests may.
	AsksDNS, AsksGuests bool
	// NoResolver is set if the resolver has failed, and has never answered. It then counts as none.
	NoResolver bool
	Results    []Result
}
