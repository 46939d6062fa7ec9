package daemon

import (
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor"
	"github.com/nodevouch/nodevouch/internal/cluster"
)

// An approval rests on two reads, one of the sources and one of the Nodes.
const (
	// maxEvidenceAge is how long each read backs approvals, from when it was asked for.
	maxEvidenceAge = 2 * time.Second
	// minTimeToAct is how long a slow read still backs them after it has ended. Without
	// that, nothing could be approved over a slow network.
	minTimeToAct = time.Second
	// maxReadTime is above the time limit of either read. A read that took longer was made
	// by a process that had been stopped, and backs no approval.
	maxReadTime = hypervisor.ReadTimeout + time.Second
)

// canDecide reports whether a CSR may still be approved or denied on these facts. The read
// may not be deep enough for one whose back-off has ended only since.
func (f facts) canDecide(csr *cluster.CSR) bool { return f.isFresh() && f.depth >= depthToDecide(csr) }

// depthToDecide is how deep a read must be for the approval or the denial of a CSR.
func depthToDecide(csr *cluster.CSR) depth {
	if csr.Request.Kind() == approver.Client {
		return freshNICs
	}
	return freshNodes
}

// span is when a read began and ended.
type span struct{ asked, done time.Time }

func (s span) length() time.Duration { return s.done.Sub(s.asked) }

// freshUntil is when two reads no longer back an approval. The one that ended first
// may wait for the other for as long as it took itself.
func freshUntil(first, last span) time.Time {
	if last.done.Before(first.done) {
		first, last = last, first
	}
	return lo.Earliest(first.expiry(max(minTimeToAct, first.length())), last.expiry(minTimeToAct))
}

// expiry is when one read no longer backs an approval, if it lasts for at least slack after its end.
func (s span) expiry(slack time.Duration) time.Time {
	if s.length() > maxReadTime {
		return s.asked
	}
	return s.asked.Add(max(maxEvidenceAge, s.length()+slack))
}
