package inventory

import (
	"cmp"
	"net/netip"
	"slices"
	"time"
)

// State says whether a host runs.
type State string

// The states of a host.
const (
	Running State = "running"
	// Off is every other state of a domain, paused too, and a BareMetalHost
	// that is powered off.
	Off State = "off"
	// Unknown is the state of a physical machine whose power nothing reports.
	Unknown State = "unknown"
)

// Origin says where a name or an address came from.
type Origin string

// The origins of names and addresses.
const (
	FromFlag        Origin = "flag"
	FromReservation Origin = "reservation"
	FromDNS         Origin = "dns"
	FromDomain      Origin = "domain"
	FromLease       Origin = "lease"
	// FromNode names count for serving CSRs only.
	FromNode Origin = "node"
)

// Administrator reports whether o is one that no guest can choose.
func (o Origin) Administrator() bool {
	return o == FromFlag || o == FromReservation || o == FromDNS || o == FromDomain
}

// Host is a machine that can be vouched for.
type Host struct {
	// Domain and UUID are empty for a machine that is no domain.
	Domain string
	UUID   string
	Source string
	State  State
	// Networks are the networks and devices that its NICs are on.
	Networks []string
	MACs     []string
	// Names has every form of every name, the best first.
	Names []Name
	// Addresses has the one that a node would most likely use first.
	Addresses []Address
	// Replaced are unexpired leases that a newer one has replaced.
	Replaced []Address
	// SetAside are the names and addresses that it claims in vain.
	SetAside []SetAside
	// Nodes are the Nodes that have one of its names or report its UUID.
	Nodes []Node
	// Unread is why what is known of it may be incomplete, or empty.
	Unread string
	// Leased is set if a lease gives it one of its addresses, whatever else does too.
	Leased bool
	// Started is when it was powered on, and Renewed when it last took a lease.
	// Each is zero if that is not known, and neither bears on a verdict.
	Started, Renewed time.Time

	// label tells a machine that is no domain from the others.
	label string
	given []netip.Addr
}

// Name is one form of a host's name.
type Name struct {
	Name   string
	Origin Origin
}

// Address is a host's address, on the NIC with the given MAC.
type Address struct {
	Addr   netip.Addr
	MAC    string
	Origin Origin
}

// SetAside is a name or an address that does not count.
type SetAside struct {
	// Value may be any text that a guest sent.
	Value  string
	Origin Origin
	Why    string
}

// ID is what --host takes to mean this host: its domain, else its MAC. If
// neither is known, it is the word MAC, for the reader to fill in.
func (h *Host) ID() string {
	if h.Domain == "" && len(h.MACs) > 0 {
		return h.MACs[0]
	}
	return cmp.Or(h.Domain, "MAC")
}

// String names the host in messages.
func (h *Host) String() string {
	if h.Domain == "" {
		return "host " + h.label
	}
	return "domain " + h.Domain
}

// Name finds a canonical name among the host's.
func (h *Host) Name(name string) (Name, bool) {
	for _, n := range h.Names {
		if n.Name == name {
			return n, true
		}
	}
	return Name{}, false
}

// Holds reports whether addr is the host's, by a replaced lease too.
func (h *Host) Holds(addr netip.Addr) bool {
	is := func(a Address) bool { return a.Addr == addr }
	return slices.ContainsFunc(h.Addresses, is) || slices.ContainsFunc(h.Replaced, is)
}

// WasGiven reports whether addr is the host's by the administrator's word, and
// not only by a lease.
func (h *Host) WasGiven(addr netip.Addr) bool { return slices.Contains(h.given, addr) }

// HasMAC reports whether one of the host's NICs has mac, however it is written.
func (h *Host) HasMAC(mac string) bool {
	return slices.Contains(h.MACs, CanonicalMAC(mac))
}

// HasUUID reports whether uuid is the domain's, however it is written.
func (h *Host) HasUUID(uuid string) bool {
	return h.UUID != "" && uuidKey(h.UUID) == uuidKey(uuid)
}

// Resembles reports whether n says that it runs on this host: by the UUID or,
// where none can be compared, by an address. A kubelet without firmware tables,
// as on s390x, reports its machine-id, which has no hyphens.
func (h *Host) Resembles(n Node) bool {
	if h.HasUUID(n.UUID) {
		return true
	}
	canCompare := h.UUID != "" && dashedUUID.MatchString(n.UUID)
	return !canCompare && slices.ContainsFunc(n.Addrs, h.Holds)
}
