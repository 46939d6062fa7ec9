package daemon

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/test/fixture"
)

const (
	second = time.Second
	ip     = "192.0.2.10"
)

func TestANewNodeIsNotHeldUp(t *testing.T) {
	inWorld(t, func(w *world) {
		vm := w.VM("a", fixture.Home)
		w.start()
		w.file("a")
		w.passesWithin("a", 0)
		w.file("late")
		w.waits("late", time.Minute, approver.UnknownHost)
		w.quietly(func() { vm.Lease("late", ip) })
		w.passesWithin("late", eagerPace)
	})
}

func TestTheFirstWatchIsHalved(t *testing.T) {
	inWorld(t, func(w *world) {
		w.silent("a", ip)
		w.start()
		w.file("a")
		w.waits("a", 19*second, approver.NodeAlive)
		w.passesWithin("a", 2*second)
	})
}

func TestSilenceIsWatchedAnewAfterEachBreak(t *testing.T) {
	for name, disturb := range map[string]func(w *world, vm fixture.VM){
		"an outage": func(w *world, _ fixture.VM) {
			w.change(func() { w.awayErr = errors.New("connection refused") })
			time.Sleep(time.Hour)
			w.change(func() { w.awayErr = nil })
		},
		"a pause": func(w *world, vm fixture.VM) {
			w.change(func() { vm.Off() })
			time.Sleep(time.Hour)
			w.change(func() { vm.Domain().Running = true })
		},
		"a Lease that is written with an old time": func(w *world, _ fixture.VM) {
			w.change(func() { w.beats["a"] = w.beats["a"].Add(second) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				vm := w.silent("a", ip)
				w.start()
				time.Sleep(time.Minute)
				disturb(w, vm)
				w.file("a")
				w.waits("a", 39*second, approver.NodeAlive)
				w.passesWithin("a", 2*second)
			})
		})
	}
}

func TestALongLeaseIsWatchedForAsLong(t *testing.T) {
	inWorld(t, func(w *world) {
		w.silent("a", ip)
		w.lives["a"] = 2 * time.Minute
		w.start()
		w.file("a")
		w.waits("a", 99*second, approver.NodeAlive)
		w.passesWithin("a", 2*second)
	})
}

func TestARefusedWriteRestartsOnlyTheWatchThatItRestedOn(t *testing.T) {
	inWorld(t, func(w *world) {
		w.silent("a", ip)
		w.silent("b", "192.0.2.11")
		w.VM("c", fixture.Home)
		w.refuses["b"], w.refuses["c"] = true, true
		w.start()
		for _, node := range []string{"a", "b", "c"} {
			w.file(node)
		}
		w.passesWithin("a", 21*second)
		w.change(func() { clear(w.refuses) })
		w.passesWithin("c", 0)
		w.waits("b", 37*second, approver.NodeAlive)
		w.passesWithin("b", 4*second)
	})
}

func TestSupersededOutlastsItsNodeAndAnOutage(t *testing.T) {
	inWorld(t, func(w *world) {
		w.silent("a", ip)
		w.start()
		w.file("a")
		time.Sleep(second)
		w.change(func() { w.beats["a"] = time.Now() })
		w.waits("a", 0, approver.Superseded)
		w.change(func() { w.awayErr, w.Cluster.Nodes, w.beats = errors.New("gone"), nil, nil })
		w.change(func() { w.awayErr = nil })
		w.waits("a", time.Hour, approver.Superseded)
	})
}

// A stalled watch makes a live node look silent, to a client CSR for it and to a
// serving CSR for its address.
func TestAStalledWatchOfTheLeasesApprovesNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		w.VM("thief", fixture.Home).Lease("", "192.0.2.11")
		w.Node("metal", "", "192.0.2.11")
		w.beats["metal"] = time.Now().Add(-time.Hour)
		w.cachedBeats = maps.Clone(w.beats)
		w.start()
		w.file("thief", "192.0.2.11")
		for range 12 {
			w.quietly(func() { w.beats["metal"] = time.Now() })
			w.waits("thief", 10*second, approver.ForeignAddress)
		}
		w.change(func() { w.cachedBeats = nil })
		w.passesWithin("thief", time.Minute)
	})
}

