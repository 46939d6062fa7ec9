package daemon

import (
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
)

const (
	// maxDrift is how far the API server's clock may stray from ours between two
	// passes. More means that it was set, or that a machine slept.
	maxDrift = 5 * time.Second
	// maxGap is the longest time between two passes in which nothing is missed.
	maxGap = 3 * idlePace
	// headStart halves the first watch of a process that has met no trouble. An
	// outage may have just ended, but nothing says that one has.
	headStart = 20 * time.Second
)

// watch knows for how long each node could have been heard from, and was not.
// After an outage or a pause, the Leases alone make every node look silent.
type watch struct {
	// began is since when the API server has been there without a break.
	began time.Time
	// interrupted starts every watch anew.
	interrupted bool
	// The last update was in session, at these times by our clock and by the API server's.
	session      session
	at, serverAt time.Time
	// started has since when each host has run. It is zero for one that did from the first.
	started map[string]time.Time
	nodes   map[string]nodeWatch
}

type nodeWatch struct {
	// revision is the highest that its Lease was seen to have.
	revision uint64
	// since is when its watch last began anew, by our clock.
	since time.Time
	// heard is when its Lease was last seen to change, by the API server's.
	heard time.Time
}

// restart starts the watch of some nodes anew.
func (w *watch) restart(nodes []string) {
	for _, name := range nodes {
		w.nodes[name] = nodeWatch{w.nodes[name].revision, time.Now(), w.nodes[name].heard}
	}
}

// listen takes in the Leases.
func (w *watch) listen(s session, nodes cluster.Nodes) {
	e, gap := nodes.Evidence, nodes.At.Sub(w.at)
	switch {
	case e.NodesErr != nil || e.HeartbeatsErr != nil:
		w.interrupted = true
		return
	case w.at.IsZero() && !w.interrupted:
		w.began = nodes.At.Add(-headStart)
	case w.interrupted || s != w.session || gap > maxGap || (e.Now.Sub(w.serverAt)-gap).Abs() > maxDrift:
		w.began = nodes.At
		// A cluster that was restored counts its revisions anew.
		w.nodes = nil
	}
	before := w.nodes
	w.nodes = make(map[string]nodeWatch, len(before))
	follow := func(name string) {
		n, known := before[name]
		switch revision := e.Revisions[name]; {
		case !known && before != nil:
			n = nodeWatch{revision: revision, since: nodes.At}
		case !known:
			n.revision = revision
		case revision > n.revision:
			n = nodeWatch{revision, nodes.At, e.Now}
		}
		w.nodes[name] = n
	}
	for _, n := range nodes.Cluster.Nodes {
		follow(n.Name)
	}
	for name := range e.Revisions {
		follow(name)
	}
	w.interrupted, w.session, w.at, w.serverAt = false, s, nodes.At, e.Now
}

func hostKey(h *inventory.Host) string { return h.UUID + h.String() }

// notePower takes in which hosts run.
func (w *watch) notePower(inv *inventory.Inventory) {
	before := w.started
	w.started = make(map[string]time.Time, len(before))
	for _, h := range inv.Hosts() {
		if h.State == inventory.Off {
			continue
		}
		started, known := before[hostKey(h)]
		if !known && before != nil {
			started = time.Now()
		}
		w.started[hostKey(h)] = started
	}
}

func (w *watch) length(since time.Time) time.Duration {
	if w.interrupted {
		return 0
	}
	return min(w.at.Sub(w.began), w.at.Sub(since))
}

// complete adds what has been watched of the nodes, and of the CSRs' hosts.
func (w *watch) complete(e approver.Evidence, inv *inventory.Inventory, csrs []*cluster.CSR) approver.Evidence {
	e.Inventory, e.Unwatched = inv, map[string]bool{}
	for name, n := range w.nodes {
		if w.length(n.since) < e.Life(name) {
			e.Unwatched[name] = true
		}
	}
	e.Watched = map[*inventory.Host]time.Duration{}
	for _, csr := range csrs {
		for _, h := range e.Inventory.Lookup(csr.Request.Node(), true) {
			if started, runs := w.started[hostKey(h)]; runs {
				e.Watched[h] = w.length(started)
			}
		}
	}
	return e
}

// lastHeard is a node's last heartbeat by the API server's clock, or zero.
func (w *watch) lastHeard(nodes cluster.Nodes, name string) time.Time {
	e := nodes.Evidence
	heard := e.Heartbeats[name]
	if !e.FrozenTimes {
		return heard
	}
	// The guest's own time will do, unless it is plainly wrong.
	for _, at := range []time.Time{w.nodes[name].heard, nodes.Renewals[name]} {
		if at.After(heard) && at.Before(e.Now.Add(e.Life(name))) {
			heard = at
		}
	}
	return heard
}
