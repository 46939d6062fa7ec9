package snapshot

import (
	"fmt"
	"slices"
	"strings"
)

// Goal is what `wait` waits for: so many nodes, and these among them.
type Goal struct {
	Nodes int
	Names []string
}

// Has reports whether the node with that name has joined.
func (g Goal) Has(s Snapshot, name string) bool {
	return slices.ContainsFunc(s.Members(), func(m Member) bool {
		// A host name must be the Node's own, and not another that its host has.
		return m.Joined && m.AnswersTo(name) && (sameLabel(m.Node, name) || m.Domain == name || m.Address == name)
	})
}

// Met reports whether the wait is over.
func (g Goal) Met(s Snapshot) bool {
	return s.Joined() >= g.Nodes && !slices.ContainsFunc(g.Names, func(name string) bool { return !g.Has(s, name) })
}

// Concerns reports whether m's progress bears on the goal.
func (g Goal) Concerns(m Member) bool {
	return g.Nodes > 0 || slices.ContainsFunc(g.Names, m.AnswersTo)
}

// Tally says how much of the goal is met.
func (g Goal) Tally(s Snapshot) string {
	var parts []string
	if g.Nodes > 0 {
		parts = append(parts, tally(s.Joined(), g.Nodes, "node"))
	}
	if len(g.Names) > 0 {
		joined := keep(g.Names, func(name string) bool { return g.Has(s, name) })
		parts = append(parts, tally(len(joined), len(g.Names), "named node"))
	}
	return strings.Join(parts, " and ") + " joined"
}

// Facts are lines with no running times, so that a new one is news.
func (g Goal) Facts(s Snapshot) []string {
	facts := slices.Clone(s.Problems)
	if s.Cluster == "" {
		return facts
	}
	for _, m := range keep(s.Members(), g.Concerns) {
		facts = append(facts, fmt.Sprintf("%s: %s%s", m, m.Stage, m.lacking()))
	}
	return append(facts, g.Tally(s))
}
