package inventory

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// network is a libvirt network or a file, with its records in a fixed order.
type network struct {
	Network
	source string
	chosen bool
	// used is set if it is chosen or a host in scope has a NIC on it.
	used  bool
	kind  SourceKind
	local bool
	// unread is why its records cannot be relied on, or empty.
	unread string
}

func (n *network) isFile() bool { return n.kind != Hypervisor }

// place completes "a reservation ...".
func (n *network) place() string {
	if n.isFile() {
		return "in " + n.source
	}
	return "on network " + n.Name
}

// joiner holds the work in progress of one Join.
type joiner struct {
	*Inventory
	opts     Options
	cluster  Cluster
	machines []*machine
	byMAC    map[string][]*machine
	// byKey has the machines that are known only by an opaque DUID or a name.
	byKey map[string]*machine
	// networks are libvirt's, and ledgers are those and the files.
	networks, ledgers []*network
	// given has the administrator's claims, by short name.
	given map[string][]*nameClaim
	// fileDomains are the DNS domains that files name.
	fileDomains []string

	hasHypervisor, hasLeaseFile bool
	// hypervisorDown is why some domains may be unknown, or empty.
	hypervisorDown string
	// reservationsUnread is why a leased address may be reserved for another, or empty.
	reservationsUnread string
}

// Join works out which hosts are in scope, and which names and addresses are
// theirs at the time now. The order of the records makes no difference.
func Join(records []Records, opts Options, cluster Cluster, now time.Time) *Inventory {
	cluster.Nodes = sorted(cluster.Nodes, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	opts.Statements = sorted(opts.Statements, func(a, b Statement) int { return cmp.Compare(a.text, b.text) })
	j := &joiner{opts: opts, cluster: cluster,
		byMAC: map[string][]*machine{}, byKey: map[string]*machine{}, given: map[string][]*nameClaim{}, Inventory: &Inventory{
			byUUID:      map[string]*machine{},
			nodes:       map[string]Node{},
			names:       map[string][]*nameClaim{},
			addrs:       map[netip.Addr][]*addrClaim{},
			floating:    map[netip.Addr]Floating{},
			floatingErr: cluster.FloatingErr,
			reported:    map[netip.Addr][]Node{},
		}}
	for _, n := range cluster.Nodes {
		j.nodes[n.Name] = n
		for _, addr := range n.Addrs {
			j.reported[addr] = append(j.reported[addr], n)
		}
	}
	for _, r := range sorted(records, func(a, b Records) int { return cmp.Compare(a.Source, b.Source) }) {
		j.addSource(r, now)
	}
	for _, m := range j.machines {
		for _, mac := range m.MACs {
			j.byMAC[mac] = append(j.byMAC[mac], m)
		}
	}
	j.chooseNetworks()
	j.addPhysicalMachines()
	j.markScope()

	// Each step rests on the ones before it: the administrator's word comes
	// first, then what guests told DHCP, then what they told the cluster.
	j.claimStatements()
	j.claimReservations()
	j.claimDomainNames()
	j.claimDNSNames()
	j.claimLeases()
	j.settleNames()
	j.claimAddressesOfNames()
	j.claimInfrastructure()
	j.claimFloating()
	j.findNodes()
	j.defendNodeAddresses()
	j.settleAddresses()
	j.claimNodeNames()
	j.settleNames()
	j.explainSetAside()
	j.noteLinksWithoutLeases()
	return j.Inventory
}

func (j *joiner) addSource(r Records, now time.Time) {
	j.hasHypervisor = j.hasHypervisor || r.Kind == Hypervisor
	j.hasLeaseFile = j.hasLeaseFile || r.Kind == LeaseFile
	switch {
	case r.Err != nil && r.Kind == Hypervisor:
		j.hypervisorDown = fmt.Sprintf("%s does not answer: %v", r.Source, r.Err)
		j.unread = append(j.unread, j.hypervisorDown)
		return
	case r.Err != nil:
		unread := "a file cannot be read: " + r.Err.Error()
		if j.unread = append(j.unread, unread); r.Kind == ReservationFile {
			j.reservationsUnread = unread
		}
		return
	}
	j.oddities = append(j.oddities, r.Warnings...)
	var nets []*network
	for _, n := range sorted(r.Networks, func(a, b Network) int { return cmp.Compare(a.Name, b.Name) }) {
		nets = append(nets, j.newNetwork(n, r, now))
	}
	if j.ledgers = append(j.ledgers, nets...); r.Kind == Hypervisor {
		j.networks = append(j.networks, nets...)
	}

	for _, d := range sorted(r.Domains, func(a, b Domain) int { return cmp.Compare(a.Name, b.Name) }) {
		m := &machine{Host: Host{Domain: d.Name, UUID: d.UUID, Source: r.Source, State: Off, Started: d.Started}}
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

func (j *joiner) newNetwork(records Network, from Records, now time.Time) *network {
	n := &network{Network: records, source: from.Source, kind: from.Kind, local: from.Local}
	n.DNSDomain, n.chosen = CanonicalName(n.DNSDomain), n.isFile()
	if n.isFile() && n.DNSDomain != "" {
		j.fileDomains = append(j.fileDomains, n.DNSDomain)
	}
	switch {
	case n.LeasesErr != nil:
		n.unread = fmt.Sprintf("%s cannot list the leases of network %s: %v", n.source, n.Name, n.LeasesErr)
	case from.Unsettled != nil && j.opts.EveryNetwork:
		// A listing decides nothing, so it shows what there is.
		j.oddities = append(j.oddities, from.Unsettled.Error())
	case from.Unsettled != nil:
		n.unread = from.Unsettled.Error()
	}

	n.Reservations = slices.Clone(n.Reservations)
	for i, r := range n.Reservations {
		n.Reservations[i].MAC, n.Reservations[i].DUID = CanonicalMAC(r.MAC), strings.ToLower(r.DUID)
	}
	slices.SortFunc(n.Reservations, func(a, b Reservation) int {
		return cmp.Or(a.Addr.Compare(b.Addr), cmp.Compare(a.Name, b.Name), cmp.Compare(a.MAC, b.MAC), cmp.Compare(a.DUID, b.DUID))
	})
	n.DNS = sorted(n.DNS, func(a, b DNSEntry) int { return cmp.Or(cmp.Compare(a.Name, b.Name), a.Addr.Compare(b.Addr)) })

	n.Leases = make([]Lease, 0, len(records.Leases))
	for _, l := range records.Leases {
		if l.MAC, l.DUID = CanonicalMAC(l.MAC), strings.ToLower(l.DUID); l.HoldsAt(now) {
			n.Leases = append(n.Leases, l)
		}
	}
	slices.SortFunc(n.Leases, compareLeases)
	return n
}

// HoldsAt reports whether the lease is for a lasting address, and has not ended.
func (l Lease) HoldsAt(now time.Time) bool {
	return !l.Temporary && (l.Expiry.IsZero() || l.Expiry.After(now))
}

func compareLeases(a, b Lease) int {
	return cmp.Or(endsLater(a, b), a.Addr.Compare(b.Addr), cmp.Compare(a.MAC, b.MAC), cmp.Compare(a.DUID, b.DUID), cmp.Compare(a.Name, b.Name))
}

// endsLater sorts the lease that ends last first.
func endsLater(a, b Lease) int {
	if a.Expiry.IsZero() != b.Expiry.IsZero() {
		return a.Expiry.Compare(b.Expiry)
	}
	return b.Expiry.Compare(a.Expiry)
}

func sorted[T any](list []T, order func(a, b T) int) []T {
	return slices.SortedFunc(slices.Values(list), order)
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
