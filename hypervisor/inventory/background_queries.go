package inventory

import (
	"cmp"
	"net/netip"
	"slices"
)

// This file has the queries that no CSR asks for. They show more of the hosts on the screens,
// and let Nodes be matched and proven.

// mostNameless is how many hosts with no name are looked up in reverse.
const mostNameless = 64

// NodeProbes returns the queries about the addresses that Nodes report and no record has, and about
// the name of a Node that only those could place.
func (inv *Inventory) NodeProbes() (queries []Query) {
	for _, n := range inv.cluster.Nodes {
		h := inv.matches.runsOn[n.Name]
		probes := inv.WireQueries(h, n.Addrs)
		queries = append(queries, probes...)
		for _, q := range filter(probes, inv.HasResult) {
			if h != nil {
				queries = append(queries, inv.QueriesBehind(h, nil, []netip.Addr{q.Addr})...)
			} else if !dashedUUID.MatchString(n.UUID) {
				queries = append(queries, inv.Lookups(n.Name)...)
			}
		}
	}
	return distinct(queries)
}

// HeardProbes returns a query for each address that the kernel has heard of from a
// host with none. They are for a listing, which has no CSR or Node to go by.
func (inv *Inventory) HeardProbes() (queries []Query) {
	for _, h := range filter(inv.src.domains, (*Host).inScope) {
		for _, mac := range h.MACs {
			if !slices.ContainsFunc(h.Addresses, func(a Address) bool { return a.MAC == mac && a.Origin == FromLease }) {
				queries = append(queries, inv.WireQueries(h, inv.src.probes.Kernel.Heard[mac])...)
			}
		}
		if !h.Leased {
			queries = append(queries, inv.WireQueries(h, inv.leasesOfUnknownMACs(h))...)
		}
	}
	return queries
}

// ReverseLookups returns the queries that could name the hosts that nothing else
// names. A name that one gives counts only once its own result leads back to the host.
func (inv *Inventory) ReverseLookups() (queries []Query) {
	if !inv.src.probes.AsksDNS || inv.noGuestNames != "" || len(inv.scope.dnsDomains) == 0 {
		return nil
	}
	isNamed := func(n Name) bool { return n.Origin != FromDomain && n.Origin != FromResolver }
	nameless := filter(inv.hosts.inScope, func(h *Host) bool {
		return h.State != Off && !slices.ContainsFunc(h.Names, isNamed) && inv.likelyAddress(h).IsValid()
	})
	for _, h := range nameless[:min(len(nameless), mostNameless)] {
		addr := inv.likelyAddress(h)
		queries = append(queries, Query{Kind: NamesOf, Addr: addr})
		queries = append(queries, inv.Lookups(first(inv.namesInReverse(addr)))...)
	}
	return queries
}

// likelyAddress may be only one that the kernel has heard of.
func (inv *Inventory) likelyAddress(h *Host) netip.Addr {
	addr := first(h.Addresses).Addr
	for _, mac := range h.MACs {
		addr = cmp.Or(addr, first(inv.src.probes.Kernel.Heard[mac]))
	}
	return addr
}

// Expects reports whether a node's name is how the name of a domain ends that has no
// node. There are few such names, however many are made up.
func (inv *Inventory) Expects(name string) bool {
	return slices.ContainsFunc(inv.src.domains, func(h *Host) bool {
		return h.isUnjoined() && endsWithName(h.Domain, name)
	})
}
