package inventory

import (
	"cmp"
	"slices"
)

// addrOrder ranks a host's addresses by how likely it is to be using them. A
// guest with a static address leaves its reservation unused.
var addrOrder = []Origin{FromFlag, FromApprove, FromLease, FromWire, FromDNS, FromReservation, FromSLAAC}

// settleAddresses gives each host in scope the addresses that rule 1 lets stand.
func (inv *Inventory) settleAddresses() {
	for _, h := range inv.hosts.inScope {
		for _, c := range sorted(inv.claims.addrsOf[h], inv.compareAddresses) {
			// Nothing shows that a guest uses its SLAAC address, until a Node reports it.
			isImplied := c.origin == FromSLAAC && len(inv.cluster.nodesAt[c.addr]) == 0
			taken := inv.addressTaken(c.addr, applicantOf(h))
			switch {
			case taken.isZero():
				inv.grantAddress(c, isImplied)
			case !isImplied:
				rejection := Rejection{Value: c.addr.String(), Origin: c.origin, Why: "it is " + taken.Why, isAddress: true}
				h.Rejected = append(h.Rejected, rejection)
			}
		}
	}
}

func (inv *Inventory) grantAddress(c *addrClaim, isImplied bool) {
	h, address := c.host, Address{c.addr, c.mac, c.origin}
	switch {
	case h.Holds(c.addr):
	case c.replaced:
		h.Replaced = append(h.Replaced, address)
	case isImplied:
		h.implied = append(h.implied, address)
	default:
		h.Addresses = append(h.Addresses, address)
	}
	if c.isGiven() {
		h.given = append(h.given, c.addr)
	}
	if c.lease != nil {
		h.Leased = true
		if c.lease.Renewed.After(h.Renewed) {
			h.Renewed = c.lease.Renewed
		}
	}
	if inv.src.reservationsUnread != "" && !inv.claims.bestClaim(h, c.addr).isGiven() {
		h.Unread = inv.src.reservationsUnread
	}
}

// compareAddresses sorts the address that a host most likely uses first.
func (inv *Inventory) compareAddresses(a, b *addrClaim) int {
	card := func(c *addrClaim) int {
		return slices.IndexFunc(c.host.nics, func(card nic) bool { return card.MAC == c.mac })
	}
	atHome := func(c *addrClaim) bool {
		return !c.host.isDomain() || card(c) >= 0 && inv.scope.hasNIC(c.host.nics[card(c)])
	}
	return cmp.Or(
		trueFirst(!a.replaced, !b.replaced),
		trueFirst(atHome(a), atHome(b)),
		trueFirst(a.rank != rankForgeable, b.rank != rankForgeable),
		slices.Index(addrOrder, a.origin)-slices.Index(addrOrder, b.origin),
		trueFirst(a.addr.Is4(), b.addr.Is4()),
		card(a)-card(b),
		endsLater(a.lease, b.lease),
		a.addr.Compare(b.addr),
	)
}
