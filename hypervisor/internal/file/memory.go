package file

import (
	"net/netip"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// memory keeps each record of a file for a while after it has gone.
type memory struct {
	// records are those of the last reading, and those that are kept.
	records inventory.Network
	from    *reading
	// missing says since when each kept record has been gone.
	missing map[recordKey]time.Time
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
func (m *memory) update(r *reading) {
	if m.from == r && len(m.missing) == 0 {
		return
	}
	now := time.Now()
	old := *m
	*m = memory{records: r.records, from: r, missing: map[recordKey]time.Time{}}
	keep := func(key recordKey) bool {
		began := since(old.missing[key], true)
		if now.Sub(began) < grace {
			m.missing[key] = began
		}
		return now.Sub(began) < grace
	}
	m.records.Reservations = withKept(r.records.Reservations, old.records.Reservations, reservationKey, keep)
	m.records.DNS = withKept(r.records.DNS, old.records.DNS, entryKey, keep)
	m.missesAdministrators = len(m.missing) > 0

	// A lease that has expired, moved or passed to another client is not missed.
	type holder struct {
		mac, duid string
		is4       bool
	}
	holders, addrs := map[holder]bool{}, map[netip.Addr]bool{}
	for _, l := range r.records.Leases {
		holders[holder{l.MAC, l.DUID, l.Addr.Is4()}] = true
		addrs[l.Addr] = true
	}
	m.records.Leases = slices.Clip(m.records.Leases)
	for _, l := range old.records.Leases {
		if l.HoldsAt(now) && !holders[holder{l.MAC, l.DUID, l.Addr.Is4()}] && !addrs[l.Addr] && keep(leaseKey(l)) {
			l.Vanished = true
			m.records.Leases = append(m.records.Leases, l)
		}
	}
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
