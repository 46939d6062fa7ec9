package snapshot

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/approver"
)

// FixNotRunning is the advice for what only needs doing.
const FixNotRunning = "if this lasts, check that `nodevouch run` is running with the same flags, and read its log"

// Batch is the newest of the CSRs of one node that wait for one reason.
type Batch struct {
	CSR
	Older int
}

// Waiting groups the pending CSRs by node, and only counts the superseded ones.
func (s Snapshot) Waiting() (groups [][]Batch, superseded int) {
	csrs := keep(s.CSRs, func(c CSR) bool { return !c.IsDecided() && !c.Superseded() })
	slices.SortFunc(csrs, func(a, b CSR) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), b.Created.Compare(a.Created), cmp.Compare(a.Name, b.Name))
	})
	alike := lo.PartitionBy(csrs, func(c CSR) [3]string { return [3]string{c.Node, c.Kind, c.Reason} })
	batches := each(alike, func(same []CSR) Batch { return Batch{same[0], len(same) - 1} })
	return lo.PartitionBy(batches, func(b Batch) string { return b.Node }), lo.CountBy(s.CSRs, CSR.Superseded)
}

// IsDecided reports whether this very pass has approved or denied it.
func (c CSR) IsDecided() bool { return c.Verdict == Approved || c.Verdict == Denied }

// Passes reports whether only the approval itself is missing.
func (c CSR) Passes() bool { return c.Reason == string(approver.Approved) }

// IsBeingChecked reports whether it lacks only the result of a query that is under way. It has no reason then.
func (c CSR) IsBeingChecked() bool { return c.Verdict == Pending && c.Reason == "" }

// Superseded reports whether nothing needs it any more.
func (c CSR) Superseded() bool { return c.Reason == string(approver.Superseded) }

func (c CSR) whyPending() string {
	return fmt.Sprintf("%s is pending (%s): %s", c.Name, c.Reason, c.Found)
}
