package daemon

import (
	"time"

	"github.com/samber/lo"
	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// This file writes what became of each CSR into the log, the audit log and the metrics.

// decisionWords tell of an approval or of a denial.
type decisionWords struct {
	verb string
	// These are events of the audit log.
	before, after, dryRun string
	// refused begins the line for a write that failed.
	refused string
}

func wordsFor(csr judgedCSR) decisionWords {
	if csr.verdict.Denies() {
		return decisionWords{"deny", snapshot.Denying, snapshot.Denied, snapshot.WouldDeny, "cannot be denied"}
	}
	const refused = "passes every check, but cannot be approved"
	return decisionWords{"approve", snapshot.Approving, snapshot.Approved, snapshot.WouldApprove, refused}
}

func (a *approvals) logDecided(b batch, csr judgedCSR) {
	if csr.verdict.Denies() {
		a.publisher.CountDenial()
		a.publisher.Audit(a.auditEntry(b, snapshot.Denied, csr))
		a.entry(csr).Warn("denied: " + csr.verdict.Message())
		return
	}
	// The CSR's age is by the API server's clock up to the read, and by ours since.
	age := b.decision.evidence.Now.Sub(csr.Created) + time.Since(b.facts.nodes.At)
	a.publisher.CountApproval(csr.request.Kind(), age)
	a.publisher.Audit(a.auditEntry(b, snapshot.Approved, csr))
	a.entry(csr).Info("approved: " + csr.verdict.Message())
}

func (a *approvals) logDryRun(b batch, csr judgedCSR) {
	logged := &a.states[csr.UID].logged
	if logged.verdict == csr.verdict {
		return
	}
	logged.set(csr.verdict)
	a.publisher.Audit(a.auditEntry(b, wordsFor(csr).dryRun, csr))
	a.entry(csr).Info("would " + wordsFor(csr).verb + ": " + csr.verdict.Message())
}

func (a *approvals) logRefused(b batch, csr judgedCSR, err error) {
	a.entry(csr).Error(wordsFor(csr).refused + ": " + err.Error())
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
		level := lo.Ternary(notice.csrs[0].verdict.Routine, logrus.InfoLevel, logrus.WarnLevel)
		a.entry(notice.csrs[0]).Log(level, "left pending: "+notice.message)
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
