package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/publish"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// approvals acts on verdicts, and logs each decision once.
type approvals struct {
	log       logrus.FieldLogger
	publisher *publish.Publisher
	// eventsFail keeps a missing permission from being logged for every Event.
	eventsFail atomic.Bool
}

// csrNote is what is remembered of a CSR for as long as it is pending.
type csrNote struct {
	// request is the CSR's, and what it must keep of earlier verdicts.
	request approver.Request
	// passed is set if its last verdict did.
	passed bool
	logged approver.Verdict
	// recorded is the reason in the last Event.
	recorded approver.Reason
	// lostEvents counts the failures in a row, and none is sent before nextEvent.
	lostEvents int
	nextEvent  time.Time
	// tried is the version that was sent for approval. The cache shows it as
	// pending for a moment longer.
	tried    string
	approved bool
	failure  string
}

func (j judged) tried() bool { return j.note.tried == j.Version }

// isDue reports whether a CSR passes, and something is still to be done about it.
func (j judged) isDue() bool { return j.Approves() && !j.tried() && j.note.logged != j.Verdict }

func (a *approvals) entry(j judged) *logrus.Entry {
	fields := logrus.Fields{"csr": j.Name, "node": j.Request.Node(), "kind": j.Request.Kind(), "reason": j.Reason}
	return a.log.WithFields(fields)
}

// approve approves what passes, for as long as the evidence is fresh.
func (a *approvals) approve(ctx context.Context, o observation) work {
	var due []judged
	for _, j := range o.csrs {
		switch {
		case j.tried() || j.note.logged == j.Verdict:
		case j.Approves() && o.approving:
			due = append(due, j)
		case j.Approves():
			j.note.logged = j.Verdict
			a.audit(snapshot.WouldApprove, o, j, "")
			a.entry(j).Info("would approve: " + j.Message)
		default:
			if j.note.logged.Reason != j.Reason {
				a.audit(snapshot.Pending, o, j, "")
			}
			j.note.logged = j.Verdict
			a.entry(j).Warn("left pending: " + j.Message)
		}
	}
	return inParallel(ctx, due, o.expires, func(ctx context.Context, j judged) work { return a.approveOne(ctx, o, j) })
}

func (a *approvals) approveOne(ctx context.Context, o observation, j judged) work {
	note := j.note
	err := o.session.Approve(ctx, j.CSR, j.Message)
	switch {
	case err == nil:
		note.tried, note.approved = j.Version, true
		a.publisher.CountApproval(j.Request.Kind(), o.evidence.Now.Sub(j.Created)+time.Since(o.nodes.At))
		a.audit(snapshot.Approved, o, j, "")
		a.entry(j).Info("approved: " + j.Message)
		return work{}
	case errors.Is(err, cluster.ErrOvertaken):
		note.tried = j.Version
		a.entry(j).Debug("not approved: " + err.Error())
		return work{overtaken: true}
	case note.failure != snapshot.Gist(err.Error()):
		note.failure = snapshot.Gist(err.Error())
		a.entry(j).Error("passes every check, but cannot be approved: " + err.Error())
		a.audit(snapshot.Failed, o, j, err.Error())
	}
	a.publisher.CountFailure("approval")
	return work{
		failures: []string{fmt.Sprintf("cannot approve %s: %v", j.Name, err)},
		unheard:  approver.MustBeSilent(j.Request, o.evidence),
	}
}

// explain records an Event for each reason that has changed. It stops in time
// for the next look.
func (a *approvals) explain(ctx context.Context, o observation) work {
	due := slices.DeleteFunc(slices.Clone(o.csrs), func(j judged) bool {
		return !o.approving || j.Approves() || j.tried() || j.note.recorded == j.Reason || time.Now().Before(j.note.nextEvent)
	})
	return inParallel(ctx, due, time.Now().Add(eagerPace), func(ctx context.Context, j judged) work {
		a.noteEvent(j, o.session.ExplainPending(ctx, j.CSR, j.Verdict))
		return work{}
	})
}

// noteEvent has a lost Event tried again less and less often. A failure is worth
// a line only if it lasts: an outage has its own.
func (a *approvals) noteEvent(j judged, err error) {
	const lasting, mostDoublings = 3, 8
	if err == nil {
		j.note.recorded, j.note.lostEvents = j.Reason, 0
		a.eventsFail.Store(false)
		return
	}
	j.note.nextEvent = time.Now().Add(patientPace << min(j.note.lostEvents, mostDoublings))
	j.note.lostEvents++
	if (isFault(err) || j.note.lostEvents == lasting) && !a.eventsFail.Swap(true) {
		a.log.Warn("cannot record Events: " + err.Error())
	}
}
