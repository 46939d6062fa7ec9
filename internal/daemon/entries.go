package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// This file is `nodevouch approve`, up to the pass that judges the node's CSRs.

// entryStore keeps manual entries in the cluster.
type entryStore interface {
	StoreManualEntry(ctx context.Context, entry inventory.ApprovedEntry) error
	RemoveManualEntry(ctx context.Context, node string) error
}

// Candidates returns the hosts that could be the node, and the manual entries that the cluster has.
func (d *Daemon) Candidates(ctx context.Context, node string) (found snapshot.Candidates, _ error) {
	err := d.withOnePass(ctx, func(p pass) error {
		found = snapshot.NewCandidates(p.decision.inventory, p.facts.options, node)
		if problems := p.decision.inventory.Problems(); len(problems) > 0 {
			return errors.New(problems[0])
		}
		return nil
	})
	return found, err
}

// StoreEntry finds the host of a manual entry, and stores the entry unless this is a dry run.
// It also returns the names of the node's CSRs that were pending before.
func (d *Daemon) StoreEntry(ctx context.Context, asked inventory.ApprovedEntry) (
	entry inventory.ApprovedEntry, pending []string, err error,
) {
	err = d.withOnePass(ctx, func(p pass) error {
		for _, csr := range p.facts.csrs {
			if csr.Request.Node() == asked.Node {
				pending = append(pending, csr.Name)
			}
		}
		entry, err = p.decision.inventory.ResolveEntry(asked)
		if err != nil || p.cfg.DryRun {
			return err
		}
		return p.facts.workload.entries.StoreManualEntry(ctx, entry)
	})
	return entry, pending, err
}

// ForgetEntry removes a node's manual entry, unless this is a dry run.
func (d *Daemon) ForgetEntry(ctx context.Context, node string) error {
	return d.withOnePass(ctx, func(p pass) error {
		options := p.facts.options
		isForNode := func(entry inventory.ApprovedEntry) bool { return entry.Node == node }
		if options.ReadsApprovedEntries && !slices.ContainsFunc(options.ApprovedEntries, isForNode) {
			return fmt.Errorf("nothing was approved by hand for %q; nodevouch approve lists what was", node)
		}
		if p.cfg.DryRun {
			return nil
		}
		return p.facts.workload.entries.RemoveManualEntry(ctx, node)
	})
}

// withOnePass makes a pass that asks no guest and writes nothing. It calls use if the cluster could be read.
func (d *Daemon) withOnePass(ctx context.Context, use func(pass) error) error {
	d.cfg.Approve, d.cfg.PatchAddresses = false, false
	d.cfg.Probe.Resolver, d.cfg.Probe.Probe = false, false
	d.connect(ctx)
	defer d.disconnect()

	err := errors.New("interrupted")
	d.loop(ctx, func(p pass) (time.Duration, bool) {
		err = cmp.Or(p.facts.workloadErr, p.facts.csrsErr, p.facts.nodes.Evidence.NodesErr)
		if err == nil {
			err = use(p)
		}
		return 0, false
	})
	return err
}
