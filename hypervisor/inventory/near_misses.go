package inventory

import (
	"fmt"
	"net/netip"
	"slices"
)

// This file says why no host has a name, so that advice can apply.

// NearMiss is a claim to a name that Lookup passed over.
type NearMiss struct {
	// Host is the host in scope that made the claim, or nil.
	Host *Host
	// Text says what was found, and why it does not count.
	Text string
	// Taken is set if that is because of rule 1.
	Taken Taken
	// Exclusion is set if the claimant is out of scope.
	Exclusion
}

// NearMisses returns the claims that have the same first label as name but do
// not count for it, those of hosts in scope first.
func (inv *Inventory) NearMisses(name string) []NearMiss {
	var inScope, others []NearMiss
	for _, w := range inv.names[ShortName(name)] {
		h, claimed, taken, why := w.host, w.name, w.taken, w.whyRejected()
		if why == "" && slices.Contains(w.forms, name) && !slices.Contains(w.untaken, name) {
			claimed, taken = name, inv.nameTaken(w.nameClaim, name)
			why = taken.Why
		}
		switch {
		case w.rank == rankDerived && !slices.Contains(w.forms, name):
		case w.origin == FromResolver && h.inScope() && inv.WhyUnclaimed(w.name) != "":
			// The address that the name leads to is what the host lacks.
		case !h.inScope():
			text := fmt.Sprintf("%s has the name %s, but %s", h, claimed, h.Excluded.Why)
			others = append(others, NearMiss{Text: text, Exclusion: h.Excluded})
		case why != "":
			text := fmt.Sprintf("%s has the name %s from %s, but %s", h, claimed, w.origin.Phrase(), why)
			inScope = append(inScope, NearMiss{Host: h, Text: text, Taken: taken})
		}
	}
	for _, c := range inv.claims.names[ShortName(name)] {
		if c.host == nil {
			others = append(others, NearMiss{Text: fmt.Sprintf("%s has the name %s, but %s", c.record, c.name, c.ignored)})
		}
	}
	return append(inScope, others...)
}

// PointedAt returns the addresses that the resolver and the DNS entries have for a node's name.
func (inv *Inventory) PointedAt(name string) (addrs []netip.Addr) {
	for _, full := range appendNew(inv.scope.fullNames(name), name) {
		addrs = append(addrs, inv.src.probes.addressesOf(full)...)
	}
	for _, e := range inv.claims.entriesNamed[ShortName(name)] {
		addrs = append(addrs, e.addr)
	}
	return distinct(addrs)
}

// PointsAway returns an address on the cluster's network that DNS has for a node's name,
// if h has none of the name's addresses.
func (inv *Inventory) PointsAway(name string, h *Host) (_ netip.Addr, found bool) {
	addrs := filter(inv.PointedAt(name), inv.scope.holds)
	return first(addrs), len(addrs) > 0 && !slices.ContainsFunc(addrs, h.Holds)
}

// Unowned returns those of the addresses that are on the cluster's network, and that no host has.
func (inv *Inventory) Unowned(addrs []netip.Addr) []netip.Addr {
	return filter(addrs, func(addr netip.Addr) bool { return inv.scope.holds(addr) && inv.owner(addr) == nil })
}

// WhyUnclaimed says why the resolver's answer for a name gives it to no host. It is empty if there is no answer.
func (inv *Inventory) WhyUnclaimed(name string) string {
	addrs := inv.src.probes.addressesOf(name)
	if _, why := hostAtAll(addrs, &inv.scope, inv.owner); why != "" && len(addrs) > 0 {
		return name + " resolves to " + why
	}
	return ""
}

// AwaitsLease reports whether h has a NIC that could take a lease and has none. If addr
// is valid, the lease must be one that could be for that address.
func (inv *Inventory) AwaitsLease(h *Host, addr netip.Addr) bool {
	isLease := func(c *addrClaim) bool { return c.lease != nil && (!addr.IsValid() || c.addr.Is4() == addr.Is4()) }
	leases := filter(inv.claims.addrsOf[h], isLease)
	if inv.mayHaveLeased(h, addr) {
		return false
	}
	if !h.isDomain() {
		return inv.src.hasLeaseFile && len(leases) == 0
	}
	serves := func(n *network) bool {
		servesAddr := !addr.IsValid() || n.contains(addr) && !inAny(n.WithoutDHCP, addr)
		return n.Active && n.DHCP && servesAddr
	}
	return slices.ContainsFunc(h.nics, func(card nic) bool {
		isServed := slices.ContainsFunc(card.nets, serves) || inv.src.hasLeaseFile && !card.hasGateway()
		return isServed && !slices.ContainsFunc(leases, func(c *addrClaim) bool { return c.mac == card.MAC })
	})
}

// AwaitsName reports whether a lease that is yet to come could give a host a name.
func (inv *Inventory) AwaitsName() bool {
	awaitsLease := func(h *Host) bool { return inv.AwaitsLease(h, netip.Addr{}) }
	takesNewcomers := inv.src.hasLeaseFile && len(inv.src.domains) == 0
	return inv.noGuestNames == "" && (takesNewcomers || slices.ContainsFunc(inv.Unjoined(), awaitsLease))
}
