package hypervisor

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// This file turns records into claims. names.go and addresses.go settle them.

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
		if len(j.unread) == 0 {
			j.oddities = append(j.oddities, fmt.Sprintf("--host %q matches no domain", s.text))
		}
		j.claimStray(s.name, FromFlag, "--host "+s.domain, "there is no such domain")
		for _, addr := range s.addrs {
			j.claimAddr(&addrClaim{Address: Address{Addr: addr, Origin: FromFlag}, use: "given by --host to " + s.domain})
		}
	}
}

func (j *joiner) claimReservations() {
	for _, n := range j.networks {
		for _, r := range n.Reservations {
			if !j.keyed(r) {
				continue
			}
			machines, mac := j.reservedFor(n, r)
			for _, m := range machines {
				if c := j.claimName(m, n, r.Name, FromReservation); c != nil {
					m.reserved = append(m.reserved, c.name)
				}
				j.claimAddr(&addrClaim{m: m, net: n, Address: Address{r.Addr, mac, FromReservation}, use: "reserved for " + m.String()})
			}
			if len(machines) == 0 {
				key := strings.ToLower(r.MAC + r.DUID)
				j.claimStray(r.Name, FromReservation, fmt.Sprintf("the reservation for %s on network %s", key, n.Name), "it is no domain's")
				j.claimAddr(&addrClaim{net: n, Address: Address{Addr: r.Addr, Origin: FromReservation}, use: "reserved for " + key})
			}
		}
	}
}

// keyed reports whether r says which machine it is for. Many DUIDs are opaque,
// and a reservation with such a one is as open as one with only a name.
func (j *joiner) keyed(r Reservation) bool {
	mac, uuid := readDUID(r.DUID)
	return r.MAC != "" || mac != "" || j.byUUID[uuid] != nil
}

// reservedFor returns the machines that r is keyed to, and their NIC on n.
func (j *joiner) reservedFor(n *network, r Reservation) ([]*machine, string) {
	if r.MAC != "" {
		mac := CanonicalMAC(r.MAC)
		return n.machinesWith(mac), mac
	}
	mac, uuid := readDUID(r.DUID)
	if machines := n.machinesWith(mac); len(machines) > 0 {
		return machines, mac
	}
	// A DUID belongs to the machine, so its MAC may be another card's.
	var found []*machine
	for _, m := range j.machines {
		if m.macOn(n) != "" && (m.HasUUID(uuid) || m.HasMAC(mac)) {
			found = append(found, m)
		}
	}
	if len(found) != 1 {
		return nil, ""
	}
	return found, found[0].macOn(n)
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
	for _, n := range j.networks {
		var names []string
		owners := map[string][]*machine{}
		for _, entry := range n.DNS {
			name := hostName(entry.Name)
			if owners[name] == nil {
				names = append(names, name)
			}
			owners[name] = appendNew(owners[name], j.reserver(n, entry.Addr))
		}
		for _, name := range names {
			if m := owners[name][0]; m != nil && len(owners[name]) == 1 {
				j.claimName(m, n, name, FromDNS)
			} else {
				j.claimStray(name, FromDNS, "a DNS entry on network "+n.Name, "it does not point at one host's reserved addresses alone")
			}
		}
	}
}

// reserver returns the one machine on n for which addr is reserved, or nil.
func (j *joiner) reserver(n *network, addr netip.Addr) *machine {
	var found []*machine
	for _, c := range j.addrs[addr] {
		if c.net == n || c.net == nil && c.m != nil && c.m.macOn(n) != "" {
			found = appendNew(found, c.m)
		}
	}
	if len(found) != 1 {
		return nil
	}
	return found[0]
}

func (j *joiner) claimLeases(now time.Time) {
	type slot struct {
		mac string
		is4 bool
	}
	current := map[*network][]Lease{}
	for _, n := range j.networks {
		filled := map[slot]bool{}
		for _, l := range n.Leases {
			if l.Temporary || !l.Expiry.IsZero() && !l.Expiry.After(now) {
				continue
			}
			l.MAC = CanonicalMAC(l.MAC)
			// The leases are sorted, so the first in a slot ends last.
			at := slot{l.MAC, l.Addr.Is4()}
			j.claimLeasedAddr(n, l, filled[at])
			if !filled[at] {
				current[n] = append(current[n], l)
			}
			filled[at] = true
		}
		j.claimOpenReservations(n, current[n])
	}
	// Only now is every name known that the administrator gave.
	for _, n := range j.networks {
		for _, l := range current[n] {
			machines := n.machinesWith(l.MAC)
			for _, m := range machines {
				j.claimName(m, n, ShortName(l.Name), FromLease)
			}
			if len(machines) == 0 {
				j.claimStray(ShortName(l.Name), FromLease, fmt.Sprintf("the lease of %s on network %s", l.MAC, n.Name),
					"no domain has that MAC")
			}
		}
	}
}

func (j *joiner) claimLeasedAddr(n *network, l Lease, replaced bool) {
	address := Address{l.Addr, l.MAC, FromLease}
	machines := n.machinesWith(l.MAC)
	for _, m := range machines {
		j.claimAddr(&addrClaim{m: m, net: n, Address: address, replaced: replaced, lease: l, use: "leased to " + m.String()})
	}
	if len(machines) == 0 {
		j.claimAddr(&addrClaim{net: n, Address: address, passive: true, use: "leased to " + l.MAC})
	}
}

// claimOpenReservations closes the name of each reservation that has no MAC to
// all guests but the one that holds its address.
func (j *joiner) claimOpenReservations(n *network, leases []Lease) {
	for _, r := range n.Reservations {
		if j.keyed(r) {
			continue
		}
		c := j.claimStray(r.Name, FromReservation, "a reservation on network "+n.Name, "it names no MAC")
		for _, l := range leases {
			if c != nil && slices.ContainsFunc(n.Reservations, func(o Reservation) bool {
				return !j.keyed(o) && o.Addr == l.Addr && hostName(o.Name) == c.name
			}) {
				c.openTo = append(c.openTo, n.machinesWith(l.MAC)...)
			}
		}
	}
}

// claimAddressesOfNames gives each host what DNS entries, and reservations
// without a MAC, hold for the names that the administrator gave it.
func (j *joiner) claimAddressesOfNames() {
	for _, n := range j.networks {
		for _, entry := range n.DNS {
			j.claimAddrOfName(n, entry.Name, Address{Addr: entry.Addr, Origin: FromDNS})
		}
		for _, r := range n.Reservations {
			if !j.keyed(r) {
				j.claimAddrOfName(n, r.Name, Address{Addr: r.Addr, Origin: FromReservation})
			}
		}
	}
}

func (j *joiner) claimAddrOfName(n *network, name string, address Address) {
	name = hostName(name)
	c := &addrClaim{net: n, Address: address, passive: true, use: fmt.Sprintf("the address of %s on network %s", name, n.Name)}
	if j.isShared(name) && !j.opts.EveryNetwork {
		c.passive, c.virtual = false, true
	}
	for _, owner := range j.names[ShortName(name)] {
		if owner.whyNot() == "" && owner.origin.Administrator() && owner.m.macOn(n) != "" && slices.Contains(owner.forms, name) {
			c.m, c.MAC, c.passive, c.virtual = owner.m, j.macFor(owner.m, address.Addr), false, false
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
