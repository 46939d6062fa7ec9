package files

import (
	"net/netip"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// memory keeps each record of a file for a while after it has gone.
type memory struct {
	// networks has the records of the last reading, and those that are kept.
	networks []inventory.Network
	from     *content
	// missing says since when each kept record has been gone.
	missing map[recordKey]time.Time
	// until is when the first of them is let go.
	until time.Time
	// missesAdministrators is set while a reservation or a name is kept.
	missesAdministrators bool
}

type recordKey struct {
	client, name string
	addr         netip.Addr
}

func leaseKey(l inventory.Lease) recordKey {
	return recordKey{client: l.MAC + "/" + l.DUID, addr: l.Addr}
}

func reservationKey(r inventory.Reservation) recordKey {
	return recordKey{r.MAC + "=" + r.DUID, r.Name, r.Addr}
}

func entryKey(e inventory.DNSEntry) recordKey { return recordKey{name: e.Name, addr: e.Addr} }

// update takes in a reading, and keeps the records that it has only just lost.
func (m *memory) update(c *content) {
	now := time.Now()
	if m.from == c && (len(m.missing) == 0 || now.Before(m.until)) {
		return
	}
	old, wasMissing := lo.FirstOrEmpty(m.networks), m.missing
	*m = memory{networks: c.networks, from: c, missing: map[recordKey]time.Time{}, until: now.Add(grace)}
	keep := func(key recordKey) bool {
		began := since(wasMissing[key], true)
		if now.Sub(began) >= grace {
			return false
		}
		m.missing[key] = began
		m.until = lo.Earliest(m.until, began.Add(grace))
		return true
	}
	all := c.networks[0]
	all.Reservations = withKept(all.Reservations, old.Reservations, reservationKey, keep)
	all.DNS = withKept(all.DNS, old.DNS, entryKey, keep)
	m.missesAdministrators = len(m.missing) > 0
	all.Leases = withVanished(all.Leases, old.Leases, keep)
	if len(m.missing) > 0 {
		m.networks = []inventory.Network{all}
	}
}

// withVanished misses no lease that has expired, moved or passed to another client.
func withVanished(present, old []inventory.Lease, keep func(recordKey) bool) []inventory.Lease {
	type holder struct {
		mac, duid string
		is4       bool
	}
	holders, addrs := map[holder]bool{}, map[netip.Addr]bool{}
	for _, l := range present {
		holders[holder{l.MAC, l.DUID, l.Addr.Is4()}] = true
		addrs[l.Addr] = true
	}
	all, now := slices.Clip(present), time.Now()
	for _, l := range old {
		if l.HoldsAt(now) && !holders[holder{l.MAC, l.DUID, l.Addr.Is4()}] && !addrs[l.Addr] && keep(leaseKey(l)) {
			l.Vanished = true
			all = append(all, l)
		}
	}
	return all
}

func withKept[R any](present, old []R, keyOf func(R) recordKey, keep func(recordKey) bool) []R {
	has := lo.KeyBy(present, keyOf)
	all := slices.Clip(present)
	for _, record := range old {
		if key := keyOf(record); !lo.HasKey(has, key) && keep(key) {
			all = append(all, record)
		}
	}
	return all
}
