package snapshot

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// Goal is what `wait` waits for: so many nodes, and these among them.
type Goal struct {
	Nodes int
	Names []string
	// Proven is set if the snapshots are to be those of [Snapshot.OnlyProven].
	Proven bool
}

// Has reports whether the node with that name has joined. It has not while a host
// of that name is missing: the Node is then another machine.
func (g Goal) Has(s Snapshot, name string) bool {
	named := keep(s.Statuses(), func(m HostStatus) bool { return m.AnswersTo(name) })
	missing := func(m HostStatus) bool { return m.isHost && !m.Joined }
	return !slices.ContainsFunc(named, missing) && slices.ContainsFunc(named, func(m HostStatus) bool {
		// A host name must be the Node's own, and not another that its host has.
		isItsOwn := sameLabel(m.Node, name) || name == m.Domain || name == m.Address
		return m.Joined && isItsOwn
	})
}

// Met reports whether the wait is over.
func (g Goal) Met(s Snapshot) bool {
	return s.Joined() >= g.Nodes && !slices.ContainsFunc(g.Names, func(name string) bool { return !g.Has(s, name) })
}

// concerned returns the hosts and Nodes whose progress bears on the goal.
func (g Goal) concerned(s Snapshot) []HostStatus {
	if g.Nodes > 0 && len(g.Names) == 0 {
		s, _ = s.WithoutOtherMachines()
	}
	return keep(s.Statuses(), func(m HostStatus) bool { return g.Nodes > 0 || slices.ContainsFunc(g.Names, m.AnswersTo) })
}

// Missing returns the hosts and Nodes that the goal waits for.
func (g Goal) Missing(s Snapshot) []HostStatus {
	return keep(g.concerned(s), func(m HostStatus) bool { return !m.Joined })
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
	return strings.Join(parts, " and ") + lo.Ternary(g.Proven, " joined and proven", " joined")
}

// Update is a line that `wait` prints once, however often it sees a line with that key.
type Update struct{ Key, Text string }

// Updates says how things stand for the goal, in lines whose keys have no running times.
func (g Goal) Updates(s Snapshot) []Update {
	updates := each(s.Problems, func(p Problem) Update { return Update{Key: p.Key(), Text: p.String()} })
	if s.Cluster == "" {
		return updates
	}
	for _, m := range g.concerned(s) {
		updates = append(updates, m.update())
	}
	return append(updates, Update{Key: g.Tally(s), Text: g.Tally(s)})
}

func (m HostStatus) update() Update {
	line := fmt.Sprintf("%s: %s%s", m, m.Stage, m.lacking())
	switch {
	case m.Cause.IsFault():
		return Update{Key: line, Text: line + ": " + m.Why}
	case m.Cause == CauseInstalling:
		return Update{Key: line, Text: line + ": " + m.Doing}
	}
	return Update{Key: line, Text: line}
}
