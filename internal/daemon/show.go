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
	// redrawInterval is how often a live view is drawn.
	redrawInterval = time.Second
	// handshakeWait is how long a screen waits for a kubelet's handshake, which takes a fraction of that.
	handshakeWait = 1500 * time.Millisecond
	// guestWait is how long a screen waits for two samples of the guests' counters, which take half a second.
	guestWait = 4 * time.Second
)

// Show passes on what Run would see, but for the proofs, for as long as show returns true.
// It writes and logs nothing, and fails only if ctx ends first.
func (d *Daemon) Show(ctx context.Context, show func(snapshot.Snapshot) bool) error {
	noProofs := func(pass) proof.Input { return proof.Input{} }
	return d.showPasses(ctx, noProofs, 0, show)
}

// ShowHosts is Show, but it does not sample what the guests are doing, and so is quicker.
func (d *Daemon) ShowHosts(ctx context.Context, show func(snapshot.Snapshot) bool) error {
	d.withoutGuests = true
	return d.Show(ctx, show)
}

// ShowWithProofs is Show with a handshake with each kubelet.
func (d *Daemon) ShowWithProofs(ctx context.Context, show func(snapshot.Snapshot) bool) error {
	return d.showPasses(ctx, pass.proofInput, handshakeWait, show)
}

// showPasses makes passes that do not act. toProve picks the Nodes to check. The first snapshot is held back
// for results that are due, and for up to proofWait for each proof, but not past ctx's deadline.
func (d *Daemon) showPasses(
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

	var hasShown bool
	var firstPass time.Time
	d.loop(ctx, func(p pass) (time.Duration, bool) {
		// Nothing is asked before the first pass, so a slow connection must not use up these waits.
		firstPass = cmp.Or(firstPass, time.Now())
		proofs := d.proofs.Update(toProve(p))
		awaitsResults := p.awaitsResults() && time.Since(firstPass) < probe.MaxWait
		awaitsProofs := time.Since(proofs.Awaited) < proofWait && time.Since(firstPass) < verifyWait
		awaitsGuests := !d.withoutGuests && !d.followGuests(ctx, p, redrawInterval) && time.Since(firstPass) < guestWait
		isIncomplete := awaitsResults || awaitsProofs || awaitsGuests
		if !hasShown && isIncomplete && hasTimeToWait(ctx) {
			return redrawInterval, true
		}

		hasShown = true
		s := d.snapshot(p, p.csrsForSnapshot(), proofs, nil).WithConsoleTexts(d.guests.activities)
		s.CSRs = snapshot.WithChecks(s.CSRs)
		s.LacksResults = p.lacksResults
		// A wrong link is the cluster's problem, so it fails a screen but no run and no /readyz.
		s.Problems = append(s.Problems, s.WrongLinks()...)
		for _, problem := range p.decision.inventory.UnmatchedOnly() {
			problem.Fix = "compare it with the output of `nodevouch hosts`"
			s.Problems = append(s.Problems, snapshot.Problem(problem))
		}
		return redrawInterval, show(s)
	})
	return ctx.Err()
}

func hasTimeToWait(ctx context.Context) bool {
	deadline, hasDeadline := ctx.Deadline()
	return !hasDeadline || time.Until(deadline) > 2*redrawInterval
}
