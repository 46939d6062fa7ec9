package daemon

import (
	"sync/atomic"
	"time"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// maxStall is above what the time limits of one turn of a loop add up to in any outage.
const maxStall = 90 * time.Second

// health times the work that must go on through any outage.
type health struct {
	// pass runs from the start of one pass to that of the next.
	pass stopwatch
	// approval runs while CSRs pass, but their evidence is too old by the time that it has been read.
	approval stopwatch
	// followUp runs while the second loop works on a pass.
	followUp stopwatch
}

// stopwatch may be read while another goroutine uses it.
type stopwatch struct{ started atomic.Pointer[time.Time] }

// start leaves a stopwatch alone that is running already.
func (s *stopwatch) start()   { s.started.CompareAndSwap(nil, new(time.Now())) }
func (s *stopwatch) restart() { s.started.Store(new(time.Now())) }
func (s *stopwatch) stop()    { s.started.Store(nil) }

func (s *stopwatch) elapsed() time.Duration {
	if started := s.started.Load(); started != nil {
		return time.Since(*started)
	}
	return 0
}

// Stuck says which loop gets nothing done, or returns "". Any goroutine may call it.
func (d *Daemon) Stuck() string {
	tooLong := " for over " + snapshot.Span(maxStall)
	switch {
	case d.health.pass.elapsed() > maxStall:
		return "stuck: a pass has not ended" + tooLong
	case d.health.approval.elapsed() > maxStall:
		return "stuck: CSRs pass, but their evidence has been too old to act on" + tooLong
	case d.health.followUp.elapsed() > maxStall:
		return "stuck: the patches, the Events and the report have not been attended to" + tooLong
	case d.connectorsStalled() > maxStall:
		return "stuck: the kubeconfig and its cluster have not been checked" + tooLong
	}
	return ""
}

func (d *Daemon) connectorsStalled() time.Duration {
	c := d.connectors.Load()
	if c == nil {
		return 0
	}
	return max(c.workload.Stalled(), c.management.Stalled())
}
