package daemon

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/publish"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// approvals acts on verdicts, and logs each decision once.
type approvals struct {
	log       logrus.FieldLogger
	publisher *publish.Publisher
}

func (a *approvals) entry(j *judged) *logrus.Entry {
	fields := logrus.Fields{"csr": j.Name, "node": j.Request.Node(), "kind": j.Request.Kind(), "reason": j.Reason}
	return a.log.WithFields(fields)
}

// approve approves what passes, for as long as the evidence is fresh, and then
// logs the rest.
func (a *approvals) approve(ctx context.Context, o observation) work {
	var due, changed []*judged
	for _, j := range o.csrs {
		switch {
		case j.tried || j.provisional || j.note.logged.Verdict == j.Verdict:
		case j.Approves() && o.approving:
			due = append(due, j)
		case j.Approves():
			j.note.logged.set(j.Verdict)
			a.audit(snapshot.WouldApprove, o, j, "")
			a.entry(j).Info("would approve: " + j.Message())
		default:
			changed = append(changed, j)
		}
	}
	done := inParallel(ctx, due, o.expires, func(ctx context.Context, j *judged) work { return a.approveOne(ctx, o, j) })
	for _, n := range byCause(changed, func(j *judged) told { return j.note.logged }) {
		for _, j := range n.csrs {
			if j.note.logged.Reason != j.Reason {
				a.audit(snapshot.Pending, o, j, "")
			}
			j.note.logged.set(j.Verdict)
		}
		a.entry(n.csrs[0]).Warn("left pending: " + n.message)
	}
	return done
}

func (a *approvals) approveOne(ctx context.Context, o observation, j *judged) work {
	note := j.note
	if note.announced != j.Verdict {
		note.announced = j.Verdict
		a.audit(snapshot.Approving, o, j, "")
	}
	if time.Now().After(o.expires) {
		// The evidence has grown old while the disk was waited for.
		return work{unfinished: true}
	}
	err := o.session.Approve(ctx, j.CSR, j.Message())
	switch {
	case err == nil:
		note.tried, note.approved = j.Version, true
		j.tried, j.approved = true, true
		a.publisher.CountApproval(j.Request.Kind(), o.evidence.Now.Sub(j.Created)+time.Since(o.nodes.At))
		a.audit(snapshot.Approved, o, j, "")
		a.entry(j).Info("approved: " + j.Message())
		return work{}
	case errors.Is(err, cluster.ErrOvertaken):
		note.tried, j.tried = j.Version, true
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
		unheard:  mustBeSilent(j.Request, o.evidence),
	}
}
