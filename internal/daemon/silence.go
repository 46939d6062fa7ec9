package daemon

import (
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
)

const (
	// maxClockJump is how far the API server's clock may move against ours between two
	// passes. More means that it was set, or that a machine slept.
	maxClockJump = 5 * time.Second
	// maxPassGap is the longest time between two passes in which nothing is missed.
	maxPassGap = 3 * idleInterval
	// headStart halves the first watch of a process that has met no outage. One may
	// have just ended, but nothing says so.
	headStart = 20 * time.Second
)

// silence knows for how long each node could have sent a heartbeat, and did not. An old Lease alone
// does not show that a node is gone: after an outage or a pause, every node's Lease is old.
type silence struct {
	// since is from when the API server has been there without a break.
	since time.Time
	// returned is when it last came back, and jumped when its clock last jumped ahead, both by that clock.
	returned, jumped time.Time
	// interrupted makes the next read of the Leases start every watch anew.
	interrupted bool
	// last is the last read of the Leases.
	last  leaseRead
	nodes map[string]nodeWatch
	// runningSince has when each host was first seen to run. It is zero for one that ran from the first pass.
	runningSince map[hostKey]time.Time
	// recorded is the inventory that runningSince is up to date with.
	recorded *inventory.Inventory
}

// leaseRead is through which connection the Leases were read, and when by our clock and the API server's.
type leaseRead struct {
	conn         *connection
	at, serverAt time.Time
}

// continues reports whether nothing can have been missed between an earlier read and this one.
func (r leaseRead) continues(earlier leaseRead) bool {
	gap := r.at.Sub(earlier.at)
	return r.conn.isSameAs(earlier.conn) && gap <= maxPassGap && r.hasSameClock(earlier)
}

// hasSameClock reports whether an earlier read was of the same cluster, whose clock has not been set since.
func (r leaseRead) hasSameClock(earlier leaseRead) bool {
	return earlier.conn != nil && r.conn.identity == earlier.conn.identity && r.clockJump(earlier).Abs() <= maxClockJump
}

// clockJump is how much further the API server's clock has moved than our monotonic one, which stands
// still while this machine sleeps.
func (r leaseRead) clockJump(earlier leaseRead) time.Duration {
	return r.serverAt.Sub(earlier.serverAt) - r.at.Sub(earlier.at)
}

type nodeWatch struct {
	// revision is the highest that the node's Lease was seen to have.
	revision uint64
	// since is when its watch last began anew, by our clock.
	since time.Time
	// changed is when its Lease was last seen to change, by the API server's clock.
	changed time.Time
}

type hostKey struct{ uuid, name string }

func keyOf(h *inventory.Host) hostKey { return hostKey{h.UUID, h.String()} }

func (s *silence) interrupt() { s.interrupted = true }

// restart starts the watch of some nodes anew.
func (s *silence) restart(nodes []string) {
	for _, name := range nodes {
		if watch, known := s.nodes[name]; known {
			watch.since = time.Now()
			s.nodes[name] = watch
		}
	}
}

// recordLeases starts a node's watch anew if its Lease has changed, and every watch after a break.
func (s *silence) recordLeases(conn *connection, nodes cluster.Nodes) {
	e := nodes.Evidence
	if e.NodesErr != nil || e.HeartbeatsErr != nil {
		s.interrupt()
		return
	}
	read := leaseRead{conn: conn, at: nodes.At, serverAt: e.Now}
	var beforeBreak map[string]nodeWatch
	switch {
	case s.last.at.IsZero() && !s.interrupted:
		s.since = read.at.Add(-headStart)
	case s.interrupted || !read.continues(s.last):
		s.since, s.returned = read.at, read.serverAt
		if !s.last.serverAt.IsZero() && read.clockJump(s.last) > maxClockJump {
			s.jumped = read.serverAt
		}
		if read.hasSameClock(s.last) {
			beforeBreak = s.nodes
		}
		// A cluster that was restored counts its revisions anew.
		s.nodes = nil
	}
	s.interrupted = false
	s.last = read

	watches := make(map[string]nodeWatch, len(s.nodes))
	for _, n := range nodes.Cluster.Nodes {
		watches[n.Name] = s.nextWatch(n.Name, e.Revisions[n.Name])
	}
	// A kubelet goes on writing its Lease after its Node is deleted.
	for name, revision := range e.Revisions {
		watches[name] = s.nextWatch(name, revision)
	}
	// A break ends the watch of a node's silence, but a heartbeat that was seen still counts.
	for name, before := range beforeBreak {
		if watch, isThere := watches[name]; isThere {
			watch.changed = before.changed
			watches[name] = watch
		}
	}
	s.nodes = watches
}

