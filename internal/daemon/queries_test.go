package daemon

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/hypervisor/probe"
	"github.com/nodevouch/nodevouch/internal/publish"
	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/test/fixture"
)

// fakeProber has a result only when a test gives it one.
type fakeProber struct {
	mu         sync.Mutex
	found      inventory.Probes
	statuses   inventory.QueryStatuses
	needs      probe.Needs
	forPatches []inventory.Query
}

func (*fakeProber) Run(context.Context, func()) {}

func (f *fakeProber) Ask(needs probe.Needs) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.needs = needs
	return slices.ContainsFunc(needs.CSRs, func(csr probe.CSR) bool { return !probe.HaveEnded(csr.Queries, f.statuses) })
}

func (f *fakeProber) AskForPatches(queries []inventory.Query) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.forPatches = queries
}

func (f *fakeProber) Read() (inventory.Records, inventory.QueryStatuses) {
	f.mu.Lock()
	defer f.mu.Unlock()
	statuses := inventory.QueryStatuses{}
	maps.Copy(statuses, f.statuses)
	return inventory.Records{Kind: inventory.Probed, Probes: new(f.found)}, statuses
}

func (f *fakeProber) ReadAfresh() (inventory.Records, inventory.QueryStatuses) { return f.Read() }

func (f *fakeProber) answer(q inventory.Query, status inventory.QueryStatus, ips ...string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.statuses = inventory.QueryStatuses{q: status}
	f.found.Results = []inventory.Result{{Query: q, Addrs: fixture.Addrs(ips...)}}
}

func (f *fakeProber) asked() probe.Needs {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.needs
}

var lookupOfW = inventory.Query{Kind: inventory.AddressesOf, Name: "w.home.test"}

func (w *world) logged(text string) (count int) {
	for _, entry := range w.log.AllEntries() {
		if strings.Contains(entry.Message, text) {
			count++
		}
	}
	return count
}

func TestAnOldAnswerIsAskedForAgainInSilence(t *testing.T) {
	inWorld(t, func(w *world) {
		const name = "w.home.test"
		w.prober.found.AsksDNS = true
		w.VM("vm_", fixture.Home).Reserve("", "192.0.2.10")
		w.prober.answer(lookupOfW, inventory.QueryStatus{}, "192.0.2.10")
		w.start()
		w.change(func() { w.pending = append(w.pending, newCSR("csr", name, time.Now())) })
		time.Sleep(5 * time.Second)
		asked := w.prober.asked().CSRs[0]
		urgent := asked.WouldPass && slices.Contains(asked.Queries, lookupOfW)
		w.quietly(func() {
			if len(w.approved) > 0 || !urgent || w.logged("left pending") > 0 {
				t.Errorf("approved %v, urgent %v, logged %d lines", w.approved, urgent, w.logged("left pending"))
			}
		})
		w.change(func() { w.prober.answer(lookupOfW, inventory.QueryStatus{Fresh: true}, "192.0.2.10") })
		if len(w.approved) != 1 {
			t.Error("a fresh answer did not do")
		}
	})
}

func TestAResultThatNeverComesIsLogged(t *testing.T) {
	inWorld(t, func(w *world) {
		w.prober.found.AsksDNS = true
		w.pending = append(w.pending, newCSR("csr", "w", time.Now()))
		w.start()
		time.Sleep(probe.MaxWait + time.Second)
		w.quietly(func() {
			if w.reasons["csr"] != approver.UnknownHost || w.logged("the resolver is being asked") != 1 {
				t.Errorf("the Event has %q, and the log %d lines", w.reasons["csr"], w.logged("being asked"))
			}
		})
	})
}

// firstSnapshot returns how long a screen takes over its first snapshot, or zero if it has none in time.
func (w *world) firstSnapshot(timeout, proofWait time.Duration) (s snapshot.Snapshot, took time.Duration) {
	ctx, cancel := context.WithTimeout(w.t.Context(), timeout)
	defer cancel()
	started := time.Now()
	_ = w.daemon.showPasses(ctx, pass.proofInput, proofWait, func(shown snapshot.Snapshot) bool {
		s, took = shown, time.Since(started)
		return false
	})
	return s, took
}

