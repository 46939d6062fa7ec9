package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// FixNotRunning is the advice for what only needs doing.
const FixNotRunning = "if this lasts, see that `nodevouch run` is running with these same flags, and read its log"

// WriteStatus prints a row for each host, and then the CSRs that wait.
func (s Snapshot) WriteStatus(w io.Writer, style Style) error {
	out := &screen{Style: style}
	s.status(out)
	return out.writeTo(w)
}

func (s Snapshot) status(out *screen) {
	title := s.tally()
	if s.Cluster == "" {
		title = "The cluster cannot be read, so this shows only the " + Count(len(s.Hosts), "host")
	}
	if len(s.Networks) > 0 {
		title += " on network " + strings.Join(s.Networks, ", ")
	}
	out.heading(title)
	if members := s.Members(); len(members) > 0 {
		out.blank()
		out.table(s.rows(members, out.Style), 0, 1)
	}
	groups, superseded := s.waiting()
	if len(groups) > 0 {
		out.heading("CSRs that wait")
	}
	for _, group := range groups {
		out.say("  ", cmp.Or(group[0].Node, "(no valid node name)"))
		for _, batch := range group {
			s.writeBatch(out, batch)
		}
	}
	if superseded > 0 {
		out.blank()
		out.say("", fmt.Sprintf("Not shown: %s that nothing needs.", Count(superseded, "superseded CSR")))
	}
	out.problems(s.Problems)
}

func (s Snapshot) rows(members []Member, style Style) [][]cell {
	rows := [][]cell{nil}
	for _, title := range []string{"NAME", "DOMAIN", "ADDRESS", "STAGE", "FOR", "HELD UP BY"} {
		rows[0] = append(rows[0], cell{title, style.Dim})
	}
	// Full names are shown only if the short ones would not tell the rows apart.
	uses := map[string]int{}
	for _, m := range members {
		uses[inventory.ShortName(m.Name)]++
	}
	for _, m := range members {
		if short := inventory.ShortName(m.Name); uses[short] == 1 && m.Name != m.Address {
			m.Name = cmp.Or(short, m.Name)
		}
		rows = append(rows, []cell{{text: m.Name}, {text: m.Domain}, {text: m.Address}, {string(m.Stage), m.paint(style)},
			{text: m.Age(s.Time)}, {text: m.Lacks}})
	}
	return rows
}

func (p Progress) paint(style Style) func(string) string {
	switch {
	case p.Joined:
		return style.Good
	case p.Stage == StageOff || p.Stage == StageUnknown:
		return style.Dim
	}
	return style.Warn
}

// batch is the newest of the CSRs of one node that wait for one reason.
type batch struct {
	CSR
	older int
}

// waiting groups the pending CSRs by node, and only counts the superseded ones.
func (s Snapshot) waiting() (groups [][]batch, superseded int) {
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
			groups[len(groups)-1][i].older++
		default:
			if len(groups) == 0 || groups[len(groups)-1][0].Node != c.Node {
				groups = append(groups, nil)
			}
			group := &groups[len(groups)-1]
			at[k], *group = len(*group), append(*group, batch{CSR: c})
		}
	}
	return groups, superseded
}

// Passes reports whether only the approval itself is missing.
func (c CSR) Passes() bool { return c.Reason == string(approver.Approved) }

// Found is the message without its fix.
func (c CSR) Found() string { return strings.TrimSuffix(c.Message, "; "+c.Fix) }

func (s Snapshot) writeBatch(out *screen, b batch) {
	line := b.Kind + " CSR " + b.Name
	if age := (Moment{At: b.Created}).Age(s.Time); age != "" {
		line += ", filed " + age + " ago"
	}
	if b.older > 0 {
		line += fmt.Sprintf(", and %d older", b.older)
	}
	reason, fix := out.Bad(Printable(b.Reason)), b.Fix
	if b.Passes() {
		reason, fix = out.Good("Passes"), FixNotRunning
	}
	out.say("    "+reason+": ", line)
	out.say("      ", b.Found())
	out.fix("      ", fix)
}
