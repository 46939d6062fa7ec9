package inventory

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// This file turns the administrator's records into claims.

func (t *claimTable) addGiven() {
	t.addManualEntries()
	for _, n := range t.lab.src.networks {
		for _, r := range filter(n.Reservations, t.namesMachine) {
			t.addReservation(n, r)
		}
	}
	for _, h := range t.lab.hosts.all {
		if hostName(h.Domain) != "" {
			t.addName(newClaim(h, nil, FromDomain), h.Domain)
		}
	}
	t.addNamesOfReservedAddresses()
	t.addAddressesOfGivenNames()
}

func (t *claimTable) addManualEntries() {
	hosts, unread := &t.lab.hosts, t.lab.src.domainsUnread
	for _, e := range t.lab.entries.usable {
		candidates, matched := hosts.all, false
		if e.ByMAC() {
			candidates = hosts.byMAC[e.mac]
		}
		for _, h := range candidates {
			if name, isAbout := e.nameFor(h); isAbout {
				matched = true
				t.addManualEntry(e, h, name)
			}
		}
		if matched || e.origin != FromFlag {
			continue
		}
		if unread == "" {
			t.problems = append(t.problems, Problem{Kind: Unmatched, Found: fmt.Sprintf("--host %q matches no domain", e.text)})
		}
		target := cmp.Or(e.domain, e.mac)
		t.addManualEntryOfNoHost(e, target, "--host "+target, hosts.whyNoHost(e.mac, "there is no such domain"))
	}
	for _, s := range t.lab.entries.unseen {
		t.addManualEntryOfNoHost(s.manualEntry(), s.host(), s.host(), unread)
	}
}

func (t *claimTable) addManualEntry(e ManualEntry, h *Host, name string) {
	c := newClaim(h, nil, e.origin)
	t.addName(c, name)
	for _, addr := range e.addrs {
		use := "given by " + e.origin.Phrase() + " to " + h.String()
		t.addAddress(&addrClaim{claim: c, addr: addr, mac: t.likelyMAC(h, addr), use: use})
	}
}

// addManualEntryOfNoHost keeps an entry's name and addresses from every host.
func (t *claimTable) addManualEntryOfNoHost(e ManualEntry, target, record, why string) {
	c := newClaim(nil, nil, e.origin)
	t.addNameOfNoHost(c, e.name, record, why)
	for _, addr := range e.addrs {
		t.addAddress(&addrClaim{claim: c, addr: addr, use: "given by " + e.origin.Phrase() + " to " + target})
	}
}

// likelyMAC guesses the NIC of an address that no record ties to one.
func (t *claimTable) likelyMAC(h *Host, addr netip.Addr) string {
	inSubnet := func(card nic) bool {
		return slices.ContainsFunc(card.nets, func(n *network) bool { return n.contains(addr) })
	}
	return cmp.Or(find(h.nics, inSubnet).MAC, find(h.nics, t.lab.scope.hasNIC).MAC, first(h.MACs))
}

// namesMachine reports whether a reservation says which machine it is for. Many DUIDs are
// opaque, and a reservation with such a one is as open as one with only a name.
func (t *claimTable) namesMachine(r Reservation) bool {
	mac, uuid := readDUID(r.DUID)
	return r.MAC != "" || mac != "" || t.lab.hosts.byGuestUUID[uuid] != nil || t.lab.hosts.byKey[r.key()] != nil
}

func (t *claimTable) addReservation(n *network, r Reservation) {
	set, scope := &t.lab.hosts, &t.lab.scope
	hosts, mac := set.hostsOfRecord(scope, n, r.MAC, r.key())
	for _, other := range r.OtherMACs {
		for _, h := range set.withMAC(scope, n, other) {
			hosts = appendNew(hosts, h)
			if !h.HasMAC(mac) {
				mac = other
			}
		}
	}
	if len(hosts) == 0 {
		c, key := newClaim(nil, n, FromReservation), cmp.Or(r.MAC, r.DUID)
		t.addNameOfNoHost(c, r.Name, "the reservation for "+key+" "+n.place(), set.whyNoHost(r.MAC, "it is no domain's"))
		t.addAddress(&addrClaim{claim: c, addr: r.Addr, use: "reserved for " + key})
	}
	for _, h := range hosts {
		c := newClaim(h, n, FromReservation)
		t.addName(c, r.Name)
		t.addAddress(&addrClaim{claim: c, addr: r.Addr, mac: mac, use: "reserved for " + h.String()})
		h.reservationLabels = append(h.reservationLabels, r.Label)
	}
}

