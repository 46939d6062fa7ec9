package metal3

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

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
	// reported are the addresses that the host's Node reports.
	reported []netip.Addr
	// addrs has one address for each NIC and family, the node's IP first.
	addrs []inventory.Address
	// removals say what goes, and why.
	removals []string
	// queries are those that the removals rest on.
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
		name, _ := host.Name(host.Node.Name)
		t.name = name.Name
		t.reported = slices.DeleteFunc(slices.Clone(host.Node.Addrs), t.floats)
	} else {
		t.name = t.vouchedName(entries)
	}

	var ranked []inventory.Address
	for _, addr := range t.reported {
		if a, ok := t.inUse(addr); ok {
			ranked = append(ranked, a)
		}
	}
	for _, a := range host.Addresses {
		if !t.floats(a.Addr) && t.nodeLeavesRoomFor(a) {
			ranked = append(ranked, a)
		}
	}
	for _, a := range ranked {
		if !slices.ContainsFunc(t.addrs, func(o inventory.Address) bool { return sameSlot(o, a) }) {
			t.addrs = append(t.addrs, a)
		}
	}
	t.settled = t.linked && len(t.addrs) > 0 && slices.Contains(canonical(entries), ipEntry(t.addrs[0].Addr))
	return t
}

// vouchedName prefers one that the object has, so that two CSRs do not take turns.
func (t *target) vouchedName(entries []MachineAddress) string {
	var found string
	for _, n := range t.host.Names {
		isListed := func(e MachineAddress) bool { return isName(e) && e.Address == n.Name }
		if t.vouched[n.Name] && (found == "" || slices.ContainsFunc(entries, isListed)) {
			found = n.Name
		}
	}
	return found
}

// floats is true of VIPs and egress IPs, even where they are reserved.
func (x *index) floats(addr netip.Addr) bool {
	_, floats := x.Inventory.Floating(addr)
	return floats
}

func addressOf(host *inventory.Host, addr netip.Addr) (inventory.Address, bool) {
	at := slices.IndexFunc(host.Addresses, func(a inventory.Address) bool { return a.Addr == addr })
	if at < 0 {
		return inventory.Address{Addr: addr}, false
	}
	return host.Addresses[at], true
}

// inUse finds an address that the host's Node reports. A live Node may be on the older of two leases.
func (t *target) inUse(addr netip.Addr) (inventory.Address, bool) {
	if t.host.Node.Alive {
		return t.host.Address(addr)
	}
	return addressOf(t.host, addr)
}

// sameSlot reports whether two addresses are of one card and family.
func sameSlot(a, b inventory.Address) bool { return a.MAC == b.MAC && a.Addr.Is4() == b.Addr.Is4() }

// nodeLeavesRoomFor is true if all that the host's Node reports is known to be on another
// card than a, or of the other family.
func (t *target) nodeLeavesRoomFor(a inventory.Address) bool {
	return !slices.ContainsFunc(t.reported, func(addr netip.Addr) bool {
		r, known := t.inUse(addr)
		return !known || sameSlot(r, a)
	})
}

func (t *target) isReported(a inventory.Address) bool { return slices.Contains(t.reported, a.Addr) }

// hasLiveNode reports whether the host's Node may overrule what another wrote. Any Node can
// report any UUID, so one that is only at another host's addresses may not.
func (t *target) hasLiveNode() bool {
	if t.host.State == inventory.Off || t.host.Node == nil || !t.host.Node.Alive {
		return false
	}
	isHere := func(addr netip.Addr) bool { return t.host.Holds(addr) || slices.Contains(t.had, ipEntry(addr)) }
	isThere := func(addr netip.Addr) bool {
		owner, owned := t.Inventory.Owner(addr)
		return owned && t.areTwo(t.host, owner) && owner.Node == nil
	}
	return slices.ContainsFunc(t.reported, isHere) || !slices.ContainsFunc(t.reported, isThere)
}

// additions returns the addresses that may be written now. If the node's IP may not, it says
// why. The node linker gives up on an address that it finds twice, and links any Node that has it.
func (t *target) additions(entries []MachineAddress) (addrs []inventory.Address, hold string) {
	lists := func(addr netip.Addr) bool { return slices.Contains(canonical(entries), ipEntry(addr)) }
	switch {
	case t.host.State == inventory.Off:
		return nil, t.host.String() + " is not running"
	case len(t.addrs) == 0 && slices.ContainsFunc(t.reported, lists):
		return nil, ""
	case len(t.addrs) == 0 && len(t.reported) > 0:
		return nil, fmt.Sprintf("Node %s reports %s, and nothing shows that %s has it; "+
			"if that is static, add it with --host", t.host.Node.Name, t.reported[0], t.host)
	case len(t.addrs) == 0:
		return nil, t.host.String() + " has no address yet"
	}
	hold = t.whyTaken(t.addrs[0].Addr)
	if hold != "" && !t.settled {
		return nil, hold
	}
	return slices.DeleteFunc(slices.Clone(t.addrs), func(a inventory.Address) bool {
		return t.settled && !t.isReported(a) || t.whyTaken(a.Addr) != ""
	}), ""
}

