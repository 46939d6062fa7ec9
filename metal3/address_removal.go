package metal3

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// removesAddress reports whether an address is to go from the object, and notes why. mac is the card
// that the object has it on, if it says. hasVLANs is set if that card carries several interfaces.
func (t *target) removesAddress(text, mac string, hasVLANs bool) bool {
	a := inventory.Address{Addr: parseIP(text), MAC: inventory.CanonicalMAC(mac)}
	if !a.Addr.IsValid() || t.ownNodeReports(a.Addr) {
		return false
	}
	if mac == "" {
		a.MAC = t.cardOf(a.Addr)
	}
	if t.isOurs(ipEntry(a.Addr)) {
		return t.removes(text, t.whyOurAddressGoes(a))
	}
	if t.mayHaveLeft(a.Addr) && t.removes(text, t.whyAnotherHostGetsIt(a.Addr)) {
		return true
	}
	// Each VLAN has an address of its own, so the Node's replaces none of the others.
	return !hasVLANs && t.removes(text, t.whyNodeReplaces(a))
}

// mayHaveLeft reports whether another host's use of an address is enough to remove someone else's entry.
// It never is for what inspection found on a host that runs, since that may be a static address.
// A Machine's actuator only copies leases, so there it is enough that the host now has another.
// A paused domain comes back with its addresses, so it yields one only to the administrator's word.
func (t *target) mayHaveLeft(addr netip.Addr) bool {
	if t.host.Paused {
		owner, owned := t.Inventory.Owner(addr)
		return owned && owner.WasGiven(addr)
	}
	hasAnother := len(t.addrs) > 0 && !t.host.Holds(addr)
	return isShutOff(t.host) || t.ref.Kind == KindMachine && hasAnother
}

// isShutOff is false for a paused domain, which comes back with the addresses that it had.
func isShutOff(host *inventory.Host) bool { return host.State == inventory.Off && !host.Paused }

// ownNodeReports reports whether a Node that is this host, or may be, still uses an address.
func (t *target) ownNodeReports(addr netip.Addr) bool {
	isOwn := func(n inventory.Node) bool { return t.mayRunHere(n.Name) }
	return !isShutOff(t.host) && slices.ContainsFunc(t.Inventory.NodesAt(addr), isOwn)
}

// mayRunHere is false for a Node that is known to run on another host.
func (t *target) mayRunHere(node string) bool {
	if runsOn, located := t.Inventory.HostOf(node); located {
		return runsOn == t.host
	}
	return t.host.Relation(node) != inventory.IsNot
}

// cardOf returns the MAC that the host has or had an address on, or "".
func (t *target) cardOf(addr netip.Addr) string {
	if a, found := t.host.Address(addr); found {
		return a.MAC
	}
	// An actuator may list more than a linked Node does, such as a tunnel's address. It would only put that back.
	if len(t.host.MACs) == 1 && !t.settled {
		return t.host.MACs[0]
	}
	return ""
}

// replacement returns the address that the host has in the place of a: on the same card, and of the same family.
func (t *target) replacement(a inventory.Address) (inventory.Address, bool) {
	anyCardWillDo := a.MAC == "" && t.isOurs(ipEntry(a.Addr))
	for _, current := range t.addrs {
		if sameSlot(current, a) || anyCardWillDo && sameFamily(current, a) {
			return current, current.Addr != a.Addr
		}
	}
	return inventory.Address{}, false
}

// whyOurAddressGoes is for an address that nodevouch wrote. A record that merely lapses removes
// nothing, since the host may still use the address.
func (t *target) whyOurAddressGoes(a inventory.Address) string {
	if current, replaced := t.replacement(a); replaced {
		t.restsOn(t.host, current.Addr)
		return fmt.Sprintf("%s now has %s", t.host, current.Addr)
	}
	if !t.nodeLeavesRoomFor(a) {
		return fmt.Sprintf("Node %s reports %s", t.host.Node.Name, t.reported[0])
	}
	taken, isTaken := t.Inventory.AddressTaken(a.Addr, t.host)
	if !isTaken || t.host.Holds(a.Addr) {
		return ""
	}
	if owner, owned := t.Inventory.Owner(a.Addr); owned {
		t.restsOn(owner, a.Addr)
	}
	return "it is " + taken.Why
}

// whyNodeReplaces says that the host's own Node reports another address in the place of someone else's entry.
func (t *target) whyNodeReplaces(a inventory.Address) string {
	current, replaced := t.replacement(a)
	if !replaced || !t.isReported(current) || !t.nodeOutranksOthers() {
		return ""
	}
	t.restsOn(t.host, current.Addr)
	return fmt.Sprintf("Node %s reports %s", t.host.Node.Name, current.Addr)
}

// whyAnotherHostGetsIt names the new user of an address. If the entry stayed, OpenShift would
// link that host's Node to this host's Machine.
func (t *target) whyAnotherHostGetsIt(addr netip.Addr) string {
	user, found := t.otherUser(addr)
	if !found {
		return ""
	}
	t.restsOn(user, addr)
	return "it now belongs to " + user.String()
}

// otherUser returns the other host that is running with an address.
func (t *target) otherUser(addr netip.Addr) (*inventory.Host, bool) {
	owner, owned := t.Inventory.Owner(addr)
	if !owned || !t.isOtherRunningHost(owner) {
		return nil, false
	}
	return owner, t.uses(owner, addr)
}

// isOtherRunningHost is false for what may be another MAC or DUID of this same server, such as its bond's.
func (t *target) isOtherRunningHost(other *inventory.Host) bool {
	switch {
	case other == t.host, other.State == inventory.Off, other.Unread != "", len(other.MACs) == 0:
		return false
	case t.areTwo(t.host, other):
		return true
	}
	// No bond of a server that is off is in use, but its last lease may still be there under its name.
	return isShutOff(t.host) && !t.goesByOurName(other)
}

// goesByOurName reports whether another host has the object's name, or claims it in vain.
func (t *target) goesByOurName(other *inventory.Host) bool {
	has := slices.ContainsFunc(other.Names, func(n inventory.Name) bool { return t.hadName(n.Name) })
	return has || slices.ContainsFunc(other.Rejected, func(r inventory.Rejection) bool { return t.hadName(r.Value) })
}

// uses is false for an unused record: the host's live Node, a better record or its inspection has another address.
func (x *index) uses(host *inventory.Host, addr netip.Addr) bool {
	if node := host.Node; node != nil && node.Alive {
		return slices.Contains(node.Addrs, addr)
	}
	record, _ := host.Address(addr)
	best := slices.IndexFunc(host.Addresses, func(a inventory.Address) bool { return sameSlot(a, record) })
	if best < 0 || host.Addresses[best].Addr != addr {
		return false
	}
	b := x.metal[host]
	if b == nil || !record.Origin.IsGiven() || host.Leased {
		return true
	}
	inspected := b.Facts().InspectedAddrs
	return !slices.ContainsFunc(b.NICs, func(n NIC) bool {
		found := n.address()
		return found.Addr != addr && sameSlot(found, record) && slices.Contains(inspected, found.Addr)
	})
}
