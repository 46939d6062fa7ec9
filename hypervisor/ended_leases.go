package hypervisor

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// endedLeaseMemory is how long DNS is expected to go on answering for a lease's name after the lease has ended.
const endedLeaseMemory = 10 * time.Minute

// namedLease is as much of a lease as DNS shows.
type namedLease struct {
	addr netip.Addr
	name string
}

// endedLeases remembers where one source's leases have lately ended or lost their names. It keeps
// addresses and no names, since a guest can make up any number of those.
type endedLeases struct {
	// current are the leases of the last read that was complete.
	current []namedLease
	endedAt map[netip.Addr]time.Time
}

// update takes in a read, and returns the value for [inventory.Records.EndedLeases].
func (e *endedLeases) update(r inventory.Records, now time.Time) []netip.Addr {
	maps.DeleteFunc(e.endedAt, func(_ netip.Addr, at time.Time) bool { return now.Sub(at) >= endedLeaseMemory })
	if hasAllLeases(r) {
		// A lease that runs out while this read is still in use counts as ended already.
		e.replace(namedLeases(r, now.Add(ReadTimeout)), now)
	}
	return slices.SortedFunc(maps.Keys(e.endedAt), netip.Addr.Compare)
}

func (e *endedLeases) replace(current []namedLease, now time.Time) {
	if slices.Equal(current, e.current) {
		return
	}
	if e.endedAt == nil {
		e.endedAt = map[netip.Addr]time.Time{}
	}
	for _, ended := range lo.Without(e.current, current...) {
		e.endedAt[ended.addr] = now
	}
	e.current = current
}

func hasAllLeases(r inventory.Records) bool {
	isUnread := func(n inventory.Network) bool { return n.LeasesErr != nil }
	return r.Err == nil && r.NetworksErr == nil && !slices.ContainsFunc(r.Networks, isUnread)
}

// namedLeases returns the leases that have a name, and still hold at that time.
func namedLeases(r inventory.Records, at time.Time) (named []namedLease) {
	for _, n := range r.Networks {
		named = slices.Grow(named, len(n.Leases))
		for _, l := range n.Leases {
			if l.Name != "" && l.HoldsAt(at) {
				named = append(named, namedLease{l.Addr, l.Name})
			}
		}
	}
	return named
}
