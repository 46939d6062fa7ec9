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

// Host is a machine that can be vouched for.
type Host struct {
	// Domain and UUID are empty for a machine that is no domain.
	Domain string
	UUID   string
	Source string
	State  State
	// Paused is set for a domain that is off, but would go on where it stopped.
	Paused bool
	// WasPaused is set for a domain that has been paused or restored at some time since it booted.
	WasPaused bool
	// Networks are the networks and devices that its NICs are on.
	Networks []string
	MACs     []string
	// Names has every form of every name, the best first.
	Names []Name
	// Addresses has the one that a node would most likely use first.
	Addresses []Address
	// Replaced are unexpired leases that a newer one has replaced.
	Replaced []Address
	// Rejected are the names and addresses that it claims in vain.
	Rejected []Rejection
	// Nodes are the Nodes that are this host, or may be. Relation tells which.
	Nodes []Node
	// Node is the Node that is this host, or nil. Of two, it is the live or else the newer one.
	Node *Node
	// Unread is why what is known of it may be incomplete, or empty.
	Unread string
	// Leased is set if a lease gives it one of its addresses, whatever else does too.
	Leased bool
	// Started is when it was powered on, and Renewed when it last took a lease.
	// Each is zero if that is not known, and neither bears on a verdict.
	Started, Renewed time.Time

	// Excluded is set if it is not in scope.
	Excluded Exclusion

	// label tells a physical machine from the others.
	label string
	// local is set for a domain on this machine, and guestUUID is the UUID that its guest sees.
	local     bool
	guestUUID string
	nics      []nic
	// bareMetalHosts are those that stand for it. otherCluster is set if one is another cluster's.
	bareMetalHosts []BareMetalHost
	otherCluster   string
	// givenLabels, or failing those leaseLabels, are the names by which --only knows a physical machine.
	givenLabels, leaseLabels []string
	// reservationLabels are what its reservations are called in their files.
	reservationLabels []string

	claimedNames []string
	// implied are the addresses that it may use, though nothing shows that it does.
	implied []Address
	// given are the addresses that it has by the administrator's word.
	given []netip.Addr
	// ownNodes are those of Nodes that are this host.
	ownNodes []Node
}

// Name is one form of a host's name.
type Name struct {
	Name   string
	Origin Origin

	rank rank
}

// IsGiven reports whether the administrator gave this very name. One that nodevouch derives from it is only claimed.
func (n Name) IsGiven() bool { return n.Origin.IsGiven() && n.rank != rankDerived }

// Address is a host's address, on the NIC with the given MAC.
type Address struct {
	Addr   netip.Addr
	MAC    string
	Origin Origin
}

// Rejection is a name or an address that does not count.
type Rejection struct {
	// Value may be any text that a guest sent.
	Value  string
	Origin Origin
	Why    string

	isAddress bool
}

// IsAddress tells an address from a name, which a guest may have written as one.
func (s Rejection) IsAddress() bool { return s.isAddress }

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

// HowToStart is the fix for a host that is off.
func (h *Host) HowToStart() string {
	switch {
	case h.Domain == "":
		return "power on its BareMetalHost"
	case h.Paused:
		return "it is paused, so resume it: " + h.StartCommand()
	}
	return "start it, for example with: " + h.StartCommand()
}

// StartCommand is the command that HowToStart names, or empty.
func (h *Host) StartCommand() string {
	switch {
	case h.Domain == "":
		return ""
	case h.Paused:
		return "virsh resume " + ShellWord(h.Domain)
	}
	return "virsh start " + ShellWord(h.Domain)
}

// ClaimedNames are all that it claims, each as its record has it. An excluded domain has no other.
func (h *Host) ClaimedNames() []string { return slices.Sorted(slices.Values(h.claimedNames)) }

