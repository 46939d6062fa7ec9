package daemon

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// Verify ends within 15 s. Until verifyPatience it waits for results, and until verifyTimeout for a look.
const verifyPatience, verifyTimeout = 12 * time.Second, 14 * time.Second

// Verify checks the Nodes with those names or on those domains, or all if none is named.
// It writes nothing. Only the Nodes that it has checked have a proof in the snapshot.
// The names that match no Node are absent.
func Verify(ctx context.Context, cfg config.Config, names []string) (last snapshot.Snapshot, absent []string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, verifyTimeout)
	defer cancel()
	d := newScreen(cfg)
	found := map[string]bool{}
	d.prover.only = func(inv *inventory.Inventory, node string) (picked bool) {
		for _, name := range names {
			if isCalled(inv, node, name) {
				found[name], picked = true, true
			}
		}
		return picked || len(names) == 0
	}
	err := d.view(ctx, verifyPatience, func(s snapshot.Snapshot) bool {
		last = s
		return false
	})
	switch {
	case !last.Time.IsZero():
		return last, slices.DeleteFunc(slices.Clone(names), func(name string) bool { return found[name] }), nil
	case errors.Is(err, context.DeadlineExceeded):
		return last, nil, errors.New("the cluster or a hypervisor did not answer in time; `nodevouch doctor` says which")
	}
	return last, nil, errors.New("interrupted")
}

func isCalled(inv *inventory.Inventory, node, name string) bool {
	hosts := inv.Lookup(node, true)
	if h, known := inv.HostOf(node); known {
		hosts = append(hosts, h)
	}
	canonical := inventory.CanonicalName(name)
	return node == canonical || strings.HasPrefix(node, canonical+".") ||
		slices.ContainsFunc(hosts, func(h *inventory.Host) bool { return h.Domain == name })
}
