package daemon

import (
	"sync/atomic"
	"time"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// maxStall is above what the deadlines of one turn of a loop add up to in any outage.
const maxStall = 90 * time.Second

// pulse says for how long a loop has owed a result.
type pulse struct{ since atomic.Pointer[time.Time] }

func (p *pulse) begin() { p.since.CompareAndSwap(nil, new(time.Now())) }
func (p *pulse) end()   { p.since.Store(nil) }

// beat ends one debt, and begins the next.
func (p *pulse) beat() { p.since.Store(new(time.Now())) }

func (p *pulse) stalled() bool {
	since := p.since.Load()
	return since != nil && time.Since(*since) > maxStall
}

// Stuck says which loop gets nothing done, or nothing. No outage stops one.
func (d *Daemon) Stuck() string {
	d.reloads.relinking.Lock()
	defer d.reloads.relinking.Unlock()
	long := " for over " + snapshot.Span(maxStall)
	switch {
	case d.passes.stalled():
		return "stuck: a pass has not ended" + long
	case d.starved.stalled():
		return "stuck: CSRs pass, but their evidence has been too old to act on" + long
	case d.followUps.pulse.stalled():
		return "stuck: the patches, the Events and the report have not been attended to" + long
	case max(d.clusters.nodes.Stalled(), d.clusters.machines.Stalled()) > maxStall:
		return "stuck: the kubeconfig and its cluster have not been checked" + long
	}
	return ""
}
