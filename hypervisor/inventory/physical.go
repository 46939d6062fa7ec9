package inventory

import (
	"cmp"
	"net/netip"
	"slices"
)

// addPhysicalMachines adds the machines that are no domains. Where libvirt is a
// source, a lease alone makes none: it may be a deleted domain's.
func (j *joiner) addPhysicalMachines() {
	domains := len(j.machines)
	for _, h := range sorted(j.cluster.Hardware, func(a, b Hardware) int { return slices.Compare(a.MACs, b.MACs) }) {
		if j.byUUID[uuidKey(h.UUID)] != nil {
			continue
		}
		if m := j.physical(h.MACs...); m != nil && m.State != Off && h.State != Unknown {
			m.State = h.State
		}
	}
	for _, s := range j.opts.Statements {
		if m := j.physical(s.mac); m != nil {
			m.addLabels(s.name)
		}
	}
	// A reservation with several cards comes first, to make one machine of them.
	j.addReserved(true)
	j.addReserved(false)
	if !j.hasHypervisor {
		j.addUnkeyedReservations()
	}
	j.addLeaseholders()
	slices.SortStableFunc(j.machines[domains:], func(a, b *machine) int {
		return cmp.Or(min(len(b.MACs), 1)-min(len(a.MACs), 1), cmp.Compare(a.label, b.label))
	})
}

func (j *joiner) addReserved(severalCards bool) {
	inDNS := map[netip.Addr][]string{}
	for _, n := range j.ledgers {
		for _, entry := range n.DNS {
			inDNS[entry.Addr] = append(inDNS[entry.Addr], entry.Name)
		}
	}
	for _, n := range j.ledgers {
		for _, r := range n.Reservations {
			macs := append([]string{macOf(r.MAC, r.DUID)}, r.OtherMACs...)
			if severalCards != (len(macs) > 1) || n.kind != ReservationFile && j.hasHypervisor && (!n.chosen || j.byMAC[macs[0]] == nil) {
				continue
			}
			if m := j.physical(macs...); m != nil {
				m.addLabels(r.Name)
				m.addLabels(inDNS[r.Addr]...)
			}
		}
	}
}

// addLabels keeps the names that are valid.
func (m *machine) addLabels(names ...string) {
	for _, name := range names {
		if name = hostName(name); name != "" {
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
		switch known := j.byMAC[mac]; {
		case mac == "":
		case len(known) == 0:
			fresh = appendNew(fresh, mac)
		case known[0].isDomain():
			return nil
		default:
			m = cmp.Or(m, known[0])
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
	if err := j.cluster.HardwareErr; err != nil {
		m.Unread = err.Error()
	}
	j.machines = append(j.machines, m)
	return m
}

// key is what a reservation with no MAC is known by.
func (r Reservation) key() string { return cmp.Or(r.DUID, hostName(r.Name)) }

// addUnkeyedReservations makes a machine of each reservation that reveals no
// MAC, unless its name or a lease shows which machine it is for.
func (j *joiner) addUnkeyedReservations() {
	// exact has each name as it was given, and byShort each first label too.
	exact, byShort := map[string]*machine{}, map[string]*machine{}
	for _, m := range j.machines {
		for _, label := range m.labels {
			exact[label], byShort[ShortName(label)] = m, m
		}
	}
	leases := map[netip.Addr]Lease{}
	var unkeyed []Reservation
	for _, n := range j.ledgers {
		for _, l := range n.Leases {
			leases[l.Addr] = l
		}
		unkeyed = append(unkeyed, n.Reservations...)
	}
	unkeyed = slices.DeleteFunc(unkeyed, func(r Reservation) bool {
		// One with only a name goes to any guest that sends it. It is listed, but
		// is no sign that a machine exists.
		return macOf(r.MAC, r.DUID) != "" || r.key() == "" || r.DUID == "" && !j.opts.EveryNetwork
	})
	taken := map[string]bool{}
	for _, r := range unkeyed {
		if lease, ok := leases[r.Addr]; ok && (r.DUID == "" || lease.MAC != "" && !j.opts.RequireReservation) {
			taken[r.key()] = true
		}
	}
	for _, r := range unkeyed {
		name := hostName(r.Name)
		m := cmp.Or(j.byKey[r.key()], byShort[name], exact[name], exact[ShortName(name)])
		if m == nil && taken[r.key()] {
			continue
		}
		if m == nil {
			m = j.newPhysical(cmp.Or(name, r.DUID))
		}
		if j.byKey[r.key()] = m; name != "" {
			exact[name], byShort[ShortName(name)], m.labels = m, m, append(m.labels, name)
		}
	}
}

// addLeaseholders makes a machine of each client where libvirt is no source. It
// also notes the names that physical machines chose.
func (j *joiner) addLeaseholders() {
	for _, n := range j.ledgers {
		for _, l := range n.Leases {
			mac := macOf(l.MAC, l.DUID)
			var m *machine
			switch {
			case j.hasHypervisor && (!n.chosen || j.byMAC[mac] == nil):
			case mac != "":
				m = j.physical(mac)
			case l.DUID != "":
				if m = j.byKey[l.DUID]; m == nil {
					m = j.newPhysical(l.DUID)
					j.byKey[l.DUID] = m
				}
			}
			if m != nil && !m.isDomain() {
				m.leaseLabels = append(m.leaseLabels, hostName(ShortName(l.Name)))
			}
		}
	}
}
