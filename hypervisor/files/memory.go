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
	// network has the records of the version from, and those that are kept.
	network inventory.Network
	from    *version
	// missingSince says since when each kept record has been gone.
	missingSince map[recordKey]time.Time
	// keepsReservationOrName is set while a record that the administrator wrote is kept.
	keepsReservationOrName bool
}

func (m *memory) isEmpty() bool { return m.from == nil }

// hasJustLostARecord reports whether one has been gone for less time than a writer may need.
func (m *memory) hasJustLostARecord() bool {
	return lo.SomeBy(lo.Values(m.missingSince), func(at time.Time) bool { return time.Since(at) < quiet })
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

// update takes in a version, and keeps the records that the file has only just lost.
func (m *memory) update(v *version) {
	if m.from == v && len(m.missingSince) == 0 {
		return
	}
	old := *m
	*m = memory{network: v.Network, from: v, missingSince: map[recordKey]time.Time{}}
	keep := func(key recordKey) bool {
		began := since(old.missingSince[key], true)
		if time.Since(began) >= grace {
			return false
		}
		m.missingSince[key] = began
		return true
	}
	m.network.Reservations = withKept(v.Reservations, old.network.Reservations, reservationKey, keep)
	m.network.DNS = withKept(v.DNS, old.network.DNS, entryKey, keep)
	m.keepsReservationOrName = len(m.missingSince) > 0
	m.network.Leases = withVanished(v.Leases, old.network.Leases, keep)
}

// withVanished adds the old leases that are gone for no reason that the file shows. A
// lease that has expired, moved or passed to another client is not one of those.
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
		isAccountedFor := !l.HoldsAt(now) || holders[holder{l.MAC, l.DUID, l.Addr.Is4()}] || addrs[l.Addr]
		if !isAccountedFor && keep(leaseKey(l)) {
			l.Vanished = true
			all = append(all, l)
		}
	}
	return all
}

// withKept adds the old records that are gone, and that keep accepts.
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