func (s *silence) nextWatch(node string, revision uint64) nodeWatch {
	watch, known := s.nodes[node]
	switch {
	case s.nodes == nil:
		return nodeWatch{revision: revision}
	case !known:
		return nodeWatch{revision: revision, since: s.last.at}
	case revision > watch.revision:
		return nodeWatch{revision: revision, since: s.last.at, changed: s.last.serverAt}
	}
	return watch
}

// recordHosts notes which hosts run, since a host that is off or paused can send no heartbeat.
func (s *silence) recordHosts(inv *inventory.Inventory) {
	if inv == s.recorded {
		return
	}
	s.recorded = inv
	before := s.runningSince
	s.runningSince = make(map[hostKey]time.Time, len(before))
	for _, h := range inv.Hosts() {
		if h.State == inventory.Off {
			continue
		}
		key := keyOf(h)
		since, wasRunning := before[key]
		if !wasRunning && before != nil {
			since = time.Now()
		}
		s.runningSince[key] = since
	}
}

// watchedFor is how much of the time since start has been watched without a break.
func (s *silence) watchedFor(start time.Time) time.Duration {
	if s.interrupted {
		return 0
	}
	return min(s.last.at.Sub(s.since), s.last.at.Sub(start))
}

// unwatchedNodes has the nodes that have not yet been seen to be silent for the life of a heartbeat.
func (s *silence) unwatchedNodes(e approver.Evidence) map[string]bool {
	unwatched := map[string]bool{}
	for name, watch := range s.nodes {
		if s.watchedFor(watch.since) < e.Life(name) {
			unwatched[name] = true
		}
	}
	return unwatched
}

// watchedHosts says for how long the host of each CSR has been seen to run.
func (s *silence) watchedHosts(inv *inventory.Inventory, csrs []*cluster.CSR) map[*inventory.Host]time.Duration {
	watched := map[*inventory.Host]time.Duration{}
	for _, csr := range csrs {
		for _, h := range inv.Lookup(csr.Request.Node(), true) {
			if since, runs := s.runningSince[keyOf(h)]; runs {
				watched[h] = s.watchedFor(since)
			}
		}
	}
	return watched
}

// heartbeats has each Node's last heartbeat by the API server's clock, or zero.
func (s *silence) heartbeats(nodes cluster.Nodes) map[string]time.Time {
	heartbeats := make(map[string]time.Time, len(nodes.Cluster.Nodes))
	for _, n := range nodes.Cluster.Nodes {
		heartbeats[n.Name] = s.heartbeat(nodes, n.Name)
	}
	return heartbeats
}

func (s *silence) heartbeat(nodes cluster.Nodes, name string) time.Time {
	e := nodes.Evidence
	last := e.Heartbeats[name]
	if !e.FrozenTimes {
		return last
	}
	// This API server does not date a renewal. The time at which it was seen will
	// do, and so will the guest's own time unless that is plainly wrong.
	for _, at := range []time.Time{s.nodes[name].changed, nodes.Renewals[name]} {
		if at.After(last) && at.Before(e.Now.Add(e.Life(name))) {
			last = at
		}
	}
	return last
}
