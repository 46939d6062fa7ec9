package daemon

import (
	"net/netip"
	"slices"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/metal3"
)

// canPlan reports whether addresses are to be written, and everything that could forbid a write was read.
func canPlan(cfg config.Config, f facts) bool {
	if !cfg.PatchAddresses || f.workload == nil {
		return false
	}
	return f.nodes.Evidence.NodesErr == nil && f.objects.Err == nil
}

// planPatches decides what to write into each Machine and BareMetalHost.
func planPatches(cfg config.Config, f facts, dec decision) []metal3.Plan {
	if !canPlan(cfg, f) {
		return nil
	}
	in := f.objects.Input
	in.Inventory = dec.inventory
	in.Vouched = dec.vouched
	in.QueryStatuses = f.queries
	return metal3.Plans(in)
}

// restsOnUnwatchedSilence reports whether another host has an address of this host's own Node, which
// may be silent only because of an outage. Every write for this host then waits, since a live Node would
// change what is added. The plan itself already keeps that address from being removed.
func restsOnUnwatchedSilence(h *inventory.Host, dec decision) bool {
	if h == nil || h.State == inventory.Off {
		return false
	}
	isAnothers := func(addr netip.Addr) bool {
		owner, isOwned := dec.inventory.Owner(addr)
		return isOwned && owner != h
	}
	return slices.ContainsFunc(h.Nodes, func(n inventory.Node) bool {
		return dec.evidence.Unwatched[n.Name] && slices.ContainsFunc(n.Addrs, isAnothers)
	})
}
