package inventory

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// This file turns leases into claims.

// HoldsAt reports whether the lease is for a lasting address, and has not ended.
func (l Lease) HoldsAt(now time.Time) bool {
	return !l.Temporary && (l.Expiry.IsZero() || l.Expiry.After(now))
}

// isForgeable reports whether the lease has only a DUID, which any guest can send.
func (l Lease) isForgeable() bool { return l.MAC == "" && l.DUID != "" }

func (l Lease) client() string { return cmp.Or(l.MAC, l.DUID) }

// compareLeases sorts the newest first.
func compareLeases(a, b *Lease) int {
	if order := endsLater(a, b); order != 0 {
		return order
	}
	return cmp.Or(
		a.Addr.Compare(b.Addr), cmp.Compare(a.MAC, b.MAC), cmp.Compare(a.DUID, b.DUID), cmp.Compare(a.Name, b.Name),
	)
}

// endsLater sorts the lease that ends last first. What is no lease has no place in that order.
func endsLater(a, b *Lease) int {
	if a == nil || b == nil {
		return 0
	}
	if a.Expiry.IsZero() || b.Expiry.IsZero() {
		return trueFirst(a.Expiry.IsZero(), b.Expiry.IsZero())
	}
	return b.Expiry.Compare(a.Expiry)
}

func (t *claimTable) addLeases() {
	claims := t.leaseClaims()
	markReplaced(claims)
	for _, c := range claims {
		t.addAddress(c)
		if !c.lease.Expiry.IsZero() {
			// The last one ends first.
			t.until = c.lease.Expiry
		}
		if c.host != nil && c.lease.Vanished {
			c.host.Unread = fmt.Sprintf("the lease of %s has just gone from %s", c.host, c.net.source)
		}
	}
	t.addNamesOfOpenReservations()
	for _, c := range claims {
		switch name := ShortName(c.lease.Name); {
		case c.replaced:
		case c.host != nil:
			t.addName(c.claim, name)
		default:
			record := "the lease of " + c.lease.client() + " " + c.net.place()
			t.addNameOfNoHost(c.claim, name, record, t.lab.hosts.whyNoHost(c.lease.MAC, "no domain has that MAC"))
		}
	}
}

// leaseClaims has a claim for each host that a lease is about, the newest lease first.
func (t *claimTable) leaseClaims() (claims []*addrClaim) {
	for _, n := range t.lab.src.networks {
		for _, l := range n.leases {
			c := claim{net: n, origin: FromLease, rank: rankLeased, lease: l}
			if l.isForgeable() {
				c.rank = rankForgeable
			}
			hosts, mac := t.hostsOfLease(n, l)
			if len(hosts) == 0 {
				claims = append(claims, &addrClaim{claim: c, addr: l.Addr, use: "leased to " + l.client()})
			}
			for _, c.host = range hosts {
				claims = append(claims, &addrClaim{claim: c, addr: l.Addr, mac: mac, use: "leased to " + c.host.String()})
			}
		}
	}
	slices.SortStableFunc(claims, func(a, b *addrClaim) int { return compareLeases(a.lease, b.lease) })
	return claims
}

// hostsOfLease also knows a guest's bond or bridge that has a MAC of its own, once that MAC has
// answered from the domain's port. In a file, such a lease may be another machine's on the LAN.
func (t *claimTable) hostsOfLease(n *network, l *Lease) ([]*Host, string) {
	hosts, mac := t.lab.hosts.hostsOfRecord(&t.lab.scope, n, l.MAC, l.DUID)
	if len(hosts) > 0 || n.isFile() {
		return hosts, mac
	}
	result := t.lab.src.probes.byQuery[Query{Kind: WhoAnswers, Addr: l.Addr}]
	if h, card, _ := t.lab.hosts.answerer(result); h != nil && result.MAC == l.MAC && n.carries(card) {
		return []*Host{h}, card.MAC
	}
	return nil, ""
}

// markReplaced leaves each NIC its newest lease of each family.
func markReplaced(newestFirst []*addrClaim) {
	type slot struct {
		host *Host
		mac  string
		is4  bool
		// duid is set for forgeable leases, which replace only the same client's.
		duid string
	}
	filled := make(map[slot]bool, len(newestFirst))
	for _, c := range newestFirst {
		if c.host == nil {
			continue
		}
		card := slot{host: c.host, mac: c.mac, is4: c.addr.Is4()}
		own := card
		if c.lease.isForgeable() {
			own.duid = c.lease.DUID
		}
		c.replaced = filled[card] || filled[own]
		filled[own] = true
	}
}

// addNamesOfOpenReservations keeps the name of each reservation that has no MAC from
// all guests but those that lease an address which is reserved for that name.
func (t *claimTable) addNamesOfOpenReservations() {
	scope := &t.lab.scope
	claims := map[nameInLab]*nameClaim{}
	for _, n := range t.lab.src.networks {
		for _, r := range n.Reservations {
			key := nameInLab{hostName(r.Name), scope.labOf(n)}
			if key.name == "" || t.namesMachine(r) {
				continue
			}
			if claims[key] == nil {
				c := newClaim(nil, n, FromReservation)
				claims[key] = t.addNameOfNoHost(c, key.name, "a reservation "+n.place(), "it names no MAC")
			}
			for _, holder := range t.addrs[r.Addr] {
				if holder.lease != nil && !holder.replaced && scope.sameLab(holder.net, n) {
					claims[key].openTo = append(claims[key].openTo, holder.host)
				}
			}
		}
	}
}
