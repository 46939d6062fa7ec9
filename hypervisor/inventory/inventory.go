package inventory

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
)

// Inventory is the result of Join. Neither it nor anything that it returns may
// be changed, so goroutines can share it.
type Inventory struct {
	hosts    []*Host
	scope    scope
	unread   []string
	oddities []string
	byUUID   map[string]*machine
	nodes    map[string]Node
	names    map[string][]*nameClaim // by short name
	addrs    map[netip.Addr][]*addrClaim
	reported map[netip.Addr][]Node

	floating    map[netip.Addr]Floating
	floatingErr error
}

// Hosts returns the hosts in scope: the domains by source and name, then the rest.
func (inv *Inventory) Hosts() []*Host { return inv.hosts }

// Networks returns the chosen networks and says why they were chosen.
func (inv *Inventory) Networks() (names []string, why string) {
	return inv.scope.names, inv.scope.why
}

// Unread says what could not be read. While there is any such thing, the
// absence of a host proves nothing.
func (inv *Inventory) Unread() []string { return inv.unread }

// Problems is Unread, and what is wrong with the choice of networks.
func (inv *Inventory) Problems() []string {
	return slices.Concat(inv.unread, inv.scope.problems)
}

// Oddities are worth a warning but stop nothing: options that match nothing, and
// lines of a file that were skipped.
func (inv *Inventory) Oddities() []string { return inv.oddities }

// NoLeases says on which of the hosts' bridges libvirt has no leases to give,
// and what to do about it. It is empty if there is no such bridge.
func (inv *Inventory) NoLeases() string { return inv.scope.noLeases }

// Node returns the Node with that name.
func (inv *Inventory) Node(name string) (Node, bool) {
	n, ok := inv.nodes[name]
	return n, ok
}

// Domain returns the domain with that UUID, in scope or not.
func (inv *Inventory) Domain(uuid string) (*Host, bool) {
	if m := inv.byUUID[uuidKey(uuid)]; m != nil {
		return &m.Host, true
	}
	return nil, false
}

// Lookup returns the host that has a canonical name, or all the hosts that tie
// for it. Names that only a Node reports take part if withNodes is set.
func (inv *Inventory) Lookup(name string, withNodes bool) []*Host {
	var hosts []*Host
	claims, wins := inv.names[ShortName(name)], map[*machine]bool{}
	for _, c := range strongest(claims, withNodes) {
		if !wins[c.m] {
			hosts, wins[c.m] = append(hosts, &c.m.Host), true
		}
	}
	if !slices.ContainsFunc(claims, func(c *nameClaim) bool { return c.counts(withNodes) && wins[c.m] && slices.Contains(c.forms, name) }) {
		return nil
	}
	return hosts
}

// NearMiss is a claim to a name that Lookup passed over.
type NearMiss struct {
	// Host is the host in scope that made the claim, or nil.
	Host *Host
	// Text says what was found, and why it does not count.
	Text string
	// Flag and Value, if set, would bring the claimant into scope.
	Flag, Value string
}

// NearMisses returns the claims that have the same short name as name but do
// not count, those of hosts in scope first.
func (inv *Inventory) NearMisses(name string) []NearMiss {
	var inScope, others []NearMiss
	for _, c := range inv.names[ShortName(name)] {
		switch {
		case c.m == nil || !c.m.inScope:
			miss := NearMiss{Text: fmt.Sprintf("%s has the name %s, but %s", c.holder(), c.name, c.void)}
			if c.m != nil {
				miss.Flag, miss.Value = c.m.wayIn[0], c.m.wayIn[1]
			}
			others = append(others, miss)
		case c.whyNot() != "":
			inScope = append(inScope, NearMiss{Host: &c.m.Host, Text: fmt.Sprintf("%s has the name %s from %s, but %s",
				c.holder(), c.name, c.origin.Phrase(), c.whyNot())})
		case c.origin == FromNode:
			inScope = append(inScope, NearMiss{Host: &c.m.Host, Text: fmt.Sprintf(
				"%s has the name %s only from its Node, which counts for serving CSRs alone", c.holder(), c.name)})
		}
	}
	return append(inScope, others...)
}

// Outsider is a domain that is not in scope.
type Outsider struct {
	Host *Host
	// Names are those that it would have, each as it was given.
	Names []string
	// Why says what keeps it out. Flag and Value, if set, would bring it in.
	Why, Flag, Value string
}

// Outsiders returns the domains that are no hosts, by name.
func (inv *Inventory) Outsiders() []Outsider {
	names := map[*machine][]string{}
	for _, claims := range inv.names {
		for _, c := range claims {
			if c.m != nil && !c.m.inScope {
				names[c.m] = appendNew(names[c.m], c.name)
			}
		}
	}
	var outsiders []Outsider
	for _, m := range inv.byUUID {
		if !m.inScope {
			outsiders = append(outsiders, Outsider{&m.Host, sorted(names[m], cmp.Compare), m.outOfScope, m.wayIn[0], m.wayIn[1]})
		}
	}
	return sorted(outsiders, func(a, b Outsider) int {
		return cmp.Or(cmp.Compare(a.Host.Domain, b.Host.Domain), cmp.Compare(a.Host.UUID, b.Host.UUID))
	})
}

// Owner returns the host in scope that holds addr.
func (inv *Inventory) Owner(addr netip.Addr) (*Host, bool) {
	for _, c := range inv.addrs[addr] {
		if c.m != nil && c.m.inScope && c.m.Holds(addr) {
			return &c.m.Host, true
		}
	}
	return nil, false
}

// OtherUse says what addr is to anything but h, in scope or not: a gateway,
// the API server, another machine or another Node. It is empty if none is known.
// byMachine reports whether that is surely another machine or Node.
func (inv *Inventory) OtherUse(addr netip.Addr, h *Host) (use string, byMachine bool) {
	for _, c := range inv.addrs[addr] {
		switch {
		// One that is known only by its DUID may be h's other half.
		case c.m == nil || len(c.m.MACs) == 0 && &c.m.Host != h:
			use = cmp.Or(use, c.use)
		case &c.m.Host != h:
			return c.use, true
		}
	}
	if nodes := inv.OtherNodesAt(addr, h); len(nodes) > 0 {
		return "reported by Node " + nodes[0].Name, true
	}
	return use, false
}

// OtherNodesAt returns the Nodes that report addr and are not h's.
func (inv *Inventory) OtherNodesAt(addr netip.Addr, h *Host) []Node {
	return slices.DeleteFunc(slices.Clone(inv.reported[addr]), func(n Node) bool {
		return slices.ContainsFunc(h.Nodes, func(own Node) bool { return own.Name == n.Name })
	})
}

// Phrase puts the origin into words, as in "named by its reservation".
func (o Origin) Phrase() string {
	switch o {
	case FromFlag:
		return "--host"
	case FromDNS:
		return "a DNS entry"
	case FromDomain:
		return "its libvirt name"
	case FromNode:
		return "its Node"
	default:
		return "its " + string(o)
	}
}
