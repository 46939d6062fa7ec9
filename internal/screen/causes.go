package screen

import (
	"slices"

	"github.com/charmbracelet/x/ansi"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// causes has the sentence and the fix for each guest whose cause is a fault.
func (p *page) causes(s snapshot.Snapshot) {
	shown, rest := splitAtLimit(p, byUrgency(s.Stuck()), maxDetails)
	if len(shown) > 0 {
		p.heading("Why they are stuck")
	}
	for _, m := range shown {
		p.say("  ", m.String())
		p.say("    "+p.Bad(snapshot.Printable(string(m.Cause)))+": ", m.Why)
		p.fixWithCommand("    ", m.Fix, m.Command)
	}
	p.more("  ", len(rest))
	p.consoleNote(s)
}

// consoleNote says how to let nodevouch read a console, once for all the guests where that might help.
func (p *page) consoleNote(s snapshot.Snapshot) {
	hosts := s.UnreadConsoles()
	if len(hosts) == 0 {
		return
	}
	text := "a console often shows why a guest has not asked, but for " + hosts[0].Label() + ", " + hosts[0].Console.Unread
	if len(hosts) > 1 {
		text += " (and " + snapshot.Count(len(hosts)-1, "more console") + " cannot be read)"
	}
	p.blank()
	p.say("Note: ", text)
	p.fixWithCommand("  ", hosts[0].Console.Fix, hosts[0].Console.Command)
}

func (p *page) console(c *snapshot.Console) {
	switch {
	case c == nil:
	case c.Unread == "":
		p.field("Console", c.Log)
	default:
		p.field("Console", c.Unread)
		p.fixWithCommand("             ", c.Fix, c.Command)
	}
}

// consoleText is the only place that shows a guest's own words. A bar marks each line, so that none can pass for ours.
func (p *page) consoleText(text snapshot.ConsoleText, m snapshot.HostStatus) {
	const bar = "  | "
	if len(text.Lines) == 0 {
		return
	}
	// A guest that has asked is past whatever kept it from asking.
	isStuck := m.Progress != nil && m.Cause.IsFault() && m.Stage != snapshot.StageClientCSR
	showsError := isStuck && text.Error != ""
	if showsError && !slices.Contains(text.Lines, text.Error) {
		p.heading("The last error on its console")
		p.WriteString(Wrap(text.Error, bar, bar+"  ") + "\n")
	}
	p.heading("The last lines of its console")
	for i, line := range text.Lines {
		if showsError && i == slices.Index(text.Lines, text.Error) {
			p.WriteString(Wrap(line, bar, bar+"  ") + "\n")
		} else {
			p.WriteString(bar + ansi.Truncate(snapshot.Printable(line), Width-len(bar), "…") + "\n")
		}
	}
}
