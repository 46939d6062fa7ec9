package inventory

import (
	"cmp"
	"net/netip"
	"slices"
)

// nodeMatches says which Node is which host. It is the fifth phase of Join, and nothing else decides that.
type nodeMatches struct {
	// runsOn has the machine that each Node says it runs on, by the Node's name.
	runsOn map[string]*Host
	// own has the Nodes that are each host, and related those that are or may be.
	own, related map[*Host][]Node
	// disowned says why a Node is not the machine that it runs on, by the Node's name.
	disowned map[string]string
}

// current returns the Node that a host is, or nil. Of two, it is the live or else the newer one.
func (m *nodeMatches) current(h *Host) *Node {
	if len(m.own[h]) == 0 {
		return nil
	}
	return new(slices.MinFunc(m.own[h], func(a, b Node) int {
		return cmp.Or(trueFirst(a.Alive, b.Alive), b.Created.Compare(a.Created))
	}))
}

// matchNodes goes by the hosts' claims and not by what comes of them, since Nodes take names and addresses too.
func matchNodes(l *lab, claims *claimTable) nodeMatches {
	m := nodeMatcher{lab: l, claims: claims, linked: linkedHosts(l)}
	matches := nodeMatches{
		runsOn: m.locateAll(), own: map[*Host][]Node{}, related: map[*Host][]Node{}, disowned: map[string]string{},
	}
	located := map[*Host][]Node{}
	for _, n := range l.cluster.Nodes {
		h := matches.runsOn[n.Name]
		if h != nil {
			located[h] = append(located[h], n)
		}
		for _, candidate := range m.candidates(n, h) {
			matches.related[candidate] = append(matches.related[candidate], n)
		}
	}
	for h, nodes := range located {
		for _, n := range nodes {
			if why := m.whyDisowned(n, h, nodes); why != "" {
				matches.disowned[n.Name] = why
			} else {
				matches.own[h] = append(matches.own[h], n)
			}
		}
	}
	return matches
}

type nodeMatcher struct {
	lab    *lab
	claims *claimTable
	// linked has, by Node, the hosts whose Machine is linked to it.
	linked map[string][]*Host
}

func linkedHosts(l *lab) map[string][]*Host {
	linked := map[string][]*Host{}
	for _, h := range l.hosts.all {
		for _, b := range h.bareMetalHosts {
			if b.Node != "" && b.OtherCluster == "" {
				linked[b.Node] = appendNew(linked[b.Node], h)
			}
		}
	}
	for _, m := range filter(l.cluster.Machines, func(m Machine) bool { return m.Node != "" }) {
		for _, h := range l.hosts.ofMachine(m) {
			linked[m.Node] = appendNew(linked[m.Node], h)
		}
	}
	return linked
}

// locateAll returns the machine that each Node runs on. A guest can copy another's name and address,
// and one machine is not two Nodes. So those place a Node only on a machine that has no other.
func (m *nodeMatcher) locateAll() map[string]*Host {
	runsOn, byGuestsWord := map[string]*Host{}, map[string]*Host{}
	labels := map[*Host][]string{}
	for _, n := range m.lab.cluster.Nodes {
		h := m.locate(n)
		if h != nil {
			runsOn[n.Name] = h
		} else if h = m.locateByGuestsWord(n); h != nil {
			byGuestsWord[n.Name] = h
		}
		labels[h] = appendNew(labels[h], ShortName(n.Name))
	}
	for name, h := range byGuestsWord {
		if len(labels[h]) == 1 {
			runsOn[name] = h
		}
	}
	return runsOn
}

// locate goes by the UUID, then by a given name, and then by a link, which can be wrong for good.
func (m *nodeMatcher) locate(n Node) *Host {
	if h := m.lab.hosts.seeingUUID(n.UUID); h != nil {
		return h
	}
	linked := m.linked[n.Name]
	if h := m.givenNamesake(n.Name); h != nil && !h.canCompareUUID(n) {
		// Where no address is known, nothing can speak against the administrator's name.
		hasAddress := slices.ContainsFunc(m.claims.addrsOf[h], func(c *addrClaim) bool { return c.origin != FromSLAAC })
		if m.reportsAddressOf(n, h) || !hasAddress && len(linked) == 0 {
			return h
		}
	}
	if len(linked) == 1 {
		return linked[0]
	}
	return nil
}

