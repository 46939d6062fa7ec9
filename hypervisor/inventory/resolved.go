package inventory

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// This file gives hosts the names that point at their addresses. DHCP servers put
// guests' names into DNS, so that is a guest's word, and it takes no name from another.

// claimResolved returns the machines whose names must be settled again.
func (j *joiner) claimResolved() (affected []*Host) {
	for _, a := range j.src.probes.ofKind(AddressesOf) {
		m, _ := j.pointee(a.Addrs)
		if m == nil || m.hasName(a.Name) || !slices.Contains(j.fullNames(a.Name), a.Name) {
			continue
		}
		c := j.claimName(fact{m: m, origin: FromResolver}, a.Name)
		c.void = cmp.Or(c.void, j.priorClaim(c))
		affected = append(affected, j.claimants(a.Name)...)
	}
	return affected
}

// priorClaim says who else has a name on better evidence than the resolver's.
func (j *joiner) priorClaim(c *nameClaim) string {
	for _, other := range j.names[ShortName(c.name)] {
		if other.void == "" && other.m != c.m && other.origin != FromResolver {
			return other.holder() + " has that name from " + other.origin.Phrase()
		}
	}
	for _, n := range j.nodesNamed[ShortName(c.name)] {
		if m := j.runsOn[n]; m != nil && m != c.m && (m.State != Off || m.Paused) {
			return "Node " + n + " runs on " + m.String()
		}
	}
	return ""
}

// pointee returns the host that owns each of the addresses that is on the cluster's
// network, or why there is none.
func (inv *Inventory) pointee(addrs []netip.Addr) (*Host, string) {
	home := filter(addrs, inv.scope.holds)
	if len(home) == 0 {
		return nil, fmt.Sprintf("%s, which is not on the cluster's network", first(addrs))
	}
	m := inv.owner(home[0])
	for _, addr := range addrs {
		switch owner := inv.owner(addr); {
		case owner == nil && inv.scope.holds(addr):
			return nil, fmt.Sprintf("%s, which no host is known to have", addr)
		case owner != nil && m != nil && owner != m:
			return nil, fmt.Sprintf("addresses of both %s and %s", m, owner)
		}
	}
	return m, ""
}

// WhyUnclaimed says why a resolver's answer for a name gives it to no host, and
// which of its addresses have no owner.
func (inv *Inventory) WhyUnclaimed(name string) (why string, unowned []netip.Addr) {
	addrs := inv.src.probes.byQuery[Query{Kind: AddressesOf, Name: name}].Addrs
	if _, why = inv.pointee(addrs); why == "" || len(addrs) == 0 {
		return "", nil
	}
	unowned = filter(addrs, func(addr netip.Addr) bool { return inv.scope.holds(addr) && inv.owner(addr) == nil })
	return name + " resolves to " + why, unowned
}

// fullNames are those in the lab's DNS domains that a node's name may stand for.
func (inv *Inventory) fullNames(name string) (names []string) {
	short, domain, _ := strings.Cut(hostName(name), ".")
	for _, ours := range inv.scope.dnsDomains {
		if short != "" && (domain == "" || domain == ours) {
			names = append(names, short+"."+ours)
		}
	}
	return names
}

// pointedAt returns the addresses that the resolver and the DNS entries have for a node's name.
func (inv *Inventory) pointedAt(name string) (addrs []netip.Addr) {
	for _, full := range inv.fullNames(name) {
		addrs = append(addrs, inv.src.probes.byQuery[Query{Kind: AddressesOf, Name: full}].Addrs...)
	}
	for _, c := range inv.names[ShortName(name)] {
		addrs = append(addrs, c.pointsAt...)
	}
	return addrs
}

// PointsAway returns an address on the cluster's network that DNS has for a node's name,
// if h has none of the name's addresses.
func (inv *Inventory) PointsAway(name string, h *Host) (_ netip.Addr, found bool) {
	addrs := filter(inv.pointedAt(name), inv.scope.holds)
	return first(addrs), len(addrs) > 0 && !slices.ContainsFunc(addrs, h.Holds)
}

// openEntries lifts the bar of each DNS entry for the one machine that it points at.
// It returns the machines whose names must be settled again.
func (j *joiner) openEntries() (affected []*Host) {
	for _, entry := range j.dnsEntries {
		var claimants []*Host
		for _, addr := range entry.pointsAt {
			for _, c := range j.addrs[addr] {
				if c.m != nil && j.scope.sameLab(c.net, entry.net) {
					claimants = appendNew(claimants, c.m)
				}
			}
		}
		if len(claimants) != 1 || len(entry.openTo) > 0 {
			continue
		}
		entry.openTo = claimants
		for _, c := range claimants[0].names {
			if c.void != "" && ShortName(c.name) == ShortName(entry.name) {
				c.void = j.whyVoid(c)
				affected = append(affected, j.claimants(c.name)...)
			}
		}
	}
	return affected
}
