package daemon

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/metal3"
	"github.com/nodevouch/nodevouch/test/fixture"
)

// strangers are pending from the start, each for a name of its own.
func (w *world) strangers(count int) {
	for i := range count {
		name := fmt.Sprint("stranger-", i)
		w.pending = append(w.pending, newCSR(name, name, time.Now()))
	}
}

// machine gives a domain a Machine that lacks its addresses.
func (w *world) machine(vm fixture.VM) {
	w.objects.Machines = append(w.objects.Machines, metal3.Machine{Name: vm.Domain().Name, InstanceID: vm.UUID})
}

func (w *world) wrote(events, patches int) {
	w.t.Helper()
	w.quietly(func() {
		if len(w.events) != events || w.patches != patches {
			w.t.Fatalf("%d Events and %d patches, want %d and %d", len(w.events), w.patches, events, patches)
		}
	})
}

func TestAHungPatchHoldsUpNoApproval(t *testing.T) {
	inWorld(t, func(w *world) {
		w.machine(w.VM("a", fixture.Home).Reserve("a", ip))
		w.VM("b", fixture.Home)
		w.patchDelay = maxStall + time.Minute
		w.start()
		w.wrote(0, 1)
		w.file("b")
		w.passesWithin("b", 0)
		time.Sleep(maxStall + second)
		if stuck := w.daemon.Stuck(); !strings.Contains(stuck, "patches") {
			t.Errorf("the health is %q", stuck)
		}
	})
}

func TestASilentNodesAddressIsNotWrittenForAnotherHost(t *testing.T) {
	inWorld(t, func(w *world) {
		w.machine(w.VM("thief", fixture.Home).Lease("", ip).Lease("", "2001:db8::5"))
		w.Node("metal", "", "2001:db8::5")
		w.beats["metal"] = time.Now().Add(-time.Hour)
		w.start()
		hasIt := func() (has bool) {
			w.quietly(func() { has = strings.Contains(w.lastPatch.After, "2001:db8::5") })
			return has
		}
		for range 60 {
			if time.Sleep(second); hasIt() {
				t.Fatal("it was written while the Node was there")
			}
		}
		w.change(func() { w.Cluster.Nodes, w.objectVersion = nil, 2 })
		if !hasIt() {
			t.Error("it was not written once the Node was gone")
		}
	})
}

func TestAnAddressIsNotClearedWhileItsSilentNodeReportsIt(t *testing.T) {
	inWorld(t, func(w *world) {
		old := w.VM("old", fixture.Home).LeaseFor("", "192.0.2.99", 24*time.Hour)
		w.Node("old", old.UUID, ip)
		w.beats["old"] = time.Now().Add(-time.Hour)
		w.VM("heir", fixture.Home).Lease("", ip)
		w.machine(old)
		w.objects.Machines[0].Addresses = []metal3.MachineAddress{
			{Type: "InternalIP", Address: ip}, {Type: "InternalDNS", Address: "old"}, {Type: "Hostname", Address: "old"},
		}
		w.start()
		time.Sleep(headStart + 2*waitingInterval)
		// The one Event reports the clash.
		w.wrote(1, 0)
		w.change(func() { w.Cluster.Nodes = nil })
		time.Sleep(2 * waitingInterval)
		w.wrote(1, 1)
	})
}

func TestOneCauseIsLoggedOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		w.strangers(100)
		w.start()
		w.wrote(100, 0)
		w.log.Reset()
		w.change(func() { w.Records.Err = errors.New("down") })
		time.Sleep(14 * second)
		w.change(func() { w.Records.Err = nil })
		time.Sleep(time.Minute)
		w.wrote(102, 0)
		for i, count := range []string{"(and so for 99 other CSRs)", "(and 99 other CSRs have their earlier reasons again)"} {
			if !strings.HasSuffix(w.events[100+i], count) || !strings.Contains(w.logText(), "left pending: "+w.events[100+i]) {
				t.Errorf("the Event is %q, and the log:\n%s", w.events[100+i], w.logText())
			}
		}
		if lines := strings.Count(w.logText(), "left pending"); lines != 2 {
			t.Errorf("%d lines:\n%s", lines, w.logText())
		}
	})
}

