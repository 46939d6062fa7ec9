// Command bench measures nodevouch on the real lab, against its speed targets.
// docs/performance.md has the method.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/nodevouch/nodevouch/test/bench/figures"
	"github.com/nodevouch/nodevouch/test/lab"
)

type row struct {
	name    string
	measure func(*bench) []figures.Figure
}

// rows has the backlogs late, since they leave the API server with a large heap,
// and last those that leave their domains and Nodes.
var rows = []row{
	{"idle", (*bench).idle},
	{"clusters", (*bench).clusters},
	{"one-serving", (*bench).oneServing},
	{"one-client", (*bench).oneClient},
	{"lease", (*bench).lateLease},
	{"wire", (*bench).wire},
	{"join", (*bench).wholeJoin},
	{"outage", (*bench).outage},
	{"backlog-1k", (*bench).smallBacklog},
	{"backlog-10k", (*bench).largeBacklog},
	{"read", (*bench).cachedRead},
	{"large-one", (*bench).largeOne},
	{"large-idle", (*bench).largeIdle},
	{"backlog-hosts", (*bench).hostsBacklog},
}

type options struct {
	rows        []row
	rounds      int
	waits, size float64
}

const defaultRounds = 3

func parseOptions() (options, error) {
	var o options
	var names []string
	for _, r := range rows {
		names = append(names, r.name)
	}
	pattern := flag.String("run", "", "measure only the rows that match this `regexp`: "+strings.Join(names, ", "))
	flag.IntVar(&o.rounds, "rounds", defaultRounds, "rounds for each row that has rounds")
	flag.Float64Var(&o.waits, "waits", 1, "`factor` on the idle time, the lease's delay and the outage")
	flag.Float64Var(&o.size, "size", 1, "`factor` on the backlogs, the large lab and the domains in a read")
	flag.Parse()
	match, err := regexp.Compile(*pattern)
	if err != nil {
		return o, fmt.Errorf("-run: %w", err)
	}
	o.rows = slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !match.MatchString(r.name) })
	switch {
	case flag.NArg() > 0:
		return o, fmt.Errorf("%q is no flag; choose rows with -run", flag.Arg(0))
	case len(o.rows) == 0:
		return o, fmt.Errorf("-run matches none of %s", strings.Join(names, ", "))
	case o.rounds < 1:
		return o, errors.New("-rounds must be 1 or more")
	case !(o.waits > 0 && o.waits <= 1 && o.size > 0 && o.size <= 1):
		return o, errors.New("-waits and -size must be above 0 and at most 1")
	}
	return o, nil
}

func (o options) wait(full time.Duration) time.Duration {
	return max(time.Second, time.Duration(o.waits*float64(full)).Round(time.Second))
}

func (o options) count(full int) int { return max(1, int(o.size*float64(full))) }

// bench is one run. It stands in for a test in the lab's calls.
type bench struct {
	options
	start time.Time
	lab   *lab.Lab
	admin *rest.RESTClient
	site  site
	fleet fleet
	// smallBacklogPeak is zero until that row has been measured.
	smallBacklogPeak float64
}

func main() {
	if kubeconfig := os.Getenv(limitVar); kubeconfig != "" {
		fmt.Fprintln(os.Stderr, runLimit(kubeconfig))
		os.Exit(1)
	}
	o, err := parseOptions()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	lab.Enter(false)
	b := &bench{options: o, start: time.Now()}
	machine := b.describeMachine()

	b.say("starting the lab")
	b.lab = lab.StartWithProtobuf(b)
	b.lab.DismissSigner()
	b.admin = b.client(b.lab.AdminAccess())
	b.buildSite()

	var all []figures.Figure
	for _, r := range o.rows {
		b.say("%s", r.name)
		measured := r.measure(b)
		for _, f := range measured {
			b.say("  %s: %s", f.Work, f.Unit.Format(f.Value()))
		}
		all = append(all, measured...)
		b.lab.WipeCSRs(b)
	}

	fmt.Printf("\n%s\n\n", machine)
	missed, err := figures.WriteTable(os.Stdout, all)
	b.check(err)
	if o.rounds < defaultRounds || o.waits < 1 || o.size < 1 {
		fmt.Println("\nThis run was scaled down, and the targets are for a full one.")
	}
	if missed > 0 {
		fmt.Printf("\nMissed %d of %d targets.\n", missed, len(all))
		os.Exit(1)
	}
}

func (b *bench) say(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%4.0fs  %s\n", time.Since(b.start).Seconds(), fmt.Sprintf(format, args...))
}

func (b *bench) check(err error) {
	if err != nil {
		b.Fatalf("%v", err)
	}
}

func (*bench) Fatalf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "\nThe benchmark failed: "+format+"\n", args...)
	os.Exit(1)
}

func (*bench) Helper() {}

// Cleanup has nothing to do: a row removes what would disturb the next, and the
// rest ends with the lab's namespaces.
func (*bench) Cleanup(func()) {}
