package inventory

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
)

// This file says which queries bear on a name or an address. Guests choose what their
// CSRs and Nodes hold, so no list here grows with that.

// mostQueries is how many addresses or names of one CSR, answer or Node are asked about.
const mostQueries = 16

// MostUnheldAddresses is how many addresses QueriesBehind asks about that the host does not hold.
const MostUnheldAddresses = mostQueries

// QueriesBehind returns the queries whose results could give a host these names and addresses,
// or take them from it. What the administrator gave needs none.
func (inv *Inventory) QueriesBehind(h *Host, names []string, addrs []netip.Addr) (queries []Query) {
	var node string
	if h.Node != nil {
		node = h.Node.Name
	}
	node = cmp.Or(first(names), node)
	for _, name := range names {
		if addr, isAddress := asAddress(name); isAddress {
			addrs = append(slices.Clip(addrs), addr)
		} else {
			queries = append(queries, inv.queriesBehindName(h, name)...)
		}
	}
	addrs = filter(distinct(addrs), func(addr netip.Addr) bool { return !h.WasGiven(addr) })
	// An address that the host has needs its queries, however many there are.
	lacking := filter(addrs, func(addr netip.Addr) bool { return !h.Holds(addr) })
	for _, addr := range append(filter(addrs, h.Holds), lacking[:min(len(lacking), MostUnheldAddresses)]...) {
		queries = append(queries, inv.queriesBehindAddress(addr, applicant{host: h, node: node, asking: true})...)
	}
	return distinct(queries)
}

func (inv *Inventory) queriesBehindName(h *Host, text string) []Query {
	name, has := h.Name(text)
	switch {
	case !has:
		return inv.QueriesForUnknownName(text)
	case name.IsGiven():
		return nil
	}
	// Without the wire, a name that DNS has for a static address would seem to point elsewhere.
	addrs := inv.PointedAt(text)
	if name.Origin != FromResolver {
		addrs = filter(addrs, h.Holds)
	}
	addrs = append(addrs, inv.leasedUnder(text)...)
	return append(inv.lookupsOfClaim(text), inv.WireQueries(nil, addrs)...)
}

// lookupsOfClaim are for a name that a host claims. There are only so many hosts, so
// such a name is looked up even if it is not in the lab's DNS domains.
func (inv *Inventory) lookupsOfClaim(name string) []Query {
	if !inv.src.probes.AsksDNS || hostName(name) == "" {
		return nil
	}
	names := inv.scope.fullNames(ShortName(name))
	if strings.Contains(name, ".") {
		names = appendNew(names, name)
	}
	return lookupsOf(names)
}

func lookupsOf(names []string) (queries []Query) {
	for _, name := range names {
		queries = append(queries, Query{Kind: AddressesOf, Name: name})
	}
	return queries
}

func (inv *Inventory) queriesBehindAddress(addr netip.Addr, a applicant) []Query {
	queries := inv.WireQueries(a.host, []netip.Addr{addr})
	taken := inv.addressTaken(addr, a)
	dependsOnDNS := taken.isZero() || taken.By == ByAPIServer || taken.By == ByDNS
	if !dependsOnDNS || !inv.src.probes.AsksDNS || len(inv.scope.dnsDomains) == 0 {
		return queries
	}
	queries = append(queries, Query{Kind: NamesOf, Addr: addr})
	queries = append(queries, lookupsOf(inv.namesInReverse(addr))...)
	// The node's own name may share the address with another.
	queries = append(queries, lookupsOf(inv.scope.fullNames(ShortName(a.node)))...)
	if name := inv.ownNameInResolver(addr, a); name != "" {
		queries = append(queries, Query{Kind: AddressesOf, Name: name})
	}
	if inv.isControlPlane(a) || inv.ownNameHasAddress(inv.claims.bestClaim(a.host, addr), a) {
		return queries
	}
	return append(queries, inv.ClusterLookups()...)
}

// namesInReverse returns the names in the lab's DNS domains that the resolver has for an address.
func (inv *Inventory) namesInReverse(addr netip.Addr) []string {
	names := filter(inv.src.probes.byQuery[Query{Kind: NamesOf, Addr: addr}].Names, inv.scope.isInDNSDomains)
	return names[:min(len(names), mostQueries)]
}