// nameInLab tells one lab's name from another's.
type nameInLab struct {
	name string
	lab  *network
}

// addNamesOfReservedAddresses gives a host each DNS entry's name that points only at addresses reserved for it.
func (t *claimTable) addNamesOfReservedAddresses() {
	var names []nameInLab
	claims := map[nameInLab]*claim{}
	for _, n := range t.lab.src.networks {
		for _, entry := range filter(n.DNS, func(e DNSEntry) bool { return !e.Addr.IsLoopback() }) {
			key := nameInLab{hostName(entry.Name), t.lab.scope.labOf(n)}
			switch h := t.reservedFor(n, entry.Addr); {
			case claims[key] == nil:
				names = append(names, key)
				claims[key] = new(newClaim(h, n, FromDNS))
			case claims[key].host != h:
				claims[key].host = nil
			}
		}
	}
	for _, key := range names {
		if claims[key].host != nil {
			t.addName(*claims[key], key.name)
		}
	}
}

// reservedFor returns the one host on n for which addr is reserved, or nil.
func (t *claimTable) reservedFor(n *network, addr netip.Addr) *Host {
	var hosts []*Host
	for _, c := range t.addrs[addr] {
		isAboutN := c.net != nil || c.host != nil && c.host.isOn(n)
		if isAboutN && t.lab.scope.sameLab(c.net, n) {
			hosts = appendNew(hosts, c.host)
		}
	}
	if len(hosts) != 1 {
		return nil
	}
	return hosts[0]
}

// addAddressesOfGivenNames gives each host what DNS entries, and reservations
// without a MAC, hold for the names that the administrator gave it.
func (t *claimTable) addAddressesOfGivenNames() {
	add := func(c claim, name string, addr netip.Addr) {
		use := "the address of " + name + " " + c.net.place()
		t.addAddress(&addrClaim{claim: c, addr: addr, mac: t.likelyMAC(c.host, addr), use: use})
	}
	for _, n := range t.lab.src.networks {
		for _, entry := range n.DNS {
			if h := t.namedOn(n, hostName(entry.Name)); h != nil {
				add(newClaim(h, n, FromDNS), hostName(entry.Name), entry.Addr)
			}
		}
		for _, r := range filter(n.Reservations, func(r Reservation) bool { return !t.namesMachine(r) }) {
			name := hostName(r.Name)
			if h := t.namedOn(n, name); h != nil {
				add(newClaim(h, n, FromReservation), name, r.Addr)
				continue
			}
			// The server leases it to any guest that sends the name, so it yields to a lease and to nothing less.
			open := claim{net: n, origin: FromReservation, rank: rankLeased}
			t.addAddress(&addrClaim{claim: open, addr: r.Addr, use: "the address of " + name + " " + n.place()})
		}
	}
}

// namedOn returns the host on a network to which the administrator gave a name, or nil.
func (t *claimTable) namedOn(n *network, name string) *Host {
	for _, c := range t.givenNames[ShortName(name)] {
		// A DNS entry's own name leads back to a reserved address, and is no sign that it is in use.
		if c.origin == FromDNS || !c.counts(name) {
			continue
		}
		if (c.host.isOn(n) || t.lab.scope.labOf(n) == nil) && t.givenHolder(name, c.host) == c.host {
			return c.host
		}
	}
	return nil
}

// addDerivedNames is for an API server called api.CLUSTER.BASE. A domain called CLUSTER-X also has
// the name X, and each such or given name stands in BASE too. Nobody gave those, so they are only claimed.
func (t *claimTable) addDerivedNames() {
	cluster := t.lab.scope.clusterName
	if cluster.base == "" {
		return
	}
	for _, h := range t.lab.hosts.all {
		rest, hasPrefix := strings.CutPrefix(hostName(h.Domain), cluster.cluster+"-")
		if hasPrefix && hostName(rest) != "" && !IsClusterName(rest) {
			t.addName(claim{host: h, origin: FromDomain, rank: rankDerived}, rest)
		}
		for _, c := range t.namesOf[h] {
			name := ShortName(c.name) + "." + cluster.base
			if c.counts(ShortName(c.name)) && !IsClusterName(name) {
				derived := claim{host: h, net: c.net, origin: c.origin, rank: rankDerived}
				t.add(&nameClaim{claim: derived, name: name, forms: []string{name}})
			}
		}
	}
}
