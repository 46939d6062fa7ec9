package daemon

import (
	"context"
	"errors"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/publish"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// lastPassTimeout leaves the time to write the report before a shutdown counts as hung.
const lastPassTimeout = 1500 * time.Millisecond

// publish hands a snapshot to the report, the metrics and /readyz.
func (d *Daemon) publish(f facts, s snapshot.Snapshot) {
	state := publish.State{
		Snapshot: s,
		History:  d.timeline.History(),
		Sources:  map[string]bool{},
		Clusters: map[string]bool{"nodes": f.hasCluster(), "machines": f.workload != nil && f.objects.Err == nil},
	}
	for _, source := range f.records {
		if source.Kind != inventory.Absent {
			state.Sources[source.Source] = source.Err == nil
		}
	}
	d.publisher.SetState(state)
	if d.OnHeadline != nil {
		d.OnHeadline(s.Headline())
	}
}

// publishLastPass brings the report up to date at the end, unless a source is too slow for that.
func (d *Daemon) publishLastPass(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lastPassTimeout)
	defer cancel()
	d.cfg.Approve = false
	conns := d.connectors.Load().connections()
	p := d.makePass(ctx, conns)

	var failures []error
	if conns.connecting() || ctx.Err() != nil {
		if hasPublished := d.timeline != nil; hasPublished {
			return
		}
		failures = append(failures, errors.New("nodevouch ended before its first pass did"))
	}
	d.publish(p.facts, d.snapshot(p, p.csrsForSnapshot(), d.proofs.Update(p.proofInput()), failures))
}
