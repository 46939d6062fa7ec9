package screen

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

const noName = "(no valid node name)"

// These bound a screen. What is past them is counted.
const (
	maxRows    = 30
	maxDetails = 10
	maxPerNode = 4
)

// Status has the problems, a row for each node with those first that need attention,
// and the pending CSRs. Unless all is set, it only counts what does not fit a screen.
func Status(s snapshot.Snapshot, all bool, style Style) string {
	p := &page{Style: style, now: s.Time, all: all}
	p.status(s)
	p.aboutCluster(s)
	lab, _ := s.WithoutOtherMachines()
	first, isHeld := lo.Find(byUrgency(lab.Statuses()), snapshot.HostStatus.HeldUp)
	if isHeld && s.Cluster != "" {
		p.blank()
		name := snapshot.ShellWord(cmp.Or(first.Name, first.Domain)) + flagsFor("", s.Lab)
		more := lo.Ternary(first.Cause == "", "the cause and the fix", "the evidence")
		p.say("", "For "+more+", run: nodevouch explain "+name)
	}
	return p.String()
}

func (p *page) status(s snapshot.Snapshot) {
	lab, otherMachines := s.WithoutOtherMachines()
	title := lab.Tally()
	switch {
	case s.Cluster == "" && len(s.Hosts) == 0 && len(s.Others) > 0:
		title = "The cluster cannot be read, and no machine is known to be its own"
	case s.Cluster == "" && len(s.Hosts) == 0:
		title = "The cluster cannot be read, and no machines were found"
	case s.Cluster == "":
		title = "The cluster cannot be read. These are the machines"
	}
	p.heading(title + unlessEmpty(" on network %s", list(s.Networks)))
	p.problems(s.ProblemLines())
	p.unlinking(s.Nodes)
	if p.all {
		lab, otherMachines = s, 0
	}
	hidden := p.hosts(lab.Statuses())
	if otherMachines > 0 {
		hidden = append(hidden, snapshot.Count(otherMachines, "machine")+" known only from a lease file")
	}
	p.causes(lab)
	p.proofs(s)
	groups, superseded := s.Waiting()
	hidden = append(hidden, p.pending(groups)...)
	if len(hidden) > 0 {
		p.blank()
		p.say("Not shown: ", strings.Join(hidden, "; ")+". Add --all to see them.")
	}
	p.superseded(superseded)
}

// pending writes the pending CSRs, and returns a description of those that did not fit.
func (p *page) pending(groups [][]snapshot.Batch) (hidden []string) {
	if len(groups) > 0 {
		p.heading("Pending certificate requests (CSRs)")
	}
	// Each reason gets its turn before any has a second.
	byReason := lo.PartitionBy(groups, func(group []snapshot.Batch) string { return group[0].Reason })
	shown, rest := splitAtLimit(p, lo.Interleave(byReason...), maxDetails)
	slices.SortFunc(shown, func(a, b []snapshot.Batch) int { return cmp.Compare(a[0].Node, b[0].Node) })
	unshown := slices.Concat(rest...)
	for _, group := range shown {
		p.say("  ", cmp.Or(group[0].Node, noName))
		batches, more := splitAtLimit(p, group, maxPerNode)
		for _, batch := range batches {
			p.batch(batch)
		}
		unshown = append(unshown, more...)
	}
	for _, same := range lo.PartitionBy(unshown, func(b snapshot.Batch) string { return b.Reason }) {
		count := lo.SumBy(same, func(b snapshot.Batch) int { return 1 + b.Older })
		reason := cmp.Or(same[0].Reason, "being checked")
		hidden = append(hidden, fmt.Sprintf("%s (%s)", snapshot.Count(count, "pending CSR"), reason))
	}
	return hidden
}

func (p *page) superseded(count int) {
	if count > 0 {
		p.blank()
		p.say("", "Ignored: "+snapshot.Count(count, "superseded CSR")+" that no node needs any more.")
	}
}

