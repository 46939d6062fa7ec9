package approver

import (
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// leastLife is the usual life of a kubelet's Lease.
const leastLife = 40 * time.Second

// mostSkew is how far the clocks of two API servers are expected to differ at most.
const mostSkew = time.Minute

// Evidence is what is known when a request is judged.
type Evidence struct {
	// Inventory must have been joined with the cluster's Nodes.
	Inventory *inventory.Inventory
	// NodesErr is why the Nodes could not be read.
	NodesErr error
	// Heartbeats has the time at which each node's Lease was last written.
	Heartbeats map[string]time.Time
	// Durations has each Lease's leaseDurationSeconds.
	Durations map[string]time.Duration
	// Revisions has each Lease's resourceVersion as a number.
	Revisions map[string]uint64
	// FrozenTimes is set for an API server that does not move a Lease's time when
	// it is renewed. There, only Revisions show what came after what.
	FrozenTimes bool
	// HeartbeatsErr is why the Leases could not be read.
	HeartbeatsErr error
	// Now is the API server's time, from no later than Heartbeats was read.
	Now time.Time
	// Watched says for how long each host has been seen to run, with the API
	// server there to take a heartbeat.
	Watched map[*inventory.Host]time.Duration
	// Unwatched has the nodes that have yet to be seen to send no heartbeat for
	// as long as one lives.
	Unwatched map[string]bool
	// QueryStatuses says how the queries ended whose results the inventory has. It is nil if nobody asks.
	QueryStatuses map[inventory.Query]inventory.QueryStatus
	// Kubelets is needed only with Policy.RequireKubelet.
	Kubelets KubeletEvidence
	// Earlier is set while a source fails that had answered. It is the evidence
	// with that source's last answer, and a request must pass on both.
	Earlier *Evidence
}

// Life says for how long a node's heartbeat shows it to be alive.
func (e Evidence) Life(node string) time.Duration { return max(leastLife, e.Durations[node]) }

// Alive reports whether a node's last heartbeat holds, or else its creation.
func (e Evidence) Alive(node string) bool { return e.Now.Sub(e.lastSign(node)) < e.Life(node) }

// wasHeardSince reports whether a node's last heartbeat came after a write with this time and revision.
// Two API servers may have written the two times, so where those are close, the revisions decide.
func (e Evidence) wasHeardSince(node string, at time.Time, revision uint64) bool {
	since := e.lastSign(node).Sub(at)
	hasRevisions := e.Revisions[node] > 0 && revision > 0
	if hasRevisions && (e.FrozenTimes || since.Abs() < mostSkew) {
		return e.Revisions[node] > revision
	}
	return since > 0
}

func (e Evidence) lastSign(node string) time.Time {
	if beat, ok := e.Heartbeats[node]; ok {
		return beat
	}
	n, _ := e.Inventory.Node(node)
	return n.Created
}
