package inventory

import (
	"cmp"
	"slices"
)

// machine is a host or, if it is out of scope, a domain that could have been
// one. Its claims still stop a guest from taking its names and addresses.
type machine struct {
	Host
	nics []nic
	// local is set for a domain on this machine.
	local bool
	// names and addrs are all that it claims.
	addrs []*addrClaim
	// leases counts those that are about it.
	leases int
	// cluster is set if its BareMetalHost is another cluster's.
	cluster string

	inScope bool
	// outOfScope says why it is not in scope, and wayIn would bring it in.
	outOfScope string
	wayIn      flag
	// labels, or failing those leaseLabels, are the names by which --only knows
	// a machine that is no domain.
	labels, leaseLabels []string
}

type flag struct{ name, value string }

type nic struct {
	NIC
	nets []*network
	// chosen is set if it is on the cluster's network.
	chosen bool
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
	card.MAC = CanonicalMAC(card.MAC)
	if card.MAC == "" {
		return
	}
	m.nics = append(m.nics, nic{NIC: card, nets: nets})
	m.MACs = appendNew(m.MACs, card.MAC)
	for _, n := range nets {
		m.Networks = appendNew(m.Networks, n.Name)
	}
	if link := cmp.Or(card.Network, card.Device); len(nets) == 0 && link != "" {
		m.Networks = appendNew(m.Networks, link)
	}
}

func (m *machine) isDomain() bool { return m.Domain != "" }

func (m *machine) hasName(name string) bool {
	_, ok := m.Name(name)
	return ok
}

// networks are those that its NICs are on.
func (m *machine) networks() []*network {
	var nets []*network
	for _, card := range m.nics {
		nets = append(nets, card.nets...)
	}
	return nets
}

// isOnBridge reports whether it is a domain on a bridge of this machine.
func (m *machine) isOnBridge(name string) bool {
	return m.local && slices.ContainsFunc(m.nics, func(card nic) bool { return card.bridge() == name })
}

func (n *network) carries(card nic) bool { return slices.Contains(card.nets, n) }

// isOn reports whether n's records can be about m.
func (m *machine) isOn(n *network) bool {
	return n.isFile() || !m.isDomain() && n.chosen || slices.ContainsFunc(m.nics, n.carries)
}

// withMAC returns the machines that a record of n with this MAC is about. A
// libvirt record never joins a NIC in another lab, where a guest could forge
// the MAC. Of clones that share a MAC, a record joins those that run.
func (j *joiner) withMAC(n *network, mac string) []*machine {
	for _, fits := range []func(*machine, nic) bool{
		func(_ *machine, card nic) bool { return n.carries(card) },
		// A network may span hypervisors, with DHCP on one of them.
		func(m *machine, card nic) bool {
			return j.lanOf(n) == nil && m.Source != n.source && j.isChosen(card)
		},
		func(m *machine, _ nic) bool { return n.isFile() || !m.isDomain() && n.chosen },
	} {
		var running, off []*machine
		for _, m := range j.byMAC[mac] {
			switch {
			case !slices.ContainsFunc(m.nics, func(card nic) bool { return card.MAC == mac && fits(m, card) }):
			case m.State == Off:
				off = append(off, m)
			default:
				running = append(running, m)
			}
		}
		if len(running) > 0 {
			return running
		}
		if len(off) > 0 {
			return off
		}
	}
	return nil
}

// subjects returns the machines that a record of n is about, and their card's
// MAC. Only a record with no MAC joins by what its DUID holds.
func (j *joiner) subjects(n *network, mac, duid string) ([]*machine, string) {
	if mac != "" {
		return j.withMAC(n, mac), mac
	}
	mac, uuid := readDUID(duid)
	if machines := j.withMAC(n, mac); len(machines) > 0 {
		return machines, mac
	}
	// A DUID belongs to the machine, so its MAC may be another card's.
	found := slices.DeleteFunc(append([]*machine{j.byUUID[uuid], j.byKey[duid]}, j.byMAC[mac]...),
		func(m *machine) bool { return m == nil || !m.isOn(n) })
	if len(found) != 1 {
		return nil, ""
	}
	return found, cmp.Or(find(found[0].nics, n.carries).MAC, first(found[0].MACs))
}
