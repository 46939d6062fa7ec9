package inventory

import (
	"cmp"
	"net/netip"
	"slices"
)

// Relation says how a Node relates to a host.
type Relation int

// The relations of a Node to a host.
const (
	IsNot Relation = iota
	// MayBe is enough to refuse something, and never to grant or write it.
	MayBe
	Is
)

// Relation is the one answer to whether the Node with that name is this host.
func (h *Host) Relation(node string) Relation {
	switch {
	case slices.Contains(h.own, node):
		return Is
	case slices.ContainsFunc(h.Nodes, func(n Node) bool { return n.Name == node }):
		return MayBe
	}
	return IsNot
}

// WhyMayBe says why the Node with that name may be this host.
func (h *Host) WhyMayBe(node string) string {
	n := find(h.Nodes, func(n Node) bool { return n.Name == node })
	claims := func(addr netip.Addr) bool {
		return h.Holds(addr) || slices.ContainsFunc(h.Rejected, func(s Rejection) bool { return s.Value == addr.String() })
	}
	switch _, named := h.Name(node); {
	case named:
		return "they have the same name"
	case h.HasUUID(n.UUID):
		return "it is one of several that report the host's UUID"
	case slices.ContainsFunc(n.Addrs, claims):
		return "both have the address " + find(n.Addrs, claims).String()
	}
	return "the host's Machine is linked to it"
}

// HostOf returns the machine, in scope or not, that the Node with that name runs on.
func (inv *Inventory) HostOf(node string) (*Host, bool) {
	if m := inv.runsOn[node]; m != nil {
		return m, true
	}
	return nil, false
}

// Untraceable returns the Nodes that only a link could show to be h, while the links cannot be read.
func (inv *Inventory) Untraceable(h *Host) (nodes []string, why error) {
	if inv.cluster.MachinesErr == nil {
		return nil, nil
	}
	for name, n := range inv.nodes {
		if inv.runsOn[name] == nil && !h.canCompare(n) {
			nodes = append(nodes, name)
		}
	}
	slices.Sort(nodes)
	return nodes, inv.cluster.MachinesErr
}

// Resembles reports whether n says that it runs on this host: by the UUID or,
// where none can be compared, by an address. That is only a part of [Host.Relation].
func (h *Host) Resembles(n Node) bool {
	return h.HasUUID(n.UUID) || !h.canCompare(n) && slices.ContainsFunc(n.Addrs, h.Holds)
}

// canCompare is false for a kubelet without firmware tables, as on s390x. That
// reports its machine-id, which has no hyphens.
func (h *Host) canCompare(n Node) bool { return h.UUID != "" && dashedUUID.MatchString(n.UUID) }

// identify gives each machine the Nodes that run on it, have one of its names, or
// are linked to it. It rests on the names and addresses that are settled so far.
func (j *joiner) identify() {
	clear(j.runsOn)
	for _, m := range j.hosts.all {
		m.Nodes, m.own, m.Node = nil, nil, nil
	}
	for _, n := range j.cluster.Nodes {
		named, origin := j.namesake(n.Name)
		runsOn := j.locate(n, named, origin)
		j.runsOn[n.Name] = runsOn
		runsOn.addNode(n)
		// A guest's name may only be its image's, which another host's Node has too.
		if runsOn == nil || origin.IsGiven() {
			named.addNode(n)
		}
		for _, linked := range j.linked[n.Name] {
			linked.addNode(n)
		}
	}
	for _, m := range j.hosts.all {
		j.chooseOwn(m)
	}
}

// locate returns the machine that a Node runs on, or nil. A link can be wrong for
// good, and a guest can copy a name and an address, so the order matters.
func (j *joiner) locate(n Node, named *Host, origin Origin) *Host {
	if m := j.hosts.byUUID[uuidKey(n.UUID)]; m != nil {
		return m
	}
	matches := named != nil && named.Resembles(n)
	// Where no address is known, nothing can gainsay the administrator's name.
	unopposed := named != nil && len(named.addrs) == len(named.implied) && !named.canCompare(n)
	switch linked := j.linked[n.Name]; {
	case origin.IsGiven() && (matches || unopposed && len(linked) == 0):
		return named
	case len(linked) == 1:
		return linked[0]
	case matches:
		return named
	}
	return nil
}

// namesake returns the machine that has a Node's name, and on whose word.
func (j *joiner) namesake(node string) (*Host, Origin) {
	claimants := j.claimants(node)
	if addr, isAddress := asAddress(node); isAddress {
		claimants = []*Host{j.owner(addr)}
	}
	m := find(claimants, func(m *Host) bool { return m != nil && m.hasName(node) })
	if m == nil {
		return nil, ""
	}
	name, _ := m.Name(node)
	return m, name.Origin
}

func (m *Host) addNode(n Node) {
	if m != nil && m.Relation(n.Name) == IsNot {
		m.Nodes = append(m.Nodes, n)
	}
}

// chooseOwn says which of a machine's Nodes are that machine. Any Node can report
// any UUID, so of several, only one with a name of the machine's is.
func (j *joiner) chooseOwn(m *Host) {
	own := slices.DeleteFunc(slices.Clone(m.Nodes), func(n Node) bool { return j.runsOn[n.Name] != m })
	if len(own) > 1 {
		own = slices.DeleteFunc(own, func(n Node) bool { return !m.hasName(n.Name) })
	}
	for _, n := range own {
		m.own = append(m.own, n.Name)
	}
	if len(own) > 0 {
		m.Node = new(slices.MinFunc(own, func(a, b Node) int {
			return cmp.Or(trueFirst(a.Alive, b.Alive), b.Created.Compare(a.Created))
		}))
	}
}

// claimNodeNames lets a host go by the name of its Node. With cloud-init, the
// lease often has the image's name, and a lab that has slept has no lease at all.
// It returns the machines whose names must be settled again.
func (j *joiner) claimNodeNames() (affected []*Host) {
	for _, m := range j.hosts.all {
		for _, n := range m.Nodes {
			if j.runsOn[n.Name] != m || m.hasName(n.Name) {
				continue
			}
			c := j.claimName(fact{m: m, origin: FromNode}, n.Name)
			other := slices.IndexFunc(m.Nodes, func(o Node) bool { return o.Name != n.Name })
			switch {
			case c == nil || c.void != "":
			case other >= 0:
				c.void = "it also has the Node " + m.Nodes[other].Name + ", and one of the two must be deleted"
			default:
				affected = append(affected, j.claimants(c.name)...)
			}
		}
	}
	return affected
}

// claimants are the machines that claim a name's first label.
func (j *joiner) claimants(name string) []*Host {
	var machines []*Host
	for _, c := range j.names[ShortName(name)] {
		if c.m != nil {
			machines = append(machines, c.m)
		}
	}
	return machines
}

// addNodesAtItsAddresses notes that a Node which no UUID or address shows to be one
// host may be any host that claims one of its addresses, or answers for one.
func (j *joiner) addNodesAtItsAddresses() {
	for _, n := range j.cluster.Nodes {
		// A link, or a name alone, may have put it on the wrong host.
		if m := j.runsOn[n.Name]; m != nil && m.Resembles(n) {
			continue
		}
		for _, addr := range n.Addrs {
			for _, c := range j.addrs[addr] {
				c.m.addNode(n)
			}
			answerer, _ := j.answerer(j.src.probes.byQuery[Query{Kind: WhoAnswers, Addr: addr}])
			answerer.addNode(n)
		}
	}
}