func TestAHostThatStopsWhileTheAPIServerStalls(t *testing.T) {
	inWorld(t, func(w *world) {
		vm := w.VM("a", fixture.Home)
		w.readDelay = 5 * second
		w.start()
		w.file("a")
		time.Sleep(second)
		w.quietly(func() { vm.Off() })
		w.waits("a", time.Minute, approver.HostOff)
		w.quietly(func() { vm.Domain().Running = true })
		w.passesWithin("a", 6*second)
	})
}

func TestABacklogOutlastsItsEvidence(t *testing.T) {
	inWorld(t, func(w *world) {
		vm := w.VM("a", fixture.Home)
		for i := range 10 * parallelWrites {
			w.pending = append(w.pending, newCSR(fmt.Sprint("csr-", i), "a", time.Now()))
		}
		w.writeDelay = 900 * time.Millisecond
		w.start()
		time.Sleep(3 * second)
		w.quietly(func() { vm.Off() })
		stopped := time.Now()
		time.Sleep(time.Minute)
		// The first of those that are left has the Event for them all.
		var left string
		w.quietly(func() { left = slices.Min(lo.Map(w.pending, func(c *cluster.CSR, _ int) string { return c.Name })) })
		w.waits(left, 0, approver.HostOff)
		last := slices.MaxFunc(slices.Collect(maps.Values(w.approved)), time.Time.Compare)
		if len(w.approved) < 4*parallelWrites || last.Sub(stopped) > maxEvidenceAge {
			t.Errorf("%d were approved, the last %s after the host stopped", len(w.approved), last.Sub(stopped))
		}
	})
}

func TestAFailingSourceKeepsItsLastAnswerAgainstACSR(t *testing.T) {
	inWorld(t, func(w *world) {
		w.VM("a", fixture.Home)
		w.VM("b", fixture.Home)
		twin := inventory.Domain{
			Name: "a", UUID: "1", Running: true, NICs: []inventory.NIC{{MAC: "52:54:00:00:00:01", Device: "br0"}},
		}
		w.More = []inventory.Records{{Source: "far", Domains: []inventory.Domain{twin}}}
		w.daemon.cfg.Hosts.Networks = []string{"br0"}
		w.start()
		w.file("a")
		w.waits("a", second, approver.AmbiguousName)
		w.quietly(func() { w.More[0].Err = errors.New("down") })
		w.waits("a", time.Hour, approver.StaleEvidence)
		w.file("b")
		w.passesWithin("b", 0)
		w.quietly(func() { w.More[0].Err, w.More[0].Domains = nil, nil })
		w.passesWithin("a", patientPace)
	})
}

func TestALeaseEndsThoughNothingChanges(t *testing.T) {
	inWorld(t, func(w *world) {
		w.VM("a_", fixture.Home).LeaseFor("a", ip, time.Minute)
		w.start()
		time.Sleep(time.Minute)
		w.file("a")
		w.waits("a", 0, approver.UnknownHost)
	})
}

func TestOnceWatchesASilentNode(t *testing.T) {
	inWorld(t, func(w *world) {
		w.silent("a", ip)
		w.pending = append(w.pending, newCSR("a", "a", time.Now().Add(-time.Minute)))
		w.daemon.cfg.Once = true
		s, err := w.daemon.Once(w.t.Context())
		if err != nil || len(s.CSRs) != 1 || s.CSRs[0].Verdict != snapshot.Approved || time.Since(fixture.Now) != headStart {
			t.Errorf("after %s: %+v, %v", time.Since(fixture.Now), s.CSRs, err)
		}
	})
}

func TestAnOutageOfTheClusterIsToldOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start()
		w.log.Reset()
		for i := range 15 * 60 {
			w.change(func() { w.awayErr = inventory.Problem{Kind: "gone", Found: fmt.Sprint("reset ", i)} })
			time.Sleep(second)
		}
		w.change(func() { w.awayErr = nil })
		want := []string{
			"0s waiting for the cluster: reset 0",
			"10m0s still waiting for the cluster after 10 min: reset 600",
			"15m0s the cluster is back after 15 min: connected to the API server",
		}
		if got := w.story(); got != strings.Join(want, "\n") {
			t.Errorf("the log is:\n%s", got)
		}
	})
}
