package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Goal is what `wait` waits for: so many nodes, and these among them.
type Goal struct {
	Nodes int
	Names []string
}

func (g Goal) has(s Snapshot, name string) bool {
	return slices.ContainsFunc(s.Members(), func(m Member) bool {
		// A host name must be the Node's own, and not another that its host has.
		return m.Joined && m.AnswersTo(name) && (sameLabel(m.Node, name) || m.Domain == name || m.Address == name)
	})
}

// Met reports whether the wait is over.
func (g Goal) Met(s Snapshot) bool {
	return s.Joined() >= g.Nodes && !slices.ContainsFunc(g.Names, func(name string) bool { return !g.has(s, name) })
}

// concerns reports whether m's progress bears on the goal.
func (g Goal) concerns(m Member) bool {
	return g.Nodes > 0 || slices.ContainsFunc(g.Names, m.AnswersTo)
}

func (g Goal) tally(s Snapshot) string {
	var parts []string
	if g.Nodes > 0 {
		parts = append(parts, fmt.Sprintf("%d of %s", s.Joined(), Count(g.Nodes, "node")))
	}
	if len(g.Names) > 0 {
		joined := slices.DeleteFunc(slices.Clone(g.Names), func(name string) bool { return !g.has(s, name) })
		parts = append(parts, fmt.Sprintf("%d of %s", len(joined), Count(len(g.Names), "named node")))
	}
	return strings.Join(parts, " and ") + " joined"
}

// Facts are lines with no running times, so that a new one is news.
func (g Goal) Facts(s Snapshot) []string {
	facts := slices.Clone(s.Problems)
	for _, m := range s.Members() {
		if fact := fmt.Sprintf("%s: %s", m, m.Stage); g.concerns(m) && s.Cluster != "" {
			if m.Lacks != "" {
				fact += " (" + m.Lacks + ")"
			}
			facts = append(facts, fact)
		}
	}
	if s.Cluster != "" {
		facts = append(facts, g.tally(s))
	}
	return facts
}

// WriteOutcome says that the goal is met, or where each missing node is stuck.
func (g Goal) WriteOutcome(w io.Writer, s Snapshot, interrupted bool, style Style) error {
	out := &screen{Style: style}
	if g.Met(s) {
		out.say(style.Good("Done:")+" ", g.tally(s))
		return out.writeTo(w)
	}
	end, tally := "Timed out:", g.tally(s)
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
		if !m.Joined && g.concerns(m) {
			s.writeMissing(out, m)
		}
	}
	for _, name := range g.Names {
		switch at := slices.IndexFunc(members, func(m Member) bool { return m.AnswersTo(name) }); {
		case at < 0:
			out.say("  ", name+": no host or Node has that name")
			s.writeNearMisses(out, name, "    ")
		case members[at].Joined && !g.has(s, name):
			out.say("  ", fmt.Sprintf("%s: its host has joined, but as %s", name, members[at]))
		}
	}
	if lacking := g.Nodes - len(members); lacking > 0 {
		out.say("  ", fmt.Sprintf("%d more: there is no further host on network %s, and no further Node",
			lacking, cmp.Or(strings.Join(s.Networks, ", "), "(none)")))
	}
	groups, _ := s.waiting()
	for _, group := range groups {
		// A CSR that is no member's may be the missing node's, under another name.
		if node := group[0].Node; !slices.ContainsFunc(members, func(m Member) bool { return m.AnswersTo(node) || strings.HasPrefix(m.Why, group[0].Name+" ") }) {
			out.say("  ", cmp.Or(node, "(no valid node name)")+" is no host's name, and has a CSR that waits")
			s.writeBatch(out, group[0])
		}
	}
	out.problems(s.Problems)
	return out.writeTo(w)
}
