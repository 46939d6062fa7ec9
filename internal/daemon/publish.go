package daemon

import (
	"cmp"
	"context"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/publish"
	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/metal3"
)

// lastLookTimeout leaves the time to write the report within 2 s of a SIGTERM.
const lastLookTimeout = 600 * time.Millisecond

func (d *Daemon) publish(o observation, csrs []snapshot.CSR, problems []string) snapshot.Snapshot {
	s := d.viewer.snapshot(o, csrs, problems)
	d.publisher.SetState(o.state(s))
	if d.OnHeadline != nil {
		d.OnHeadline(s.Headline())
	}
	return s
}

// lookLast brings the report up to date, unless a source is too slow for that.
func (d *Daemon) lookLast(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lastLookTimeout)
	defer cancel()
	d.cfg.Approve = false
	s, known := d.clusters.sessions()
	o := d.planner.complete(d.observe(ctx, s))
	o.proofs = d.prover.follow(o)
	switch problems := o.problems(); {
	case known && ctx.Err() == nil:
		d.publish(o, o.verdicts(), problems)
	case !d.viewer.used:
		d.publish(o, o.verdicts(), append(problems, "nodevouch ended before its first pass did"))
	}
}

func (o observation) state(s snapshot.Snapshot) publish.State {
	state := publish.State{
		Snapshot: s,
		Sources:  map[string]bool{},
		Clusters: map[string]bool{"nodes": o.hasCluster(), "machines": o.session != nil && o.objects.Err == nil},
	}
	for _, source := range o.records {
		if source.Kind != inventory.Absent {
			state.Sources[source.Source] = source.Err == nil
		}
	}
	return state
}

// audit tells of an event about a CSR. The message replaces the verdict's, unless it is empty.
func (a *approvals) audit(event string, o observation, j *judged, message string) {
	if !a.publisher.WantsAudit() {
		return
	}
	hosts := o.inventory.Lookup(j.Request.Node(), true)
	a.publisher.Audit(snapshot.Entry{
		Event: event, CSR: j.Name, UID: j.UID, Node: j.Request.Node(), Kind: string(j.Request.Kind()),
		Reason: string(j.Reason), Message: cmp.Or(message, j.Message()),
		Evidence: snapshot.Evidence{
			Hosts: snapshot.NewHosts(hosts...), Requester: j.Request.Requester(),
			Filed: o.local(j.Created), SANs: j.Request.SANs(), Checks: o.checks(j),
		},
	})
}

func (p *patches) audit(event string, plan metal3.Plan, meta cluster.Meta, message string) {
	p.publisher.Audit(snapshot.Entry{
		Event: event, Object: objectName(plan.Ref), UID: meta.UID, Message: message,
		Before: plan.Before, After: plan.After,
		Evidence: snapshot.Evidence{Hosts: snapshot.NewHosts(plan.Host)},
	})
}
