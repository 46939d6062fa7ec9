package daemon

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/report"
)

// parallelWrites is enough to keep an API server busy.
const parallelWrites = 32

// csrWriter is the part of a session that writes about CSRs.
type csrWriter interface {
	Approve(ctx context.Context, csr *cluster.CSR, message string) error
	ExplainPending(ctx context.Context, csr *cluster.CSR, v approver.Verdict) error
}

// approvals acts on verdicts, and logs each decision once.
type approvals struct {
	log    logrus.FieldLogger
	dryRun bool
	// notes is by UID, and only has the CSRs of the last pass.
	notes map[string]*csrNote
	// eventFailure keeps a missing permission from being logged for every Event.
	eventFailure sync.Once
}

type csrNote struct {
	logged approver.Verdict
	// recorded is the reason in the last Event.
	recorded approver.Reason
	// tried is the version that was sent for approval. The cache shows it as
	// pending for a moment longer.
	tried    string
	approved bool
	err      error
}

func (a *approvals) tried(j judged) bool {
	note := a.notes[j.UID]
	return note != nil && note.tried == j.Version
}

func (a *approvals) entry(j judged) *logrus.Entry {
	return a.log.WithFields(logrus.Fields{"csr": j.Name, "node": j.Request.Node(), "kind": j.Request.Kind(), "reason": j.Reason})
}

// approve approves what passes, for as long as the evidence is fresh.
func (a *approvals) approve(ctx context.Context, writer csrWriter, o observation) (unfinished bool, failures []string) {
	notes := make(map[string]*csrNote, len(o.csrs))
	var due []judged
	for _, j := range o.csrs {
		if notes[j.UID] = a.notes[j.UID]; notes[j.UID] == nil {
			notes[j.UID] = &csrNote{}
		}
		switch note := notes[j.UID]; {
		case a.tried(j):
		case j.Approves() && !a.dryRun:
			due = append(due, j)
		case note.logged == j.Verdict:
		case j.Approves():
			note.logged = j.Verdict
			a.entry(j).Info("would approve: " + j.Message)
		default:
			note.logged = j.Verdict
			a.entry(j).Warn("left pending: " + j.Message)
		}
	}
	a.notes = notes

	finished := inParallel(ctx, due, o.expires, func(j judged) { a.approveOne(ctx, writer, j) })
	for _, j := range due {
		if err := notes[j.UID].err; err != nil {
			failures = append(failures, fmt.Sprintf("cannot approve %s: %v", j.Name, err))
		}
	}
	// A server that refuses is not asked again at once.
	return !finished && len(failures) == 0, failures
}

func (a *approvals) approveOne(ctx context.Context, writer csrWriter, j judged) {
	note := a.notes[j.UID]
	switch err := writer.Approve(ctx, j.CSR, j.Message); {
	case err == nil:
		note.tried, note.approved, note.err = j.Version, true, nil
		a.entry(j).Info("approved: " + j.Message)
	case errors.Is(err, cluster.ErrOvertaken):
		note.tried, note.err = j.Version, nil
		a.entry(j).Debug("not approved: " + err.Error())
	case ctx.Err() == nil:
		if note.err == nil || gist(note.err.Error()) != gist(err.Error()) {
			a.entry(j).Error("passes every check, but cannot be approved: " + err.Error())
		}
		note.err = err
	}
}

// explain records an Event for each reason that has changed. It stops in time
// for the next look.
func (a *approvals) explain(ctx context.Context, writer csrWriter, o observation) (unfinished bool) {
	var due []judged
	for _, j := range o.csrs {
		if !a.dryRun && !j.Approves() && !a.tried(j) && a.notes[j.UID].recorded != j.Reason {
			due = append(due, j)
		}
	}
	return !inParallel(ctx, due, time.Now().Add(eagerPace), func(j judged) {
		// The log has the reason too, so a lost Event is not sent again.
		a.notes[j.UID].recorded = j.Reason
		if err := writer.ExplainPending(ctx, j.CSR, j.Verdict); err != nil && ctx.Err() == nil {
			a.eventFailure.Do(func() { a.log.Warn("cannot record Events: " + err.Error()) })
		}
	})
}

// results says what became of each CSR, but for those that another decided.
func (a *approvals) results(o observation) []report.CSR {
	var csrs []report.CSR
	for _, j := range o.csrs {
		csr := report.CSR{Name: j.Name, Node: j.Request.Node(), Kind: string(j.Request.Kind()),
			Verdict: report.Pending, Reason: string(j.Reason), Message: j.Message}
		switch note := a.notes[j.UID]; {
		case note.approved && j.Approves():
			csr.Verdict = report.Approved
		case a.tried(j):
			continue
		case a.dryRun && j.Approves():
			csr.Verdict = report.WouldApprove
		}
		csrs = append(csrs, csr)
	}
	return csrs
}

// inParallel starts no work after the deadline, and reports whether all was done.
func inParallel(ctx context.Context, items []judged, deadline time.Time, do func(judged)) bool {
	var group errgroup.Group
	group.SetLimit(parallelWrites)
	for _, item := range items {
		group.Go(func() error {
			if ctx.Err() != nil || time.Now().After(deadline) {
				return context.DeadlineExceeded
			}
			do(item)
			return nil
		})
	}
	return group.Wait() == nil
}
