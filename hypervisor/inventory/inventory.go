package inventory

import (
	"cmp"
	"net/netip"
	"slices"
	"time"
)

// Inventory is the result of Join. Neither it nor anything that it returns may
// be changed, so goroutines can share it.
type Inventory struct {
	lab
	findings []Problem
	// These four are worked out once, since every pass needs them.
	nodeProbes, reverseLookups []Query
	expected                   map[string]bool
	unjoined                   []*Host

	nodes map[string]Node
	// runsOn has each Node's machine, by the Node's name.
	runsOn   map[string]*Host
	names    map[string][]*nameClaim // by short name
	addrs    map[netip.Addr][]*addrClaim
	reported map[netip.Addr][]Node

	floating map[netip.Addr]Floating
	// joined is when it was made, and until when its first lease ends, or zero.
	joined, until time.Time
}

// HoldsAt reports whether the same records would give the same inventory at that time.
func (inv *Inventory) HoldsAt(now time.Time) bool {
	// Leases end by the wall clock, which can be set back.
	return !now.Round(0).Before(inv.joined) && (inv.until.IsZero() || now.Before(inv.until))
}

// Hosts returns the hosts in scope: the domains by source and name, then the rest.
func (inv *Inventory) Hosts() []*Host { return inv.hosts.inScope }

// InScope reports whether h is one of the hosts.
func (inv *Inventory) InScope(h *Host) bool { return slices.Contains(inv.hosts.inScope, h) }

// Networks returns the chosen networks and says why they were chosen.
func (inv *Inventory) Networks() (names []string, why string) {
	return inv.scope.names, inv.scope.why
}

// Node returns the Node with that name.
func (inv *Inventory) Node(name string) (Node, bool) {
	n, ok := inv.nodes[name]
	return n, ok
}

// NodesAt returns the Nodes that report addr.
func (inv *Inventory) NodesAt(addr netip.Addr) []Node { return inv.reported[addr] }

// Domain returns the domain with that UUID, in scope or not.
func (inv *Inventory) Domain(uuid string) (*Host, bool) {
	if m := inv.hosts.byUUID[uuidKey(uuid)]; m != nil {
		return m, true
	}
	return nil, false
}

// Lookup returns the host that has a canonical name, or all the hosts that tie
// for it. Names that only a Node reports take part if withNodes is set.
func (inv *Inventory) Lookup(name string, withNodes bool) []*Host {
	if addr, isAddress := asAddress(name); isAddress {
		if h, ok := inv.Owner(addr); ok && (h.WasGiven(addr) || inv.noGuestNames == "") {
			return []*Host{h}
		}
		return nil
	}
	var hosts []*Host
	claims, wins := inv.names[ShortName(name)], map[*Host]bool{}
	for _, c := range strongest(claims, name) {
		if !wins[c.m] {
			wins[c.m] = true
			hosts = append(hosts, c.m)
		}
	}
	hasForm := func(c *nameClaim) bool {
		return c.void == "" && wins[c.m] && (withNodes || c.origin != FromNode) && slices.Contains(c.forms, name)
	}
	if !slices.ContainsFunc(claims, hasForm) {
		return nil
	}
	return hosts
}

// Owner returns the host in scope that holds addr.
func (inv *Inventory) Owner(addr netip.Addr) (*Host, bool) {
	if m := inv.owner(addr); m != nil {
		return m, true
	}
	return nil, false
}

func (inv *Inventory) owner(addr netip.Addr) *Host {
	for _, c := range inv.addrs[addr] {
		if c.m != nil && c.m.Holds(addr) {
			return c.m
		}
	}
	return nil
}

// OtherUse says what addr is to anything but h, in scope or not: a gateway,
// the API server, another machine or another Node. It is empty if none is known.
// byMachine reports whether that is surely another machine or Node.
func (inv *Inventory) OtherUse(addr netip.Addr, h *Host) (use string, byMachine bool) {
	for _, c := range inv.addrs[addr] {
		switch {
		// One that is known only by its DUID may be h's other half.
		case c.m == nil || len(c.m.MACs) == 0 && c.m != h:
			use = cmp.Or(use, c.use)
		case c.m != h:
			return c.use, true
		}
	}
	if nodes := inv.OtherNodesAt(addr, h); len(nodes) > 0 {
		return inv.describeUse(nodes[0]), true
	}
	return use, false
}

// describeUse completes "the address is ..." for one that n reports.
func (inv *Inventory) describeUse(n Node) string {
	if m := inv.runsOn[n.Name]; m != nil {
		return "still in use by Node " + n.Name + " on " + m.String()
	}
	return "reported by Node " + n.Name
}

// OtherNodesAt returns the Nodes that report addr, and neither are h nor have one of its names.
func (inv *Inventory) OtherNodesAt(addr netip.Addr, h *Host) []Node {
	return slices.DeleteFunc(slices.Clone(inv.reported[addr]), func(n Node) bool { return inv.speaksFor(h, n) })
}
