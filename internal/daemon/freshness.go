package daemon

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor"
)

// An approval rests on two readings, a look at the hosts and a read of the Nodes,
// and each backs approvals for 2 s from when it was asked for. So that a slow link
// starves nothing, the later one lasts for at least 1 s after it came in, and the
// earlier one may wait for it as long as it took itself. A reading that outlasted
// its own deadline was made by a process that had been stopped, and backs none.
const (
	maxEvidenceAge = 2 * time.Second
	minTimeToAct   = time.Second
	maxReading     = hypervisor.ReadTimeout + time.Second
)

// reading is when a look at the hosts, or a read of the Nodes, began and ended.
type reading struct{ asked, done time.Time }

func (r reading) took() time.Duration { return r.done.Sub(r.asked) }

// expiry is when the reading no longer backs an approval, if it may wait for slack.
func (r reading) expiry(slack time.Duration) time.Time {
	if r.took() > maxReading {
		return r.asked
	}
	return r.asked.Add(max(maxEvidenceAge, r.took()+slack))
}

// expiry is when two readings no longer back an approval.
func expiry(earlier, later reading) time.Time {
	if later.done.Before(earlier.done) {
		earlier, later = later, earlier
	}
	first, second := earlier.expiry(max(minTimeToAct, earlier.took())), later.expiry(minTimeToAct)
	if first.Before(second) {
		return first
	}
	return second
}

// readAfresh looks at the hosts and reads the Nodes at the same time. If one has
// grown old while the other was waited for, it is made again.
func (d *Daemon) readAfresh(ctx context.Context, o *observation) {
	var looked, read reading
	look := func() {
		o.records, looked.asked = d.sources.Read(ctx)
		looked.done = time.Now()
	}
	readNodes := func() {
		read.asked = time.Now()
		o.nodes = o.session.ReadNodes(ctx, o.named)
		read.asked = cmp.Or(o.nodes.CachedAt, read.asked)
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