func TestAScreenWaitsForAResultOnlyWithinItsTimeout(t *testing.T) {
	waits := map[time.Duration]time.Duration{4200 * time.Millisecond: 3 * second, time.Hour: probe.MaxWait}
	for timeout, want := range waits {
		inWorld(t, func(w *world) {
			w.prober.found.AsksDNS = true
			w.pending = append(w.pending, newCSR("csr", "w", time.Now()))
			if s, took := w.firstSnapshot(timeout, 0); took != want || len(s.CSRs) != 1 || !s.LacksResults {
				t.Errorf("with %s, it showed %d CSRs after %s, and lacks results: %t", timeout, len(s.CSRs), took, s.LacksResults)
			}
		})
	}
}

func TestAScreenWaitsForAResultFromItsFirstPass(t *testing.T) {
	inWorld(t, func(w *world) {
		w.daemon.others = &lateCluster{}
		w.prober.found.AsksDNS = true
		w.pending = append(w.pending, newCSR("csr", "w", time.Now()))
		if _, took := w.firstSnapshot(time.Hour, 0); took != second+probe.MaxWait {
			t.Errorf("after waiting a second for another cluster, it took %s in all", took)
		}
	})
}

func TestAKubeletThatSettlesIsNoLackingResult(t *testing.T) {
	inWorld(t, func(w *world) {
		w.waitingKubelet()
		w.prober.statuses[w.prober.found.Results[0].Query] = inventory.QueryStatus{
			Fresh: true, At: time.Now(), Since: time.Now(),
		}
		w.asks("own")
		s, _ := w.firstSnapshot(4200*time.Millisecond, 0)
		if len(s.CSRs) != 1 || s.CSRs[0].Reason != string(approver.Settling) || s.LacksResults {
			t.Errorf("it shows %+v, and lacks results: %t", s.CSRs, s.LacksResults)
		}
	})
}

func TestOnlyAScreenAsksForWhatOnlyItShows(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start()
		if w.prober.asked().ForScreen {
			t.Error("run asks for it")
		}
	})
	inWorld(t, func(w *world) {
		if s, _ := w.firstSnapshot(time.Minute, 0); !w.prober.asked().ForScreen || s.LacksResults {
			t.Error("a screen does not ask for it, or lacks a result")
		}
	})
}

func TestAPatchWaitsForAFreshResult(t *testing.T) {
	inWorld(t, func(w *world) {
		vm := w.VM("a", fixture.Home)
		w.machine(vm)
		w.Node("a", vm.UUID, ip)
		w.beats["a"], w.lives["a"] = time.Now(), time.Hour
		query := vm.Answers(ip).Query
		w.prober.found, w.More = *w.Probes(), nil
		w.prober.statuses = inventory.QueryStatuses{query: {}}
		w.start()
		w.wrote(0, 0)
		if !slices.Contains(w.prober.forPatches, query) {
			t.Errorf("it asks for %v", w.prober.forPatches)
		}
		w.change(func() {
			for _, q := range w.prober.forPatches {
				w.prober.statuses[q] = inventory.QueryStatus{Fresh: true}
			}
		})
		w.wrote(0, 1)
	})
}

func TestAQueryThatIsUnderWayIsNoReasonToWait(t *testing.T) {
	inWorld(t, func(w *world) {
		const name = "w.home.test"
		dir := w.t.TempDir()
		if err := w.daemon.publisher.Open(publish.Outputs{ReportDir: dir}, w.daemon.Stuck, w.daemon.log); err != nil {
			t.Fatal(err)
		}
		w.t.Cleanup(w.daemon.publisher.Start())
		mentions := func(text string) (count int) {
			time.Sleep(6 * time.Second)
			for _, file := range []string{publish.SnapshotFile, publish.AuditFile, "summary.txt"} {
				content, _ := os.ReadFile(filepath.Join(dir, file))
				// The list of checks still says which one has yet to pass.
				count += strings.Count(checks.ReplaceAllString(string(content), ""), text)
			}
			return count
		}
		w.prober.found.AsksDNS = true
		w.VM("vm_", fixture.Home).Reserve("", "192.0.2.10")
		w.prober.answer(lookupOfW, inventory.QueryStatus{}, "192.0.2.10")
		w.pending = append(w.pending, newCSR("csr", name, time.Now()))
		w.start()
		if count := mentions("StaleEvidence"); count > 0 || w.logged("left pending") > 0 {
			t.Errorf("the report has the reason %d times, and the log is:\n%s", count, w.logText())
		}
		w.wrote(0, 0)

		time.Sleep(probe.MaxWait)
		if mentions("StaleEvidence") == 0 || w.logged("left pending") != 1 {
			t.Errorf("a result that never comes is not reported:\n%s", w.logText())
		}
	})
}

var checks = regexp.MustCompile(`(?s)"checks": \[.*?\]`)
