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

// restsOnUnwatchedSilence reports whether a write would move an address away from a
// Node that may be silent only because of an outage. Such a write waits.
func restsOnUnwatchedSilence(h *inventory.Host, dec decision) bool {
	if h == nil {
		return false
	}
	return gainsFromUnwatchedNode(h, dec) || losesWhileUnwatched(h, dec)
}

// gainsFromUnwatchedNode reports whether a guest's word gives the host an address of another Node.
func gainsFromUnwatchedNode(h *inventory.Host, dec decision) bool {
	isUnwatched := func(n inventory.Node) bool { return dec.evidence.Unwatched[n.Name] }
	return slices.ContainsFunc(h.Addresses, func(a inventory.Address) bool {
		return !h.WasGiven(a.Addr) && slices.ContainsFunc(dec.inventory.OtherNodesAt(a.Addr, h), isUnwatched)
	})
}

// losesWhileUnwatched is the other side of that: another host has an address of this host's own Node.
func losesWhileUnwatched(h *inventory.Host, dec decision) bool {
	if h.State == inventory.Off {
		return false
	}
	isTaken := func(addr netip.Addr) bool {
		owner, isOwned := dec.inventory.Owner(addr)
		return isOwned && owner != h
	}
	return slices.ContainsFunc(h.Nodes, func(n inventory.Node) bool {
		return dec.evidence.Unwatched[n.Name] && slices.ContainsFunc(n.Addrs, isTaken)
	})
}
