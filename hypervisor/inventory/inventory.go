package inventory

import (
	"cmp"
	"net/netip"
	"slices"
	"time"
)

// Inventory is the result of Join. Neither it nor anything that it returns may
// be changed, so goroutines can share it.
type Inventory struct {
	*lab
	claims   *claimTable
	matches  nodeMatches
	floating map[netip.Addr]Floating
	// names has the hosts' claims to names, by first label.
	names    map[string][]*weighedName
	problems []Problem
	joined   time.Time

	otherClustersHosts []*Host

	unjoined        []*Host
	unjoinedProblem Problem
}

// HoldsAt reports whether the same records would give the same inventory at that time.
func (inv *Inventory) HoldsAt(now time.Time) bool {
	// Leases end by the wall clock, which can be set back.
	wasSetBack := now.Round(0).Before(inv.joined)
	return !wasSetBack && (inv.claims.until.IsZero() || now.Before(inv.claims.until))
}

// Hosts returns the hosts in scope: the domains by source and name, then the rest.
func (inv *Inventory) Hosts() []*Host { return inv.hosts.inScope }

// InScope reports whether h is one of the hosts.
func (inv *Inventory) InScope(h *Host) bool { return h != nil && h.inScope() }

// ExcludedDomains returns the domains that are not in scope, by name.
func (inv *Inventory) ExcludedDomains() []*Host {
	domains := filter(inv.src.domains, func(h *Host) bool { return !h.inScope() })
	return sorted(domains, func(a, b *Host) int {
		return cmp.Or(cmp.Compare(a.Domain, b.Domain), cmp.Compare(a.UUID, b.UUID))
	})
}

// Unjoined returns the running and paused domains in scope that have no Node.
func (inv *Inventory) Unjoined() []*Host { return inv.unjoined }

// Networks returns the chosen networks and says why they were chosen.
func (inv *Inventory) Networks() (names []string, why string) {
	return inv.scope.names, inv.scope.why
}

// DNSDomains returns the lab's DNS domains.
func (inv *Inventory) DNSDomains() []string { return inv.scope.dnsDomains }

// Node returns the Node with that name.
func (inv *Inventory) Node(name string) (Node, bool) {
	n, ok := inv.cluster.nodeNamed[name]
	return n, ok
}

// NodesAt returns the Nodes that report addr.
func (inv *Inventory) NodesAt(addr netip.Addr) []Node { return inv.cluster.nodesAt[addr] }

// Domain returns the domain with that UUID in libvirt, in scope or not.
func (inv *Inventory) Domain(uuid string) (*Host, bool) {
	h := inv.hosts.byUUID[uuidKey(uuid)]
	return h, h != nil
}

// Lookup returns the host that has a canonical name, or all the hosts that tie for it.
// Without withNodes, it says who would have the name if no Node claimed or took it.
func (inv *Inventory) Lookup(name string, withNodes bool) []*Host {
	if addr, isAddress := asAddress(name); isAddress {
		if h := inv.owner(addr); h != nil && (h.WasGiven(addr) || inv.noGuestNames == "") {
			return unlessExcluded([]*Host{h})
		}
		return nil
	}
	var claims []*nameClaim
	hasForm := map[*Host]bool{}
	for _, w := range inv.names[ShortName(name)] {
		forms := w.untaken
		if !withNodes {
			forms = slices.Concat(w.untaken, w.butForNodes)
		}
		if len(forms) > 0 && (withNodes || w.origin != FromNode) {
			claims = append(claims, w.nameClaim)
			hasForm[w.host] = hasForm[w.host] || slices.Contains(forms, name)
		}
	}
	var hosts []*Host
	for _, c := range strongest(claims, name) {
		hosts = append(hosts, c.host)
	}
	if !slices.ContainsFunc(hosts, func(h *Host) bool { return hasForm[h] }) {
		return nil
	}
	return unlessExcluded(distinct(hosts))
}

// Owner returns the host that holds addr. It is in scope, or else another cluster's Node.
func (inv *Inventory) Owner(addr netip.Addr) (*Host, bool) {
	h := inv.owner(addr)
	return h, h != nil
}

func (inv *Inventory) owner(addr netip.Addr) *Host {
	for _, c := range inv.claims.addrs[addr] {
		if c.host != nil && c.host.Holds(addr) {
			return c.host
		}
	}
	return nil
}
