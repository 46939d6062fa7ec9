package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/publish"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// csrWriter is the part of a session that writes about CSRs.
type csrWriter interface {
	Approve(ctx context.Context, csr *cluster.CSR, message string) error
	ExplainPending(ctx context.Context, csr *cluster.CSR, v approver.Verdict) error
}

// approvals acts on verdicts, and logs each decision once.
type approvals struct {
	log       logrus.FieldLogger
	publisher *publish.Publisher
	dryRun    bool
	// notes is by UID, and only has the CSRs of the last pass.
	notes map[string]*csrNote
	// eventsFail keeps a missing permission from being logged for every Event.
	eventsFail atomic.Bool
}

type csrNote struct {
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
	// due is set if it passed at the last look.
	due     bool
	failure string
}

func (a *approvals) tried(j judged) bool {
	note := a.notes[j.UID]
	return note != nil && note.tried == j.Version
}

// expects reports whether a CSR is new, or was left over from the last pass.
func (a *approvals) expects(csr *cluster.CSR) bool {
	note := a.notes[csr.UID]
	return note == nil || note.due && note.tried != csr.Version
}

// dealtWith reports whether nothing more will be done about a CSR that passes.
func (a *approvals) dealtWith(j judged) bool {
	note := a.notes[j.UID]
	return a.tried(j) || a.dryRun && j.Approves() && note != nil && note.logged == j.Verdict
}

func (a *approvals) entry(j judged) *logrus.Entry {
	fields := logrus.Fields{"csr": j.Name, "node": j.Request.Node(), "kind": j.Request.Kind(), "reason": j.Reason}
	return a.log.WithFields(fields)
}

// approve approves what passes, for as long as the evidence is fresh.
func (a *approvals) approve(ctx context.Context, writer csrWriter, o observation) work {
	notes := make(map[string]*csrNote, len(o.csrs))
	var due []judged
	for _, j := range o.csrs {
		note := cmp.Or(a.notes[j.UID], &csrNote{})
		notes[j.UID] = note
		note.due = j.Approves() && !a.dryRun
		switch {
		case a.tried(j):
		case note.due:
			due = append(due, j)
		case note.logged == j.Verdict:
		case j.Approves():
			note.logged = j.Verdict
			a.audit(snapshot.WouldApprove, o, j, "")
			a.entry(j).Info("would approve: " + j.Message)
		default:
			if note.logged.Reason != j.Reason {
				a.audit(snapshot.Pending, o, j, "")
			}
			note.logged = j.Verdict
			a.entry(j).Warn("left pending: " + j.Message)
		}
	}
	a.notes = notes
	return inParallel(ctx, due, o.expires, func(ctx context.Context, j judged) work {
		return a.approveOne(ctx, writer, o, j)
	})
}

func (a *approvals) approveOne(ctx context.Context, writer csrWriter, o observation, j judged) work {
	note := a.notes[j.UID]
	err := writer.Approve(ctx, j.CSR, j.Message)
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
func (a *approvals) explain(ctx context.Context, writer csrWriter, o observation) work {
	var due []judged
	for _, j := range o.csrs {
		note := a.notes[j.UID]
		isNews := !j.Approves() && !a.tried(j) && note.recorded != j.Reason
		if isNews && !a.dryRun && !time.Now().Before(note.nextEvent) {
			due = append(due, j)
		}
	}
	return inParallel(ctx, due, time.Now().Add(eagerPace), func(ctx context.Context, j judged) work {
		a.explainOne(ctx, writer, j)
		return work{}
	})
}

// explainOne tries again less and less often. A failure is worth a line only if
// it lasts: an outage has its own.
func (a *approvals) explainOne(ctx context.Context, writer csrWriter, j judged) {
	const lasting, mostDoublings = 3, 8
	note := a.notes[j.UID]
	err := writer.ExplainPending(ctx, j.CSR, j.Verdict)
	if err == nil {
		note.recorded, note.lostEvents = j.Reason, 0
		a.eventsFail.Store(false)
		return
	}
	note.nextEvent = time.Now().Add(patientPace << min(note.lostEvents, mostDoublings))
	note.lostEvents++
	if (isFault(err) || note.lostEvents == lasting) && !a.eventsFail.Swap(true) {
		a.log.Warn("cannot record Events: " + err.Error())
	}
}

// results says what became of each CSR, but for those that another decided.
func (a *approvals) results(o observation) []snapshot.CSR {
	var csrs []snapshot.CSR
	for _, j := range o.csrs {
		csr := o.describe(j, snapshot.Pending)
		switch note := a.notes[j.UID]; {
		case note.approved && j.Approves():
			csr.Verdict = snapshot.Approved
		case a.tried(j):
			continue
		case a.dryRun && j.Approves():
			csr.Verdict = snapshot.WouldApprove
		}
		csrs = append(csrs, csr)
	}
	return csrs
}
