package daemon

import (
	"context"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/metal3"
)

// How long the loop rests between looks. A remote libvirt announces no new lease.
const (
	// eagerPace holds while a CSR that is younger than eagerAge could still pass.
	eagerPace = 500 * time.Millisecond
	eagerAge  = 10 * time.Minute
	// patientPace holds while anything else is waited for.
	patientPace = 2 * time.Second
	// crowdedPace holds instead of those in a cluster of over manyNodes Nodes, where a pass is dear, for
	// a verdict that only new evidence can change. The cluster and the files announce that.
	manyNodes   = 200
	crowdedPace = 5 * time.Second
	idlePace    = 10 * time.Second
)

// pace is what the CSRs call for.
func (d *Daemon) pace(o observation) time.Duration {
	if o.unfinished {
		return 0
	}
	pace := idlePace
	if len(o.problems()) > 0 {
		pace = patientPace
	}
	for _, j := range o.csrs {
		switch {
		case !d.cfg.Approve || j.Final() || j.tried || j.Approves() && !j.isDue():
		case len(o.nodes.States) > manyNodes && j.note.stands && j.Reason != approver.StaleEvidence:
			pace = min(pace, crowdedPace)
		case o.evidence.Now.Sub(j.Created) < eagerAge && !j.Approves():
			return eagerPace
		default:
			pace = patientPace
		}
	}
	return pace
}

// hintRest keeps a busy DHCP server from having a large lab joined without end. Its
// file then costs at most a fifth of the time, or a fiftieth while no CSR waits.
func hintRest(pass, pace time.Duration) time.Duration {
	if pace == idlePace {
		return min(50*pass, pace)
	}
	return min(5*pass, pace)
}

// takeHint starts a pass for a changed file. Changes during its rest make one more hint.
func (d *Daemon) takeHint(ctx context.Context) {
	d.rouse()
	select {
	case <-ctx.Done():
	case <-time.After(time.Duration(d.hintRest.Load())):
	}
}

// followUpPace is what the patches and the Events call for.
func followUpPace(o observation) time.Duration {
	isOpen := func(p metal3.Plan) bool { return p.Outcome == metal3.Wait || p.Outcome == metal3.Write }
	switch {
	case o.unfinished:
		return 0
	case o.postponed || len(o.failures) > 0 || slices.ContainsFunc(o.plans, isOpen):
		return patientPace
	}
	return idlePace
}
