package screen

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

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
	members := s.Members()
	for _, m := range s.Missing() {
		if g.Concerns(m) {
			p.missing(m)
		}
	}
	for _, name := range g.Names {
		at := slices.IndexFunc(members, func(m snapshot.Member) bool { return m.AnswersTo(name) })
		switch {
		case at < 0:
			p.say("  ", name+": no host or Node has that name")
			p.nearMisses(s.NearMisses(name), "    ")
		case members[at].Joined && !g.Has(s, name):
			p.say("  ", fmt.Sprintf("%s: its host has joined, but as %s", name, members[at]))
		}
	}
	if lacking := g.Nodes - len(members); lacking > 0 {
		p.say("  ", fmt.Sprintf("%d more: there is no further host on network %s, and no further Node",
			lacking, cmp.Or(list(s.Networks), "(none)")))
	}
	groups, _ := s.Waiting()
	for _, group := range groups {
		// A CSR that is no member's may be the missing node's, under another name.
		csr := group[0]
		owns := func(m snapshot.Member) bool { return m.AnswersTo(csr.Node) || strings.HasPrefix(m.Why, csr.Name+" ") }
		if !slices.ContainsFunc(members, owns) {
			p.say("  ", cmp.Or(csr.Node, noName)+" is no host's name, and has a CSR that waits")
			p.batch(csr)
		}
	}
	p.problems(s.Problems)
	return p.String()
}
