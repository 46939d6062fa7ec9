// Package doctor finds the faults of a set-up, and a fix for each. [Gather] does all the
// reading, and [Diagnose] decides from the [Facts] alone.
package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// resultVersion changes when the JSON can no longer be read as before.
const resultVersion = 1

// Facts is what was read of a set-up.
type Facts struct {
	Now       time.Time
	Options   inventory.Options
	Sources   []inventory.Records
	Inventory *inventory.Inventory
	// Resolver and Probe say who may be asked, and QueryStatuses how that went.
	Resolver, Probe bool
	QueryStatuses   map[inventory.Query]inventory.QueryStatus

	// Guests is what `nodevouch status` would show. It is zero if that could not be had in time.
	Guests snapshot.Snapshot

	Cluster ClusterFacts
	// Management is nil unless the Machines are in a cluster of their own.
	Management *ClusterFacts
	// NodesKnown is set if the inventory rests on the cluster's Nodes.
	NodesKnown bool
	// NodesErr and MachinesErr are why run could not read something of each kind.
	NodesErr, MachinesErr error
}

// Status is the outcome of a check.
type Status string

// The outcomes of a check.
const (
	OK Status = "ok"
	// Warning is for what may be meant, may pass by itself, or only costs time.
	Warning Status = "warning"
	// Fault is for what keeps a node from joining, or nodevouch from its work.
	Fault Status = "fault"
	// Skipped is for a check that an earlier fault made impossible.
	Skipped Status = "skipped"
)

// Check is one result. A check that finds several things gives several.
type Check struct {
	Group   string `json:"group"`
	Name    string `json:"name"`
	Status  Status `json:"status"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
	// Command is for a shell. The reader fills in its words in capitals.
	Command string `json:"command"`
}

// Result is every check, in the order in which to fix them.
type Result struct {
	Version  int     `json:"version"`
	Checks   []Check `json:"checks"`
	Faults   int     `json:"faults"`
	Warnings int     `json:"warnings"`
	Skipped  int     `json:"skipped"`
}

// Diagnose makes every check.
func Diagnose(f Facts) Result {
	r := Result{Version: resultVersion}
	checkHosts(group{&r, "hosts", new(string)}, f)
	readErr := f.NodesErr
	if f.Management == nil {
		readErr = cmp.Or(readErr, f.MachinesErr)
	}
	checkCluster(group{&r, "cluster", new(string)}, f, f.Cluster, readErr)
	if f.Management != nil {
		checkCluster(group{&r, "management", new(string)}, f, *f.Management, f.MachinesErr)
	}
	return r
}

// group adds checks to a result.
type group struct {
	result *Result
	name   string
	// skipReason is why its further checks cannot be made, or empty.
	skipReason *string
}

func (g group) add(name string, checks ...Check) {
	for _, c := range checks {
		c.Group, c.Name = g.name, name
		for _, text := range []*string{&c.Message, &c.Fix, &c.Command} {
			*text = snapshot.Printable(*text)
		}
		g.result.Checks = append(g.result.Checks, c)
		switch c.Status {
		case Fault:
			g.result.Faults++
		case Warning:
			g.result.Warnings++
		case Skipped:
			g.result.Skipped++
		}
	}
}

// check makes a check unless the group is being skipped, and reports whether it found a fault.
func (g group) check(name string, decide func() []Check) bool {
	if *g.skipReason != "" {
		g.add(name, skipped(*g.skipReason).asList()...)
		return false
	}
	checks := decide()
	g.add(name, checks...)
	return slices.ContainsFunc(checks, func(c Check) bool { return c.Status == Fault })
}

// gate is a check whose fault makes the group skip all that follow, for that reason.
func (g group) gate(name, skipReason string, decide func() []Check) {
	if g.check(name, decide) {
		*g.skipReason = skipReason
	}
}

// unless returns a copy of the group that also skips its checks for this reason, if it is not empty.
func (g group) unless(skipReason string) group {
	g.skipReason = new(cmp.Or(*g.skipReason, skipReason))
	return g
}

func ok(format string, args ...any) Check {
	return Check{Status: OK, Message: fmt.Sprintf(format, args...)}
}

func warning(format string, args ...any) Check {
	return Check{Status: Warning, Message: fmt.Sprintf(format, args...)}
}

func fault(format string, args ...any) Check {
	return Check{Status: Fault, Message: fmt.Sprintf(format, args...)}
}

func skipped(skipReason string) Check {
	return Check{Status: Skipped, Message: "not checked, because " + skipReason}
}

func (c Check) fix(format string, args ...any) Check {
	c.Fix = fmt.Sprintf(format, args...)
	return c
}

// command sets one whose words are quoted already.
func (c Check) command(text string) Check {
	c.Command = text
	return c
}

// run sets the command. Each %s in it becomes one word, whatever it holds.
func (c Check) run(format string, words ...string) Check {
	quoted := make([]any, len(words))
	for i, word := range words {
		quoted[i] = snapshot.ShellWord(word)
	}
	c.Command = fmt.Sprintf(format, quoted...)
	return c
}

// withFixOf takes the fix of a problem.
func (c Check) withFixOf(p inventory.Problem) Check {
	c.Fix, c.Command = p.Fix, p.Command
	return c
}

// problemIn returns the problem that an error wraps, or a zero one.
func problemIn(err error) inventory.Problem {
	p, _ := errors.AsType[inventory.Problem](err)
	return p
}

// faultIf makes a fault of a warning.
func (c Check) faultIf(harmful bool) Check {
	if harmful {
		c.Status = Fault
	}
	return c
}

func (c Check) asList() []Check { return []Check{c} }

// orElse returns the results with the faults first or, if there are none, c.
func orElse(results []Check, c Check) []Check {
	if len(results) == 0 {
		return c.asList()
	}
	rank := map[Status]int{Fault: -1}
	slices.SortStableFunc(results, func(a, b Check) int { return rank[a.Status] - rank[b.Status] })
	return results
}

// maxListed is how many things of a kind one message names.
const maxListed = 5

// list gives "a, b and c".
func list(items []string) string {
	if len(items) > maxListed+1 {
		items = append(items[:maxListed:maxListed], fmt.Sprint(len(items)-maxListed, " more"))
	}
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
	return strings.Join(items, "")
}

func isOrAre(n int) string {
	if n == 1 {
		return " is"
	}
	return " are"
}

const day = 24 * time.Hour

// span rounds, where snapshot.Span cuts off: a clock that is 179 s ahead is 3 min ahead.
func span(d time.Duration) string {
	d = d.Abs()
	switch {
	case d >= 2*day:
		return snapshot.Count(int(d.Round(day)/day), "day")
	case d >= 3*time.Hour:
		d = d.Round(time.Hour)
	case d >= 2*time.Minute:
		d = d.Round(time.Minute)
	}
	return snapshot.Span(d)
}

func date(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 MST") }
