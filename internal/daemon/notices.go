package daemon

import (
	"fmt"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/approver"
)

// maxUngrouped is the most CSRs, or objects, with one cause that each get a line of their own.
const maxUngrouped = 10

// reported is what was last said of a CSR, in the log or in an Event.
type reported struct {
	verdict approver.Verdict
	// beforeOutage is what had been said when its evidence last went stale.
	beforeOutage approver.Verdict
}

func (r *reported) set(v approver.Verdict) {
	if v.Reason == approver.StaleEvidence && r.verdict.Reason != approver.StaleEvidence {
		r.beforeOutage = r.verdict
	}
	r.verdict = v
}

// isRestoredBy reports whether v is only the earlier verdict, which the end of an outage has brought back.
func (r reported) isRestoredBy(v approver.Verdict) bool {
	return r.verdict.Reason == approver.StaleEvidence && v == r.beforeOutage
}

// notice is one log line or Event. It is about the first of its CSRs, and counts the others.
type notice struct {
	csrs    []judgedCSR
	message string
}

// groupByCause keeps an outage from causing a line for every pending CSR, at its start
// and again at its end. The notices are in the order of the CSRs.
func groupByCause(csrs []judgedCSR, last func(judgedCSR) reported) (notices []notice) {
	isRestored := func(csr judgedCSR) bool { return last(csr).isRestoredBy(csr.verdict) }
	cause := func(csr judgedCSR) approver.Verdict {
		return lo.Ternary(isRestored(csr), approver.Verdict{}, csr.verdict)
	}
	for _, group := range lo.PartitionBy(csrs, cause) {
		if len(group) <= maxUngrouped {
			for _, csr := range group {
				notices = append(notices, notice{[]judgedCSR{csr}, csr.verdict.Message()})
			}
			continue
		}
		format := "%s (and so for %d other CSRs)"
		if isRestored(group[0]) {
			format = "%s (and %d other CSRs have their earlier reasons again)"
		}
		notices = append(notices, notice{group, fmt.Sprintf(format, group[0].verdict.Message(), len(group)-1)})
	}
	return notices
}
