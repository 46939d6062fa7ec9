package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/time/rate"

	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/publish"
	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/metal3"
)

const (
	reasonContested = "Contested"
	// After maxUndone writes that another controller undid, an object is left alone for contestedPause.
	maxUndone      = 3
	contestedPause = 10 * time.Minute
	// undoWindow is how soon a write must be lost to count as undone.
	undoWindow = time.Hour
)

// objectPatcher writes the addresses of a Machine or BareMetalHost, and Events about it.
type objectPatcher interface {
	Patch(ctx context.Context, plan metal3.Plan, meta cluster.Meta) error
	Warn(ctx context.Context, ref metal3.Ref, meta cluster.Meta, reason, message string) error
}

// patches carries out plans, and gives way to a controller that undoes them.
type patches struct {
	log        logrus.FieldLogger
	publisher  *publish.Publisher
	eventLimit *rate.Limiter
	backoff    *backoff
	// states has the objects of the last pass that had plans, by UID.
	states map[string]*objectState
}

// objectState is what has been done about one object.
type objectState struct {
	// logged is the last line about it.
	logged string
	// sentVersion was last patched. The cache may still show it.
	sentVersion string
	// written is what the last write left. To need that write again is to have been undone.
	written     string
	writtenAt   time.Time
	undone      int
	pausedUntil time.Time
}

// patchJob is a plan with all that carrying it out needs.
type patchJob struct {
	metal3.Plan
	meta  cluster.Meta
	state *objectState
}

// patchOutcome is what came of the plans of one pass.
type patchOutcome struct {
	// ranOutOfTime is set if writes were left for the next pass.
	ranOutOfTime bool
	hadConflict  bool
	failures     []error
}

func newPatches(log logrus.FieldLogger, publisher *publish.Publisher, eventLimit *rate.Limiter) *patches {
	return &patches{log: log, publisher: publisher, eventLimit: eventLimit, backoff: newBackoff()}
}

// apply makes the writes that the plans call for. It starts none after minTimeToAct, and
// leaves those to a pass with newer evidence.
func (p *patches) apply(ctx context.Context, from pass) (out patchOutcome) {
	if !canPlan(from.cfg, from.facts) {
		return out
	}
	due := p.pickDue(from, p.track(from))
	patcher, deadline := from.facts.management.patcher, time.Now().Add(minTimeToAct)
	attempts := writeInParallel(ctx, due, func(ctx context.Context, job patchJob) attempt {
		if time.Now().After(deadline) {
			return attempt{result: notSent}
		}
		return p.carryOut(ctx, patcher, job)
	})
	for i, attempt := range attempts {
		switch attempt.result {
		case notSent:
			out.ranOutOfTime = true
		case conflict:
			out.hadConflict = true
		case refused, backingOff:
			out.failures = append(out.failures, fmt.Errorf("cannot write %s: %w", due[i].Ref, attempt.err))
		}
	}
	return out
}

// track keeps a state for each object that has a plan, and for no other.
func (p *patches) track(from pass) []patchJob {
	states := make(map[string]*objectState, len(from.plans))
	jobs := make([]patchJob, len(from.plans))
	for i, plan := range from.plans {
		meta := from.facts.objects.Meta[plan.Ref]
		states[meta.UID] = cmp.Or(p.states[meta.UID], &objectState{})
		jobs[i] = patchJob{plan, meta, states[meta.UID]}
	}
	p.states = states
	p.backoff.retain(func(uid string) bool { return states[uid] != nil })
	if isNew := p.backoff.useConnection(from.facts.management); isNew {
		// A cluster that was restored has its old versions again, and no controller has undone anything.
		for _, state := range states {
			state.sentVersion, state.written = "", ""
		}
	}
	return jobs
}

// pickDue returns the jobs that need a request to the API server, and logs the others.
func (p *patches) pickDue(from pass, jobs []patchJob) (due []patchJob) {
	var waiting []patchJob
	for _, job := range jobs {
		if job.state.sentVersion == job.meta.Version || time.Now().Before(job.state.pausedUntil) {
			continue
		}
		switch job.Outcome {
		case metal3.Leave:
			p.logOnce(job, logrus.DebugLevel, "left alone: "+job.Message)
		case metal3.Wait:
			waiting = append(waiting, job)
		case metal3.Yield:
			if from.cfg.DryRun {
				p.logOnce(job, logrus.WarnLevel, job.Message)
			} else if job.state.logged != job.Message {
				due = append(due, job)
			}
		case metal3.Write:
			if restsOnUnwatchedSilence(job.Host, from.decision) {
				continue
			}
			if from.cfg.DryRun {
				p.logWouldPatch(job)
			} else {
				due = append(due, job)
			}
		}
	}
	p.logWaiting(waiting)
	return due
}

// carryOut runs beside others, and so changes only this object's state.
func (p *patches) carryOut(ctx context.Context, patcher objectPatcher, job patchJob) attempt {
	state := job.state
	if job.Outcome == metal3.Yield {
		state.logged = job.Message
		p.giveWay(ctx, patcher, job, job.Message)
		return attempt{result: accepted}
	}
	undone := 0
	if state.written == job.After && time.Since(state.writtenAt) < undoWindow {
		undone = state.undone + 1
	}
	if undone >= maxUndone {
		*state = objectState{pausedUntil: time.Now().Add(contestedPause)}
		const format = "%s undid the addresses %d times, so nodevouch leaves this object alone for %.0f minutes"
		other := cmp.Or(job.meta.Writer, "another controller")
		p.giveWay(ctx, patcher, job, fmt.Sprintf(format, other, maxUndone, contestedPause.Minutes()))
		return attempt{result: accepted}
	}
	if err := p.backoff.holds(job.meta.UID); err != nil {
		return attempt{backingOff, err}
	}

	err := patcher.Patch(ctx, job.Plan, job.meta)
	switch {
	case err == nil:
		*state = objectState{sentVersion: job.meta.Version, written: job.After, writtenAt: time.Now(), undone: undone}
		p.backoff.accepted(job.meta.UID)
		p.publisher.CountPatch(job.Ref.Kind)
		p.audit(snapshot.Patched, job, job.Message)
		change := logrus.Fields{"before": job.Before, "after": job.After}
		p.entry(job).WithFields(change).Info("wrote addresses: " + job.Message)
		return attempt{result: accepted}
	case errors.Is(err, cluster.ErrConflict):
		state.sentVersion = job.meta.Version
		return attempt{result: conflict}
	}
	p.publisher.CountFailure("patch")
	if isNews := p.backoff.refused(job.meta.UID, err); isNews {
		p.entry(job).Error("cannot write addresses: " + err.Error())
		p.audit(snapshot.Failed, job, err.Error())
	}
	return attempt{refused, err}
}

// giveWay reports that an object is left to another controller.
func (p *patches) giveWay(ctx context.Context, patcher objectPatcher, job patchJob, message string) {
	entry := p.entry(job).WithField("reason", reasonContested)
	err := errors.New("there are too many Events to record this one")
	if p.eventLimit.Allow() {
		err = patcher.Warn(ctx, job.Ref, job.meta, reasonContested, message)
	}
	if err != nil {
		entry = entry.WithError(err)
	}
	p.audit(snapshot.Contested, job, message)
	entry.Warn(message)
}
