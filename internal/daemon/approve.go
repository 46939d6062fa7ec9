package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/publish"
)

// csrApprover approves or denies the very version of a CSR that it is given.
type csrApprover interface {
	Approve(ctx context.Context, csr *cluster.CSR, message string) error
	Deny(ctx context.Context, csr *cluster.CSR, message string) error
}

// outcome is what the act step did.
type outcome struct {
	// results says, by UID, which CSRs are no longer pending, though the cache still shows them so.
	results map[string]result
	// sent counts the approvals and denials that were sent in this pass.
	sent int
	// denied has the CSRs that this pass has denied.
	denied []judgedCSR
	// ranOutOfTime is set if the evidence grew too old while approvals were left.
	ranOutOfTime bool
	// hadConflict is set if a CSR had changed since it was read.
	hadConflict bool
	// refused has the CSRs that pass, but whose approval the API server does not take.
	refused []judgedCSR
	// failures says why CSRs that pass are not approved.
	failures []error
}

// batch is the input of the act step.
type batch struct {
	facts    facts
	decision decision
	policy   approver.Policy
	dryRun   bool
}

// approvals carries out verdicts, and logs each of them once.
type approvals struct {
	log       logrus.FieldLogger
	publisher *publish.Publisher
	backoff   *backoff
	// states has the pending CSRs, by UID.
	states map[string]*approvalState
}

// approvalState is what has been done about one CSR.
type approvalState struct {
	logged reported
	// audited is the verdict that the audit log has as about to be sent.
	audited approver.Verdict
	// sentVersion was accepted or met a conflict, as sentResult says. The cache shows it for a moment longer.
	sentVersion string
	sentResult  result
}

func newApprovals(log logrus.FieldLogger, publisher *publish.Publisher) *approvals {
	return &approvals{log: log, publisher: publisher, backoff: newBackoff()}
}

// isDue reports whether act would send an approval or a denial for this verdict, or log that it would.
func (a *approvals) isDue(csr *cluster.CSR, verdict approver.Verdict, dryRun bool) bool {
	state := cmp.Or(a.states[csr.UID], &approvalState{})
	switch {
	case !isDecision(verdict), state.sentVersion == csr.Version:
		return false
	case dryRun:
		return state.logged.verdict != verdict
	}
	return a.backoff.holds(csr.UID) == nil
}

func isDecision(v approver.Verdict) bool { return v.Approves() || v.Denies() }

// act approves the CSRs that pass and denies those that are to be asked again, newest first, for as
// long as the evidence is fresh. Then it logs the others.
func (a *approvals) act(ctx context.Context, b batch) outcome {
	a.track(b)
	var passing, pending []judgedCSR
	for _, csr := range b.decision.csrs {
		switch {
		case a.states[csr.UID].sentVersion == csr.Version, csr.provisional:
		case !isDecision(csr.verdict):
			pending = append(pending, csr)
		case b.dryRun:
			a.logDryRun(b, csr)
		default:
			passing = append(passing, csr)
		}
	}
	attempts := writeInParallel(ctx, passing, func(ctx context.Context, csr judgedCSR) attempt {
		return a.send(ctx, b, csr)
	})
	a.logPending(b, pending)
	return a.summarize(b, passing, attempts)
}

// track keeps a state for each pending CSR, and for no other.
func (a *approvals) track(b batch) {
	states := make(map[string]*approvalState, len(b.decision.csrs))
	for _, csr := range b.decision.csrs {
		states[csr.UID] = cmp.Or(a.states[csr.UID], &approvalState{})
	}
	a.states = states
	a.backoff.retain(func(uid string) bool { return states[uid] != nil })
	if isNew := a.backoff.useConnection(b.facts.workload); isNew {
		// A cluster that was restored may have a CSR pending again, in the very version that was sent.
		for _, state := range states {
			*state = approvalState{logged: state.logged}
		}
	}
}

// send sends one approval or denial. It runs beside others, and so changes only this CSR's state.
func (a *approvals) send(ctx context.Context, b batch, csr judgedCSR) attempt {
	if err := a.backoff.holds(csr.UID); err != nil {
		return attempt{backingOff, err}
	}
	if !b.facts.canDecide(csr.CSR) {
		return attempt{result: notSent}
	}
	// The audit log gets its line first, so that no crash can leave an approval unrecorded.
	state := a.states[csr.UID]
	if state.audited != csr.verdict {
		if err := a.publisher.AuditApproving(a.auditEntry(b, wordsFor(csr).before, csr)); err != nil {
			return attempt{notAudited, err}
		}
		state.audited = csr.verdict
	}
	// The disk may have been slow.
	if !b.facts.canDecide(csr.CSR) {
		return attempt{result: notSent}
	}

	write := b.facts.workload.approver.Deny
	if csr.verdict.Approves() {
		write = b.facts.workload.approver.Approve
	}
	err := write(ctx, csr.CSR, csr.verdict.Message())
	switch {
	case err == nil:
		state.sentVersion, state.sentResult = csr.Version, accepted
		a.backoff.accepted(csr.UID)
		a.logDecided(b, csr)
		return attempt{result: accepted}
	case errors.Is(err, cluster.ErrConflict):
		state.sentVersion, state.sentResult = csr.Version, conflict
		a.entry(csr).Debug("not " + wordsFor(csr).after + ": " + err.Error())
		return attempt{result: conflict}
	}
	a.publisher.CountFailure("approval")
	if isNews := a.backoff.refused(csr.UID, err); isNews {
		a.logRefused(b, csr, err)
	}
	return attempt{refused, err}
}

func (a *approvals) summarize(b batch, passing []judgedCSR, attempts []attempt) outcome {
	out := outcome{results: map[string]result{}}
	for _, csr := range b.decision.csrs {
		if state := a.states[csr.UID]; state.sentVersion == csr.Version {
			out.results[csr.UID] = state.sentResult
		}
	}
	for i, attempt := range attempts {
		switch attempt.result {
		case notSent:
			out.ranOutOfTime = true
		case accepted:
			out.sent++
			if passing[i].verdict.Denies() {
				out.denied = append(out.denied, passing[i])
			}
		case conflict:
			out.sent++
			out.hadConflict = true
		case refused:
			out.sent++
			fallthrough
		case backingOff:
			out.refused = append(out.refused, passing[i])
			err := fmt.Errorf("cannot %s %s: %w", wordsFor(passing[i]).verb, passing[i].Name, attempt.err)
			out.failures = append(out.failures, err)
		case notAudited:
			out.failures = append(out.failures, attempt.err)
		}
	}
	return out
}