func (t *target) whyTaken(addr netip.Addr) string {
	other, taken := t.otherThan(t.ref, t.listers[addr])
	if taken {
		return fmt.Sprintf("%s has %s, but %s still lists that address; if this lasts, correct or delete that object",
			t.host, addr, other)
	}
	for _, node := range t.Inventory.NodesAt(addr) {
		switch {
		case t.host.Relation(node.Name) == inventory.Is:
		case node.Alive:
			return fmt.Sprintf("%s has %s, but the live Node %s reports it, and is not known to be that host",
				t.host, addr, node.Name)
		default:
			return fmt.Sprintf("%s has %s, but another machine's Node reports it; "+
				"if that is left over, run: kubectl delete node %s", t.host, addr, inventory.ShellWord(node.Name))
		}
	}
	return ""
}

// nameToAdd returns the name for an object, or "". A guess only fills a blank. The cluster's
// approver takes the first Machine with a CSR's name, so no second one may get that.
func (t *target) nameToAdd(isBlank bool) string {
	name := t.name
	// A Node whose name is in doubt still shows that a guess would be wrong.
	mayGuess := isBlank && t.host.State != inventory.Off && len(t.host.Nodes) == 0
	given := slices.IndexFunc(t.host.Names, func(n inventory.Name) bool { return n.Origin.IsGiven() })
	if name == "" && mayGuess && given >= 0 {
		name = t.host.Names[given].Name
	}
	_, taken := t.otherThan(t.ref, t.namers[name])
	if taken && t.host.Node == nil {
		return ""
	}
	return name
}

// toLead returns the place of the entry that is to move before the other IPs, or -1. A change
// wakes the node linker only through the first, so no guess pushes another's word from there.
func (t *target) toLead(entries []MachineAddress) int {
	isAnothersIP := func(e MachineAddress) bool { return isIP(e) && parseIP(e.Address).IsValid() && !t.isOurs(e) }
	leaders := t.reported
	if len(leaders) == 0 && len(t.addrs) > 0 {
		leaders = []netip.Addr{t.addrs[0].Addr}
	}
	for _, addr := range leaders {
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

func (t *target) isOurs(entry MachineAddress) bool { return slices.Contains(t.ours, entry.canonical()) }

// conclude makes the plan that takes an object from one list of entries to another.
func (t *target) conclude(before, after []MachineAddress, differs bool, hold string) Plan {
	switch {
	case !differs && hold != "":
		return Plan{Outcome: Wait, Message: hold}
	case !differs && t.linked:
		return Plan{Outcome: Leave, Message: "it is linked, and " + t.describe(after)}
	case !differs && len(t.addrs) > 0 && !slices.Contains(canonical(after), ipEntry(t.addrs[0].Addr)):
		return outcome(Leave, "its own address stands until a Node says otherwise, though %s", t.describe(after))
	case !differs:
		return Plan{Outcome: Leave, Message: t.describe(after)}
	}
	message := t.describe(after)
	if hold != "" {
		message = "no address is added, since " + hold
	}
	isAnothers := func(entry MachineAddress) bool {
		return entry.Address == "" || slices.Contains(canonical(before), entry) && !t.isOurs(entry)
	}
	return Plan{
		Outcome: Write, Message: strings.Join(append(t.removals, message), "; "),
		Written: slices.DeleteFunc(canonical(after), isAnothers), Queries: t.queriesFor(before, after),
	}
}

// queriesFor returns the queries that the removals and the new entries rest on.
func (t *target) queriesFor(before, after []MachineAddress) []inventory.Query {
	var names []string
	var addrs []netip.Addr
	for _, entry := range canonical(after) {
		switch {
		case slices.Contains(canonical(before), entry):
		case isName(entry):
			names = append(names, entry.Address)
		case isIP(entry):
			addrs = append(addrs, parseIP(entry.Address))
		}
	}
	queries := slices.Concat(t.queries, t.Inventory.QueriesBehind(t.host, names, addrs))
	slices.SortFunc(queries, inventory.Query.Compare)
	return slices.Compact(queries)
}

func (t *target) describe(entries []MachineAddress) string {
	var addrs []string
	for _, a := range t.addrs {
		addrs = append(addrs, a.Addr.String())
	}
	if len(addrs) == 0 {
		return fmt.Sprintf("it lists what the Node of %s reports", t.host)
	}
	name := t.name
	for _, entry := range entries {
		if _, known := t.host.Name(entry.Address); name == "" && isName(entry) && known {
			name = entry.Address
		}
	}
	if name == "" {
		return fmt.Sprintf("%s has %s, and no name that can be vouched for yet", t.host, strings.Join(addrs, ", "))
	}
	return fmt.Sprintf("%s has %s and the name %s", t.host, strings.Join(addrs, ", "), name)
}
