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
	"github.com/nodevouch/nodevouch/metal3"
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
		w.passesWithin("late", waitingInterval)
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
		w.passesWithin("c", longestRetryDelay/2)
		w.waits("b", 37*second-longestRetryDelay/2, approver.NodeAlive)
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

// A stalled watch makes a live node look silent. Its address stays taken until its Node is deleted.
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
		w.waits("thief", time.Minute, approver.ForeignAddress)
		w.change(func() { w.Cluster.Nodes = nil })
		w.passesWithin("thief", 0)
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
		w.passesWithin("a", waitingInterval)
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
		s, err := w.daemon.Once(w.t.Context())
		if err != nil || len(s.CSRs) != 1 || s.CSRs[0].Verdict != snapshot.Approved || time.Since(fixture.Now) != headStart {
			t.Errorf("after %s: %+v, %v", time.Since(fixture.Now), s.CSRs, err)
		}
	})
}

func TestAnOutageOfTheClusterIsLoggedOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start()
		w.log.Reset()
		// The changes come faster than the polls, so that no poll races with one.
		for i := range 15 * 120 {
			w.change(func() { w.awayErr = inventory.Problem{Kind: "gone", Found: fmt.Sprint("reset ", i)} })
			time.Sleep(second / 2)
		}
		w.change(func() { w.awayErr = nil })
		want := []string{
			"0s waiting for the cluster: reset 0",
			"10m0s still waiting for the cluster after 10 min: reset 1200",
			"15m0s the cluster is back after 15 min: connected to the API server",
		}
		if got := w.logText(); got != strings.Join(want, "\n") {
			t.Errorf("the log is:\n%s", got)
		}
	})
}

// The nodes that matter have other names than the CSRs, and are new to the last pass.
func TestTheNodesThatMustBeSilentAreReadAfresh(t *testing.T) {
	for reason, sans := range map[approver.Reason][]string{approver.ForeignAddress: {ip}, approver.Superseded: nil} {
		inWorld(t, func(w *world) {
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
		w.waits("late", waitingInterval/5, approver.UnknownHost)
		w.quietly(func() { vm.Lease("late", ip) })
		w.hints <- struct{}{}
		w.passesWithin("late", 0)
	})
}

func TestEvidenceThatIsAlwaysTooOldIsUnhealthy(t *testing.T) {
	inWorld(t, func(w *world) {
		w.VM("a", fixture.Home)
		w.readDelay = maxReadTime + second
		w.start()
		w.file("a")
		w.waits("a", 2*maxStall, "")
		if stuck := w.daemon.Stuck(); !strings.Contains(stuck, "too old") {
			t.Errorf("the health is %q", stuck)
		}
		w.quietly(func() { w.readDelay = 0 })
		w.passesWithin("a", 3*maxReadTime)
		if stuck := w.daemon.Stuck(); stuck != "" {
			t.Errorf("the health is %q", stuck)
		}
	})
}

func TestTheJoinIsKeptUntilItsInputChanges(t *testing.T) {
	inWorld(t, func(w *world) {
		vm := w.VM("a", fixture.Home)
		w.strangers(1)
		w.daemon.connect(w.t.Context())
		defer w.daemon.disconnect()
		decide := func() decision {
			_, dec := w.daemon.readAndDecide(w.t.Context(), w.daemon.connectors.Load().connections())
			return dec
		}
		first := decide()
		time.Sleep(second)
		if decide().inventory != first.inventory {
			t.Error("it was joined again, though nothing had changed")
		}
		vm.Lease("stranger-0", ip)
		if verdict := decide().csrs[0].verdict; !verdict.Approves() {
			t.Errorf("after its lease: %+v", verdict)
		}
	})
}

func TestSupersededIsKeptThoughAnotherReasonCameFirst(t *testing.T) {
	inWorld(t, func(w *world) {
		vm := w.silent("a", ip).Off()
		w.start()
		w.file("a")
		time.Sleep(second)
		w.change(func() { w.beats["a"] = time.Now() })
		w.waits("a", second, approver.HostOff)
		w.change(func() { w.Cluster.Nodes, w.beats = nil, nil })
		w.change(func() { vm.Domain().Running = true })
		w.waits("a", time.Hour, approver.Superseded)
	})
}

func TestServicesThatCannotBeReadKeepTheirLastAnswer(t *testing.T) {
	services := []inventory.Service{{Name: "ingress"}}
	last := joinInput{cluster: inventory.Cluster{Services: services}}
	failing := joinInput{cluster: inventory.Cluster{ServicesErr: errors.New("etcd")}}
	for pass := range 2 {
		var replaced bool
		last, replaced = failing.withLastAnswers(last)
		if !replaced || len(last.cluster.Services) != 1 || last.cluster.ServicesErr != nil {
			t.Errorf("pass %d has %+v", pass, last.cluster)
		}
	}
	failing.identity = "another cluster"
	if next, replaced := failing.withLastAnswers(last); replaced {
		t.Errorf("a new cluster has the old one's %+v", next.cluster.Services)
	}
}

func TestAReadIsAsDeepAsItsApprovalsNeed(t *testing.T) {
	inWorld(t, func(w *world) {
		vm := w.VM("a", fixture.Home).Lease("", ip)
		reads := func(nodes, nics int) {
			t.Helper()
			w.quietly(func() {
				if w.freshNodeReads != nodes || w.freshNICReads != nics {
					t.Fatalf("%d fresh reads of Nodes and %d of NICs, want %d and %d", w.freshNodeReads, w.freshNICReads, nodes, nics)
				}
			})
		}
		w.start()
		reads(0, 0)
		w.file("a", ip)
		reads(1, 0)
		w.file("late")
		w.waits("late", time.Minute, approver.UnknownHost)
		reads(2, 1)
		w.change(func() { vm.Domain().Name = "late" })
		w.passesWithin("late", 0)
		reads(3, 2)
	})
}

func TestTheLoopPollsQuicklyOnlyWhileSomethingWaits(t *testing.T) {
	withCSR := func(reason approver.Reason) pass {
		return pass{decision: decision{csrs: []judgedCSR{{verdict: approver.Verdict{Reason: reason}}}}}
	}
	away := pass{facts: facts{connections: connections{workloadErr: errors.New("away")}}}
	for name, c := range map[string]struct {
		pass pass
		want time.Duration
	}{
		"nothing to do":         {pass{}, idleInterval},
		"a hopeless CSR":        {withCSR(approver.Superseded), idleInterval},
		"a CSR that could pass": {withCSR(approver.UnknownHost), waitingInterval},
		"a waiting Machine":     {pass{plans: []metal3.Plan{{Outcome: metal3.Wait}}}, idleInterval},
		"a Machine to write":    {pass{plans: []metal3.Plan{{Outcome: metal3.Write}}}, waitingInterval},
		"something is away":     {away, waitingInterval},
		"approvals were left":   {pass{outcome: outcome{ranOutOfTime: true}}, 0},
	} {
		c.pass.cfg.Approve, c.pass.decision.inventory = true, fixture.New().Join()
		if got := c.pass.interval(); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
