package snapshot

import (
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// This file gives the times to a host's stage and steps. Some are recorded by libvirt or the
// cluster. For the others, the timeline takes the time of the pass that first saw them.

const (
	// maxSteps bounds the steps of one host. The first and the last ones are kept.
	maxSteps = 60
	// timeTolerance is how far one recorded time may move between snapshots, as the
	// difference between the API server's clock and ours is measured anew.
	timeTolerance = 3 * time.Second
)

const (
	stepOff     = "off"
	stepRunning = "running"
	stepLeased  = "took a DHCP lease"
)

// previousPass is how a host stood at the pass before. It is zero when the host is first seen.
type previousPass struct {
	stage Stage
	since EventTime
	// steps has the steps that the host showed, by their words.
	steps map[string]bool
}

// advance brings an entry up to date, and returns its progress.
func (e *entry) advance(facts hostFacts, now time.Time) *Progress {
	p := facts.progress()
	noticed := EventTime{At: now, OrEarlier: e.previous.steps == nil}
	// With the cluster away, a host that had come further only seems to fall back.
	hadComeFurther := StageLeased.Before(e.previous.stage) && p.Stage != StageOff
	if facts.hasCluster || !hadComeFurther {
		p.EventTime = e.previous.stageBegan(p, noticed)
		e.previous.stage, e.previous.since = p.Stage, p.EventTime
		p = facts.withCause(p, now)
	}
	e.addNewSteps(facts, p.Stage, noticed)
	p.Timeline = List(e.Timeline)
	return &p
}

// stageBegan chooses between the time that a source has recorded for the stage, the
// time that it had at the pass before, and the time at which it is noticed.
func (before previousPass) stageBegan(p Progress, noticed EventTime) EventTime {
	isRecorded := !p.At.IsZero()
	isExact := isRecorded && !p.OrEarlier
	switch {
	// A lease's time moves with each renewal, and the stage must not.
	case isExact && p.Stage != StageLeased:
		return p.EventTime
	case p.Stage == before.stage:
		return before.since
	case isExact, isRecorded && noticed.OrEarlier:
		return p.EventTime
	}
	return noticed
}

// addNewSteps adds a step that has a recorded time once, and any other each time that it begins to hold.
func (e *entry) addNewSteps(facts hostFacts, stage Stage, noticed EventTime) {
	held, holding := e.previous.steps, map[string]bool{}
	if !facts.hasCluster && held != nil {
		// What only the cluster shows has not ended, so it will be no news when the cluster is back.
		delete(held, lo.Ternary(stage == StageOff, stepRunning, stepOff))
		holding = held
	}
	for _, step := range facts.steps(stage) {
		hasFixedTime := !step.At.IsZero() && !step.OrEarlier && step.What != stepLeased
		isNews := hasFixedTime || !held[step.What]
		holding[step.What] = true
		if !isNews {
			continue
		}
		if step.At.IsZero() {
			step.EventTime = noticed
		} else if !noticed.OrEarlier {
			step.OrEarlier = false
		}
		e.addStep(step)
	}
	e.previous.steps = holding
}

// addStep keeps the steps in order. It skips one that is known, which includes
// what a restarted process only finds to have happened.
func (h *HostHistory) addStep(step Step) {
	isKnown := slices.ContainsFunc(h.Timeline, func(known Step) bool {
		isAtThatTime := step.At.Sub(known.At).Abs() < timeTolerance
		return known.What == step.What && (isAtThatTime || step.OrEarlier)
	})
	if isKnown {
		return
	}
	h.Timeline = append(h.Timeline, step)
	slices.SortStableFunc(h.Timeline, func(a, b Step) int {
		return a.At.Truncate(time.Second).Compare(b.At.Truncate(time.Second))
	})
	h.Timeline = bothEnds(h.Timeline, maxSteps)
}

// bothEnds drops the middle of a list that is too long.
func bothEnds[T any](items []T, limit int) []T {
	if len(items) <= limit {
		return items
	}
	return slices.Concat(items[:limit/2], items[len(items)-limit/2:])
}

func stepAt(at time.Time, words ...string) Step {
	return Step{What: strings.Join(words, " "), EventTime: EventTime{At: at}}
}

// untimedStep is a step whose time nothing records.
func untimedStep(words ...string) Step { return stepAt(time.Time{}, words...) }

// steps returns what the facts show to have happened, in the usual order.
func (f hostFacts) steps(stage Stage) []Step {
	if stage == StageOff {
		return append([]Step{untimedStep(stepOff)}, f.client.steps()...)
	}
	var steps []Step
	if f.host.State == string(inventory.Running) {
		steps = append(steps, stepAt(f.host.Started, stepRunning))
	}
	if f.hasLease() {
		steps = append(steps, Step{What: stepLeased, EventTime: f.leaseTime()})
	}
	steps = append(steps, f.client.steps()...)
	if f.node == nil {
		return steps
	}
	steps = append(steps, stepAt(f.node.Created, "Node", f.node.Name, "registered"))
	steps = append(steps, f.serving.steps()...)
	switch {
	case !f.node.Alive:
		steps = append(steps, untimedStep("no heartbeat"))
	case f.node.Ready:
		steps = append(steps, stepAt(f.node.ReadyChanged, "Ready"))
	}
	if f.node.isConclusive() {
		steps = append(steps, untimedStep(f.node.ProofState))
	}
	if f.node.Machine != "" && f.node.WrongLink == nil {
		steps = append(steps, untimedStep("linked to Machine", f.node.Machine))
	}
	return steps
}

func (c *kubeletCSR) steps() []Step {
	if c == nil {
		return nil
	}
	steps := []Step{
		stepAt(c.first.Created, c.Kind, "CSR", c.first.Name, "filed"),
		stepAt(c.Created, c.Kind, "CSR", c.Name, "filed"),
	}
	switch {
	case c.isBeingChecked():
		return steps
	case c.isPending() && !c.passes():
		return append(steps, untimedStep(c.Kind, "CSR", c.Name, "pending:", c.Reason))
	case !c.At.IsZero():
		return append(steps, stepAt(c.At, c.Kind, "CSR", c.Name, c.Verdict))
	}
	return steps
}
