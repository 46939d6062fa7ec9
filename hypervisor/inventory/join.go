package inventory

import (
	"cmp"
	"net/netip"
	"slices"
	"time"
)

// lab is what the phases of Join have found before any claim is weighed.
type lab struct {
	opts    Options
	cluster Cluster
	src     sources
	scope   scope
	entries manualEntries
	hosts   hostSet
	// noGuestNames is why no name counts that a guest chose, or empty.
	noGuestNames string
}

// joiner weighs the claims of one Join.
type joiner struct {
	*Inventory
	apiName    string
	linked     map[string][]*Host
	given      map[string][]*nameClaim
	dnsEntries []*nameClaim
	nodesNamed map[string][]string
}

// Join works out which hosts are in scope, and which names, addresses and Nodes
// are theirs at the time now. The order of the records makes no difference.
func Join(records []Records, opts Options, cluster Cluster, now time.Time) *Inventory {
	cluster.Nodes = sorted(cluster.Nodes, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	l := lab{opts: opts, cluster: cluster}
	l.src = readSources(records, opts.EveryNetwork, now)
	l.entries = readManualEntries(opts, l.src)
	l.scope = chooseScope(l.src, opts, cluster)
	l.hosts = findHosts(l.src, l.scope, l.entries.usable, opts, cluster)
	problems := slices.Concat(l.src.problems, l.entries.problems, l.scope.problems, l.hosts.problems)
	l.noGuestNames = whyNoGuestNames(opts, l.src, problems)

	j := newJoiner(l)
	j.joined, j.findings = now, problems
	// Each step rests on the ones before it: the administrator's word comes
	// first, then what guests told DHCP, then what they told the cluster.
	j.claimStatements()
	j.claimReservations()
	j.claimDomainNames()
	j.claimDNSNames()
	j.claimNamesInCluster()
	j.claimLeases()
	j.settleNames(j.hosts.all)
	j.claimAddressesOfNames()
	j.claimInfrastructure()
	j.claimFloating()

	// Nodes defend addresses, and addresses show which host a Node without a UUID is.
	j.identify()
	for _, m := range j.hosts.all {
		if m.inScope() {
			j.settleAddresses(m)
		}
	}
	j.identify()
	j.claimFindings()
	j.settleNames(j.claimNodeNames())
	j.addNodesAtItsAddresses()

	for _, m := range j.hosts.all {
		m.explainSetAside()
	}
	j.noteLinksWithoutLeases()
	j.noteNoWire()
	j.listUnjoined()
	j.listNodeProbes()
	j.listReverseLookups()
	j.listExpected()
	return j.Inventory
}

// claimFindings adds what the wire and the resolver show. It takes nothing away.
func (j *joiner) claimFindings() {
	gained := j.claimAnswered()
	renamed := append(j.openEntries(), j.claimResolved()...)
	j.settleNames(renamed)
	if gained || len(renamed) > 0 {
		j.identify()
	}
}

func whyNoGuestNames(opts Options, src sources, problems []Problem) string {
	switch {
	case opts.RequireReservation:
		return "--require-reservation ignores names that guests chose"
	case slices.ContainsFunc(problems, func(p Problem) bool { return p.Kind == Unread }):
		return "no guest's name counts while a source does not answer"
	case src.partlyUnread:
		return src.reservationsUnread
	}
	return ""
}

func newJoiner(l lab) *joiner {
	inv := &Inventory{
		lab:      l,
		nodes:    map[string]Node{},
		runsOn:   map[string]*Host{},
		names:    map[string][]*nameClaim{},
		addrs:    map[netip.Addr][]*addrClaim{},
		reported: map[netip.Addr][]Node{},
		floating: map[netip.Addr]Floating{},
	}
	j := &joiner{
		Inventory: inv, apiName: hostName(l.cluster.APIName), linked: linkedHosts(l),
		given: map[string][]*nameClaim{}, nodesNamed: map[string][]string{},
	}
	for _, n := range l.cluster.Nodes {
		inv.nodes[n.Name] = n
		j.nodesNamed[ShortName(n.Name)] = append(j.nodesNamed[ShortName(n.Name)], n.Name)
		for _, addr := range n.Addrs {
			inv.reported[addr] = append(inv.reported[addr], n)
		}
	}
	return j
}

// linkedHosts has, by Node, the hosts whose Machine is linked to it.
func linkedHosts(l lab) map[string][]*Host {
	linked, byDomain := map[string][]*Host{}, map[string][]*Host{}
	for _, h := range l.hosts.all {
		if h.isDomain() {
			byDomain[h.Domain] = append(byDomain[h.Domain], h)
		}
		for _, b := range h.bareMetalHosts {
			if b.Node != "" && b.OtherCluster == "" {
				linked[b.Node] = appendNew(linked[b.Node], h)
			}
		}
	}
	for _, m := range l.cluster.Machines {
		if m.Node == "" || m.BareMetalHost != "" {
			continue
		}
		hosts := byDomain[m.Domain]
		if h := l.hosts.byUUID[uuidKey(m.UUID)]; h != nil {
			hosts = []*Host{h}
		}
		for _, h := range hosts {
			linked[m.Node] = appendNew(linked[m.Node], h)
		}
	}
	return linked
}

func (inv *Inventory) note(p Problem) { inv.findings = append(inv.findings, p) }
