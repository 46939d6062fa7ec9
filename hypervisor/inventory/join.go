package inventory

import (
	"cmp"
	"net/netip"
	"slices"
	"time"
)

// joiner holds the work in progress of one Join.
type joiner struct {
	*Inventory
	opts    Options
	cluster Cluster
	// apiName is the API server's canonical name, or empty.
	apiName string
	// dnsDomains are those in which every name stands.
	dnsDomains []string

	machines []*machine
	// sharedMACs are those that several BareMetalHosts report.
	sharedMACs map[string]bool
	// byKey has the machines that are known only by an opaque DUID or a name.
	byKey map[string]*machine
	// linked has, by Node, the machines whose Machine is linked to it.
	linked map[string][]*machine
	// networks are libvirt's, and ledgers are those and the files.
	networks, ledgers []*network
	// leases counts theirs.
	leases int
	// given has the administrator's claims, by short name.
	given map[string][]*nameClaim

	// entries are the DNS entries' claims to names that are for no machine.
	entries []*nameClaim
	// nodesNamed has the Nodes' names, by first label.
	nodesNamed map[string][]string

	hasHypervisor bool
	// hypervisorDown is why some domains may be unknown, or empty.
	hypervisorDown string
	// unseen are the stored statements whose domain may be one of those.
	unseen []StoredEntry
	// reservationsUnread is why a leased address may be reserved for another, or empty.
	reservationsUnread string
}

// Join works out which hosts are in scope, and which names, addresses and Nodes
// are theirs at the time now. The order of the records makes no difference.
func Join(records []Records, opts Options, cluster Cluster, now time.Time) *Inventory {
	j := newJoiner(opts, cluster)
	j.joined = now
	j.addSources(records)
	j.addStored()
	j.chooseNetworks()
	j.addPhysicalMachines()
	j.addLinks()
	j.markScope()
	j.describeScope()

	// Each step rests on the ones before it: the administrator's word comes
	// first, then what guests told DHCP, then what they told the cluster.
	j.claimStatements()
	j.claimReservations()
	j.claimDomainNames()
	j.claimDNSNames()
	j.claimNamesInCluster()
	j.claimLeases()
	j.settleNames(j.machines)
	j.claimAddressesOfNames()
	j.claimInfrastructure()
	j.claimFloating()

	// Nodes defend addresses, and addresses show which host a Node without a UUID is.
	j.identify()
	for _, m := range j.machines {
		if m.inScope {
			j.settleAddresses(m)
		}
	}
	j.identify()
	j.claimFindings()
	j.settleNames(j.claimNodeNames())
	j.addNodesAtItsAddresses()

	for _, m := range j.machines {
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

func newJoiner(opts Options, cluster Cluster) *joiner {
	cluster.Nodes = sorted(cluster.Nodes, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	opts.ManualEntries = sorted(opts.ManualEntries, func(a, b ManualEntry) int { return cmp.Compare(a.text, b.text) })
	inv := &Inventory{
		vouching:    EntryAdvice{opts.ReadsStoredEntries, opts.Service},
		clusterName: readClusterName(hostName(cluster.APIName)),
		byUUID:      map[string]*machine{},
		byMAC:       map[string][]*machine{},
		nodes:       map[string]Node{},
		runsOn:      map[string]*machine{},
		names:       map[string][]*nameClaim{},
		addrs:       map[netip.Addr][]*addrClaim{},
		reported:    map[netip.Addr][]Node{},
		floating:    map[netip.Addr]Floating{},
		floatingErr: cluster.FloatingErr,
		linksErr:    cluster.MachinesErr,
	}
	nodesNamed := map[string][]string{}
	for _, n := range cluster.Nodes {
		inv.nodes[n.Name] = n
		nodesNamed[ShortName(n.Name)] = append(nodesNamed[ShortName(n.Name)], n.Name)
		for _, addr := range n.Addrs {
			inv.reported[addr] = append(inv.reported[addr], n)
		}
	}
	return &joiner{
		Inventory:  inv,
		opts:       opts,
		cluster:    cluster,
		apiName:    hostName(cluster.APIName),
		nodesNamed: nodesNamed,
		sharedMACs: map[string]bool{},
		byKey:      map[string]*machine{},
		linked:     map[string][]*machine{},
		given:      map[string][]*nameClaim{},
	}
}

// addLinks notes which Nodes the domains' Machines are linked to.
func (j *joiner) addLinks() {
	byName := map[string][]*machine{}
	for _, m := range j.byUUID {
		byName[m.Domain] = append(byName[m.Domain], m)
	}
	for _, link := range j.cluster.Machines {
		if link.Node == "" || link.BareMetalHost != "" {
			continue
		}
		machines := slices.Clone(byName[link.Domain])
		if m := j.byUUID[uuidKey(link.UUID)]; m != nil {
			machines = []*machine{m}
		}
		for _, m := range machines {
			j.linked[link.Node] = appendNew(j.linked[link.Node], m)
		}
	}
}
