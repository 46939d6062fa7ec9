package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// This file is `nodevouch approve`, up to the pass that judges the node's CSRs.

// Candidates returns the hosts that could be the node, and the statements that the cluster has.
func Candidates(ctx context.Context, cfg config.Config, node string) (found snapshot.Candidates, _ error) {
	err := withCluster(ctx, cfg, func(o observation) error {
		found = snapshot.NewCandidates(o.inventory, o.options, node)
		if problems := o.inventory.Problems(); len(problems) > 0 {
			return errors.New(problems[0])
		}
		return nil
	})
	return found, err
}

// Vouch ties a statement to its host, and stores it unless this is a dry run. It also
// returns the node's CSRs that were pending before.
func Vouch(ctx context.Context, cfg config.Config, asked inventory.StoredEntry) (s inventory.StoredEntry,
	pending []string, err error) {
	err = withCluster(ctx, cfg, func(o observation) error {
		for _, j := range o.csrs {
			if j.Request.Node() == asked.Node {
				pending = append(pending, j.Name)
			}
		}
		s, err = o.inventory.ResolveEntry(asked)
		if err != nil || cfg.DryRun {
			return err
		}
		return o.session.Store(ctx, s)
	})
	return s, pending, err
}

// Forget removes a node's statement, unless this is a dry run.
func Forget(ctx context.Context, cfg config.Config, node string) error {
	return withCluster(ctx, cfg, func(o observation) error {
		isNodes := func(s inventory.StoredEntry) bool { return s.Node == node }
		switch {
		case o.options.ReadsStoredEntries && !slices.ContainsFunc(o.options.StoredEntries, isNodes):
			return fmt.Errorf("nothing was approved by hand for %q; nodevouch approve lists what was", node)
		case cfg.DryRun:
			return nil
		}
		return o.session.Forget(ctx, node)
	})
}

// withCluster takes one look, which asks no guest, and fails if the cluster cannot be read.
func withCluster(ctx context.Context, cfg config.Config, do func(observation) error) error {
	cfg.Approve, cfg.PatchAddresses, cfg.Once = false, false, true
	cfg.Probe.Resolver, cfg.Probe.Probe = false, false
	d := New(cfg, nil)
	defer d.connect(ctx)()
	err := errors.New("interrupted")
	d.loop(ctx, func(s sessions) (time.Duration, bool) {
		o := d.observe(ctx, s)
		err = cmp.Or(o.awayErr, o.csrsErr, o.nodes.Evidence.NodesErr)
		if err == nil {
			err = do(o)
		}
		return 0, false
	})
	return err
}
