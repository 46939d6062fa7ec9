package simulation

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/metal3"
)

const (
	defaultSeed = 1
	defaultLabs = 1200
)

var (
	firstSeed = flag.Uint64("seed", defaultSeed, "the seed of the first lab")
	labs      = flag.Int("labs", defaultLabs, "how many labs to run")
	// With a rule taken out, a case that no lab reaches any more must not pass for a fault that was found.
	untilFault = flag.Bool("until-fault", false, "stop at the first fault, and do not require that every case is reached")
)

// Each host and each step of a run is a part, numbered from these.
const (
	hostPart = 100
	stepPart = 200
	maxSteps = 6
)

// omitted has the parts that are left out of a run, to make a failing one smaller.
type omitted map[int]bool

// run plays the lab of a seed until its first fault.
func run(seed uint64, without omitted, counts counters, keepsAccount bool) *lab {
	l := newLab(seed, without, counts)
	if l.keepsAccount = keepsAccount; keepsAccount {
		l.describe()
	}
	l.heirAsksFirst(newDice(seed, 5))
	for i := range 1 + newDice(seed, 3).IntN(maxSteps) {
		if !without[stepPart+i] && l.fault == nil {
			l.step(newDice(seed, stepPart+i))
		}
	}
	if l.fault == nil {
		l.checkHonestNodes()
	}
	return l
}

// shortestAccount leaves out each step and host that a kind of fault does not need, and tells the run that remains.
func shortestAccount(seed uint64, kind string) string {
	var parts []int
	for i := range maxSteps {
		parts = append(parts, stepPart+i)
	}
	for i := 1; i < maxHosts; i++ {
		parts = append(parts, hostPart+i)
	}
	without := omitted{}
	for _, part := range slices.Concat(parts, parts) {
		if !without[part] {
			without[part] = true
			f := run(seed, without, counters{}, false).fault
			without[part] = f != nil && f.kind == kind
		}
	}
	l := run(seed, without, counters{}, true)
	return "  " + strings.Join(append(slices.Compact(l.account), "FAULT: "+l.fault.detail), "\n  ")
}

// checkArguments refuses a command line that would pass without running the labs that were meant.
func checkArguments(labs int, stray []string) error {
	if len(stray) > 0 {
		return fmt.Errorf("unexpected arguments %q", stray)
	}
	if labs < 1 {
		return fmt.Errorf("-labs is %d, and must be at least 1", labs)
	}
	return nil
}

func TestCheckArguments(t *testing.T) {
	for _, c := range []struct {
		labs  int
		stray []string
		valid bool
	}{{1, nil, true}, {0, nil, false}, {-1, nil, false}, {1, []string{"2"}, false}} {
		if err := checkArguments(c.labs, c.stray); (err == nil) != c.valid {
			t.Errorf("checkArguments(%d, %q) = %v", c.labs, c.stray, err)
		}
	}
}

func TestSimulation(t *testing.T) {
	if err := checkArguments(*labs, flag.Args()); err != nil {
		t.Fatal(err)
	}
	counts, failedLabs := counters{}, counters{}
	for i := range *labs {
		seed := *firstSeed + uint64(i)
		f := run(seed, nil, counts, false).fault
		if f == nil {
			continue
		}
		if failedLabs.add(f.kind); failedLabs[f.kind] == 1 {
			t.Errorf("lab %d: %s\nTo repeat it: go test ./test/simulation -seed %d -labs 1\n%s",
				seed, f.kind, seed, shortestAccount(seed, f.kind))
		}
		if *untilFault {
			return
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(failedLabs)) {
		t.Logf("%6d labs: %s", failedLabs[kind], kind)
	}
	if t.Failed() {
		return
	}
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%7d %s", counts[what], what)
	}
	// Other labs may lack a rare case by chance.
	if *firstSeed == defaultSeed && *labs >= defaultLabs && !*untilFault {
		requireEnough(t, counts)
	}
}

// requireEnough fails if the labs have stopped reaching something, since no check could then fail on it.
func requireEnough(t *testing.T, counts counters) {
	t.Helper()
	least := map[string]int{
		"a source fails":                                500,
		"a host is renamed":                             20,
		"a name that nodevouch wrote is removed":        5,
		"an address is reused":                          5,
		"an attacker's client CSR is approved":          100,
		"an attacker's serving CSR is approved":         100,
		"an honest client CSR is denied":                20,
		"an honest client CSR is approved":              500,
		"an honest serving CSR is approved":             1000,
		"a " + metal3.KindBareMetalHost + " is written": 300,
		"a " + metal3.KindMachine + " is written":       300,
		"an inspected entry is removed":                 50,
		"the advice is to delete a Node":                1,
		"the advice is to give a name or an address":    100,
	}
	for _, m := range allMoves {
		least[string(m)] = 20
	}
	for _, l := range allLimits {
		least[string(l)] = 1
	}
	for _, s := range []style{reserved, stated, hostsFile, leased, anonymous, domainNamed, derived, static, staticInDNS} {
		least["an honest node gets in: "+string(s)] = 20
	}
	for _, r := range []approver.Reason{
		approver.WrongRequester, approver.StaleEvidence, approver.UnknownHost, approver.HostOff, approver.NodeAlive,
		approver.HostNotReady, approver.IdentityMismatch, approver.ForeignName, approver.ForeignAddress,
		approver.NoKubelet, approver.AskAgain, approver.Contested,
	} {
		least["verdict "+string(r)] = 20
	}
	for what, n := range least {
		if counts[what] < n {
			t.Errorf("%q happened %d times, want at least %d", what, counts[what], n)
		}
	}
}

func TestMovesAndLimitsAreThoseOfThePage(t *testing.T) {
	page, err := os.ReadFile("../../docs/security.md")
	if err != nil {
		t.Fatal(err)
	}
	if got := listedUnder[move](page, "What the four parties can do"); !slices.Equal(got, allMoves) {
		t.Errorf("the page lists the moves\n%q\nand the simulation makes\n%q", got, allMoves)
	}
	if got := listedUnder[limit](page, "What they can still get"); !slices.Equal(got, allLimits) {
		t.Errorf("the page admits\n%q\nand the simulation tolerates\n%q", got, allLimits)
	}
}

// listedUnder returns the words in bold that start each item in a section of the page.
func listedUnder[T ~string](page []byte, heading string) (items []T) {
	_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, match := range regexp.MustCompile(`(?m)^- \*\*(.+?)\.\*\*`).FindAllStringSubmatch(section, -1) {
		items = append(items, T(match[1]))
	}
	return items
}
