package inventory

import "slices"

// nodeAgainst says which Node keeps a guest from an address, or nothing. Sending a
// node's client id is enough to take over its lease, and a static address has none.
func (j *joiner) nodeAgainst(c *addrClaim) string {
	for _, n := range j.OtherNodesAt(c.addr, c.m) {
		m := j.runsOn[n.Name]
		if m == nil && n.Name == c.addr.String() {
			// It is named by the very address that is being settled.
			continue
		}
		if m == nil {
			m, _ = j.namesake(n.Name)
		}
		if n.Alive || m != nil && j.stillUses(m, n, c) {
			return j.describeUse(n)
		}
	}
	return ""
}

// speaksFor reports whether n runs on h, or has one of h's names. A name that a
// guest chose does not count for a Node that runs elsewhere.
func (inv *Inventory) speaksFor(h *Host, n Node) bool {
	runsOn, located := inv.HostOf(n.Name)
	name, named := h.Name(n.Name)
	return runsOn == h || named && (!located || name.Origin.IsGiven())
}

// stillUses reports whether m may be using the address that rival claims, even
// if its Node is silent: m runs, and has no other address in its place.
func (j *joiner) stillUses(m *Host, n Node, rival *addrClaim) bool {
	if m.State == Off || rival.net != nil && !m.isOn(rival.net) {
		return false
	}
	return !slices.ContainsFunc(m.addrs, func(c *addrClaim) bool {
		if !j.scope.sameLab(c.net, rival.net) || c.addr.Is4() != rival.addr.Is4() {
			return false
		}
		leasedLater := c.rank() == rankLeased && endsLater(c.lease, rival.lease) < 0
		return leasedLater || slices.Contains(n.Addrs, c.addr)
	})
}
