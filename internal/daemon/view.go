package daemon

import (
	"cmp"
	"context"
	"io"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/hypervisor/probe"
	"github.com/nodevouch/nodevouch/internal/proof"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

const (
	// viewInterval is how often a live view is drawn.
	viewInterval = time.Second
	// handshakeWait is how long a view waits for a kubelet's handshake, which takes a fraction of that.
	handshakeWait = 1500 * time.Millisecond
	// guestWait is how long a view waits for two samples of the guests' counters, which take half a second.
	guestWait = 4 * time.Second
)

// View shows what Run would see, but for the proofs, for as long as show returns true.
// It writes and logs nothing, and fails only if ctx ends first.
func (d *Daemon) View(ctx context.Context, show func(snapshot.Snapshot) bool) error {
	noProofs := func(pass) proof.Input { return proof.Input{} }
	return d.view(ctx, noProofs, 0, show)
}

// ViewHosts is View, but it does not look at what the guests are doing, and so is quicker.
func (d *Daemon) ViewHosts(ctx context.Context, show func(snapshot.Snapshot) bool) error {
	d.withoutGuests = true
	return d.View(ctx, show)
}

// ViewWithProofs is View with a handshake with each kubelet.
func (d *Daemon) ViewWithProofs(ctx context.Context, show func(snapshot.Snapshot) bool) error {
	return d.view(ctx, pass.proofInput, handshakeWait, show)
}

// view makes passes that do not act. toProve picks the Nodes to check. The first snapshot is held back
// for results that are due, and for up to proofWait for each proof, but not past ctx's deadline.
func (d *Daemon) view(
	ctx context.Context, toProve func(pass) proof.Input, proofWait time.Duration, show func(snapshot.Snapshot) bool,
) error {
	d.cfg.Approve, d.cfg.DryRun = false, true
	d.forScreen = true
	d.log = &logrus.Logger{Out: io.Discard}
	d.proofs = d.newProver()
	d.connect(ctx)
	defer d.disconnect()

	var running sync.WaitGroup
	defer running.Wait()
	proving, stopProving := context.WithCancel(ctx)
	defer stopProving()
	running.Go(func() { d.proofs.Run(proving) })

	started, hasShown := time.Now(), false
	var firstPass time.Time
	d.loop(ctx, func(p pass) (time.Duration, bool) {
		proofs := d.proofs.Update(toProve(p))
		awaitsResults := p.awaitsResults && time.Since(started) < probe.MaxWait
		awaitsProofs := time.Since(proofs.Awaited) < proofWait && time.Since(started) < verifyWait
		firstPass = cmp.Or(firstPass, time.Now())
		awaitsGuests := !d.withoutGuests && !d.followGuests(ctx, p, viewInterval) && time.Since(firstPass) < guestWait
		isIncomplete := awaitsResults || awaitsProofs || awaitsGuests
		if !hasShown && isIncomplete && hasTimeToWait(ctx) {
			return viewInterval, true
		}

		hasShown = true
		s := d.snapshot(p, p.csrsForSnapshot(), proofs, nil).WithConsoleTexts(d.guests.activities)
		s.CSRs = snapshot.WithChecks(s.CSRs)
		// A wrong link is the cluster's problem, so it fails a view but no run and no /readyz.
		s.Problems = append(s.Problems, s.WrongLinks()...)
		for _, problem := range p.decision.inventory.UnmatchedOnly() {
			problem.Fix = "compare it with the output of `nodevouch hosts`"
			s.Problems = append(s.Problems, snapshot.Problem(problem))
		}
		return viewInterval, show(s)
	})
	return ctx.Err()
}

func hasTimeToWait(ctx context.Context) bool {
	deadline, hasDeadline := ctx.Deadline()
	return !hasDeadline || time.Until(deadline) > 2*viewInterval
}
