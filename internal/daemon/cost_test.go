package daemon

import (
	"errors"
	"fmt"
	"maps"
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

func TestAnAddressIsNotWrittenWhileItsNodeIsUnwatched(t *testing.T) {
	inWorld(t, func(w *world) {
		w.machine(w.VM("thief", fixture.Home).Lease("", ip).Lease("", "2001:db8::5"))
		w.Node("metal", "", "2001:db8::5")
		w.beats["metal"] = time.Now().Add(-time.Hour)
		w.start()
		time.Sleep(headStart - second)
		w.wrote(0, 0)
		time.Sleep(2 * patientPace)
		w.wrote(0, 1)
	})
}

func TestAnAddressIsNotClearedWhileItsNodeIsUnwatched(t *testing.T) {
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
		time.Sleep(headStart - second)
		w.wrote(0, 0)
		time.Sleep(2 * patientPace)
		w.wrote(0, 1)
	})
}

func TestOneCauseIsToldOnce(t *testing.T) {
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
			if !strings.HasSuffix(w.events[100+i], count) || !strings.Contains(w.story(), "left pending: "+w.events[100+i]) {
				t.Errorf("the Event is %q, and the log:\n%s", w.events[100+i], w.story())
			}
		}
		if lines := strings.Count(w.story(), "left pending"); lines != 2 {
			t.Errorf("%d lines:\n%s", lines, w.story())
		}
	})
}

func TestOneCauseIsToldOnceOfObjects(t *testing.T) {
	inWorld(t, func(w *world) {
		for i := range 50 {
			w.objects.Machines = append(w.objects.Machines, metal3.Machine{Name: fmt.Sprint(i), InstanceID: fmt.Sprint(i)})
		}
		w.start()
		time.Sleep(time.Minute)
		if story := w.story(); strings.Count(story, "no addresses") != 1 || !strings.Contains(story, "49 other objects") {
			t.Errorf("the log is:\n%s", story)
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
		w.waits("newest", eagerPace, approver.UnknownHost)
		time.Sleep(time.Minute)
		w.wrote(eventBurst+101, 0)
	})
}

func TestEvidenceThatIsAlwaysTooOldIsUnhealthy(t *testing.T) {
	inWorld(t, func(w *world) {
		w.VM("a", fixture.Home)
		w.readDelay = maxReading + second
		w.start()
		w.file("a")
		w.waits("a", 2*maxStall, "")
		if stuck := w.daemon.Stuck(); !strings.Contains(stuck, "too old") {
			t.Errorf("the health is %q", stuck)
		}
		w.quietly(func() { w.readDelay = 0 })
		w.passesWithin("a", 3*maxReading)
		if stuck := w.daemon.Stuck(); stuck != "" {
			t.Errorf("the health is %q", stuck)
		}
	})
}

func TestWhatHasNotChangedIsNotWorkedOutAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		vm := w.VM("a", fixture.Home)
		w.silent("b", ip)
		w.strangers(1)
		w.pending = append(w.pending, newCSR("b", "b", time.Now()))
		observe := func() observation { return w.daemon.observe(t.Context(), sessions{nodes: w, machines: w}) }
		first := observe()
		for _, j := range first.csrs {
			j.note.verdict.Found = "kept"
		}
		time.Sleep(second)
		if o := observe(); o.inventory != first.inventory || o.csrs[0].Found == "kept" || o.csrs[1].Found != "kept" {
			t.Errorf("joined again: %t; the verdicts: %v, %v", o.inventory != first.inventory, o.csrs[0], o.csrs[1])
		}
		vm.Lease("stranger-0", "192.0.2.11")
		if j := observe().csrs[1]; !j.Approves() {
			t.Errorf("after its lease: %+v", j.Verdict)
		}
	})
}

// The nodes that matter have other names than the CSRs, and are new to the last pass.
func TestInALargeClusterTheNodesThatMustBeSilentAreRead(t *testing.T) {
	for reason, sans := range map[approver.Reason][]string{approver.ForeignAddress: {ip}, approver.Superseded: nil} {
		inWorld(t, func(w *world) {
			w.large = true
			vm := w.VM("thief", fixture.Home)
			w.Node("metal", "", ip)
			w.beats["metal"] = time.Now().Add(-time.Hour)
			w.cachedBeats = maps.Clone(w.beats)
			w.start()
			time.Sleep(time.Minute)
			w.change(func() {
				vm.Lease("", ip)
				w.beats["metal"] = time.Now()
				w.pending = append(w.pending, newCSR("thief", "thief", time.Now().Add(-time.Minute), sans...))
			})
			w.waits("thief", 0, reason)
		})
	}
}

func TestAChangedFileWakesTheLoop(t *testing.T) {
	inWorld(t, func(w *world) {
		vm := w.VM("a", fixture.Home)
		w.start()
		w.file("late")
		w.waits("late", eagerPace/5, approver.UnknownHost)
		w.quietly(func() { vm.Lease("late", ip) })
		w.hints <- struct{}{}
		w.passesWithin("late", 0)
	})
}
