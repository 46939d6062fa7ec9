package doctor

import (
	"slices"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// checkGuests has a fault for each guest that status gives a cause.
func checkGuests(f Facts) []Check {
	if f.Guests.Time.IsZero() {
		return skipped("libvirt or the cluster did not answer in time").asList()
	}
	var found []Check
	for _, m := range f.Guests.Stuck() {
		if !f.hasFaultAlready(m) {
			found = append(found, fault("%s is stuck (%s): %s", m, m.Cause, m.Why).fix("%s", m.Fix))
		}
	}
	if len(found) > 0 {
		return found
	}
	if hosts := f.Guests.UnreadConsoles(); len(hosts) > 0 {
		return ok("no guest shows a fault, but for %s, %s", hosts[0].Label(), hosts[0].Console.Unread).
			fix("%s", hosts[0].Console.Fix).asList()
	}
	return ok("no guest shows a fault%s", lo.Ternary(len(f.Guests.Stuck()) > 0, " but those named above", "")).asList()
}

// hasFaultAlready reports whether an earlier check has a guest's cause: a tap on no bridge, or a stopped network.
func (f Facts) hasFaultAlready(m snapshot.HostStatus) bool {
	h, isHost := lo.Find(f.Inventory.Hosts(), func(h *inventory.Host) bool { return h.Domain == m.Domain })
	if !isHost || m.Cause != snapshot.CauseLinkDown {
		return false
	}
	ofNetwork, _ := f.Inventory.NetworkProblem(h)
	ofLink, _ := f.Inventory.LinkProblem(h)
	return ofNetwork.Kind == inventory.Unplugged || ofLink.Kind == inventory.NetworkUnusable
}

// isAccountedFor reports whether status knows why a domain has no lease: a fault keeps it from
// booting, or it answers at a static address.
func (f Facts) isAccountedFor(h *inventory.Host) bool {
	return slices.ContainsFunc(f.Guests.Hosts, func(seen snapshot.Host) bool {
		if seen.UUID != h.UUID || seen.Progress == nil {
			return false
		}
		return seen.Progress.Cause.IsFault() || seen.UsesAnAddress()
	})
}
