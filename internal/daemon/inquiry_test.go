package daemon

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/hypervisor/probe"
	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/test/fixture"
)

// fakeInquirer replies only when a test makes it.
type fakeInquirer struct {
	mu      sync.Mutex
	found   inventory.Probes
	replies replies
	wants   []probe.Want
}

func (*fakeInquirer) Run(context.Context, func()) {}

func (f *fakeInquirer) Want(wants []probe.Want) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.wants = wants
}

func (f *fakeInquirer) Read() (inventory.Records, replies) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return inventory.Records{Kind: inventory.Probed, Probes: new(f.found)}, maps.Clone(f.replies)
}

func (f *fakeInquirer) reply(q inventory.Query, reply inventory.QueryStatus, ips ...string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.replies = replies{q: reply}
	f.found.Results = nil
	if len(ips) > 0 {
		f.found.Results = []inventory.Result{{Query: q, Addrs: fixture.Addrs(ips...)}}
	}
}

func (f *fakeInquirer) wanted() []probe.Want {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.wants)
}

func lookup(name string) inventory.Query {
	return inventory.Query{Kind: inventory.AddressesOf, Name: name}
}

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
		w.wire.found.AsksDNS = true
		w.VM("vm_", fixture.Home).Reserve("", "192.0.2.10")
		w.wire.reply(lookup(name), inventory.QueryStatus{}, "192.0.2.10")
		w.start()
		w.change(func() { w.pending = append(w.pending, newCSR("csr", name, time.Now())) })
		time.Sleep(5 * time.Second)
		urgent := slices.Contains(w.wire.wanted(), probe.Want{Query: lookup(name), Urgent: true})
		w.quietly(func() {
			if len(w.approved) > 0 || !urgent || w.logged("left pending") > 0 {
				t.Errorf("approved %v, urgent %v, logged %d lines", w.approved, urgent, w.logged("left pending"))
			}
		})
		w.change(func() { w.wire.reply(lookup(name), inventory.QueryStatus{Fresh: true}, "192.0.2.10") })
		if len(w.approved) != 1 {
			t.Error("a fresh answer did not do")
		}
	})
}

func TestAReplyThatNeverComesIsTold(t *testing.T) {
	inWorld(t, func(w *world) {
		w.wire.found.AsksDNS = true
		w.pending = append(w.pending, newCSR("csr", "w", time.Now()))
		w.start()
		time.Sleep(maxAsking + time.Second)
		w.quietly(func() {
			if w.reasons["csr"] != approver.UnknownHost || w.logged("the resolver is being asked") != 1 {
				t.Errorf("the Event has %q, and the log %d lines", w.reasons["csr"], w.logged("being asked"))
			}
		})
	})
}

func TestARealNodeIsAskedForBeforeAFlood(t *testing.T) {
	inWorld(t, func(w *world) {
		w.wire.found.AsksDNS = true
		w.VM("lab_worker_7", fixture.Home)
		w.VM("nameless_", fixture.Home).Reserve("", "192.0.2.10")
		w.pending = append(w.pending, newCSR("real", "worker-7", time.Now().Add(-time.Minute)))
		for i := range 100 {
			w.pending = append(w.pending, newCSR(fmt.Sprint("csr", i), fmt.Sprint("worker-", 100+i), time.Now()))
		}
		w.start()
		reverse := inventory.Query{Kind: inventory.NamesOf, Addr: fixture.Addrs("192.0.2.10")[0]}
		wants := w.wire.wanted()
		if len(wants) != 102 || wants[0].Query != lookup("worker-7.home.test") || wants[1].Query != reverse {
			t.Errorf("%d questions, the first %v", len(wants), wants[:2])
		}
	})
}

// firstView returns how long a screen takes over its first snapshot, or zero if it has none in time.
func (w *world) firstView(timeout, patience time.Duration) (s snapshot.Snapshot, took time.Duration) {
	ctx, cancel := context.WithTimeout(w.t.Context(), timeout)
	defer cancel()
	w.daemon.cfg.Approve, w.daemon.forScreen, w.daemon.prover.effort = false, true, onScreen
	started := time.Now()
	_ = w.daemon.view(ctx, patience, func(shown snapshot.Snapshot) bool {
		s, took = shown, time.Since(started)
		return false
	})
	return s, took
}

func TestAScreenWaitsForAReplyOnlyWithinItsTimeout(t *testing.T) {
	for timeout, want := range map[time.Duration]time.Duration{4200 * time.Millisecond: 3 * second, time.Hour: maxAsking} {
		inWorld(t, func(w *world) {
			w.wire.found.AsksDNS = true
			w.pending = append(w.pending, newCSR("csr", "w", time.Now()))
			if s, took := w.firstView(timeout, 0); took != want || len(s.CSRs) != 1 {
				t.Errorf("with %s, it showed %d CSRs after %s", timeout, len(s.CSRs), took)
			}
		})
	}
}

func TestOnlyAScreenAsksForWhatTheKernelHasHeard(t *testing.T) {
	for _, forScreen := range []bool{false, true} {
		inWorld(t, func(w *world) {
			heard := fixture.Addrs("192.0.2.50")
			vm := w.VM("static", fixture.Home)
			w.wire.found, w.More = *w.Probes(), nil
			w.wire.found.Kernel.Heard = map[string][]netip.Addr{vm.MAC: heard}
			w.daemon.forScreen = forScreen
			w.start()
			probe := probe.Want{Query: inventory.Query{Kind: inventory.WhoAnswers, Addr: heard[0]}}
			if asked := slices.Contains(w.wire.wanted(), probe); asked != forScreen {
				t.Errorf("for a screen: %v; asked: %v", forScreen, asked)
			}
		})
	}
}
