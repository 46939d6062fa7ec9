package daemon

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

const (
	// viewPace is how often a live view is drawn.
	viewPace = time.Second
	// glance is how long a screen waits for a kubelet's handshake, which takes a fraction of that.
	glance = 1500 * time.Millisecond
)

// Hosts takes one look at the hosts, with no cluster. It also returns the
// inventory's oddities.
func Hosts(ctx context.Context, cfg config.Config) (snapshot.Snapshot, []string) {
	src := hypervisor.Open(cfg.Sources)
	defer src.Close()
	records, _ := src.Read(ctx)
	cfg.Hosts.EveryNetwork = true
	cfg.Probe.Listing = true
	inv, _ := joinOnce(ctx, cfg.Probe, func(found inventory.Records) *inventory.Inventory {
		return inventory.Join(append(slices.Clip(records), found), cfg.Hosts, inventory.Cluster{}, time.Now())
	})
	return snapshot.New(inv, nil, inv.Problems()), inv.Warnings()
}

// View shows what Run would see, but for the proofs, for as long as show returns true.
// It writes and logs nothing, and fails only if ctx ends first.
func View(ctx context.Context, cfg config.Config, show func(snapshot.Snapshot) bool) error {
	return newScreen(cfg).view(ctx, 0, show)
}

// ViewWithProofs is View with a handshake with each kubelet.
func ViewWithProofs(ctx context.Context, cfg config.Config, show func(snapshot.Snapshot) bool) error {
	return newScreen(cfg).view(ctx, glance, show)
}

func newScreen(cfg config.Config) *Daemon {
	cfg.Approve, cfg.Once, cfg.DryRun = false, true, true
	d := New(cfg, nil)
	d.forScreen, d.prover.effort = true, onScreen
	return d
}

// view holds the first snapshot back for replies that are due, and for as long as its
// patience with a kubelet lasts, but not past ctx's deadline. With no patience, none is checked.
func (d *Daemon) view(ctx context.Context, patience time.Duration, show func(snapshot.Snapshot) bool) error {
	defer d.connect(ctx)()
	checking, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { d.prover.run(checking) })
	started := time.Now()
	d.loop(ctx, func(s sessions) (time.Duration, bool) {
		o := d.planner.complete(d.observe(ctx, s))
		if patience > 0 {
			o.proofs = d.prover.follow(o)
		}
		asking := o.asking && time.Since(started) < maxAsking
		proving := time.Since(o.proofs.awaited) < patience && time.Since(started) < verifyPatience
		deadline, bounded := ctx.Deadline()
		hasTime := !bounded || time.Until(deadline) > 2*viewPace
		if !d.viewer.used && hasTime && (asking || proving) {
			return viewPace, true
		}
		seen := d.viewer.snapshot(o, snapshot.WithChecks(o.verdicts()), o.problems())
		// These are the cluster's, so they fail no run and no /readyz.
		seen.Problems = append(seen.Problems, seen.WrongLinks()...)
		return viewPace, ctx.Err() == nil && show(seen)
	})
	return ctx.Err()
}