// Name finds a canonical name among the host's. Each of its addresses is a name too.
func (h *Host) Name(name string) (Name, bool) {
	for _, n := range h.Names {
		if n.Name == name {
			return n, true
		}
	}
	addr, isAddress := asAddress(name)
	if !isAddress {
		return Name{}, false
	}
	held, ok := h.Address(addr)
	if !ok {
		return Name{}, false
	}
	if h.WasGiven(addr) && !held.Origin.IsGiven() {
		held.Origin = FromReservation
	}
	return Name{Name: name, Origin: held.Origin}, true
}

// Address finds addr among the host's, by a replaced lease too.
func (h *Host) Address(addr netip.Addr) (Address, bool) {
	for _, list := range [][]Address{h.Addresses, h.Replaced, h.implied} {
		for _, a := range list {
			if a.Addr == addr {
				return a, true
			}
		}
	}
	return Address{}, false
}

// Holds reports whether addr is the host's, by a replaced lease too.
func (h *Host) Holds(addr netip.Addr) bool {
	_, ok := h.Address(addr)
	return ok
}

// WasGiven reports whether addr is the host's by the administrator's word, and
// not only by a guest's.
func (h *Host) WasGiven(addr netip.Addr) bool { return slices.Contains(h.given, addr) }

// HasMAC reports whether one of the host's NICs has mac, however it is written.
func (h *Host) HasMAC(mac string) bool {
	return slices.Contains(h.MACs, CanonicalMAC(mac))
}

// HasUUID reports whether uuid is the domain's, however it is written, in libvirt or as its guest sees it.
func (h *Host) HasUUID(uuid string) bool { return slices.Contains(h.guestUUIDs(), uuidKey(uuid)) }

// guestUUIDs are the keys of those that its guest may report. Some firmware and kernels
// read the first three fields in the other byte order.
func (h *Host) guestUUIDs() []string {
	if h.UUID == "" {
		return nil
	}
	own, seen := uuidKey(h.UUID), uuidKey(h.guestUUID)
	return []string{own, seen, swapUUID(own), swapUUID(seen)}
}

// canCompareUUID is false for a kubelet without firmware tables, as on s390x. That
// reports its machine-id, which has no hyphens.
func (h *Host) canCompareUUID(n Node) bool { return h.UUID != "" && dashedUUID.MatchString(n.UUID) }

func (h *Host) isUnjoined() bool {
	return h.isDomain() && h.inScope() && (h.State == Running || h.Paused) && h.Node == nil
}

func (h *Host) isDomain() bool { return h.Domain != "" }

func (h *Host) inScope() bool { return h.Excluded.Why == "" }

func (h *Host) hasName(name string) bool {
	_, ok := h.Name(name)
	return ok
}

func (h *Host) addNIC(card NIC, nets []*network) {
	card.MAC = CanonicalMAC(card.MAC)
	if card.MAC == "" {
		return
	}
	h.nics = append(h.nics, nic{NIC: card, nets: nets})
	h.MACs = appendNew(h.MACs, card.MAC)
	for _, n := range nets {
		h.Networks = appendNew(h.Networks, n.Name)
	}
	if link := cmp.Or(card.Network, card.Device); len(nets) == 0 && link != "" {
		h.Networks = appendNew(h.Networks, link)
	}
}

// networks are those that its NICs are on.
func (h *Host) networks() (nets []*network) {
	for _, card := range h.nics {
		nets = append(nets, card.nets...)
	}
	return nets
}

// isOnBridge reports whether it is a domain on a bridge of this machine.
func (h *Host) isOnBridge(name string) bool {
	return h.local && slices.ContainsFunc(h.nics, func(card nic) bool { return card.bridge() == name })
}

func (h *Host) hasNICOn(n *network) bool { return slices.ContainsFunc(h.nics, n.carries) }

// isOn reports whether the records of a network or a file can be about h.
func (h *Host) isOn(n *network) bool { return n.isFile() || !h.isDomain() && n.chosen || h.hasNICOn(n) }
