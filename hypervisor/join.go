package hypervisor

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"
)

// machine is a host or, if it is out of scope, a domain that could have been
// one. Its claims still stop a guest from taking its names and addresses.
type machine struct {
	Host
	nics    []nic
	inScope bool
	// outOfScope says why it is not in scope, and wayIn is a flag and a value
	// that would bring it in.
	outOfScope string
	wayIn      [2]string
	// reserved are the names in its reservations.
	reserved []string
}

type nic struct {
	NIC
	nets []*network
}

// network is a source's Network, with its records in a fixed order.
type network struct {
	Network
	source string
	chosen bool
	// used is set if it is chosen or a host in scope has a NIC on it.
	used bool
	// nics has the machines on this network, by MAC.
	nics map[string][]*machine
	// remoteNICs has those on any chosen network, if this one is chosen. A
	// network may span hypervisors, with DHCP on one of them.
	remoteNICs map[string][]*machine
}

// joiner holds the work in progress of one Join.
type joiner struct {
	*Inventory
	opts     Options
	cluster  Cluster
	machines []*machine
	networks []*network
}

// Join works out which hosts are in scope, and which names and addresses are
// theirs at the time now. The order of the records makes no difference.
func Join(records []Records, opts Options, cluster Cluster, now time.Time) *Inventory {
	cluster.Nodes = sorted(cluster.Nodes, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	opts.Statements = sorted(opts.Statements, func(a, b Statement) int { return cmp.Compare(a.text, b.text) })
	j := &joiner{opts: opts, cluster: cluster, Inventory: &Inventory{
		byUUID:   map[string]*machine{},
		nodes:    map[string]Node{},
		names:    map[string][]*nameClaim{},
		addrs:    map[netip.Addr][]*addrClaim{},
		reported: map[netip.Addr][]Node{},
	}}
	for _, n := range cluster.Nodes {
		j.nodes[n.Name] = n
		for _, addr := range n.Addrs {
			j.reported[addr] = append(j.reported[addr], n)
		}
	}
	for _, r := range sorted(records, func(a, b Records) int { return cmp.Compare(a.Source, b.Source) }) {
		j.addSource(r)
	}
	j.chooseNetworks()
	j.addStatedMachines()
	j.markScope()

	// Each step rests on the ones before it: the administrator's word comes
	// first, then what guests told DHCP, then what they told the cluster.
	j.claimStatements()
	j.claimReservations()
	j.claimDomainNames()
	j.claimDNSNames()
	j.claimLeases(now)
	j.settleNames()
	j.claimAddressesOfNames()
	j.claimInfrastructure()
	j.findNodes()
	j.defendNodeAddresses()
	j.settleAddresses()
	j.claimNodeNames()
	j.settleNames()
	j.explainSetAside()
	return j.Inventory
}

func (j *joiner) addSource(r Records) {
	if r.Err != nil {
		j.unread = append(j.unread, fmt.Sprintf("%s does not answer: %v", r.Source, r.Err))
		return
	}
	var nets []*network
	for _, n := range sorted(r.Networks, func(a, b Network) int { return cmp.Compare(a.Name, b.Name) }) {
		nets = append(nets, newNetwork(n, r.Source))
	}
	j.networks = append(j.networks, nets...)

	for _, d := range sorted(r.Domains, func(a, b Domain) int { return cmp.Compare(a.Name, b.Name) }) {
		m := &machine{Host: Host{Domain: d.Name, UUID: d.UUID, Source: r.Source, State: Off}}
		if d.Running {
			m.State = Running
		}
		for _, card := range d.NICs {
			m.addNIC(card, networksOf(card, nets))
		}
		j.addDomain(m)
	}
}

// addDomain keeps one machine for each UUID. A domain shows twice if two URIs
// lead to one hypervisor, or if it was migrated and left defined.
func (j *joiner) addDomain(m *machine) {
	key := uuidKey(m.UUID)
	if twin := j.byUUID[key]; twin != nil {
		if twin.State == Running || m.State != Running {
			return
		}
		j.machines = slices.DeleteFunc(j.machines, func(o *machine) bool { return o == twin })
	}
	if key != "" {
		j.byUUID[key] = m
	}
	j.machines = append(j.machines, m)
}

// addStatedMachines makes a host of each MAC in a --host that is no domain's.
func (j *joiner) addStatedMachines() {
	for _, s := range j.opts.Statements {
		if s.mac == "" || slices.ContainsFunc(j.machines, func(m *machine) bool { return m.HasMAC(s.mac) }) {
			continue
		}
		m := &machine{Host: Host{State: Unknown}}
		m.addNIC(NIC{MAC: s.mac}, slices.DeleteFunc(slices.Clone(j.networks), func(n *network) bool { return !n.chosen }))
		m.Networks = nil
		if len(j.unread) > 0 {
			// The MAC may be that of a domain which is off.
			m.Unread = j.unread[0]
		}
		j.machines = append(j.machines, m)
	}
}

func newNetwork(n Network, source string) *network {
	n.DNSDomain = CanonicalName(n.DNSDomain)
	n.Reservations = sorted(n.Reservations, func(a, b Reservation) int {
		return cmp.Or(a.Addr.Compare(b.Addr), cmp.Compare(a.Name, b.Name), cmp.Compare(a.MAC+a.DUID, b.MAC+b.DUID))
	})
	n.DNS = sorted(n.DNS, func(a, b DNSEntry) int { return cmp.Or(cmp.Compare(a.Name, b.Name), a.Addr.Compare(b.Addr)) })
	n.Leases = sorted(n.Leases, func(a, b Lease) int {
		return cmp.Or(endsLater(a, b), a.Addr.Compare(b.Addr), cmp.Compare(a.MAC, b.MAC), cmp.Compare(a.Name, b.Name))
	})
	return &network{Network: n, source: source, nics: map[string][]*machine{}}
}

// endsLater sorts the lease that ends last first.
func endsLater(a, b Lease) int {
	if a.Expiry.IsZero() != b.Expiry.IsZero() {
		return a.Expiry.Compare(b.Expiry)
	}
	return b.Expiry.Compare(a.Expiry)
}

// networksOf returns the networks that a NIC names or whose bridge it is on. A
// stopped network yields its bridge's name to an active one.
func networksOf(card NIC, nets []*network) []*network {
	onBridge := func(n *network) bool { return card.Device != "" && n.Bridge == card.Device }
	bridgeIsUp := slices.ContainsFunc(nets, func(n *network) bool { return onBridge(n) && n.Active })
	var found []*network
	for _, n := range nets {
		if n.Name == card.Network || onBridge(n) && n.Active == bridgeIsUp {
			found = append(found, n)
		}
	}
	return found
}

func (m *machine) addNIC(card NIC, nets []*network) {
	if card.MAC = CanonicalMAC(card.MAC); card.MAC == "" {
		return
	}
	m.nics = append(m.nics, nic{card, nets})
	m.MACs = appendNew(m.MACs, card.MAC)
	for _, n := range nets {
		m.Networks = appendNew(m.Networks, n.Name)
	}
	if link := cmp.Or(card.Network, card.Device); len(nets) == 0 && link != "" {
		m.Networks = appendNew(m.Networks, link)
	}
}

// macOn returns the MAC of m's first NIC on n, or "".
func (m *machine) macOn(n *network) string {
	for _, card := range m.nics {
		if slices.Contains(card.nets, n) {
			return card.MAC
		}
	}
	return ""
}

// machinesWith returns the machines that a record of n with this MAC is about.
// A record never joins a NIC in another lab, where a guest could forge the MAC,
// and of clones that share a MAC it joins those that run.
func (n *network) machinesWith(mac string) []*machine {
	all := n.nics[mac]
	if len(all) == 0 {
		all = slices.DeleteFunc(slices.Clone(n.remoteNICs[mac]), func(m *machine) bool { return m.Source == n.source })
	}
	if running := slices.DeleteFunc(slices.Clone(all), func(m *machine) bool { return m.State == Off }); len(running) > 0 {
		return running
	}
	return all
}

func sorted[T any](list []T, order func(a, b T) int) []T {
	return slices.SortedStableFunc(slices.Values(list), order)
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
