package daemon

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/test/fixture"
)

// fakeInquirer replies only when a test makes it.
type fakeInquirer struct {
	mu      sync.Mutex
	found   inventory.Inquiry
	replies replies
	wants   []hypervisor.Want
}

func (*fakeInquirer) Run(context.Context, func()) {}

func (f *fakeInquirer) Want(wants []hypervisor.Want) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.wants = wants
}

func (f *fakeInquirer) Look() (inventory.Records, replies) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return inventory.Records{Kind: inventory.Asked, Inquiry: new(f.found)}, maps.Clone(f.replies)
}

func (f *fakeInquirer) reply(q inventory.Question, reply inventory.Reply, ips ...string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.replies = replies{q: reply}
	f.found.Answers = nil
	if len(ips) > 0 {
		f.found.Answers = []inventory.Answer{{Question: q, Addrs: fixture.Addrs(ips...)}}
	}
}

func (f *fakeInquirer) wanted() []hypervisor.Want {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.wants)
}

func lookup(name string) inventory.Question {
	return inventory.Question{Kind: inventory.AddressesOf, Name: name}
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
		w.wire.found.Resolver = true
		w.VM("vm_", fixture.Home).Reserve("", "192.0.2.10")
		w.wire.reply(lookup(name), inventory.Reply{}, "192.0.2.10")
		w.start()
		w.change(func() { w.pending = append(w.pending, newCSR("csr", name, time.Now())) })
		time.Sleep(5 * time.Second)
		urgent := slices.Contains(w.wire.wanted(), hypervisor.Want{Question: lookup(name), Urgent: true})
		w.quietly(func() {
			if len(w.approved) > 0 || !urgent || w.logged("left pending") > 0 {
				t.Errorf("approved %v, urgent %v, logged %d lines", w.approved, urgent, w.logged("left pending"))
			}
		})
		w.change(func() { w.wire.reply(lookup(name), inventory.Reply{Fresh: true}, "192.0.2.10") })
		if len(w.approved) != 1 {
			t.Error("a fresh answer did not do")
		}
	})
}

func TestAReplyThatNeverComesIsTold(t *testing.T) {
	inWorld(t, func(w *world) {
		w.wire.found.Resolver = true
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
		w.wire.found.Resolver = true
		w.VM("lab_worker_7", fixture.Home)
		w.VM("nameless_", fixture.Home).Reserve("", "192.0.2.10")
		w.pending = append(w.pending, newCSR("real", "worker-7", time.Now().Add(-time.Minute)))
		for i := range 100 {
			w.pending = append(w.pending, newCSR(fmt.Sprint("csr", i), fmt.Sprint("worker-", 100+i), time.Now()))
		}
		w.start()
		reverse := inventory.Question{Kind: inventory.NamesOf, Addr: fixture.Addrs("192.0.2.10")[0]}
		wants := w.wire.wanted()
		if len(wants) != 102 || wants[0].Question != lookup("worker-7.home.test") || wants[1].Question != reverse {
			t.Errorf("%d questions, the first %v", len(wants), wants[:2])
		}
	})
}
