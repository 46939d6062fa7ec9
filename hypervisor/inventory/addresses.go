package inventory

import (
	"cmp"
	"net/netip"
	"slices"
)

// addrOrder ranks a host's addresses by how likely it is to be using them. A
// guest with a static address leaves its reservation unused.
var addrOrder = []Origin{FromFlag, FromApprove, FromLease, FromWire, FromDNS, FromReservation, FromSLAAC}

// addrClaim is the fact that an address is in use.
type addrClaim struct {
	fact
	addr netip.Addr
	mac  string
	// use completes "the address is ...".
	use string
	// replaced marks a lease that a newer one has replaced.
	replaced bool
	// passive claims keep an address out of allowed ranges, but from no lease.
	passive bool
	// virtual claims are for the API server's and the ingress's addresses. Those
	// may be a control-plane node's own, but no other guest may lease them.
	virtual bool
}

// beats reports whether c keeps the address from a host whose best claim has that
// rank. Between hosts, equal claims give it to nobody. What is no machine's, such
// as a gateway, bars every guest.
func (c *addrClaim) beats(own rank) bool {
	if c.m == nil {
		return cmp.Or(c.rank(), rankReserved) < own
	}
	return c.rank() <= own
}

func (j *joiner) claimAddr(c *addrClaim) {
	c.addr = c.addr.Unmap()
	// A hosts file gives the machine's own name a loopback address.
	if !c.addr.IsGlobalUnicast() {
		return
	}
	j.addrs[c.addr] = append(j.addrs[c.addr], c)
	if c.m != nil {
		c.m.addrs = append(c.m.addrs, c)
	}
}

// macFor guesses the NIC of an address that no record ties to one.
func (j *joiner) macFor(m *Host, addr netip.Addr) string {
	inSubnet := func(card nic) bool {
		return slices.ContainsFunc(card.nets, func(n *network) bool { return n.contains(addr) })
	}
	return cmp.Or(find(m.nics, inSubnet).MAC, find(m.nics, j.scope.hasNIC).MAC, first(m.MACs))
}

// contests reports whether other has a say in c's address. Subnets repeat, so a
// network that no host is on has none.
func (j *joiner) contests(other, c *addrClaim) bool {
	switch {
	case other.m == c.m || other.passive:
		return false
	case other.virtual && (j.isControlPlane(c.m) || j.nodes[c.addr.String()].ControlPlane):
		// A Node that is named by the address cannot be told to be this host's before it has that.
		return false
	case other.net == nil:
		return true
	case j.scope.everyNetwork:
		return j.scope.sameLab(other.net, c.net)
	}
	return other.net.used
}

func (j *joiner) isControlPlane(m *Host) bool {
	isMaster := func(n Node) bool { return n.ControlPlane && j.speaksFor(m, n) }
	return slices.ContainsFunc(m.Nodes, isMaster) || m.hasName(j.apiName)
}

// bestRank is that of the best claim that m has to the address.
func (j *joiner) bestRank(m *Host, addr netip.Addr) rank {
	best := rankForgeable
	for _, c := range j.addrs[addr] {
		if c.m == m {
			best = min(best, c.rank())
		}
	}
	return best
}

// otherUse says what else the address is, if that keeps it from c's host.
func (j *joiner) otherUse(c *addrClaim) string {
	if len(j.addrs[c.addr]) == 1 && len(j.reported[c.addr]) == 0 {
		return ""
	}
	own := j.bestRank(c.m, c.addr)
	for _, other := range j.addrs[c.addr] {
		if j.contests(other, c) && other.beats(own) {
			return other.use
		}
	}
	if own <= rankReserved {
		return ""
	}
	return j.nodeAgainst(c)
}

// settleAddresses gives a host each address to which it has the strongest claim.
func (j *joiner) settleAddresses(m *Host) {
	slices.SortStableFunc(m.addrs, j.compareAddrs)
	listed := map[netip.Addr]bool{}
	for _, c := range m.addrs {
		if use := j.otherUse(c); use != "" {
			aside := Rejection{Value: c.addr.String(), Origin: c.origin, Why: "it is " + use, isAddress: true}
			m.Rejected = append(m.Rejected, aside)
			continue
		}
		switch address := (Address{c.addr, c.mac, c.origin}); {
		case listed[c.addr]:
		case c.replaced:
			m.Replaced = append(m.Replaced, address)
		default:
			m.Addresses = append(m.Addresses, address)
		}
		listed[c.addr] = true
		if c.origin.IsGiven() {
			m.given = append(m.given, c.addr)
		}
		if c.lease != nil {
			m.Leased = true
		}
		if c.lease != nil && c.lease.Renewed.After(m.Renewed) {
			m.Renewed = c.lease.Renewed
		}
		if j.src.reservationsUnread != "" && j.bestRank(m, c.addr) > rankReserved {
			m.Unread = j.src.reservationsUnread
		}
	}
}

// compareAddrs sorts the address that a host most likely uses first.
func (j *joiner) compareAddrs(a, b *addrClaim) int {
	card := func(c *addrClaim) int {
		return slices.IndexFunc(c.m.nics, func(card nic) bool { return card.MAC == c.mac })
	}
	atHome := func(c *addrClaim) bool {
		return !c.m.isDomain() || card(c) >= 0 && j.scope.hasNIC(c.m.nics[card(c)])
	}
	return cmp.Or(
		trueFirst(!a.replaced, !b.replaced),
		trueFirst(atHome(a), atHome(b)),
		trueFirst(a.rank() != rankForgeable, b.rank() != rankForgeable),
		slices.Index(addrOrder, a.origin)-slices.Index(addrOrder, b.origin),
		trueFirst(a.addr.Is4(), b.addr.Is4()),
		card(a)-card(b),
		endsLater(a.lease, b.lease),
		a.addr.Compare(b.addr),
	)
}
