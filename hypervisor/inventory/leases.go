package inventory

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
)

// holding is a lease, and the machine that it joined, if any.
type holding struct {
	Lease
	net *network
	m   *machine
	// card is the machine's NIC, which the lease may not name.
	card string
}

// isWeak reports whether the lease has only a DUID, which any guest can forge.
// Such a lease displaces no name or address.
func (l Lease) isWeak() bool { return l.MAC == "" && l.DUID != "" }

func (j *joiner) claimLeases() {
	var all []holding
	for _, n := range j.ledgers {
		for _, l := range n.Leases {
			machines, card := j.subjects(n, l.MAC, l.DUID)
			for _, m := range machines {
				all = append(all, holding{l, n, m, card})
			}
			if len(machines) == 0 {
				all = append(all, holding{Lease: l, net: n})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b holding) int { return compareLeases(a.Lease, b.Lease) })

	type slot struct {
		m    *machine
		card string
		is4  bool
		// duid is set for weak leases, which replace only the same client's.
		duid string
	}
	var current []holding
	filled := map[slot]bool{}
	for _, h := range all {
		at := slot{m: h.m, card: h.card, is4: h.Addr.Is4()}
		replaced := filled[at]
		if h.isWeak() {
			at.duid = h.DUID
		}
		c := &addrClaim{m: h.m, net: h.net, Address: Address{h.Addr, h.card, FromLease}, lease: h.Lease, replaced: replaced || filled[at]}
		if h.m == nil {
			c.passive, c.use = true, "leased to "+cmp.Or(h.MAC, h.DUID)
		} else {
			c.use, filled[at] = "leased to "+h.m.String(), true
		}
		if h.m != nil && h.Vanished {
			h.m.Unread = fmt.Sprintf("the lease of %s has just gone from %s", h.m, h.net.source)
		}
		if j.claimAddr(c); !c.replaced {
			current = append(current, h)
		}
	}

	// Only after this is every name known that the administrator gave.
	j.claimOpenReservations(current)
	for _, h := range current {
		if h.m == nil {
			j.claimStray(ShortName(h.Name), FromLease, fmt.Sprintf("the lease of %s %s", cmp.Or(h.MAC, h.DUID), h.net.place()), "no domain has that MAC")
		} else if c := j.claimName(h.m, h.net, ShortName(h.Name), FromLease); c != nil {
			c.weak = h.isWeak()
		}
	}
}

// claimOpenReservations closes the name of each reservation that has no MAC to
// all guests but those that lease an address which is reserved for that name.
func (j *joiner) claimOpenReservations(leases []holding) {
	holders := map[netip.Addr][]holding{}
	for _, h := range leases {
		holders[h.Addr] = append(holders[h.Addr], h)
	}
	claims := map[string]*nameClaim{}
	for _, n := range j.ledgers {
		for _, r := range n.Reservations {
			name := hostName(r.Name)
			if name == "" || j.keyed(r) {
				continue
			}
			if claims[name] == nil {
				claims[name] = j.claimStray(name, FromReservation, "a reservation "+n.place(), "it names no MAC")
			}
			for _, h := range holders[r.Addr] {
				if j.sameLAN(h.net, n) {
					claims[name].openTo = append(claims[name].openTo, h.m)
				}
			}
		}
	}
}
