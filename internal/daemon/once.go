package daemon

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

const (
	// maxOnce ends a single pass whose watch keeps being interrupted, and
	// maxLostRaces one whose objects keep changing.
	maxOnce      = time.Minute
	maxLostRaces = 3
)

// Once makes one pass. It looks again only if the backlog outlasts the evidence,
// a write lost a race, a reply is due, or a silent node has to be watched. What is
// away becomes a problem in the snapshot.
func (d *Daemon) Once(ctx context.Context) (snapshot.Snapshot, error) {
	defer d.connect(ctx)()
	defer d.publisher.Start()()
	var o observation
	var lostRaces int
	started := time.Now()
	csrs := map[string]snapshot.CSR{}
	d.loop(ctx, func(s sessions) (time.Duration, bool) {
		o = d.followUp(ctx, d.pass(ctx, s))
		if s.nodes != nil {
			// No later pass would tell what the writes found lacking.
			d.narrator.tellLacks(s)
		}
		if d.cfg.Approve && ctx.Err() == nil {
			for _, csr := range snapshot.WithChecks(o.verdicts()) {
				csrs[csr.Name] = csr
			}
		}
		if o.overtaken {
			lostRaces++
		}
		watching := d.cfg.Approve && slices.ContainsFunc(o.csrs, func(j *judged) bool { return j.Watching })
		asking := o.asking && time.Since(started) < maxAsking ||
			slices.ContainsFunc(o.csrs, func(j *judged) bool { return j.provisional })
		waiting := (asking || watching) && time.Since(started) < maxOnce
		again := o.unfinished || waiting || o.overtaken && lostRaces <= maxLostRaces
		return min(d.pace(o), followUpPace(o)), again
	})
	if ctx.Err() != nil {
		return snapshot.Snapshot{}, errors.New("the pass was interrupted")
	}
	return d.publish(o, slices.Collect(maps.Values(csrs)), o.problems()), nil
}