// byUrgency puts first those that are held up, and of them those that have asked to join.
func byUrgency(hosts []snapshot.HostStatus) []snapshot.HostStatus {
	const (
		stuckAfterAsking = iota
		stuckBeforeAsking
		joinedButHeldUp
		spare
		done
	)
	rank := func(h snapshot.HostStatus) int {
		switch {
		case !h.HeldUp():
			return lo.Ternary(h.Joined, done, spare)
		case h.Joined:
			return joinedButHeldUp
		case h.Stage.Before(snapshot.StageClientCSR):
			return stuckBeforeAsking
		}
		return stuckAfterAsking
	}
	return slices.SortedStableFunc(slices.Values(hosts), func(a, b snapshot.HostStatus) int { return rank(a) - rank(b) })
}

// hosts writes the table, and returns a description of the rows that did not fit.
func (p *page) hosts(all []snapshot.HostStatus) (hidden []string) {
	room := maxRows
	if len(all) > maxRows {
		room = min(room, lo.CountBy(all, snapshot.HostStatus.HeldUp))
	}
	shown, rest := splitAtLimit(p, byUrgency(all), room)
	if len(shown) > 0 {
		p.blank()
		p.hostTable(shown)
	}
	state := func(m snapshot.HostStatus) string { return string(m.Stage) + unlessEmpty(", %s", m.HeldUpBy()) }
	for _, same := range lo.PartitionBy(rest, state) {
		hidden = append(hidden, fmt.Sprintf("%s (%s)", snapshot.Count(len(same), "node"), state(same[0])))
	}
	return hidden
}

func (p *page) hostTable(hosts []snapshot.HostStatus) {
	const nameColumn, domainColumn, stageColumn = 0, 1, 3
	rows := [][]string{row("NAME", "DOMAIN", "ADDRESS", "STAGE", "FOR", "HELD UP BY", "DOING")}
	// Full names are shown only if the short ones would not tell the rows apart.
	uses := lo.CountValuesBy(hosts, func(m snapshot.HostStatus) string { return snapshot.ShortName(m.Name) })
	for _, m := range hosts {
		if short := snapshot.ShortName(m.Name); uses[short] == 1 && m.Name != m.Address {
			m.Name = cmp.Or(short, m.Name)
		}
		r := row(m.Name, m.Domain, m.Address, string(m.Stage), m.Age(p.now), m.HeldUpBy(), m.Doing)
		r[stageColumn] = p.stageColour(m)(r[stageColumn])
		rows = append(rows, r)
	}
	if !slices.ContainsFunc(hosts, func(m snapshot.HostStatus) bool { return m.Doing != "" }) {
		rows = lo.Map(rows, func(r []string, _ int) []string { return lo.DropRight(r, 1) })
	}
	head, body, _ := strings.Cut(table(rows, nameColumn, domainColumn), "\n")
	p.WriteString(p.Dim(head) + "\n" + body)
}

func (p *page) stageColour(m snapshot.HostStatus) func(string) string {
	switch {
	case m.Joined:
		return p.Good
	case m.Cause.IsFault():
		return p.Bad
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
	reason, fix, command := p.Bad(snapshot.Printable(b.Reason)), b.Fix, b.Command
	switch {
	case b.Passes():
		reason, fix, command = p.Good("Passes"), snapshot.FixNotRunning, ""
	case b.IsBeingChecked():
		reason = "Being checked"
	}
	p.say("    "+reason+": ", line)
	p.say("      ", b.Found)
	p.fixWithCommand("      ", fix, command)
}

// unlinking has the command that repairs each wrong link.
func (p *page) unlinking(nodes []snapshot.Node) {
	for _, n := range nodes {
		if n.WrongLink != nil {
			p.heading("To unlink " + n.Name)
			p.WriteString(WrapCommand(snapshot.Printable(n.WrongLink.Command), "  ") + "\n")
		}
	}
}
