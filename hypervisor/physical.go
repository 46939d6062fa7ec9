package hypervisor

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
			m.labels = append(m.labels, s.name)
		}
	}
	for _, n := range j.ledgers {
		for _, r := range n.Reservations {
			macs := append([]string{macOf(r.MAC, r.DUID)}, r.OtherMACs...)
			if n.kind != ReservationFile && j.hasHypervisor && (!n.chosen || j.byMAC[macs[0]] == nil) {
				continue
			}
			if m := j.physical(macs...); m != nil && r.Name != "" {
				m.labels = append(m.labels, r.Name)
			}
		}
	}
	if !j.hasHypervisor {
		j.addUnkeyedReservations()
	}
	j.addLeaseholders()
	slices.SortStableFunc(j.machines[domains:], func(a, b *machine) int {
		return cmp.Or(min(len(b.MACs), 1)-min(len(a.MACs), 1), cmp.Compare(a.label, b.label))
	})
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
// MAC, unless its name or its lease shows which machine it is for.
func (j *joiner) addUnkeyedReservations() {
	named := map[string]*machine{}
	for _, m := range j.machines {
		for _, label := range m.labels {
			named[ShortName(hostName(label))] = m
		}
	}
	leases := map[netip.Addr]Lease{}
	for _, n := range j.ledgers {
		for _, l := range n.Leases {
			leases[l.Addr] = l
		}
	}
	for _, n := range j.ledgers {
		for _, r := range n.Reservations {
			short := ShortName(hostName(r.Name))
			lease, leased := leases[r.Addr]
			m := cmp.Or(j.byKey[r.key()], named[short])
			switch {
			case macOf(r.MAC, r.DUID) != "" || r.key() == "":
				continue
			case m != nil && len(m.MACs) > 0:
			case leased && (r.DUID == "" || lease.MAC != ""):
				continue
			case r.DUID == "" && j.opts.RequireReservation:
				// It goes to whichever guest chooses that name.
				continue
			case m == nil:
				m = j.newPhysical(cmp.Or(hostName(r.Name), r.DUID))
			}
			if j.byKey[r.key()] = m; short != "" {
				named[short], m.labels = m, append(m.labels, r.Name)
			}
		}
	}
}

// addLeaseholders makes a machine of each client where libvirt is no source. It
// also labels the machines that only their lease has a name for.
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
			if m != nil && len(m.labels) == 0 && l.Name != "" {
				m.labels = []string{ShortName(l.Name)}
			}
		}
	}
}
