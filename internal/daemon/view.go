package daemon

import (
	"context"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// viewPace is how often a live view is drawn.
const viewPace = time.Second

// Hosts takes one look at the hosts, with no cluster. It also returns the
// inventory's oddities.
func Hosts(ctx context.Context, cfg config.Config) (snapshot.Snapshot, []string) {
	src := hypervisor.Open(cfg.Sources)
	defer src.Close()
	records, _ := src.Look(ctx)
	cfg.Hosts.EveryNetwork = true
	cfg.Inquiry.Listing = true
	inv := joinOnce(ctx, cfg.Inquiry, func(found inventory.Records) *inventory.Inventory {
		return inventory.Join(append(slices.Clip(records), found), cfg.Hosts, inventory.Cluster{}, time.Now())
	})
	return snapshot.New(inv, nil, inv.Problems()), inv.Oddities()
}

// View shows what Run would see, for as long as show returns true. It writes
// and logs nothing, and fails only if ctx ends first.
func View(ctx context.Context, cfg config.Config, show func(snapshot.Snapshot) bool) error {
	cfg.Approve, cfg.Once = false, true
	d := New(cfg, nil)
	d.forScreen = true
	defer d.connect(ctx)()
	started := time.Now()
	d.loop(ctx, func(s sessions) (time.Duration, bool) {
		o := d.planner.complete(d.observe(ctx, s))
		if o.asking && !d.viewer.used && time.Since(started) < maxAsking {
			return viewPace, true
		}
		seen := d.viewer.snapshot(o, snapshot.WithChecks(o.verdicts()), o.problems())
		// These are the cluster's, so they fail no run and no /readyz.
		seen.Problems = append(seen.Problems, seen.WrongLinks()...)
		return viewPace, ctx.Err() == nil && show(seen)
	})
	return ctx.Err()
}
