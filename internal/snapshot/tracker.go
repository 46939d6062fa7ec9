package snapshot

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/approver"
)

const (
	// mostSteps bounds a timeline. Its start and its end are kept.
	mostSteps = 60
	// slack is how far one recorded time may move between snapshots, as the
	// difference between the API server's clock and ours is measured anew.
	slack = 3 * time.Second
)

// Tracker remembers what neither libvirt nor the cluster records, such as when a
// host went off. The zero value is ready to use.
type Tracker struct {
	trails map[string]*trail
}

type trail struct {
	stage Stage
	since Moment
	steps []Step
	// states are the steps without a recorded time that held at the last look.
	states map[string]bool
}

// Annotate sets the progress of each host, and of each Node that is no host's.
func (t *Tracker) Annotate(s *Snapshot) {
	x := newIndex(s)
	trails := map[string]*trail{}
	taken := lo.Keyify(lo.FlatMap(s.Hosts, func(h Host, _ int) []string { return h.Nodes }))
	follow := func(key string, sub subject) *Progress {
		trails[key] = cmp.Or(t.trails[key], &trail{})
		return trails[key].update(sub, s.Time)
	}
	for i, h := range s.Hosts {
		s.Hosts[i].Progress = follow(cmp.Or(h.UUID, fmt.Sprint(h.MACs, h.Name)), x.ofHost(h))
	}
	for i, n := range s.Nodes {
		if !lo.HasKey(taken, n.Name) {
			s.Nodes[i].Progress = follow("Node "+n.Name, x.ofNode(&s.Nodes[i]))
		}
	}
	if len(s.Problems) > 0 {
		// What cannot be read has not gone.
		maps.Copy(trails, t.trails)
	}
	t.trails = trails
}

func (t *trail) update(s subject, now time.Time) *Progress {
	p := s.standing()
	if s.node != nil {
		p.Node = s.node.Name
	}
	if s.node != nil && s.node.Standing == Contradicted {
		p.holdFor(s.node.Proof)
	}
	seen := Moment{At: now, OrEarlier: t.states == nil}
	// With the cluster away, a host that had come further only seems to fall back.
	cameFurther := StageLeased.Before(t.stage)
	blind := !s.connected && p.Stage != StageOff && cameFurther
	switch exact := !p.At.IsZero() && !p.OrEarlier; {
	case blind:
	case exact && p.Stage != StageLeased:
		t.stage, t.since = p.Stage, p.Moment
	case p.Stage == t.stage:
	case exact || !p.At.IsZero() && seen.OrEarlier:
		t.stage, t.since = p.Stage, p.Moment
	default:
		t.stage, t.since = p.Stage, seen
	}
	if !blind {
		p.Moment = t.since
	}

	states := map[string]bool{}
	if !s.connected && t.states != nil {
		states = t.states
		delete(states, lo.Ternary(p.Stage == StageOff, stepRunning, stepOff))
	}
	for _, step := range s.steps(p.Stage) {
		t.add(step, seen, states)
	}
	t.states = states
	t.steps = inOrder(t.steps)
	p.Timeline = List(t.steps)
	return &p
}

func inOrder(steps []Step) []Step {
	slices.SortStableFunc(steps, func(a, b Step) int {
		return a.At.Truncate(time.Second).Compare(b.At.Truncate(time.Second))
	})
	return bothEnds(steps, mostSteps)
}

// bothEnds drops the middle of a list that is too long.
func bothEnds[T any](items []T, most int) []T {
	if len(items) <= most {
		return items
	}
	return slices.Concat(items[:most/2], items[len(items)-most/2:])
}

func (s Step) sameAs(other Step) bool {
	return s.What == other.What && s.At.Sub(other.At).Abs() < slack
}

const (
	stepOff     = "off"
	stepRunning = "running"
	stepLeased  = "took a DHCP lease"
)

// add records a step with a recorded time once, and any other each time that it begins to hold.
func (t *trail) add(step Step, seen Moment, states map[string]bool) {
	held := t.states[step.What]
	states[step.What] = true
	known := slices.ContainsFunc(t.steps, step.sameAs)
	switch {
	case known || held && (step.At.IsZero() || step.OrEarlier || step.What == stepLeased):
		return
	case step.At.IsZero():
		step.Moment = seen
	case !seen.OrEarlier:
		step.OrEarlier = false
	}
	t.steps = append(t.steps, step)
}

// steps are those that the subject shows to have happened, in their usual order.
func (s subject) steps(stage Stage) []Step {
	var steps []Step
	add := func(at time.Time, words ...string) {
		steps = append(steps, Step{What: strings.Join(words, " "), Moment: Moment{At: at}})
	}
	addCSR := func(c *csr) {
		if c == nil {
			return
		}
		add(c.first.Created, c.Kind, "CSR", c.first.Name, "filed")
		add(c.Created, c.Kind, "CSR", c.Name, "filed")
		switch {
		case c.pending() && c.Reason != string(approver.Approved):
			add(time.Time{}, c.Kind, "CSR", c.Name, "pending:", c.Reason)
		case !c.At.IsZero():
			add(c.At, c.Kind, "CSR", c.Name, c.Verdict)
		}
	}
	switch {
	case stage == StageOff:
		add(time.Time{}, stepOff)
		addCSR(s.client)
		return steps
	case s.host.State == stepRunning:
		add(s.host.Started, stepRunning)
	}
	if s.leased() {
		steps = append(steps, Step{What: stepLeased, Moment: s.leaseMoment()})
	}
	addCSR(s.client)
	if s.node == nil {
		return steps
	}
	add(s.node.Created, "Node", s.node.Name, "registered")
	addCSR(s.serving)
	switch {
	case !s.node.Alive:
		add(time.Time{}, "no heartbeat")
	case s.node.Ready:
		add(s.node.ReadyChanged, "Ready")
	}
	if s.node.isSettled() {
		add(time.Time{}, s.node.Standing)
	}
	if s.node.Machine != "" && s.node.WrongLink == nil {
		add(time.Time{}, "linked to Machine", s.node.Machine)
	}
	return steps
}