// leasedUnder returns the addresses that libvirt has leased under a name to MACs that are no NIC's.
func (inv *Inventory) leasedUnder(name string) (addrs []netip.Addr) {
	for _, c := range inv.claims.names[ShortName(name)] {
		if c.isLeaseOfUnknownMAC() {
			addrs = append(addrs, c.lease.Addr)
		}
	}
	return addrs
}

// isLeaseOfUnknownMAC reports whether only the wire can show whose lease it is.
func (c claim) isLeaseOfUnknownMAC() bool {
	if c.lease == nil || c.lease.MAC == "" || c.net.isFile() {
		return false
	}
	return c.host == nil || !slices.Contains(c.host.MACs, c.lease.MAC)
}

// QueriesForUnknownName returns the queries whose results could give a node's name to some host.
func (inv *Inventory) QueriesForUnknownName(name string) (queries []Query) {
	if slices.ContainsFunc(inv.NearMisses(name), func(miss NearMiss) bool { return miss.Taken.By == ByDNS }) {
		queries = inv.lookupsOfClaim(name)
	}
	addrs := append(inv.PointedAt(name), inv.leasedUnder(name)...)
	if addr, isAddress := asAddress(name); isAddress {
		addrs = []netip.Addr{addr}
	}
	return distinct(slices.Concat(queries, inv.Lookups(name), inv.WireQueries(nil, addrs)))
}

// Lookups returns the queries in the lab's DNS domains whose results could give a node's name to a host.
func (inv *Inventory) Lookups(name string) []Query {
	if !inv.src.probes.AsksDNS || inv.noGuestNames != "" || IsClusterName(name) {
		return nil
	}
	return lookupsOf(inv.scope.fullNames(name))
}

// CouldLookUp reports whether a name would be looked up, if its DNS domain were the lab's.
func (inv *Inventory) CouldLookUp(name string) bool {
	isFull := strings.Contains(hostName(name), ".")
	return isFull && inv.src.probes.AsksDNS && inv.noGuestNames == "" && !IsClusterName(name)
}

// ClusterLookups returns the queries for the addresses of the API and the ingress.
func (inv *Inventory) ClusterLookups() (queries []Query) {
	if domain := inv.scope.clusterName.domain(); domain != "" && inv.src.probes.AsksDNS {
		for _, name := range []string{"api.", "api-int.", "console-openshift-console.apps."} {
			queries = append(queries, Query{Kind: ClusterAddresses, Name: name + domain})
		}
	}
	return queries
}

// WireQueries returns a query for each of the addresses that h could gain or keep by
// answering for it. A nil h stands for any host.
func (inv *Inventory) WireQueries(h *Host, addrs []netip.Addr) (queries []Query) {
	for _, addr := range addrs {
		if inv.canAskFor(h, addr) && inv.takenFromWire(addr).isZero() && len(queries) < mostQueries {
			queries = appendNew(queries, Query{Kind: WhoAnswers, Addr: addr})
		}
	}
	return queries
}

// canAskFor reports whether h could answer for an address on the wire, and that would count as its claim.
func (inv *Inventory) canAskFor(h *Host, addr netip.Addr) bool {
	if !inv.src.probes.AsksGuests || inv.noGuestNames != "" {
		return false
	}
	return inAny(inv.hosts.wiredSubnets, addr) && (h == nil || inv.WhyNoWire(h, addr) == "")
}

// takenFromWire says what has an address, if it would be so whichever guest answered for it.
func (inv *Inventory) takenFromWire(addr netip.Addr) Taken {
	if taken := inv.takenFromEveryGuest(addr); !taken.isZero() {
		return taken
	}
	for _, c := range inv.claims.addrs[addr] {
		if c.origin != FromWire && !c.isLeaseOfUnknownMAC() && (c.net == nil || c.net.used) {
			return Taken{By: ByHost, Why: c.use}
		}
	}
	return Taken{}
}

// takenFromEveryGuest says whether an address is the network's or the cluster's.
func (inv *Inventory) takenFromEveryGuest(addr netip.Addr) Taken {
	answer := &addrClaim{claim: claim{rank: rankAnswered}, addr: addr}
	return cmp.Or(inv.addressOfNetwork(answer), inv.addressOfCluster(addr))
}

// HasResult reports whether a query about a node has a result, whatever came of that.
func (inv *Inventory) HasResult(q Query) bool {
	_, has := inv.src.probes.byQuery[q]
	return has && q.Kind != ClusterAddresses
}
