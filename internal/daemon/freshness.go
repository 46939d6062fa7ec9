package daemon

import (
	"time"

	"github.com/nodevouch/nodevouch/hypervisor"
)

const (
	// maxEvidenceAge is how long after a reading was asked for it backs approvals.
	maxEvidenceAge = 2 * time.Second
	// minTimeToAct keeps a slow link from starving them. The reading is then still
	// one that was asked for after the CSR was seen.
	minTimeToAct = time.Second
	// maxReading is above every reading's deadline. One that took longer was made
	// by a process that had been stopped.
	maxReading = hypervisor.LookTimeout + time.Second
)

// reading is when a look at the hosts, or a read of the Nodes, began and ended.
type reading struct{ asked, done time.Time }

func (r reading) took() time.Duration { return r.done.Sub(r.asked) }

// goodFor is when the reading expires, if it may be used for slack after its end.
func (r reading) goodFor(slack time.Duration) time.Time {
	if r.took() > maxReading {
		return r.asked
	}
	return r.asked.Add(max(maxEvidenceAge, r.took()+slack))
}

// expiry is when two readings no longer back an approval. The one that ended first
// may wait for the other for as long as it took itself. Otherwise a slow hypervisor
// and a slow API server would each outlast the other's evidence for ever.
func expiry(a, b reading) time.Time {
	if b.done.Before(a.done) {
		a, b = b, a
	}
	first, last := a.goodFor(max(minTimeToAct, a.took())), b.goodFor(minTimeToAct)
	if first.Before(last) {
		return first
	}
	return last
}

// judging remembers whether the last join and verdicts used up their evidence.
type judging struct{ starved bool }

// allow does not count the time that judging took, once it has twice in a row left
// none to act in. A single stall extends nothing.
func (j *judging) allow(expires time.Time, took time.Duration) time.Time {
	again := j.starved
	if j.starved = time.Until(expires) < minTimeToAct/10; j.starved && again {
		return expires.Add(min(took, hypervisor.LookTimeout))
	}
	return expires
}
