package daemon

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/time/rate"
)

// After a burst, Events come at this rate a second. The newest CSRs go first.
const eventBurst, eventRate = 200, 5

// events records on the CSRs why they wait.
type events struct {
	log   logrus.FieldLogger
	limit *rate.Limiter
	// notes has the pending CSRs, by UID.
	notes map[string]*eventNote
	// failing keeps a missing permission from being logged for every Event.
	failing atomic.Bool
}

type eventNote struct {
	recorded told
	// lost counts the failures in a row, and no Event is sent before next.
	lost int
	next time.Time
}

func newEvents(log logrus.FieldLogger) *events {
	return &events{log: log, limit: rate.NewLimiter(eventRate, eventBurst)}
}

// explain records an Event for each cause that has changed a reason. It stops in
// time for the next pass.
func (e *events) explain(ctx context.Context, o observation) work {
	if !o.approving || o.csrsErr != nil {
		return work{}
	}
	notes := make(map[string]*eventNote, len(o.csrs))
	var changed []*judged
	for _, j := range o.csrs {
		note := cmp.Or(e.notes[j.UID], &eventNote{})
		notes[j.UID] = note
		switch {
		case j.Approves() || j.tried || j.provisional:
		case note.recorded.Reason == j.Reason:
			note.recorded.set(j.Verdict)
		case !time.Now().Before(note.next):
			changed = append(changed, j)
		}
	}
	e.notes = notes
	all := byCause(changed, func(j *judged) told { return notes[j.UID].recorded })
	due := all[:min(len(all), max(0, int(e.limit.Tokens())))]
	done := inParallel(ctx, due, time.Now().Add(eagerPace), func(ctx context.Context, n news) work {
		e.limit.Reserve()
		verdict := n.csrs[0].Verdict
		verdict.Found, verdict.Fix = n.message, ""
		err := o.session.ExplainPending(ctx, n.csrs[0].CSR, verdict)
		for _, j := range n.csrs {
			e.note(j, err)
		}
		return work{postponed: err != nil}
	})
	done.postponed = done.postponed || len(due) < len(all)
	return done
}

// note has a lost Event tried again less and less often. A failure is worth a line
// only if it lasts: an outage has its own.
func (e *events) note(j *judged, err error) {
	const lasting, mostDoublings = 3, 8
	note := e.notes[j.UID]
	if err == nil {
		note.recorded.set(j.Verdict)
		note.lost = 0
		e.failing.Store(false)
		return
	}
	note.next = time.Now().Add(patientPace << min(note.lost, mostDoublings))
	note.lost++
	if (isFault(err) || note.lost == lasting) && !e.failing.Swap(true) {
		e.log.Warn("cannot record Events: " + err.Error())
	}
}
