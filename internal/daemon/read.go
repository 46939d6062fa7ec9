package daemon

import (
	"context"
	"sync"
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/internal/cluster"
)

// depth says how much is read from the API server, and not from the caches. A
// stalled watch would make a live node look absent or silent.
type depth int

const (
	// cached is good enough to leave a CSR pending.
	cached depth = iota
	freshNodes
	freshLeases
)

// likelyNeeded saves a round trip, since a new CSR will most likely pass.
func (d *Daemon) likelyNeeded(csrs []*cluster.CSR) (how depth) {
	for _, csr := range csrs {
		if d.cfg.Approve && d.approvals.expects(csr) {
			how = max(how, depthFor(csr.Request))
		}
	}
	return how
}

// needed says what backs the approvals that are due.
func (d *Daemon) needed(o observation) (how depth) {
	for _, j := range o.csrs {
		switch {
		case !d.cfg.Approve || !j.Approves() || d.approvals.dealtWith(j):
		case len(approver.MustBeSilent(j.Request, o.evidence)) > 0:
			return freshLeases
		default:
			how = max(how, depthFor(j.Request))
		}
	}
	return how
}

func depthFor(r approver.Request) depth {
	if r.Kind() == approver.Client {
		return freshLeases
	}
	return freshNodes
}

// read looks at the hosts and reads the Nodes at the same time. If one has
// grown old while the other was waited for, it is made again.
func (d *Daemon) read(ctx context.Context, o *observation, how depth) {
	if how == cached {
		o.records, _ = d.sources.Look(ctx)
		o.nodes = o.session.CachedNodes()
		return
	}
	var looked, read reading
	look := func() {
		o.records, looked.asked = d.sources.Look(ctx)
		looked.done = time.Now()
	}
	readNodes := func() {
		read.asked = time.Now()
		o.nodes = o.session.ReadNodes(ctx, how == freshLeases)
		read.done = time.Now()
	}
	var running sync.WaitGroup
	running.Go(readNodes)
	look()
	running.Wait()
	switch {
	case time.Until(expiry(looked, read)) > minTimeToAct/2:
	case looked.done.Before(read.done):
		look()
	default:
		readNodes()
	}
	o.expires = expiry(looked, read)
}
