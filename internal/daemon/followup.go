package daemon

import (
	"context"
	"slices"

	"github.com/samber/lo"
)

// followUpUntilDone is the second loop. It patches addresses, queues Events, checks proofs and
// publishes. So none of those can hold up an approval.
func (d *Daemon) followUpUntilDone(ctx context.Context, latest <-chan pass) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case p := <-latest:
			d.health.followUp.start()
			d.followUp(ctx, p)
			d.health.followUp.stop()
		}
	}
}

func (d *Daemon) followUp(ctx context.Context, p pass) {
	d.events.update(p)
	patched := d.patches.apply(ctx, p)
	proofs := d.proofs.Update(p.proofInput())
	d.followGuests(ctx, p, daemonSampleInterval)
	isWanted := d.OnHeadline != nil || d.publisher.WantsState() || len(d.guests.activities) > 0
	if isWanted && ctx.Err() == nil {
		s := d.snapshot(p, p.csrsForSnapshot(), proofs, patched.failures)
		d.guests.logCauses(d.log, s)
		d.publish(p.facts, s)
	}
}

// handOver gives a pass to the second loop, and never waits. If that loop has not yet taken
// the pass before, this one replaces it. Only one goroutine may call it.
func handOver(latest chan pass, p pass) {
	select {
	case skipped := <-latest:
		p = p.replacing(skipped)
	default:
	}
	latest <- p
}

// replacing keeps the denials of a skipped pass and the names that it vouched for, since those CSRs
// are no longer pending.
func (p pass) replacing(skipped pass) pass {
	p.outcome.denied = slices.Concat(skipped.outcome.denied, p.outcome.denied)
	if len(skipped.decision.vouched) == 0 || skipped.decision.inventory != p.decision.inventory {
		return p
	}
	p.decision.vouched = lo.Union(p.decision.vouched, skipped.decision.vouched)
	p.plans = planPatches(p.cfg, p.facts, p.decision)
	return p
}
