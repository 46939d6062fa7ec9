package snapshot

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"
)

const (
	// mostHoldups bounds a story. Its start and its end are kept.
	mostHoldups = 20
	// lasting is longer than what a teardown makes a node wait.
	lasting = time.Minute
)

// Story is all that happened to a node, or to the CSRs under a name that was no node's.
type Story struct {
	// Key tells the machine from the others. It is empty if there were only CSRs.
	Key     string   `json:"key"`
	Name    string   `json:"name"`
	Domain  string   `json:"domain"`
	Address string   `json:"address"`
	Names   []string `json:"names"`
	// InCluster is set once it has been seen together with the cluster.
	InCluster bool `json:"inCluster"`
	// Joined is when it first joined.
	Joined   time.Time `json:"joined,omitzero"`
	LastSeen time.Time `json:"lastSeen"`
	Timeline []Step    `json:"timeline"`
	Holdups  []Holdup  `json:"holdups"`
	// Proof is the last that showed anything, and Checked when it last stood.
	Proof
	Checked time.Time `json:"proofAt,omitzero"`
}

// Holdup is a time in which a node waited for one reason.
type Holdup struct {
	Stage Stage     `json:"stage"`
	Lacks string    `json:"lacks"`
	Why   string    `json:"why"`
	Fix   string    `json:"fix"`
	From  time.Time `json:"from"`
	Until time.Time `json:"until"`
	// Open is set if it still held at the last look.
	Open bool `json:"open"`
	// The rest is the evidence, as it was when the reason was first Seen.
	Seen time.Time `json:"seen"`
	Host *Host     `json:"host,omitempty"`
	Node *Node     `json:"node,omitempty"`
	CSR  *CSR      `json:"csr,omitempty"`
}

// Length is how long it held.
func (h Holdup) Length() time.Duration { return h.Until.Sub(h.From) }

// Is reports whether two holdups of one story are the same one.
func (h Holdup) Is(other Holdup) bool { return h.From.Equal(other.From) && h.Lacks == other.Lacks }

// sameAs looks past the name of the CSR, since a kubelet files anew every 15 minutes.
func (h Holdup) sameAs(other Holdup) bool {
	if h.Lacks != other.Lacks || h.Fix != other.Fix {
		return false
	}
	return h.Why == other.Why || h.CSR != nil && other.CSR != nil && h.CSR.Message == other.CSR.Message
}

// String names it, with its domain.
func (s Story) String() string { return Member{Name: s.Name, Domain: s.Domain}.String() }

// Cause is the holdup that best tells why the node did not come further: the last at
// its furthest stage, since a teardown only sets it back. A guest that has been booted
// again, and still hangs there, is told by that.
func (s Story) Cause() (cause Holdup) {
	for _, h := range s.Holdups {
		follows := h.Stage == cause.Stage && (h.Open || h.Length() >= min(lasting, cause.Length()))
		booting := h.Stage == StageRunning || h.Stage == StageLeased
		if cause.Stage.Before(h.Stage) || follows || booting && h.Open && h.Length() >= refiling {
			cause = h
		}
	}
	return cause
}

func (s Story) waitedFor(csr string) bool {
	return slices.ContainsFunc(s.Holdups, func(h Holdup) bool { return h.CSR != nil && h.CSR.Name == csr })
}

// pause ends the open holdup. Earlier copies of the story keep theirs.
func (s *Story) pause(at time.Time) {
	if last := len(s.Holdups) - 1; last >= 0 && s.Holdups[last].Open {
		s.Holdups = slices.Clone(s.Holdups)
		s.Holdups[last].Open = false
		s.Holdups[last].Until = cmp.Or(at, s.Holdups[last].Until)
	}
}

// hold adds a holdup, or lets the last one go on.
func (s *Story) hold(h Holdup) {
	before, last := lo.DropRight(s.Holdups, 1), lo.LastOrEmpty(s.Holdups)
	if last.sameAs(h) && h.From.Before(last.Until.Add(slack)) {
		last.Until, last.Open, last.Stage = h.Until, true, h.Stage
		s.Holdups = append(before, last)
		return
	}
	h.From = lo.Latest(h.From, last.Until)
	if h.CSR != nil && !h.CSR.Passes() {
		h.CSR = &WithChecks([]CSR{*h.CSR})[0]
	} else {
		// In a backlog, every CSR passes and waits for a moment.
		h.CSR = nil
	}
	s.Holdups = bothEnds(append(slices.Clone(s.Holdups), h), mostHoldups)
}

// addSteps skips what a restarted daemon only finds to have happened.
func (s *Story) addSteps(steps []Step) {
	news := keep(steps, func(step Step) bool {
		return !slices.ContainsFunc(s.Timeline, func(old Step) bool {
			return step.sameAs(old) || step.OrEarlier && step.What == old.What
		})
	})
	if len(news) > 0 {
		s.Timeline = inOrder(slices.Concat(s.Timeline, news))
	}
}

// absorb takes in the story of CSRs that have turned out to be this node's.
func (s *Story) absorb(stray Story) {
	s.Holdups = slices.Concat(s.Holdups, stray.Holdups)
	slices.SortStableFunc(s.Holdups, func(a, b Holdup) int { return a.Until.Compare(b.Until) })
}
