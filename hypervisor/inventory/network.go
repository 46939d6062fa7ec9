package inventory

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// network is a libvirt network or a file, with its records in a fixed order.
type network struct {
	Network
	// leases are those that have not ended, the newest first.
	leases []*Lease
	// positions has the place of each name in the records as they were written.
	positions map[string]int
	source    string
	kind      SourceKind
	local     bool
	// chosen is set for the cluster's networks, and for every file.
	chosen bool
	// used is set if it is chosen, or if a host in scope has a NIC on it.
	used bool
	// unread is why its records cannot be relied on, if they cannot.
	unread *Problem
}

func (n *network) isFile() bool { return n.kind != Hypervisor }

func (n *network) contains(addr netip.Addr) bool { return inAny(n.Gateways, addr) }

func (n *network) carries(card nic) bool { return slices.Contains(card.nets, n) }

// place completes "a reservation ...".
func (n *network) place() string {
	if n.isFile() {
		return "in " + n.source
	}
	return "on network " + n.Name
}

// nic is a host's network card, and the libvirt networks that it is on.
type nic struct {
	NIC
	nets []*network
}

// bridge is the one that the NIC's tap belongs on.
func (card nic) bridge() string {
	if card.Device == "" && len(card.nets) > 0 {
		return card.nets[0].Bridge
	}
	return card.Device
}

// hasGateway reports whether libvirt manages the addresses of one of the NIC's networks.
func (card nic) hasGateway() bool {
	return slices.ContainsFunc(card.nets, func(n *network) bool { return len(n.Gateways) > 0 })
}

// networksOf returns the network that a NIC names. Two networks on one bridge are two networks, but
// a NIC that names none is on all of its bridge's. A stopped network yields its bridge's name to an active one.
func networksOf(card NIC, nets []*network) []*network {
	if named := filter(nets, func(n *network) bool { return n.Name == card.Network }); len(named) > 0 {
		return named
	}
	onBridge := filter(nets, func(n *network) bool { return card.Device != "" && n.Bridge == card.Device })
	if active := filter(onBridge, func(n *network) bool { return n.Active }); len(active) > 0 {
		return active
	}
	return onBridge
}

// positionsOfNames has the place at which each name first stands in the records.
func positionsOfNames(n Network) map[string]int {
	positions := map[string]int{}
	add := func(text string) {
		if _, seen := positions[hostName(text)]; !seen {
			positions[hostName(text)] = len(positions)
		}
	}
	for _, r := range n.Reservations {
		add(r.Name)
	}
	for _, entry := range n.DNS {
		add(entry.Name)
	}
	return positions
}

// canonicalRecords returns a copy with its identifiers canonical, its lists in a fixed order, and no leases.
func canonicalRecords(n Network) Network {
	n.DNSDomain = CanonicalName(n.DNSDomain)
	n.DNS = sorted(n.DNS, func(a, b DNSEntry) int { return cmp.Or(cmp.Compare(a.Name, b.Name), a.Addr.Compare(b.Addr)) })
	n.Reservations = slices.Clone(n.Reservations)
	for i := range n.Reservations {
		r := &n.Reservations[i]
		r.MAC = CanonicalMAC(r.MAC)
		r.DUID = strings.ToLower(r.DUID)
	}
	slices.SortFunc(n.Reservations, func(a, b Reservation) int {
		return cmp.Or(a.Addr.Compare(b.Addr),
			slices.Compare([]string{a.Name, a.MAC, a.DUID}, []string{b.Name, b.MAC, b.DUID}))
	})
	n.Leases = nil
	return n
}

// currentLeases returns canonical copies of the leases that have not ended, the newest first.
func currentLeases(all []Lease, now time.Time) []*Lease {
	var current []*Lease
	for _, l := range all {
		if l.HoldsAt(now) {
			l.MAC, l.DUID = CanonicalMAC(l.MAC), strings.ToLower(l.DUID)
			current = append(current, &l)
		}
	}
	slices.SortFunc(current, compareLeases)
	return current
}
