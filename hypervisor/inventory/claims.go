package inventory

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
)

// This file turns the administrator's records into claims. names.go and addresses.go settle them.

func (j *joiner) claimStatements() {
	for _, s := range j.opts.Statements {
		matched := false
		for _, m := range j.machines {
			name, ok := s.nameFor(m)
			if !ok {
				continue
			}
			matched = true
			j.claimName(m, nil, name, FromFlag)
			for _, addr := range s.addrs {
				j.claimAddr(&addrClaim{m: m, Address: Address{addr, j.macFor(m, addr), FromFlag}, use: "given by --host to " + m.String()})
			}
		}
		if matched {
			continue
		}
		if j.hypervisorDown == "" {
			j.oddities = append(j.oddities, fmt.Sprintf("--host %q matches no domain", s.text))
		}
		j.claimStray(s.name, FromFlag, "--host "+s.domain, "there is no such domain")
		for _, addr := range s.addrs {
			j.claimAddr(&addrClaim{Address: Address{Addr: addr, Origin: FromFlag}, use: "given by --host to " + s.domain})
		}
	}
}

func (j *joiner) claimReservations() {
	for _, n := range j.ledgers {
		for _, r := range n.Reservations {
			if !j.keyed(r) {
				continue
			}
			machines, mac := j.subjects(n, r.MAC, r.key())
			for _, other := range r.OtherMACs {
				for _, m := range j.withMAC(n, other) {
					if machines = appendNew(machines, m); !m.HasMAC(mac) {
						mac = other
					}
				}
			}
			for _, m := range machines {
				if c := j.claimName(m, n, r.Name, FromReservation); c != nil {
					m.reserved = append(m.reserved, c.name)
				}
				j.claimAddr(&addrClaim{m: m, net: n, Address: Address{r.Addr, mac, FromReservation}, use: "reserved for " + m.String()})
			}
			if key := cmp.Or(r.MAC, r.DUID); len(machines) == 0 {
				j.claimStray(r.Name, FromReservation, fmt.Sprintf("the reservation for %s %s", key, n.place()), "it is no domain's")
				j.claimAddr(&addrClaim{net: n, Address: Address{Addr: r.Addr, Origin: FromReservation}, use: "reserved for " + key})
			}
		}
	}
}

// keyed reports whether r says which machine it is for. Many DUIDs are opaque,
// and a reservation with such a one is as open as one with only a name.
func (j *joiner) keyed(r Reservation) bool {
	mac, uuid := readDUID(r.DUID)
	return r.MAC != "" || mac != "" || j.byUUID[uuid] != nil || j.byKey[r.key()] != nil
}

func (j *joiner) claimDomainNames() {
	for _, m := range j.machines {
		if hostName(m.Domain) != "" {
			j.claimName(m, nil, m.Domain, FromDomain)
		}
	}
}

// claimDNSNames gives a machine each DNS name that points only at addresses
// that are reserved for it. Any other DNS name is still closed to guests.
func (j *joiner) claimDNSNames() {
	type key struct {
		name string
		lan  *network
	}
	var keys []key
	first, owners := map[key]*network{}, map[key][]*machine{}
	for _, n := range j.ledgers {
		for _, entry := range n.DNS {
			k := key{hostName(entry.Name), j.lanOf(n)}
			if first[k] == nil {
				keys, first[k] = append(keys, k), n
			}
			if len(owners[k]) < 2 {
				owners[k] = appendNew(owners[k], j.reserver(n, entry.Addr))
			}
		}
	}
	for _, k := range keys {
		if m := owners[k][0]; m != nil && len(owners[k]) == 1 {
			j.claimName(m, first[k], k.name, FromDNS)
		} else {
			j.claimStray(k.name, FromDNS, "a DNS entry "+first[k].place(), "it does not point at one host's reserved addresses alone")
		}
	}
}

// reserver returns the one machine on n for which addr is reserved, or nil.
func (j *joiner) reserver(n *network, addr netip.Addr) *machine {
	var found []*machine
	for _, c := range j.addrs[addr] {
		if j.sameLAN(c.net, n) && (c.net != nil || c.m != nil && c.m.isOn(n)) {
			found = appendNew(found, c.m)
		}
	}
	if len(found) != 1 {
		return nil
	}
	return found[0]
}

// claimAddressesOfNames gives each host what DNS entries, and reservations
// without a MAC, hold for the names that the administrator gave it.
func (j *joiner) claimAddressesOfNames() {
	owners := map[string][]*machine{}
	for _, claims := range j.given {
		for _, c := range claims {
			// An alias leads back to a reserved address, and is no sign that it is in use.
			if c.whyNot() != "" || c.origin == FromDNS {
				continue
			}
			for _, form := range c.forms {
				owners[form] = appendNew(owners[form], c.m)
			}
		}
	}
	for _, n := range j.ledgers {
		for _, entry := range n.DNS {
			j.claimAddrOfName(n, owners, entry.Name, Address{Addr: entry.Addr, Origin: FromDNS})
		}
		for _, r := range n.Reservations {
			if !j.keyed(r) {
				j.claimAddrOfName(n, owners, r.Name, Address{Addr: r.Addr, Origin: FromReservation})
			}
		}
	}
}

func (j *joiner) claimAddrOfName(n *network, owners map[string][]*machine, name string, address Address) {
	name = hostName(name)
	c := &addrClaim{net: n, Address: address, passive: true, use: fmt.Sprintf("the address of %s %s", name, n.place())}
	if j.isShared(name) && !j.opts.EveryNetwork {
		c.passive, c.virtual = false, true
	}
	for _, m := range owners[name] {
		if m.isOn(n) || j.lanOf(n) == nil {
			c.m, c.MAC, c.passive, c.virtual = m, j.macFor(m, address.Addr), false, false
		}
	}
	j.claimAddr(c)
}

func (j *joiner) claimInfrastructure() {
	for _, n := range j.networks {
		for _, gateway := range n.Gateways {
			j.claimAddr(&addrClaim{net: n, Address: Address{Addr: gateway.Addr()}, use: "the gateway of network " + n.Name})
		}
	}
	for _, addr := range slices.Concat(j.apiAddrs(), j.cluster.APICertAddrs) {
		j.claimAddr(&addrClaim{Address: Address{Addr: addr}, virtual: true, use: "the API server's"})
	}
}