func TestOneCauseIsLoggedOnceOfObjects(t *testing.T) {
	inWorld(t, func(w *world) {
		for i := range 50 {
			w.objects.Machines = append(w.objects.Machines, metal3.Machine{Name: fmt.Sprint(i), InstanceID: fmt.Sprint(i)})
		}
		w.start()
		time.Sleep(time.Minute)
		if text := w.logText(); strings.Count(text, "no addresses") != 1 || !strings.Contains(text, "49 other objects") {
			t.Errorf("the log is:\n%s", text)
		}
	})
}

func TestEventsHaveARateLimit(t *testing.T) {
	inWorld(t, func(w *world) {
		w.strangers(eventBurst + 100)
		w.start()
		w.wrote(eventBurst, 0)
		time.Sleep(10*second + time.Millisecond)
		w.wrote(eventBurst+10*eventRate, 0)
		w.file("newest")
		w.waits("newest", second/2, approver.UnknownHost)
		time.Sleep(time.Minute)
		w.wrote(eventBurst+101, 0)
	})
}

func TestALostEventIsSentAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		w.strangers(1)
		w.eventErr = errors.New("connection refused")
		w.start()
		w.waits("stranger-0", firstRetryDelay+second, "")
		w.quietly(func() { w.eventErr = nil })
		w.waits("stranger-0", time.Minute, approver.UnknownHost)
		if w.eventWrites != 3 || w.logged("Events") != 0 {
			t.Errorf("%d Events were sent, and the log is:\n%s", w.eventWrites, w.logText())
		}
	})
}

func TestEventsThatAreAlwaysLostAreSentLessOftenAndLoggedOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		w.strangers(2)
		w.eventErr = errors.New("etcd is full")
		w.start()
		w.waits("stranger-0", 10*time.Minute, "")
		w.quietly(func() {
			if w.eventWrites != 2*9 || w.logged("cannot record Events") != 1 {
				t.Errorf("%d Events were sent, and the log is:\n%s", w.eventWrites, w.logText())
			}
		})
	})
}

func TestOnceRecordsItsEvents(t *testing.T) {
	inWorld(t, func(w *world) {
		w.strangers(3)
		if _, err := w.daemon.Once(w.t.Context()); err != nil {
			t.Fatal(err)
		}
		w.wrote(3, 0)
	})
}

func TestAnObjectIsLeftToAControllerThatUndoesItsAddresses(t *testing.T) {
	inWorld(t, func(w *world) {
		w.machine(w.VM("a", fixture.Home).Reserve("a", ip))
		w.start()
		undo := func(times int, pause time.Duration) {
			for range times {
				time.Sleep(pause)
				w.change(func() { w.objectVersion++ })
			}
		}
		undo(9, time.Minute)
		w.wrote(1, 3)
		time.Sleep(5 * time.Minute)
		w.wrote(1, 4)
		undo(5, undoWindow)
		w.wrote(1, 9)
	})
}

func TestARefusedPatchBacksOff(t *testing.T) {
	inWorld(t, func(w *world) {
		w.machine(w.VM("a", fixture.Home).Reserve("a", ip))
		w.patchErr = errors.New("forbidden")
		w.start()
		time.Sleep(time.Minute - second)
		w.wrote(0, 5)
		if w.logged("cannot write addresses") != 1 {
			t.Errorf("the log is:\n%s", w.logText())
		}
	})
}

func TestASkippedPassKeepsTheNamesThatItVouchedFor(t *testing.T) {
	inv, latest := fixture.New().Join(), make(chan pass, 1)
	handOver(latest, pass{decision: decision{inventory: inv, vouched: []string{"a"}}})
	handOver(latest, pass{decision: decision{inventory: inv, vouched: []string{"b"}}})
	if got := fmt.Sprint((<-latest).decision.vouched); got != "[b a]" {
		t.Errorf("got %s", got)
	}
}

func TestAnAddressThatIsReservedForAnotherIsNotClearedWhileItsNodeIsUnwatched(t *testing.T) {
	inWorld(t, func(w *world) {
		old := w.VM("old", fixture.Home).LeaseFor("", "192.0.2.99", 24*time.Hour)
		w.Node("old", old.UUID, ip)
		w.beats["old"] = time.Now().Add(-time.Hour)
		w.VM("heir", fixture.Home).Reserve("heir", ip)
		w.machine(old)
		w.objects.Machines[0].Addresses = []metal3.MachineAddress{{Type: "InternalIP", Address: ip}}
		w.start()
		time.Sleep(headStart - second)
		w.wrote(0, 0)
		time.Sleep(2 * waitingInterval)
		w.wrote(0, 1)
	})
}
