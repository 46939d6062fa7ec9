package inventory

import (
	"cmp"
	"crypto/x509"
	"errors"
	"net/netip"
	"time"
)

// QueryKind says who is asked, and for what.
type QueryKind int

// The kinds of query.
const (
	// AddressesOf asks the resolver for a node's name. A wildcard's answer is none.
	AddressesOf QueryKind = iota + 1
	// NamesOf asks the resolver for an address.
	NamesOf
	// ClusterAddresses asks the resolver for an api or apps name.
	ClusterAddresses
	// WhoAnswers asks the wire who accepts or refuses a TCP connection to an address.
	WhoAnswers
	// KubeletAt makes a TLS handshake with the kubelet's port of an address.
	KubeletAt
)

// Query has a Name or an Addr.
type Query struct {
	Kind QueryKind
	Name string
	Addr netip.Addr
}

// Compare puts queries in a fixed order.
func (q Query) Compare(o Query) int {
	return cmp.Or(cmp.Compare(q.Kind, o.Kind), cmp.Compare(q.Name, o.Name), q.Addr.Compare(o.Addr))
}

// Result is what the resolver or the wire said. Its time is in its QueryStatus, so that
// two results that say the same are equal.
type Result struct {
	Query
	// Names and Addrs are the resolver's. The names are in its order.
	Names []string
	Addrs []netip.Addr
	// MAC answered on Bridge, which has learnt that MAC on Ports.
	MAC, Bridge string
	Ports       []string
	// Handshake is all that a query of the kind KubeletAt has. It has one however the handshake ended.
	Handshake *Handshake
}

// QueryStatus says how a query last ended.
type QueryStatus struct {
	// At is when it ended, by this machine's clock.
	At time.Time
	// Since is when it first ended that way, with no other result and no long gap up to At.
	Since time.Time
	// Fresh is set if its answer is new enough to back an approval.
	Fresh bool
	// None says why there is no answer, if there is none.
	None string
	// Failed is set if that is because nobody could be asked.
	Failed bool
}

// QueryStatuses has each query that has ended at least once.
type QueryStatuses = map[Query]QueryStatus

// Outcome says how far a handshake got.
type Outcome int

// The outcomes of a handshake.
const (
	// NoRoute means that nothing can be reached at the address.
	NoRoute Outcome = iota + 1
	// Refused means that the port is closed, or that the host's firewall rejects the connection.
	Refused
	// TimedOut means that the connection or the handshake got no answer.
	TimedOut
	// InternalError is the TLS alert of that name. A kubelet sends it while it has no certificate.
	InternalError
	// Broken means that the handshake failed in any other way.
	Broken
	// Completed means that the other end has the key of the first certificate that it showed.
	Completed
)

// Handshake is what a TLS handshake with one port showed.
type Handshake struct {
	Target  netip.AddrPort
	Outcome Outcome
	// Err is a clause that says why the handshake was not completed. It is nil if it was.
	Err error
	// Chain is not verified. Anyone can show any certificate, so it counts only if Err is nil.
	Chain []*x509.Certificate
	// Wire has the MAC, bridge and ports that answered, unless WireErr says why those are not known.
	Wire    Result
	WireErr error
}

// Kernel is what this machine's own kernel says of its links.
type Kernel struct {
	// Err is why it cannot be asked. The rest is then empty, unless KnowsOwn says that only its links
	// could not be listed. Own, DefaultGateways and Subnets are known then.
	Err      error
	KnowsOwn bool
	Bridges  []Bridge
	// Own are this machine's addresses, and DefaultGateways those of its default routes.
	Own, DefaultGateways []netip.Addr
	// Subnets are those in which this machine has an address, on any link.
	Subnets []netip.Prefix
	// Unplugged are the taps that are on no bridge.
	Unplugged []string
	// Heard are the neighbours that it has heard of unasked, by MAC. They are no evidence.
	Heard map[string][]netip.Addr
	// HeardOn has the same neighbours by the bridge port on which their MACs are.
	HeardOn map[string][]netip.Addr
}

// isForbidden reports whether this process may never ask the kernel, as under a unit without AF_NETLINK.
func (k Kernel) isForbidden() bool {
	_, isKnownProblem := errors.AsType[Problem](k.Err)
	return isKnownProblem
}

// ownErr is why this machine's addresses and routers are not known, if a later read may tell.
func (k Kernel) ownErr() error {
	if k.KnowsOwn || k.isForbidden() {
		return nil
	}
	return k.Err
}

// Bridge is a Linux bridge.
type Bridge struct {
	Name string
	// Addrs are this machine's, each with its subnet's length.
	Addrs []netip.Prefix
}

// Probes is what was found out by asking. A failed query is not a failed source: it holds up
// only what needs its result.
type Probes struct {
	Kernel Kernel
	// AsksDNS is set if a resolver may be asked, and AsksGuests if guests may.
	AsksDNS, AsksGuests bool
	// NoResolver is set if the resolver has failed, and has never answered. It then counts as none.
	NoResolver bool
	Results    []Result
}
