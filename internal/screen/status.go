package screen

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// Status has a row for each host, and then the CSRs that wait.
func Status(s snapshot.Snapshot, style Style) string {
	out := &page{Style: style}
	status(s, out)
	return out.out.String()
}

func status(s snapshot.Snapshot, out *page) {
	title := s.Tally()
	if s.Cluster == "" {
		title = "The cluster cannot be read, so this shows only the " + snapshot.Count(len(s.Hosts), "host")
	}
	if len(s.Networks) > 0 {
		title += " on network " + strings.Join(s.Networks, ", ")
	}
	out.heading(title)
	if members := s.Members(); len(members) > 0 {
		out.blank()
		out.table(rows(s, members, out.Style), 0, 1)
	}
	groups, superseded := s.Waiting()
	if len(groups) > 0 {
		out.heading("CSRs that wait")
	}
	for _, group := range groups {
		out.say("  ", cmp.Or(group[0].Node, "(no valid node name)"))
		for _, batch := range group {
			writeBatch(s, out, batch)
		}
	}
	if superseded > 0 {
		out.blank()
		out.say("", fmt.Sprintf("Not shown: %s that nothing needs.", snapshot.Count(superseded, "superseded CSR")))
	}
	out.problems(s.Problems)
}

func rows(s snapshot.Snapshot, members []snapshot.Member, style Style) [][]cell {
	rows := [][]cell{nil}
	for _, title := range []string{"NAME", "DOMAIN", "ADDRESS", "STAGE", "FOR", "HELD UP BY"} {
		rows[0] = append(rows[0], cell{title, style.Dim})
	}
	// Full names are shown only if the short ones would not tell the rows apart.
	uses := map[string]int{}
	for _, m := range members {
		uses[snapshot.ShortName(m.Name)]++
	}
	for _, m := range members {
		if short := snapshot.ShortName(m.Name); uses[short] == 1 && m.Name != m.Address {
			m.Name = cmp.Or(short, m.Name)
		}
		rows = append(rows, []cell{{text: m.Name}, {text: m.Domain}, {text: m.Address}, {string(m.Stage), stageColour(m, style)},
			{text: m.Age(s.Time)}, {text: m.Lacks}})
	}
	return rows
}

func stageColour(p snapshot.Member, style Style) func(string) string {
	switch {
	case p.Joined:
		return style.Good
	case p.Stage == snapshot.StageOff || p.Stage == snapshot.StageUnknown:
		return style.Dim
	}
	return style.Warn
}

func writeBatch(s snapshot.Snapshot, out *page, b snapshot.Batch) {
	line := b.Kind + " CSR " + b.Name
	if age := (snapshot.Moment{At: b.Created}).Age(s.Time); age != "" {
		line += ", filed " + age + " ago"
	}
	if b.Older > 0 {
		line += fmt.Sprintf(", and %d older", b.Older)
	}
	reason, fix := out.Bad(snapshot.Printable(b.Reason)), b.Fix
	if b.Passes() {
		reason, fix = out.Good("Passes"), snapshot.FixNotRunning
	}
	out.say("    "+reason+": ", line)
	out.say("      ", b.Found())
	out.fix("      ", fix)
}
