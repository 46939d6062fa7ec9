package labs

import (
	"slices"
	"time"
)

// maxFindTime is how long the patterns may take to match before that counts as stuck, as on a dead mount.
const maxFindTime = 90 * time.Second

const findIsStuck = "stuck: the search for kubeconfigs has not ended for over 90 s"

// Labs returns the clusters that the work is done for, by name. Any goroutine may call it.
func (g *Group) Labs() (labs []Lab) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, m := range g.served() {
		labs = append(labs, m.Lab)
	}
	return labs
}

// Problems has what no cluster's own pass can report: a kubeconfig that is skipped, patterns
// that match nothing, and whatever is stuck. Any goroutine may call it.
func (g *Group) Problems() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.hasFound {
		return []string{"the first search for kubeconfigs has not ended"}
	}
	return g.problems()
}

func (g *Group) problems() (lines []string) {
	if !g.hasFound {
		return nil
	}
	wanted := slices.DeleteFunc(slices.Clone(g.found), func(l Lab) bool { return !g.worksFor(l) })
	switch {
	case len(wanted) > 0:
	case g.picked != "":
		lines = append(lines, "no kubeconfig of the cluster "+g.picked+" has been found yet")
	default:
		lines = append(lines, NoMatch(g.cfg.Clusters).Found)
	}
	for _, lab := range wanted {
		m := g.members[lab.Name]
		if hasDaemon := m != nil && m.Kubeconfig == lab.Kubeconfig; lab.Skipped != nil && !hasDaemon {
			lines = append(lines, lab.Problem().WithFix())
		}
	}
	if g.isOver {
		return lines
	}
	if time.Since(g.foundAt) > maxFindTime {
		lines = append(lines, findIsStuck)
	}
	return append(lines, g.stuckLabs()...)
}

func (g *Group) stuckLabs() (lines []string) {
	for _, m := range g.served() {
		if why := m.daemon.Stuck(); why != "" {
			lines = append(lines, m.Name+": "+why)
		}
	}
	return lines
}

// Stuck says why the process should be restarted, or returns "". A restart would interrupt every
// cluster, so it is called for only once none is served any more. Any goroutine may call it.
func (g *Group) Stuck() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	stuck := g.stuckLabs()
	switch {
	case len(stuck) < len(g.served()):
		return ""
	case len(stuck) > 0:
		return stuck[0]
	case time.Since(g.foundAt) > maxFindTime:
		return findIsStuck
	}
	return ""
}
