package screen

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

const noName = "(no valid node name)"

// Status has a row for each host, and then the CSRs that wait.
func Status(s snapshot.Snapshot, style Style) string {
	p := &page{Style: style, now: s.Time}
	p.status(s)
	return p.String()
}

func (p *page) status(s snapshot.Snapshot) {
	title := s.Tally()
	if s.Cluster == "" {
		title = "The cluster cannot be read, so this shows only the " + snapshot.Count(len(s.Hosts), "host")
	}
	p.heading(title + unlessEmpty(" on network %s", list(s.Networks)))
	if members := s.Members(); len(members) > 0 {
		p.blank()
		p.members(members)
	}
	groups, superseded := s.Waiting()
	if len(groups) > 0 {
		p.heading("CSRs that wait")
	}
	for _, group := range groups {
		p.say("  ", cmp.Or(group[0].Node, noName))
		for _, batch := range group {
			p.batch(batch)
		}
	}
	p.superseded(superseded)
	p.problems(s.Problems)
}

func (p *page) superseded(count int) {
	if count > 0 {
		p.blank()
		p.say("", "Not shown: "+snapshot.Count(count, "superseded CSR")+" that nothing needs.")
	}
}

func (p *page) members(members []snapshot.Member) {
	const nameColumn, domainColumn, stageColumn = 0, 1, 3
	rows := [][]string{row("NAME", "DOMAIN", "ADDRESS", "STAGE", "FOR", "HELD UP BY")}
	// Full names are shown only if the short ones would not tell the rows apart.
	uses := lo.CountValuesBy(members, func(m snapshot.Member) string { return snapshot.ShortName(m.Name) })
	for _, m := range members {
		if short := snapshot.ShortName(m.Name); uses[short] == 1 && m.Name != m.Address {
			m.Name = cmp.Or(short, m.Name)
		}
		r := row(m.Name, m.Domain, m.Address, string(m.Stage), m.Age(p.now), m.Lacks)
		r[stageColumn] = p.stageColour(m)(r[stageColumn])
		rows = append(rows, r)
	}
	head, body, _ := strings.Cut(table(rows, nameColumn, domainColumn), "\n")
	p.WriteString(p.Dim(head) + "\n" + body)
}

func (p *page) stageColour(m snapshot.Member) func(string) string {
	switch {
	case m.Joined:
		return p.Good
	case m.Stage == snapshot.StageOff || m.Stage == snapshot.StageUnknown:
		return p.Dim
	}
	return p.Warn
}

func (p *page) batch(b snapshot.Batch) {
	line := b.Kind + " CSR " + b.Name + unlessEmpty(", filed%s", p.ago(b.Created))
	if b.Older > 0 {
		line += fmt.Sprintf(", and %d older", b.Older)
	}
	reason, fix := p.Bad(snapshot.Printable(b.Reason)), b.Fix
	if b.Passes() {
		reason, fix = p.Good("Passes"), snapshot.FixNotRunning
	}
	p.say("    "+reason+": ", line)
	p.say("      ", b.Found())
	p.fix("      ", fix)
}
