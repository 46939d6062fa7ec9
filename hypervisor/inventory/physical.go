package inventory

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
)

// addPhysicalMachines adds the machines that are no domains. Where libvirt is a
// source, a lease alone makes none: it may be a deleted domain's.
func (j *joiner) addPhysicalMachines() {
	domains := len(j.machines)
	j.addHardware()
	for _, s := range j.opts.ManualEntries {
		j.physical(s.mac).addLabels(s.name)
	}
	j.addReserved()
	if !j.hasHypervisor {
		j.addUnkeyedReservations()
	}
	j.addLeaseholders()
	sortByLabel(j.machines[domains:])
}

// sortByLabel puts those without a MAC last. It sorts copies of the keys, which lie closer together.
func sortByLabel(machines []*machine) {
	type key struct {
		label  string
		hasMAC bool
		m      *machine
	}
	keys := make([]key, len(machines))
	for i, m := range machines {
		keys[i] = key{m.label, len(m.MACs) > 0, m}
	}
	slices.SortFunc(keys, func(a, b key) int {
		return cmp.Or(trueFirst(a.hasMAC, b.hasMAC), strings.Compare(a.label, b.label))
	})
	for i, k := range keys {
		machines[i] = k.m
	}
}

// addHardware gives each BareMetalHost's machine its power, its cluster and its link.
func (j *joiner) addHardware() {
	// Servers of one make may all have the same MAC on their BMC's USB port.
	reporter := map[string]int{}
	for i, h := range j.cluster.BareMetalHosts {
		for _, text := range h.MACs {
			mac := CanonicalMAC(text)
			if other, seen := reporter[mac]; seen && other != i && mac != "" {
				j.sharedMACs[mac] = true
			}
			reporter[mac] = i
		}
	}
	for _, h := range sorted(j.cluster.BareMetalHosts, func(a, b BareMetalHost) int { return slices.Compare(a.MACs, b.MACs) }) {
		for _, m := range j.machinesOf(h) {
			if !m.isDomain() {
				m.State = h.State
			}
			m.cluster = cmp.Or(m.cluster, h.OtherCluster)
			if h.Node != "" && h.OtherCluster == "" {
				j.linked[h.Node] = appendNew(j.linked[h.Node], m)
			}
		}
	}
}

// machinesOf returns the domains that a BareMetalHost stands for, or else a new machine.
func (j *joiner) machinesOf(h BareMetalHost) []*machine {
	if m := j.byUUID[uuidKey(h.UUID)]; m != nil {
		return []*machine{m}
	}
	if m := j.physical(h.MACs...); m != nil {
		return []*machine{m}
	}
	var domains []*machine
	for _, mac := range h.MACs {
		if mac = CanonicalMAC(mac); !j.sharedMACs[mac] {
			domains = append(domains, j.byMAC[mac]...)
		}
	}
	return domains
}

// whyNoMachine says why a record with this MAC is about no machine.
func (j *joiner) whyNoMachine(mac, usually string) string {
	if j.sharedMACs[mac] {
		return "several BareMetalHosts report that MAC"
	}
	return usually
}

// addReserved makes a machine of each reservation in a file. Those with several
// cards come first, to make one machine of each.
func (j *joiner) addReserved() {
	// Entries that differ only in their MAC are for the cards of one bond.
	type entry struct {
		name string
		addr netip.Addr
		// mac is set if it lacks a name or an address, and so shows no bond.
		mac string
	}
	var entries []entry
	cards, inDNS := map[entry][]string{}, map[netip.Addr][]string{}
	for _, n := range j.ledgers {
		for _, dns := range n.DNS {
			inDNS[dns.Addr] = append(inDNS[dns.Addr], dns.Name)
		}
		for _, r := range n.Reservations {
			mac := macOf(r.MAC, r.DUID)
			if n.kind != ReservationFile && j.hasHypervisor && (!n.chosen || j.byMAC[mac] == nil) {
				continue
			}
			e := entry{name: hostName(r.Name), addr: r.Addr}
			if e.name == "" || !e.addr.IsValid() || find(j.byMAC[mac], (*machine).isDomain) != nil {
				e.mac = mac
			}
			if cards[e] == nil {
				entries = append(entries, e)
			}
			cards[e] = slices.Concat(cards[e], []string{mac}, r.OtherMACs)
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return len(cards[b]) - len(cards[a]) })
	for _, e := range entries {
		j.physical(cards[e]...).addLabels(append([]string{e.name}, inDNS[e.addr]...)...)
	}
}