// locateByGuestsWord returns the one host that claims both the Node's name and one of its addresses, or nil.
func (m *nodeMatcher) locateByGuestsWord(n Node) *Host {
	var hosts []*Host
	for _, addr := range n.Addrs {
		if h := m.claims.leadingHost(addr); h != nil && !h.canCompareUUID(n) && m.claimsName(h, n.Name) {
			hosts = appendNew(hosts, h)
		}
	}
	if len(hosts) != 1 {
		return nil
	}
	return hosts[0]
}

// givenNamesake returns the host to which the administrator gave a Node's name, or nil.
func (m *nodeMatcher) givenNamesake(node string) *Host {
	addr, isAddress := asAddress(node)
	if !isAddress {
		return m.claims.givenHolder(node, nil)
	}
	if h := m.claims.leadingHost(addr); h != nil && m.claims.bestClaim(h, addr).isGiven() {
		return h
	}
	return nil
}

func (m *nodeMatcher) reportsAddressOf(n Node, h *Host) bool {
	return slices.ContainsFunc(n.Addrs, func(addr netip.Addr) bool { return m.claims.leadingHost(addr) == h })
}

// claimsName reports whether a host makes a claim to a Node's name that is not given to another.
func (m *nodeMatcher) claimsName(h *Host, node string) bool {
	if addr, isAddress := asAddress(node); isAddress {
		return m.claims.leadingHost(addr) == h
	}
	return slices.ContainsFunc(m.claims.namesOf[h], func(c *nameClaim) bool {
		return c.counts(node) && m.claims.givenToAnother(c).isZero()
	})
}

// whyDisowned says why one of the Nodes that run on a machine is not that machine. Any Node can
// report any UUID, so its own name counts only where nothing speaks for another.
func (m *nodeMatcher) whyDisowned(n Node, h *Host, all []Node) string {
	if m.claimsName(h, n.Name) {
		return ""
	}
	reserved := m.claims.reservedNames(h)
	manual := filter(m.claims.namesOf[h], func(c *nameClaim) bool { return c.rank == rankManual })
	isNodes := hasLabel(ShortName(n.Name))
	switch {
	case slices.ContainsFunc(reserved, isNodes):
	case slices.ContainsFunc(manual, func(c *nameClaim) bool { return isNodes(c.name) }):
	case len(reserved) > 0:
		return "its reservation names it " + reserved[0]
	case len(manual) > 0:
		return manual[0].origin.Phrase() + " names it " + manual[0].name
	}
	if other := find(all, func(o Node) bool { return o.Name != n.Name }); other.Name != "" {
		return "it also has the Node " + other.Name + ", and one of the two must be deleted"
	}
	return ""
}

// candidates returns the hosts that a Node is or may be. runsOn is the one that it says it runs on, or nil.
func (m *nodeMatcher) candidates(n Node, runsOn *Host) []*Host {
	hosts := append([]*Host{runsOn, m.givenNamesake(n.Name)}, m.linked[n.Name]...)
	// A name that a guest chose may only be its image's, which another host's Node has too.
	if runsOn == nil {
		for _, c := range m.claims.names[ShortName(n.Name)] {
			if c.host != nil && m.claimsName(c.host, n.Name) {
				hosts = append(hosts, c.host)
			}
		}
	}
	// A link, or a name alone, may have put it on the wrong host.
	isConfirmed := runsOn != nil && (runsOn.HasUUID(n.UUID) || !runsOn.canCompareUUID(n) && m.reportsAddressOf(n, runsOn))
	if !isConfirmed {
		hosts = append(hosts, m.hostsAt(n.Addrs)...)
	}
	return distinct(filter(hosts, func(h *Host) bool { return h != nil }))
}

// hostsAt returns the hosts that claim one of the addresses, or answer for one.
func (m *nodeMatcher) hostsAt(addrs []netip.Addr) (hosts []*Host) {
	for _, addr := range addrs {
		for _, c := range m.claims.addrs[addr] {
			hosts = append(hosts, c.host)
		}
		answerer, _, _ := m.lab.hosts.answerer(m.lab.src.probes.byQuery[Query{Kind: WhoAnswers, Addr: addr}])
		hosts = append(hosts, answerer)
	}
	return hosts
}
