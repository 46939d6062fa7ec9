package metal3

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// target is what one object should say of its host. Both kinds of object follow its rules.
type target struct {
	*index
	ref  Ref
	host *inventory.Host
	// linked is set if the object has a Node, and the host has no other. settled is set if it
	// lists the node's IP too.
	linked, settled bool
	// had are the object's entries, and ours those that nodevouch wrote.
	had, ours []MachineAddress
	// name is that of the host's Node or of a CSR that passes, or empty.
	name string
	// reported are the addresses that the host's Node reports, less VIPs and egress IPs.
	reported []netip.Addr
	// addrs has one address for each NIC and family, the node's IP first.
	addrs []inventory.Address
	// reasons say what is removed and why, and queries are those that the removals rest on.
	reasons []string
	queries []inventory.Query
}

// targetFor takes the entries that the object has now, and the Node that it is linked to.
// Nothing is to be added for a host that is off.
func (x *index) targetFor(ref Ref, node string, entries, written []MachineAddress) *target {
	host := x.hostOf(ref)
	t := &target{index: x, ref: ref, host: host, had: canonical(entries), ours: common(entries, written)}
	t.linked = node != "" && (host.Node == nil || host.Node.Name == node)
	if host.State == inventory.Off {
		return t
	}
	if host.Node != nil {
		t.reported = slices.DeleteFunc(slices.Clone(host.Node.Addrs), t.floats)
	}
	t.name, t.addrs = t.nameInUse(), t.addressesInUse()
	t.settled = t.linked && len(t.addrs) > 0 && lists(entries, t.addrs[0].Addr)
	return t
}

// addressesInUse takes those that the Node reports first, and then fills each card's other family.
func (t *target) addressesInUse() []inventory.Address {
	var addrs []inventory.Address
	add := func(a inventory.Address) {
		if !slices.ContainsFunc(addrs, func(other inventory.Address) bool { return sameSlot(other, a) }) {
			addrs = append(addrs, a)
		}
	}
	for _, addr := range t.reported {
		if a, found := t.evidenceFor(addr); found {
			add(a)
		}
	}
	for _, a := range t.host.Addresses {
		if !t.floats(a.Addr) && t.nodeLeavesRoomFor(a) {
			add(a)
		}
	}
	return addrs
}

// floats is true of VIPs and egress IPs. A host may hold one, but it is never written, since it moves.
func (x *index) floats(addr netip.Addr) bool {
	_, floats := x.Inventory.Floating(addr)
	return floats
}

// evidenceFor finds an address that the host's Node reports. Only a live Node can be on the older of two leases.
func (t *target) evidenceFor(addr netip.Addr) (inventory.Address, bool) {
	a, found := t.host.Address(addr)
	return a, found && (t.host.Node.Alive || slices.Contains(t.host.Addresses, a))
}

func sameFamily(a, b inventory.Address) bool { return a.Addr.Is4() == b.Addr.Is4() }

// sameSlot reports whether two addresses are of one card and family.
func sameSlot(a, b inventory.Address) bool { return a.MAC == b.MAC && sameFamily(a, b) }

// nodeLeavesRoomFor is true if all that the host's Node reports is known to be on another
// card than a, or of the other family.
func (t *target) nodeLeavesRoomFor(a inventory.Address) bool {
	return !slices.ContainsFunc(t.reported, func(addr netip.Addr) bool {
		reported, known := t.evidenceFor(addr)
		return !known || sameSlot(reported, a)
	})
}

func (t *target) isReported(a inventory.Address) bool { return slices.Contains(t.reported, a.Addr) }

func (t *target) isOurs(entry MachineAddress) bool { return slices.Contains(t.ours, entry.canonical()) }

func (t *target) hasLiveNode() bool {
	return t.host.State != inventory.Off && t.host.Node != nil && t.host.Node.Alive
}

// nodeOutranksOthers reports whether the host's Node may replace what someone else wrote. Any Node
// can report this host's UUID and address, but none can change its own name. So that name must be
// the host's on other evidence than the Node's, or be in the object from someone else.
func (t *target) nodeOutranksOthers() bool {
	if !t.hasLiveNode() || t.name == "" {
		return false
	}
	short := inventory.ShortName(t.name)
	isEvidence := func(n inventory.Name) bool {
		return n.Origin != inventory.FromNode && inventory.ShortName(n.Name) == short
	}
	return slices.ContainsFunc(t.host.Names, isEvidence) || t.hadName(t.name)
}

