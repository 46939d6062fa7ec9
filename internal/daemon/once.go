package daemon

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/probe"
	"github.com/nodevouch/nodevouch/internal/proof"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

const (
	// maxOnceWait ends a wait for a node's silence that keeps being interrupted.
	maxOnceWait = time.Minute
	// maxOnceSettling allows for a wait before a denial, and for one after it.
	maxOnceSettling = 3 * approver.AskAgainTime
	// maxOnceConflicts ends the retries for objects that keep changing.
	maxOnceConflicts = 3
)

// Once is `run --once`. It makes a further pass only if the backlog outlasts the evidence, a write met a
// conflict, a result is due, a silent node has to be watched, or a CSR is settling. What is away becomes
// a problem in the snapshot.
func (d *Daemon) Once(ctx context.Context) (snapshot.Snapshot, error) {
	d.cfg.Once = true
	d.connect(ctx)
	defer d.disconnect()

	var last pass
	var patched patchOutcome
	var conflicts int
	// A CSR that one pass approves is not pending in the next, but belongs in the result.
	csrs := map[string]snapshot.JudgedCSR{}
	started := time.Now()
	settling := settlingWait{tell: d.OnSettling}
	d.loop(ctx, func(p pass) (time.Duration, bool) {
		last = p
		d.statusLog.logChanges(p.facts, p.decision.inventory)
		d.events.update(p)
		patched = d.patches.apply(ctx, p)
		if p.cfg.Approve {
			for _, csr := range p.csrsForSnapshot() {
				csrs[csr.Name] = csr
			}
		}
		isSettling := settling.update(p) && time.Since(started) < maxOnceSettling
		hadConflict := p.outcome.hadConflict || patched.hadConflict
		if hadConflict {
			conflicts++
		}
		switch {
		case p.outcome.ranOutOfTime || patched.ranOutOfTime:
			return 0, len(p.outcome.failures)+len(patched.failures) == 0
		case hadConflict && conflicts <= maxOnceConflicts:
			return waitingInterval, true
		}
		return waitingInterval, isSettling || p.isWorthWaitingFor(time.Since(started))
	})
	d.events.flush(ctx)
	if ctx.Err() != nil {
		return snapshot.Snapshot{}, errors.New("the pass was interrupted")
	}

	// No later pass would log what these writes found to be missing.
	d.statusLog.logMissingPermissions(last.facts.connections)
	for _, problem := range last.readProblems() {
		d.log.Error(problem.WithFix())
	}
	s := d.snapshot(last, slices.Collect(maps.Values(csrs)), proof.Report{}, patched.failures)
	s.CSRs = snapshot.WithChecks(s.CSRs)
	d.publish(last.facts, s)
	return s, nil
}

// OnceForNode is Once, but leaves every other node's CSRs alone.
func (d *Daemon) OnceForNode(ctx context.Context, node string) (snapshot.Snapshot, error) {
	d.onlyNode = node
	return d.Once(ctx)
}

// isWorthWaitingFor reports whether a pass that comes a little later would have a better answer.
func (p pass) isWorthWaitingFor(waited time.Duration) bool {
	switch {
	case waited >= maxOnceWait:
		return false
	case p.awaitsResults() && waited < probe.MaxWait:
		return true
	}
	return slices.ContainsFunc(p.decision.csrs, func(csr judgedCSR) bool {
		return csr.provisional || p.cfg.Approve && csr.verdict.Watching
	})
}

// settlingWait keeps Once going while a CSR is settling, and after a denial until the kubelet has asked again.
type settlingWait struct {
	tell func(string)
	told map[string]bool
	// denied has when each node's CSRs were denied, until it has a new one.
	denied map[string]time.Time
}

// update reports whether there is still something to wait for.
func (w *settlingWait) update(p pass) bool {
	if w.told == nil {
		w.told, w.denied = map[string]bool{}, map[string]time.Time{}
	}
	for _, csr := range p.decision.csrs {
		if csr.verdict.Reason == approver.Settling {
			delete(w.denied, csr.request.Node())
			w.tellOnce(csr.verdict.Found)
		}
	}
	for _, csr := range p.outcome.denied {
		w.denied[csr.request.Node()] = time.Now()
		w.tellOnce(csr.verdict.Found + ", so all are denied, and the kubelet has to ask again")
	}
	maps.DeleteFunc(w.denied, func(_ string, at time.Time) bool { return time.Since(at) > approver.AskAgainTime })
	return p.isSettling() || len(w.denied) > 0
}

func (w *settlingWait) tellOnce(text string) {
	if w.tell != nil && !w.told[text] {
		w.told[text] = true
		w.tell(text)
	}
}