// addLabels keeps the names that are valid. m may be nil.
func (m *machine) addLabels(texts ...string) {
	for _, text := range texts {
		if name := hostName(text); m != nil && name != "" {
			m.labels = append(m.labels, name)
		}
	}
}

// macOf returns a record's MAC, else the one in its DUID, else "".
func macOf(mac, duid string) string {
	if mac == "" {
		mac, _ = readDUID(duid)
	}
	return mac
}

// physical returns the machine with these cards, and makes it if need be. It
// returns nil if one of them is a domain's, or if none is valid.
func (j *joiner) physical(macs ...string) *machine {
	var m *machine
	var fresh []string
	for _, text := range macs {
		mac := CanonicalMAC(text)
		switch known := first(j.byMAC[mac]); {
		case known != nil && known.isDomain():
			return nil
		case known != nil:
			m = cmp.Or(m, known)
		case mac != "" && !j.sharedMACs[mac]:
			fresh = appendNew(fresh, mac)
		}
	}
	if m == nil && len(fresh) > 0 {
		m = j.newPhysical(fresh[0])
	}
	for _, mac := range fresh {
		m.addNIC(NIC{MAC: mac}, nil)
		j.byMAC[mac] = []*machine{m}
	}
	return m
}

func (j *joiner) newPhysical(label string) *machine {
	// While a hypervisor is down, this may be one of its domains, and be off.
	m := &machine{Host: Host{State: Unknown, Unread: j.hypervisorDown, label: label}}
	if err := j.cluster.BareMetalHostsErr; err != nil {
		m.Unread = err.Error()
	}
	j.machines = append(j.machines, m)
	return m
}

// addLeaseholders makes a machine of each client where libvirt is no source. It
// also notes the names that physical machines chose.
func (j *joiner) addLeaseholders() {
	for _, n := range j.ledgers {
		for _, l := range n.leases {
			var m *machine
			switch mac := macOf(l.MAC, l.DUID); {
			case j.hasHypervisor && (!n.chosen || j.byMAC[mac] == nil):
			case mac != "":
				m = j.physical(mac)
			case l.DUID != "":
				if j.byKey[l.DUID] == nil {
					j.byKey[l.DUID] = j.newPhysical(l.DUID)
				}
				m = j.byKey[l.DUID]
			}
			if m != nil && len(j.opts.Only) > 0 {
				m.leaseLabels = append(m.leaseLabels, hostName(ShortName(l.Name)))
			}
		}
	}
}

// key is what a reservation with no MAC is known by.
func (r Reservation) key() string { return cmp.Or(r.DUID, hostName(r.Name)) }

// addUnkeyedReservations makes a machine of each reservation that reveals no
// MAC, unless its name or a lease shows which machine it is for.
func (j *joiner) addUnkeyedReservations() {
	// exact has each name as it was given, and byShort each first label too.
	exact, byShort := map[string]*machine{}, map[string]*machine{}
	index := func(m *machine) {
		for _, label := range m.labels {
			exact[label], byShort[ShortName(label)] = m, m
		}
	}
	for _, m := range j.machines {
		index(m)
	}
	unkeyed, leased := j.unkeyedReservations()
	for _, r := range unkeyed {
		name := hostName(r.Name)
		m := cmp.Or(j.byKey[r.key()], byShort[name], exact[name], exact[ShortName(name)])
		if m == nil && leased[r.key()] {
			continue
		}
		if m == nil {
			m = j.newPhysical(cmp.Or(name, r.DUID))
		}
		j.byKey[r.key()] = m
		m.addLabels(name)
		index(m)
	}
}

// unkeyedReservations also returns the keys of those that a guest has leased.
func (j *joiner) unkeyedReservations() (unkeyed []Reservation, leased map[string]bool) {
	for _, n := range j.ledgers {
		for _, r := range n.Reservations {
			// One with only a name goes to any guest that sends it. It is listed, but
			// is no sign that a machine exists.
			if macOf(r.MAC, r.DUID) == "" && r.key() != "" && (r.DUID != "" || j.opts.EveryNetwork) {
				unkeyed = append(unkeyed, r)
			}
		}
	}
	if len(unkeyed) == 0 {
		return nil, nil
	}
	leaseMACs := map[netip.Addr]string{}
	for _, n := range j.ledgers {
		for _, l := range n.leases {
			leaseMACs[l.Addr] = l.MAC
		}
	}
	leased = map[string]bool{}
	for _, r := range unkeyed {
		if mac, ok := leaseMACs[r.Addr]; ok && (r.DUID == "" || mac != "" && !j.opts.RequireReservation) {
			leased[r.key()] = true
		}
	}
	return unkeyed, leased
}