// removes notes why a value goes, and reports whether there is such a reason.
func (t *target) removes(value, why string) bool {
	if why == "" {
		return false
	}
	if reason := value + " goes, as " + why; !slices.Contains(t.reasons, reason) {
		t.reasons = append(t.reasons, reason)
	}
	return true
}

// restsOn notes that a removal needs a host to have an address still.
func (t *target) restsOn(host *inventory.Host, addr netip.Addr) {
	t.queries = append(t.queries, t.Inventory.QueriesBehind(host, nil, []netip.Addr{addr})...)
}

// additions returns the addresses that may be written now. If the node's IP may not, it says why.
func (t *target) additions(entries []MachineAddress) ([]inventory.Address, *inventory.Problem) {
	if len(t.addrs) == 0 {
		return nil, t.whyNoAddress(entries)
	}
	if held := t.whyHeld(t.addrs[0].Addr); held != nil && !t.settled {
		return nil, held
	}
	return slices.DeleteFunc(slices.Clone(t.addrs), func(a inventory.Address) bool {
		isUnneeded := t.settled && !t.isReported(a)
		return isUnneeded || t.whyHeld(a.Addr) != nil
	}), nil
}

// whyNoAddress is nil if the object already has what the Node reports.
func (t *target) whyNoAddress(entries []MachineAddress) *inventory.Problem {
	switch {
	case t.host.State == inventory.Off:
		return &inventory.Problem{Found: t.host.String() + " is not running"}
	case len(t.reported) == 0:
		return &inventory.Problem{Found: t.host.String() + " has no address yet"}
	case slices.ContainsFunc(t.reported, func(addr netip.Addr) bool { return lists(entries, addr) }):
		return nil
	}
	node, addr := t.host.Node.Name, t.reported[0]
	if taken, isTaken := t.Inventory.AddressTaken(addr, t.host); isTaken {
		return &inventory.Problem{Found: fmt.Sprintf("Node %s reports %s, which is %s", node, addr, taken.Why)}
	}
	return &inventory.Problem{
		Found: fmt.Sprintf("Node %s reports %s, and nothing shows that %s has it", node, addr, t.host),
		Fix:   "if that is static, add it with --host",
	}
}

// whyHeld says why one of the host's addresses cannot be written yet, or is nil. The node linker
// gives up on an address that two Machines list, and links any Node that reports it.
func (t *target) whyHeld(addr netip.Addr) *inventory.Problem {
	has := func(but string) string { return fmt.Sprintf("%s has %s, but %s", t.host, addr, but) }
	if other, listed := t.otherThan(t.ref, t.listers[addr]); listed {
		return &inventory.Problem{
			Found: has(other.String() + " still lists that address"), Fix: "if this lasts, take the address out of that object",
		}
	}
	for _, node := range t.Inventory.NodesAt(addr) {
		switch {
		case t.host.Relation(node.Name) == inventory.Is:
		case node.Alive:
			return &inventory.Problem{Found: has("the live Node " + node.Name + " reports it, and is not known to be that host")}
		default:
			return &inventory.Problem{
				Found: has("the silent Node " + node.Name + " reports it, and is not known to be that host"),
				Fix:   "if that Node is left over, delete it", Command: kubectl("delete", "node", node.Name),
			}
		}
	}
	// A host with no Node may yet turn out to have any name in DNS, so the inventory has let that take nothing.
	name := cmp.Or(t.name, t.expectedName(), t.host.Domain)
	if taken, isTaken := t.Inventory.AddressTakenFromNode(addr, t.host, name); isTaken && t.host.Node == nil {
		return &inventory.Problem{Found: has("it is " + taken.Why)}
	}
	return nil
}

// placeOfNodeIP returns the place of the entry that is to move before the other IPs, or -1. A change
// wakes the node linker only through the first, so only a Node's word pushes someone else's from there.
func (t *target) placeOfNodeIP(entries []MachineAddress) int {
	isAnothersIP := func(e MachineAddress) bool { return isIP(e) && parseIP(e.Address).IsValid() && !t.isOurs(e) }
	nodeIPs := t.reported
	if len(nodeIPs) == 0 && len(t.addrs) > 0 {
		nodeIPs = []netip.Addr{t.addrs[0].Addr}
	}
	for _, addr := range nodeIPs {
		at := slices.Index(canonical(entries), ipEntry(addr))
		switch {
		case at < 0:
		case t.linked, !slices.ContainsFunc(entries[:at], isIP):
			return -1
		case len(t.reported) > 0, !slices.ContainsFunc(entries[:at], isAnothersIP):
			return at
		}
	}
	return -1
}
