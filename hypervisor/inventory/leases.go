package inventory

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// HoldsAt reports whether the lease is for a lasting address, and has not ended.
func (l Lease) HoldsAt(now time.Time) bool {
	return !l.Temporary && (l.Expiry.IsZero() || l.Expiry.After(now))
}

// isForgeable reports whether the lease has only a DUID, which any guest can send.
func (l Lease) isForgeable() bool { return l.MAC == "" && l.DUID != "" }

func (l Lease) client() string { return cmp.Or(l.MAC, l.DUID) }

func compareLeases(a, b *Lease) int {
	if order := endsLater(a, b); order != 0 {
		return order
	}
	if order := a.Addr.Compare(b.Addr); order != 0 {
		return order
	}
	return slices.Compare([]string{a.MAC, a.DUID, a.Name}, []string{b.MAC, b.DUID, b.Name})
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

func (j *joiner) claimLeases() {
	claims := j.leaseClaims()
	markReplaced(claims)
	for _, c := range claims {
		j.claimAddr(c)
		if !c.lease.Expiry.IsZero() {
			// The last one ends first.
			j.until = c.lease.Expiry
		}
		if c.m != nil && c.lease.Vanished {
			c.m.Unread = fmt.Sprintf("the lease of %s has just gone from %s", c.m, c.net.source)
		}
	}
	current := slices.DeleteFunc(claims, func(c *addrClaim) bool { return c.replaced })

	// Only after this is every name known that the administrator gave.
	j.claimOpenReservations()
	j.openEntries()
	for _, c := range current {
		name := ShortName(c.lease.Name)
		if c.m != nil {
			j.claimName(c.fact, name)
		} else {
			j.claimStray(c.fact, name, "the lease of "+c.lease.client()+" "+c.net.place(),
				j.hosts.whyNoHost(c.lease.MAC, "no domain has that MAC"))
		}
	}
}

// leaseClaims has a claim for each machine that a lease is about, the newest lease first.
func (j *joiner) leaseClaims() []*addrClaim {
	claims := make([]*addrClaim, 0)
	for _, n := range j.src.networks {
		for _, l := range n.leases {
			f := fact{net: n, origin: FromLease, lease: l}
			machines, mac := j.hosts.hostsOfRecord(&j.scope, n, l.MAC, l.DUID)
			if len(machines) == 0 {
				claims = append(claims, &addrClaim{fact: f, addr: l.Addr, passive: true, use: "leased to " + l.client()})
			}
			for _, f.m = range machines {
				claims = append(claims, &addrClaim{fact: f, addr: l.Addr, mac: mac, use: "leased to " + f.m.String()})
			}
		}
	}
	newestFirst := func(a, b *addrClaim) int { return compareLeases(a.lease, b.lease) }
	// Those of one ledger are in order already.
	if !slices.IsSortedFunc(claims, newestFirst) {
		slices.SortStableFunc(claims, newestFirst)
	}
	return claims
}

// markReplaced leaves each NIC its newest lease of each family.
func markReplaced(newestFirst []*addrClaim) {
	type slot struct {
		m   *Host
		mac string
		is4 bool
		// duid is set for forgeable leases, which replace only the same client's.
		duid string
	}
	for _, c := range newestFirst {
		if c.m != nil {
			c.m.leases++
		}
	}
	filled := map[slot]bool{}
	for _, c := range newestFirst {
		if c.m == nil || c.m.leases == 1 {
			continue
		}
		card := slot{m: c.m, mac: c.mac, is4: c.addr.Is4()}
		own := card
		if c.lease.isForgeable() {
			own.duid = c.lease.DUID
		}
		c.replaced = filled[card] || filled[own]
		filled[own] = true
	}
}

// claimOpenReservations closes the name of each reservation that has no MAC to
// all guests but those that lease an address which is reserved for that name.
func (j *joiner) claimOpenReservations() {
	claims := map[nameOnLAN]*nameClaim{}
	for _, n := range j.src.networks {
		for _, r := range n.Reservations {
			key := nameOnLAN{hostName(r.Name), j.scope.labOf(n)}
			if key.name == "" || j.keyed(r) {
				continue
			}
			if claims[key] == nil {
				f := fact{net: n, origin: FromReservation}
				claims[key] = j.claimStray(f, key.name, "a reservation "+n.place(), "it names no MAC")
			}
			for _, holder := range j.addrs[r.Addr] {
				if holder.lease != nil && !holder.replaced && j.scope.sameLab(holder.net, n) {
					claims[key].openTo = append(claims[key].openTo, holder.m)
				}
			}
		}
	}
}
