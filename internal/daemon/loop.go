package daemon

import (
	"context"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/metal3"
)

// The cluster, the prober and local files announce their changes, and each starts a pass. A remote
// libvirt announces no lease, and some verdicts change with time alone, so the loop also polls.
const (
	// waitingInterval is the time between two polls while anything is waited for.
	waitingInterval = time.Second
	// idleInterval is the time between two polls otherwise.
	idleInterval = 10 * time.Second
)

// afterPass takes a pass that has ended. It says how soon to poll, and whether to go on at all.
type afterPass func(pass) (interval time.Duration, again bool)

// loop makes passes until ctx ends, or after says to stop.
func (d *Daemon) loop(ctx context.Context, after afterPass) {
	for ctx.Err() == nil {
		d.health.pass.restart()
		d.applyReload(ctx)

		started, interval := time.Now(), waitingInterval
		if conns := d.connectors.Load().connections(); !conns.connecting() {
			p := d.makePass(ctx, conns)
			if ctx.Err() != nil {
				// Reads that were cut short would look like an outage.
				return
			}
			var again bool
			if interval, again = after(p); !again {
				return
			}
		}
		d.awaitNextPass(ctx, time.Since(started), interval)
	}
}

// awaitNextPass returns when something has changed, or the next poll is due.
func (d *Daemon) awaitNextPass(ctx context.Context, lastPassTook, interval time.Duration) {
	poll := time.After(interval - lastPassTook)
	// A busy DHCP server rewrites its file all the time. With this rest, it costs a fifth of the time.
	rested := time.After(min(4*lastPassTook, waitingInterval))
	var fileChanged <-chan struct{}
	for {
		select {
		case <-rested:
			fileChanged = d.fileChanged
			continue
		case <-fileChanged:
		case <-d.wake:
		case <-poll:
		case <-ctx.Done():
		}
		return
	}
}

// interval is how long after its start a pass is followed by the next, if nothing changes.
func (p pass) interval() time.Duration {
	switch {
	case p.outcome.ranOutOfTime:
		return 0
	case len(p.problems()) > 0, p.hasWaitingCSR(), slices.ContainsFunc(p.plans, isWrite):
		return waitingInterval
	}
	return idleInterval
}

// hasWaitingCSR reports whether a CSR is pending that new evidence could let pass.
func (p pass) hasWaitingCSR() bool {
	couldPassLater := func(csr judgedCSR) bool { return !csr.verdict.Approves() && !csr.verdict.Final() }
	return p.cfg.Approve && slices.ContainsFunc(p.decision.csrs, couldPassLater) || p.isSettling()
}

// isSettling reports whether a verdict is about to change with time alone.
func (p pass) isSettling() bool {
	settles := func(csr judgedCSR) bool { return csr.verdict.Reason == approver.Settling }
	return slices.ContainsFunc(p.decision.csrs, settles)
}

// isWrite is false for a plan that waits. A spare Machine may wait for good, and a join that needs
// the plan has a CSR, which is polled for.
func isWrite(plan metal3.Plan) bool { return plan.Outcome == metal3.Write }
