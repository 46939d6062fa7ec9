package daemon

import (
	"context"
	"time"

	"github.com/nodevouch/nodevouch/internal/report"
)

// lastLookTimeout leaves the time to write the report within 2 s of a SIGTERM.
const lastLookTimeout = 600 * time.Millisecond

func (d *Daemon) results(o observation) []report.CSR {
	if !d.cfg.Approve {
		return o.verdicts()
	}
	return d.approvals.results(o)
}

func (d *Daemon) publish(o observation, csrs []report.CSR, problems []string) report.Snapshot {
	s := d.viewer.snapshot(o, csrs, problems)
	if d.records.snapshot(o, s); d.OnHeadline != nil {
		d.OnHeadline(s.Headline())
	}
	return s
}

// lookLast brings the report up to date, unless a source is too slow for that.
func (d *Daemon) lookLast(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lastLookTimeout)
	defer cancel()
	d.cfg.Approve = false
	s, known := d.clusters.sessions(false)
	o := d.observe(ctx, s)
	switch problems := o.problems(); {
	case known && ctx.Err() == nil:
		d.publish(o, o.verdicts(), problems)
	case !d.viewer.used:
		d.publish(o, o.verdicts(), append(problems, "nodevouch ended before its first pass did"))
	}
}
