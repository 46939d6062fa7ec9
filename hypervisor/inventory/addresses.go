package inventory

import (
	"cmp"
	"net/netip"
	"slices"
)

// addrOrder ranks a host's addresses by how likely it is to be using them. A
// guest with a static address leaves its reservation unused.
var addrOrder = []Origin{FromFlag, FromLease, FromDNS, FromReservation}

// addrClaim is one record's word that an address is in use.
type addrClaim struct {
	Address
	m   *machine // nil if the record is about no machine
	net *network // nil if the claim holds on every network
	// use completes "the address is ...".
	use string
	// lease is set, and replaced may be, where the origin is a lease.
	lease    Lease
	replaced bool
	// passive claims keep an address out of allowed ranges, but from no host.
	passive bool
	// virtual claims are for the API server's and the ingress's addresses. Those
	// may be a control-plane node's own, but no other guest may lease them.
	virtual bool
	// defensive claims keep an address from other hosts, but do not win it.
	defensive bool
}

// strength puts a lease below anything else that uses the address, and that
// below what the administrator gave to a machine.
func (c *addrClaim) strength() int {
	switch {
	case c.m == nil:
		return 1
	case c.Origin.Administrator():
		return 2
	case c.lease.isWeak():
		return -1
	}
	return 0
}

func (j *joiner) claimAddr(c *addrClaim) {
	// A hosts file gives the machine's own name a loopback address.
	if c.Addr = c.Addr.Unmap(); c.Addr.IsGlobalUnicast() {
		j.addrs[c.Addr] = append(j.addrs[c.Addr], c)
	}
}

// macFor guesses the NIC of an address that no record ties to one.
func (j *joiner) macFor(m *machine, addr netip.Addr) string {
	inSubnet := func(card nic) bool {
		return slices.ContainsFunc(card.nets, func(n *network) bool { return n.contains(addr) })
	}
	for _, fits := range []func(nic) bool{inSubnet, j.isChosen, func(nic) bool { return true }} {
		if at := slices.IndexFunc(m.nics, fits); at >= 0 {
			return m.nics[at].MAC
		}
	}
	return ""
}

// contests reports whether other can take c's address away. Subnets repeat, so
// a network that no host is on has no say.
func (j *joiner) contests(other, c *addrClaim) bool {
	switch {
	case other.m == c.m || other.passive:
		return false
	case other.virtual && slices.ContainsFunc(c.m.Nodes, func(n Node) bool { return n.ControlPlane }):
		return false
	case other.net == nil:
		return true
	case j.everyNetwork():
		return j.sameLAN(other.net, c.net)
	}
	return other.net.used
}

// settleAddresses gives each address to the one host with the strongest claim.
func (j *joiner) settleAddresses() {
	won := map[*machine][]*addrClaim{}
	for _, claims := range j.addrs {
		for _, c := range claims {
			if c.m == nil || !c.m.inScope || c.defensive {
				continue
			}
			if rival := j.rivalFor(c, claims); rival != nil {
				c.m.SetAside = append(c.m.SetAside, SetAside{c.Addr.String(), c.Origin, "it is " + rival.use})
			} else {
				won[c.m] = append(won[c.m], c)
			}
		}
	}
	type holder struct {
		m    *machine
		addr netip.Addr
	}
	listed := map[holder]bool{}
	for m, claims := range won {
		slices.SortFunc(claims, func(a, b *addrClaim) int {
			return cmp.Or(slices.Compare(j.preference(a), j.preference(b)), endsLater(a.lease, b.lease), a.Addr.Compare(b.Addr))
		})
		for _, c := range claims {
			switch {
			case listed[holder{m, c.Addr}]:
			case c.replaced:
				m.Replaced = append(m.Replaced, c.Address)
			default:
				m.Addresses = append(m.Addresses, c.Address)
			}
			m.Leased = m.Leased || c.Origin == FromLease
			if c.lease.Renewed.After(m.Renewed) {
				m.Renewed = c.lease.Renewed
			}
			if c.Origin.Administrator() {
				m.given = append(m.given, c.Addr)
			}
			if j.reservationsUnread != "" && ownStrength(c, j.addrs[c.Addr]) <= 0 {
				m.Unread = j.reservationsUnread
			}
			listed[holder{m, c.Addr}] = true
		}
	}
}

// ownStrength is that of the best claim that c's host has to the address.
func ownStrength(c *addrClaim, claims []*addrClaim) int {
	own := c.strength()
	for _, o := range claims {
		if o.m == c.m {
			own = max(own, o.strength())
		}
	}
	return own
}

// rivalFor returns a claim that is at least as strong as the best of c's host.
func (j *joiner) rivalFor(c *addrClaim, claims []*addrClaim) *addrClaim {
	own := ownStrength(c, claims)
	for _, o := range claims {
		if j.contests(o, c) && o.strength() >= own {
			return o
		}
	}
	return nil
}

// preference is a sort key: current before replaced, the cluster's network
// before others, weak leases last, then by origin, IPv4 before IPv6, and by NIC.
func (j *joiner) preference(c *addrClaim) []int {
	last := func(is bool) int {
		if is {
			return 1
		}
		return 0
	}
	card := slices.IndexFunc(c.m.nics, func(card nic) bool { return card.MAC == c.MAC })
	elsewhere := c.m.isDomain() && (card < 0 || !j.isChosen(c.m.nics[card]))
	return []int{last(c.replaced), last(elsewhere), last(c.lease.isWeak()), slices.Index(addrOrder, c.Origin), last(c.Addr.Is6()), card}
}
