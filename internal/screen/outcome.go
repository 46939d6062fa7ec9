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
	out := &page{Style: style}
	if g.Met(s) {
		out.say(style.Good("Done:")+" ", g.Tally(s))
		return out.out.String()
	}
	end, tally := "Timed out:", g.Tally(s)
	if interrupted {
		end = "Interrupted:"
	}
	if s.Cluster == "" {
		tally = "the cluster cannot be read"
	}
	out.say(style.Bad(end)+" ", tally)
	if s.Joined() >= g.Nodes {
		g.Nodes = 0
	}
	members := s.Members()
	for _, m := range members {
		if !m.Joined && g.Concerns(m) {
			writeMissing(s, out, m)
		}
	}
	for _, name := range g.Names {
		switch at := slices.IndexFunc(members, func(m snapshot.Member) bool { return m.AnswersTo(name) }); {
		case at < 0:
			out.say("  ", name+": no host or Node has that name")
			writeNearMisses(out, s.NearMisses(name), "    ")
		case members[at].Joined && !g.Has(s, name):
			out.say("  ", fmt.Sprintf("%s: its host has joined, but as %s", name, members[at]))
		}
	}
	if lacking := g.Nodes - len(members); lacking > 0 {
		out.say("  ", fmt.Sprintf("%d more: there is no further host on network %s, and no further Node",
			lacking, cmp.Or(strings.Join(s.Networks, ", "), "(none)")))
	}
	groups, _ := s.Waiting()
	for _, group := range groups {
		// A CSR that is no member's may be the missing node's, under another name.
		if node := group[0].Node; !slices.ContainsFunc(members, func(m snapshot.Member) bool { return m.AnswersTo(node) || strings.HasPrefix(m.Why, group[0].Name+" ") }) {
			out.say("  ", cmp.Or(node, "(no valid node name)")+" is no host's name, and has a CSR that waits")
			writeBatch(s, out, group[0])
		}
	}
	out.problems(s.Problems)
	return out.out.String()
}
