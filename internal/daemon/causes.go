package daemon

import (
	"fmt"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/approver"
)

// crowd is the most CSRs, or objects, with one cause that are each told of by themselves.
const crowd = 10

// told is what was last said of a CSR, in the log or in Events.
type told struct {
	approver.Verdict
	// beforeOutage is what had been said when its evidence last went stale.
	beforeOutage approver.Verdict
}

func (t *told) set(v approver.Verdict) {
	if v.Reason == approver.StaleEvidence && t.Reason != approver.StaleEvidence {
		t.beforeOutage = t.Verdict
	}
	t.Verdict = v
}

// cause is the same for CSRs that have news for one reason. It is zero for those
// to which the end of an outage has given back their verdicts.
func (t told) cause(v approver.Verdict) approver.Verdict {
	if t.Reason == approver.StaleEvidence && v == t.beforeOutage {
		return approver.Verdict{}
	}
	return v
}

// news is one thing to say. It is about the first of its CSRs, and counts the others.
type news struct {
	csrs    []*judged
	message string
}

// byCause keeps the order of the CSRs.
func byCause(csrs []*judged, said func(*judged) told) (all []news) {
	cause := func(j *judged) approver.Verdict { return said(j).cause(j.Verdict) }
	for _, group := range lo.PartitionBy(csrs, cause) {
		switch first, others := group[0], len(group)-1; {
		case len(group) <= crowd:
			for _, j := range group {
				all = append(all, news{[]*judged{j}, j.Message()})
			}
		case cause(first) == first.Verdict:
			all = append(all, news{group, fmt.Sprintf("%s (and so for %d other CSRs)", first.Message(), others)})
		default:
			const format = "%s (and %d other CSRs have their earlier reasons again)"
			all = append(all, news{group, fmt.Sprintf(format, first.Message(), others)})
		}
	}
	return all
}
