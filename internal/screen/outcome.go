package screen

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// Outcome says that the goal is met, or where each missing node is stuck.
func Outcome(s snapshot.Snapshot, g snapshot.Goal, interrupted bool, style Style) string {
	p := &page{Style: style, now: s.Time}
	if g.Met(s) {
		p.say(style.Good("Done:")+" ", g.Tally(s))
		return p.String()
	}
	end, tally := "Timed out:", g.Tally(s)
	if interrupted {
		end = "Interrupted:"
	}
	if s.Cluster == "" {
		tally = "the cluster cannot be read"
	}
	p.say(style.Bad(end)+" ", tally)
	if s.Joined() >= g.Nodes {
		g.Nodes = 0
	}
	hosts := s.Statuses()
	missing, rest := splitAtLimit(p, byUrgency(g.Missing(s)), maxRows)
	for _, m := range missing {
		p.missing(m)
	}
	p.more("  ", len(rest))
	for _, name := range g.Names {
		at := slices.IndexFunc(hosts, func(m snapshot.HostStatus) bool { return m.AnswersTo(name) })
		switch {
		case at < 0:
			p.say("  ", name+": no machine or Node has that name")
			p.nearMisses(s.NearMisses(name), "    ")
		case hosts[at].Joined && !g.Has(s, name):
			p.say("  ", fmt.Sprintf("%s: a machine of that name has joined, but as %s", name, hosts[at]))
		}
	}
	if lacking := g.Nodes - len(hosts); lacking > 0 && s.Cluster != "" {
		p.say("  ", fmt.Sprintf("%d more: not found, neither as a machine on network %s nor as a Node",
			lacking, cmp.Or(list(s.Networks), "(none)")))
	}
	// A CSR that is no host's may be the missing node's, under another name.
	unmatched, further := splitAtLimit(p, s.UnmatchedCSRs(), maxDetails)
	for _, csr := range unmatched {
		p.say("  ", cmp.Or(csr.Node, noName)+" has asked for a certificate, but no machine has that name")
		p.batch(csr)
	}
	p.more("  ", len(further))
	p.consoleNote(s)
	p.problems(s.ProblemLines())
	return p.String()
}

func (p *page) missing(m snapshot.HostStatus) {
	p.WriteString(Wrap(m.String()+": "+m.Sentence(p.now)+unlessEmpty(" (%s)", m.Doing), "  ", "    ") + "\n")
	p.fixWithCommand("    ", m.Fix, m.Command)
}
