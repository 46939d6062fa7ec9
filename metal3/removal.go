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

// removesAddress takes the card that the object has the address on, if it says. It is told whether
// that card carries several interfaces, such as VLANs, each with an address of its own.
func (t *target) removesAddress(text, mac string, sharesCard bool) bool {
	addr := parseIP(text)
	if !addr.IsValid() || t.ownNodeReports(addr) {
		return false
	}
	a := inventory.Address{Addr: addr, MAC: inventory.CanonicalMAC(mac)}
	if mac == "" {
		a.MAC = t.cardOf(addr)
	}
	return t.removes(text, t.whyAddressGoes(a, sharesCard))
}

// ownNodeReports counts a Node that may be this host, unless it is known to run on another.
// What a silent one last said does not count once the host has left the address to another guest.
func (t *target) ownNodeReports(addr netip.Addr) bool {
	owner, owned := t.Inventory.Owner(addr)
	// The inventory lets a guest's word win against a Node only if that Node's host has moved on.
	hasLeft := owned && t.areTwo(t.host, owner) && !owner.WasGiven(addr)
	isOwn := func(n inventory.Node) bool {
		runsOn, located := t.Inventory.HostOf(n.Name)
		isStale := hasLeft && located && !n.Alive
		return t.host.Relation(n.Name) != inventory.IsNot && (!located || runsOn == t.host) && !isStale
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

func (t *target) whyAddressGoes(a inventory.Address, sharesCard bool) string {
	ours := t.isOurs(ipEntry(a.Addr))
	other := t.newHolder(a.Addr, ours)
	if other != nil {
		t.queries = append(t.queries, t.Inventory.QueriesBehind(other, nil, []netip.Addr{a.Addr})...)
		return "it now belongs to " + other.String()
	}
	successor := slices.IndexFunc(t.addrs, func(o inventory.Address) bool {
		return sameSlot(o, a) || ours && a.MAC == "" && o.Addr.Is4() == a.Addr.Is4()
	})
	switch {
	case successor >= 0 && t.addrs[successor].Addr == a.Addr:
	case successor >= 0 && t.isReported(t.addrs[successor]) && (ours || t.hasLiveNode() && !sharesCard):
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
	// A MAC that goes by this object's name may be the server's own bond.
	isOther := func(h *inventory.Host) bool { return t.areTwo(t.host, h) || isOff && h != t.host && !t.names(h) }
	for _, node := range t.Inventory.NodesAt(addr) {
		other, located := t.Inventory.HostOf(node.Name)
		isAnothers := located && node.Alive && isOther(other) && other.Relation(node.Name) == inventory.Is
		// A Node can list any address. Its word alone counts only for the one that it would be linked by.
		if isAnothers && !t.floats(addr) && (other.Holds(addr) || t.linkedBy(node) == addr) {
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
	taken := !record.Origin.IsGiven()
	switch {
	case !current:
	case ours:
		return other
	case other.State == inventory.Off:
	case isOff && (taken || !t.seemsUnused(other, record)):
		return other
	case record.Origin == inventory.FromLease && t.seemsStatic(addr) && t.seemsUnused(other, record):
	case taken && !reportsOnlyOthers(other, addr):
		return other
	}
	return nil
}

// names reports whether the object has one of a host's names, in any DNS domain.
func (t *target) names(host *inventory.Host) bool {
	return slices.ContainsFunc(t.had, func(entry MachineAddress) bool {
		short := inventory.ShortName(inventory.CanonicalName(entry.Address))
		isSame := func(n inventory.Name) bool { return inventory.ShortName(n.Name) == short }
		return isName(entry) && slices.ContainsFunc(host.Names, isSame)
	})
}

// linkedBy returns a Node's first address that stays with it, or the zero address.
func (x *index) linkedBy(node inventory.Node) netip.Addr {
	for _, addr := range node.Addrs {
		if !x.floats(addr) {
			return addr
		}
	}
	return netip.Addr{}
}

// seemsStatic is true if the host runs, and has taken no lease of that address's family.
func (t *target) seemsStatic(addr netip.Addr) bool {
	isLease := func(a inventory.Address) bool { return a.Origin == inventory.FromLease && a.Addr.Is4() == addr.Is4() }
	return t.host.State == inventory.Running && !slices.ContainsFunc(t.host.Addresses, isLease)
}

// reportsOnlyOthers is true if a host's live Node has addresses, and not this one.
func reportsOnlyOthers(host *inventory.Host, addr netip.Addr) bool {
	n := host.Node
	return n != nil && n.Alive && len(n.Addrs) > 0 && !slices.Contains(n.Addrs, addr)
}

// seemsUnused reports whether a host's Node, its lease or its inspection has another address
// in the place of one that it was given or has leased.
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
	if !theirs.Origin.IsGiven() && !t.vouched[name] && hosts[0].Relation(name) != inventory.Is {
		return ""
	}
	return "it now belongs to " + hosts[0].String()
}
