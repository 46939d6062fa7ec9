package daemon

import (
	"time"

	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// This file writes what became of each CSR into the log, the audit log and the metrics.

func (a *approvals) logApproved(b batch, csr judgedCSR) {
	// The CSR's age is by the API server's clock up to the read, and by ours since.
	age := b.decision.evidence.Now.Sub(csr.Created) + time.Since(b.facts.nodes.At)
	a.publisher.CountApproval(csr.request.Kind(), age)
	a.publisher.Audit(a.auditEntry(b, snapshot.Approved, csr))
	a.entry(csr).Info("approved: " + csr.verdict.Message())
}

func (a *approvals) logWouldApprove(b batch, csr judgedCSR) {
	logged := &a.states[csr.UID].logged
	if logged.verdict == csr.verdict {
		return
	}
	logged.set(csr.verdict)
	a.publisher.Audit(a.auditEntry(b, snapshot.WouldApprove, csr))
	a.entry(csr).Info("would approve: " + csr.verdict.Message())
}

func (a *approvals) logRefused(b batch, csr judgedCSR, err error) {
	a.entry(csr).Error("passes every check, but cannot be approved: " + err.Error())
	entry := a.auditEntry(b, snapshot.Failed, csr)
	entry.Message = err.Error()
	a.publisher.Audit(entry)
}

// logPending logs each verdict that has changed. The audit log gets only a change of reason.
func (a *approvals) logPending(b batch, pending []judgedCSR) {
	lastLogged := func(csr judgedCSR) reported { return a.states[csr.UID].logged }
	var changed []judgedCSR
	for _, csr := range pending {
		if lastLogged(csr).verdict != csr.verdict {
			changed = append(changed, csr)
		}
	}
	for _, notice := range groupByCause(changed, lastLogged) {
		for _, csr := range notice.csrs {
			if lastLogged(csr).verdict.Reason != csr.verdict.Reason {
				a.publisher.Audit(a.auditEntry(b, snapshot.Pending, csr))
			}
			a.states[csr.UID].logged.set(csr.verdict)
		}
		a.entry(notice.csrs[0]).Warn("left pending: " + notice.message)
	}
}

func (a *approvals) entry(csr judgedCSR) *logrus.Entry {
	return a.log.WithFields(logrus.Fields{
		"csr": csr.Name, "node": csr.request.Node(), "kind": csr.request.Kind(), "reason": csr.verdict.Reason,
	})
}

// auditEntry is empty if there is no audit log, since an entry costs as much as judging the CSR again.
func (a *approvals) auditEntry(b batch, event string, csr judgedCSR) snapshot.Entry {
	if !a.publisher.WantsAudit() {
		return snapshot.Entry{}
	}
	return snapshot.CSREntry(event, csr.forSnapshot(&b.decision.evidence, b.policy), b.facts.clock())
}
