package metal3

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// This file says when an entry goes. That a record of it has lapsed is never enough.

// removes notes the reason, if there is one.
func (t *target) removes(value, why string) bool {
	removal := fmt.Sprintf("%s goes, as %s", value, why)
	if why != "" && !slices.Contains(t.removals, removal) {
		t.removals = append(t.removals, removal)
	}
	return why != ""
}

// removesAddress takes the card that the object has the address on, if it says.
func (t *target) removesAddress(text, mac string) bool {
	addr := parseIP(text)
	if !addr.IsValid() || t.ownNodeReports(addr) {
		return false
	}
	a := inventory.Address{Addr: addr, MAC: inventory.CanonicalMAC(mac)}
	if mac == "" {
		a.MAC = t.cardOf(addr)
	}
	return t.removes(text, t.whyAddressGoes(a))
}

// ownNodeReports counts a Node that may be this host, unless it is known to run on another.
func (t *target) ownNodeReports(addr netip.Addr) bool {
	isOwn := func(n inventory.Node) bool {
		runsOn, located := t.Inventory.HostOf(n.Name)
		return t.host.Relation(n.Name) != inventory.IsNot && (!located || runsOn == t.host)
	}
	return t.host.State != inventory.Off && slices.ContainsFunc(t.Inventory.NodesAt(addr), isOwn)
}

// cardOf returns the MAC that the host has or had an address on, or "".
func (t *target) cardOf(addr netip.Addr) string {
	for _, a := range slices.Concat(t.host.Addresses, t.host.Replaced) {
		if a.Addr == addr {
			return a.MAC
		}
	}
	// An actuator may list more than the Node does, such as a tunnel's address. That calls for no fight.
	if len(t.host.MACs) == 1 && !t.settled {
		return t.host.MACs[0]
	}
	return ""
}

func (t *target) whyAddressGoes(a inventory.Address) string {
	ours := t.isOurs(ipEntry(a.Addr))
	other := t.newHolder(a.Addr, ours)
	if other != nil {
		return "it now belongs to " + other.String()
	}
	successor := slices.IndexFunc(t.addrs, func(o inventory.Address) bool {
		return sameSlot(o, a) || ours && a.MAC == "" && o.Addr.Is4() == a.Addr.Is4()
	})
	switch {
	case successor >= 0 && t.addrs[successor].Addr == a.Addr:
	case successor >= 0 && t.isReported(t.addrs[successor]) && (ours || t.hasLiveNode()):
		return fmt.Sprintf("Node %s reports %s", t.host.Node.Name, t.addrs[successor].Addr)
	case successor >= 0 && ours:
		return fmt.Sprintf("%s now has %s", t.host, t.addrs[successor].Addr)
	case ours && !t.nodeLeavesRoomFor(a):
		return fmt.Sprintf("Node %s reports %s", t.host.Node.Name, t.reported[0])
	}
	return ""
}

// newHolder returns the other host that has an address now, or nil. What somebody else wrote
// may be a static address, so it does not give way to a record that may be unused.
func (t *target) newHolder(addr netip.Addr, ours bool) *inventory.Host {
	isOff := t.host.State == inventory.Off
	isOther := func(h *inventory.Host) bool { return t.areTwo(t.host, h) || isOff && h != t.host }
	for _, node := range t.Inventory.NodesAt(addr) {
		other, located := t.Inventory.HostOf(node.Name)
		if located && node.Alive && isOther(other) && other.Relation(node.Name) == inventory.Is && !t.floats(addr) {
			return other
		}
	}
	other, owned := t.Inventory.Owner(addr)
	// One that is known only by its DUID may be this host's other half.
	if !owned || !isOther(other) || other.Unread != "" || len(other.MACs) == 0 {
		return nil
	}
	record, current := addressOf(other, addr)
	// An administrator says which address a host should have. A guest's word shows one that it took.
	taken := !record.Origin.Administrator()
	switch {
	case !current:
	case ours:
		return other
	case other.State == inventory.Off:
	case isOff && (taken || !t.seemsUnused(other, record)):
		return other
	case taken && !reportsOnlyOthers(other, addr):
		return other
	}
	return nil
}

// reportsOnlyOthers is true if a host's live Node has addresses, and not this one.
func reportsOnlyOthers(host *inventory.Host, addr netip.Addr) bool {
	n := host.Node
	return n != nil && n.Alive && len(n.Addrs) > 0 && !slices.Contains(n.Addrs, addr)
}

// seemsUnused reports whether a host's Node, its lease or its inspection has another address
// in the place of one that it was given.
func (x *index) seemsUnused(host *inventory.Host, given inventory.Address) bool {
	best := slices.IndexFunc(host.Addresses, func(a inventory.Address) bool { return sameSlot(a, given) })
	if host.Addresses[best] != given || reportsOnlyOthers(host, given.Addr) {
		return true
	}
	b := x.metal[host]
	return b != nil && slices.ContainsFunc(b.NICs, func(n NIC) bool {
		found := n.address()
		isOurs := slices.Contains(b.Written, ipEntry(found.Addr))
		return found.Addr.IsValid() && found.Addr != given.Addr && sameSlot(found, given) && !isOurs
	})
}

// removesName is told whether the entry takes the only place that the object has for a name.
func (t *target) removesName(entry MachineAddress, onlyPlace bool) bool {
	name, node := entry.Address, t.host.Node
	var why string
	switch {
	case name == "" || name == t.name || node != nil && name == node.Name:
	case !t.isOurs(entry):
		if onlyPlace && t.hasLiveNode() && t.name != "" {
			why = "the Node is named " + node.Name
		}
	case node != nil && t.host.State != inventory.Off:
		why = "the Node is named " + node.Name
	case t.name != "":
		why = "the kubelet asks for " + t.name
	default:
		why = t.whoseName(name)
	}
	return t.removes(name, why)
}

// whoseName says that a name has become another host's, or nothing.
func (t *target) whoseName(name string) string {
	hosts := t.Inventory.Lookup(name, true)
	if len(hosts) != 1 || !t.areTwo(t.host, hosts[0]) {
		return ""
	}
	// Any guest can claim a name, so that alone takes none away.
	theirs, _ := hosts[0].Name(name)
	if !theirs.Origin.Administrator() && !t.vouched[name] && hosts[0].Relation(name) != inventory.Is {
		return ""
	}
	return "it now belongs to " + hosts[0].String()
}
