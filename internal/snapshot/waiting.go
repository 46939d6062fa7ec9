package snapshot

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nodevouch/nodevouch/approver"
)

// FixNotRunning is the advice for what only needs doing.
const FixNotRunning = "if this lasts, see that `nodevouch run` is running with these same flags, and read its log"

// Batch is the newest of the CSRs of one node that wait for one reason.
type Batch struct {
	CSR
	Older int
}

// Waiting groups the pending CSRs by node, and only counts the superseded ones.
func (s Snapshot) Waiting() (groups [][]Batch, superseded int) {
	type key struct{ node, kind, reason string }
	csrs := slices.SortedFunc(slices.Values(s.CSRs), func(a, b CSR) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), b.Created.Compare(a.Created), cmp.Compare(a.Name, b.Name))
	})
	at := map[key]int{}
	for _, c := range csrs {
		k := key{c.Node, c.Kind, c.Reason}
		switch i, seen := at[k]; {
		case c.Verdict == Approved:
		case c.Reason == string(approver.Superseded):
			superseded++
		case seen:
			groups[len(groups)-1][i].Older++
		default:
			if len(groups) == 0 || groups[len(groups)-1][0].Node != c.Node {
				groups = append(groups, nil)
			}
			group := &groups[len(groups)-1]
			at[k] = len(*group)
			*group = append(*group, Batch{CSR: c})
		}
	}
	return groups, superseded
}

// Passes reports whether only the approval itself is missing.
func (c CSR) Passes() bool { return c.Reason == string(approver.Approved) }

// Found is the message without its fix.
func (c CSR) Found() string { return strings.TrimSuffix(c.Message, "; "+c.Fix) }

// Superseded reports whether nothing needs it any more.
func (c CSR) Superseded() bool { return c.Reason == string(approver.Superseded) }
