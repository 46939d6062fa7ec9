package inventory

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
)

// This file turns the administrator's records into claims. names.go and addresses.go settle them.

// nameOnLAN tells one lab's name from another's.
type nameOnLAN struct {
	name string
	lan  *network
}

func (j *joiner) claimStatements() {
	for _, s := range j.entries.usable {
		candidates, matched := j.hosts.all, false
		if s.ByMAC() {
			candidates = j.hosts.byMAC[s.mac]
		}
		for _, m := range candidates {
			if name, ok := s.nameFor(m); ok {
				matched = true
				j.claimStated(fact{m: m, origin: s.origin}, name, s.addrs)
			}
		}
		if !matched && s.origin == FromFlag {
			j.claimUnmatched(s)
		}
	}
	for _, s := range j.entries.unseen {
		j.claimForNobody(s.statement(), s.host(), s.host(), j.src.domainsUnread)
	}
}

func (j *joiner) claimStated(f fact, name string, addrs []netip.Addr) {
	j.claimName(f, name)
	for _, addr := range addrs {
		use := "given by " + f.origin.Phrase() + " to " + f.m.String()
		j.claimAddr(&addrClaim{fact: f, addr: addr, mac: j.macFor(f.m, addr), use: use})
	}
}

func (j *joiner) claimUnmatched(s ManualEntry) {
	if j.src.domainsUnread == "" {
		j.note(Problem{Kind: Unmatched, Found: fmt.Sprintf("--host %q matches no domain", s.text)})
	}
	target := cmp.Or(s.domain, s.mac)
	j.claimForNobody(s, target, "--host "+target, j.hosts.whyNoHost(s.mac, "there is no such domain"))
}

// claimForNobody keeps a statement's name and addresses from every host.
func (j *joiner) claimForNobody(s ManualEntry, target, record, why string) {
	f := fact{origin: s.origin}
	j.claimStray(f, s.name, record, why)
	for _, addr := range s.addrs {
		j.claimAddr(&addrClaim{fact: f, addr: addr, use: "given by " + s.origin.Phrase() + " to " + target})
	}
}

func (j *joiner) claimReservations() {
	for _, n := range j.src.networks {
		for _, r := range n.Reservations {
			if j.keyed(r) {
				j.claimReservation(n, r)
			}
		}
	}
}

func (j *joiner) claimReservation(n *network, r Reservation) {
	machines, mac := j.hosts.hostsOfRecord(&j.scope, n, r.MAC, r.key())
	for _, other := range r.OtherMACs {
		for _, m := range j.hosts.withMAC(&j.scope, n, other) {
			machines = appendNew(machines, m)
			if !m.HasMAC(mac) {
				mac = other
			}
		}
	}
	f := fact{net: n, origin: FromReservation}
	if len(machines) == 0 {
		key := cmp.Or(r.MAC, r.DUID)
		j.claimStray(f, r.Name, "the reservation for "+key+" "+n.place(), j.hosts.whyNoHost(r.MAC, "it is no domain's"))
		j.claimAddr(&addrClaim{fact: f, addr: r.Addr, use: "reserved for " + key})
	}
	for _, f.m = range machines {
		j.claimName(f, r.Name)
		j.claimAddr(&addrClaim{fact: f, addr: r.Addr, mac: mac, use: "reserved for " + f.m.String()})
	}
}

// keyed reports whether r says which machine it is for. Many DUIDs are opaque,
// and a reservation with such a one is as open as one with only a name.
func (j *joiner) keyed(r Reservation) bool {
	mac, uuid := readDUID(r.DUID)
	return r.MAC != "" || mac != "" || j.hosts.byUUID[uuid] != nil || j.hosts.byKey[r.key()] != nil
}

func (j *joiner) claimDomainNames() {
	for _, m := range j.hosts.all {
		if hostName(m.Domain) != "" {
			j.claimName(fact{m: m, origin: FromDomain}, m.Domain)
		}
	}
}

// claimDNSNames gives a machine each DNS name that points only at addresses
// that are reserved for it. Any other is closed to all guests but the one that it points at.
func (j *joiner) claimDNSNames() {
	var names []nameOnLAN
	facts, addrs := map[nameOnLAN]*fact{}, map[nameOnLAN][]netip.Addr{}
	for _, n := range j.src.networks {
		for _, entry := range n.DNS {
			if entry.Addr.IsLoopback() {
				// Each machine's hosts file may give its own name such an address.
				continue
			}
			key := nameOnLAN{hostName(entry.Name), j.scope.labOf(n)}
			addrs[key] = append(addrs[key], entry.Addr)
			switch reserver := j.reserver(n, entry.Addr); {
			case facts[key] == nil:
				names = append(names, key)
				facts[key] = &fact{m: reserver, net: n, origin: FromDNS}
			case facts[key].m != reserver:
				facts[key].m = nil
			}
		}
	}
	for _, key := range names {
		f := *facts[key]
		if f.m != nil {
			j.claimName(f, key.name)
			continue
		}
		const why = "it does not point at one host's reserved addresses alone"
		entry := j.claimStray(f, key.name, fmt.Sprintf("a DNS entry for %s %s", addrs[key][0], f.net.place()), why)
		if entry != nil {
			entry.pointsAt = addrs[key]
			j.dnsEntries = append(j.dnsEntries, entry)
		}
	}
}

// reserver returns the one machine on n for which addr is reserved, or nil.
func (j *joiner) reserver(n *network, addr netip.Addr) *Host {
	var found []*Host
	for _, c := range j.addrs[addr] {
		if j.scope.sameLab(c.net, n) && (c.net != nil || c.m != nil && c.m.isOn(n)) {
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
	for _, n := range j.src.networks {
		for _, entry := range n.DNS {
			j.claimAddrOfName(fact{net: n, origin: FromDNS}, hostName(entry.Name), entry.Addr)
		}
		for _, r := range n.Reservations {
			if !j.keyed(r) {
				j.claimAddrOfName(fact{net: n, origin: FromReservation}, hostName(r.Name), r.Addr)
			}
		}
	}
}

func (j *joiner) claimAddrOfName(f fact, name string, addr netip.Addr) {
	c := &addrClaim{fact: f, addr: addr, use: "the address of " + name + " " + f.net.place()}
	for _, given := range j.given[ShortName(name)] {
		// An alias leads back to a reserved address, and is no sign that it is in use.
		has := given.whyNot() == "" && given.origin != FromDNS && slices.Contains(given.forms, name)
		if has && given.m.hasName(name) && (given.m.isOn(f.net) || j.scope.labOf(f.net) == nil) {
			c.m = given.m
		}
	}
	switch {
	case c.m != nil:
		c.mac = j.macFor(c.m, addr)
	case (isShared(name) || j.isAPIName(name)) && !j.opts.EveryNetwork:
		c.virtual = true
	default:
		c.passive = true
	}
	j.claimAddr(c)
}

func (j *joiner) claimInfrastructure() {
	for _, n := range j.src.libvirtNetworks {
		for _, gateway := range n.Gateways {
			j.claimAddr(&addrClaim{fact: fact{net: n}, addr: gateway.Addr(), use: "the gateway of network " + n.Name})
		}
	}
	for _, addr := range slices.Concat(j.src.apiAddrs(j.cluster), j.cluster.APICertAddrs) {
		j.claimAddr(&addrClaim{addr: addr, virtual: true, use: "the API server's"})
	}
}
