package daemon

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/test/fixture"
)

// waitingKubelet gives the world a domain worker-1 whose kubelet has answered for a minute.
func (w *world) waitingKubelet() fixture.VM {
	w.daemon.cfg.Policy.RequireKubelet = true
	vm := w.VM("worker-1", fixture.Home).LeaseFor("", "192.0.2.10", 24*time.Hour)
	vm.RunsKubelet("192.0.2.10")
	w.prober.found, w.More = *w.Probes(), nil
	w.prober.found.AsksDNS = false
	status := inventory.QueryStatus{Fresh: true, At: time.Now(), Since: time.Now().Add(-time.Minute)}
	w.prober.statuses = inventory.QueryStatuses{w.prober.found.Results[0].Query: status}
	return vm
}

// asks adds client CSRs for worker-1, each with a key of its own.
func (w *world) asks(names ...string) {
	for _, name := range names {
		w.pending = append(w.pending, newCSR(name, "worker-1", time.Now()))
	}
}

func (w *world) staysPending(csr string, d time.Duration) {
	w.t.Helper()
	w.waits(csr, d, "")
}

func TestAKeyThatTheWatchHasNotShownCounts(t *testing.T) {
	inWorld(t, func(w *world) {
		w.waitingKubelet()
		own, _ := newCSR("own", "worker-1", time.Now()).Request.AsClientCSR("own")
		own.Revision = 7
		w.unwatchedClients = map[string]approver.ClientCSR{"own": own}
		w.asks("thief")
		w.start()
		w.waits("thief", 2*time.Minute, approver.AskAgain)
	})
}

func TestADeletedCSRGivesItsKubeletTimeToAskAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		w.waitingKubelet()
		w.daemon.cfg.DryRun = true
		w.asks("own", "thief")
		w.start()
		w.change(func() {
			w.pending = slices.DeleteFunc(w.pending, func(csr *cluster.CSR) bool { return csr.Name == "own" })
		})
		time.Sleep(approver.AskAgainTime - time.Second)
		if log := w.logText(); len(w.decidedClients) > 0 || !strings.Contains(log, "would deny") ||
			strings.Contains(log, "would approve") {
			t.Fatalf("a dry run denied %v, or did not wait:\n%s", w.decidedClients, log)
		}
		time.Sleep(3 * time.Second)
		if !strings.Contains(w.logText(), "would approve") {
			t.Fatalf("the wait did not end:\n%s", w.logText())
		}
	})
}

func TestNothingPassesJustAfterAnOutage(t *testing.T) {
	inWorld(t, func(w *world) {
		w.waitingKubelet()
		w.start()
		w.change(func() { w.awayErr = errors.New("connection refused") })
		w.change(func() { w.awayErr = nil })
		w.log.Reset()
		w.change(func() { w.asks("first") })
		w.staysPending("first", approver.AskAgainTime)
		w.passesWithin("first", 2*time.Second)
		for _, entry := range w.log.AllEntries() {
			if entry.Level < logrus.InfoLevel {
				t.Errorf("an ordinary wait was logged as %s: %s", entry.Level, entry.Message)
			}
		}
	})
}

func TestAnOldCSRCountsAfterAPause(t *testing.T) {
	inWorld(t, func(w *world) {
		domain := w.waitingKubelet().Domain()
		domain.Running, domain.Paused = false, true
		w.asks("own")
		w.start()
		time.Sleep(20 * time.Minute)
		w.change(func() {
			domain.Running, domain.Paused = true, false
			w.asks("thief")
		})
		w.waits("thief", time.Second, approver.AskAgain)
		w.waits("own", 0, approver.AskAgain)
	})
}

func TestHowSoonAKubeletPasses(t *testing.T) {
	inWorld(t, func(w *world) {
		w.waitingKubelet()
		w.start()
		w.change(func() { w.asks("first") })
		w.passesWithin("first", 10*time.Second-inventory.KubeletSettleTime)
	})
	inWorld(t, func(w *world) {
		w.waitingKubelet()
		w.asks("lost", "restarted")
		time.AfterFunc(10*time.Second, func() { w.quietly(func() { w.asks("again") }) })
		w.start()
		w.passesWithin("again", 90*time.Second-inventory.KubeletSettleTime)
	})
}

func TestOnceWaitsForTheKubeletToAskAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		w.waitingKubelet()
		w.asks("lost", "own")
		var told []string
		w.daemon.OnSettling = func(cause string) { told = append(told, cause) }
		time.AfterFunc(30*time.Second, func() { w.quietly(func() { w.asks("again") }) })
		s, err := w.daemon.Once(w.t.Context())
		var verdicts []string
		for _, csr := range s.CSRs {
			verdicts = append(verdicts, csr.Verdict)
		}
		want := []string{snapshot.Approved, snapshot.Denied, snapshot.Denied}
		if err != nil || !slices.Equal(verdicts, want) || len(told) != 2 {
			t.Errorf("got %v, %q and the waits %q, want %q and two waits\n%s", err, verdicts, told, want, w.logText())
		}
	})
}

func TestOnlyACSRThatPassesVouchesForAName(t *testing.T) {
	inWorld(t, func(w *world) {
		w.waitingKubelet()
		w.daemon.cfg.Approve = false
		w.daemon.connect(w.t.Context())
		defer w.daemon.disconnect()
		for _, c := range []struct {
			csr  string
			want []string
		}{{"own", []string{"worker-1"}}, {"thief", nil}} {
			w.asks(c.csr)
			p := w.daemon.makePass(w.t.Context(), w.daemon.connectors.Load().connections())
			if !slices.Equal(p.decision.vouched, c.want) {
				t.Errorf("after %s asks, %q is vouched for, want %q", c.csr, p.decision.vouched, c.want)
			}
		}
	})
}

func TestAnOldCSRCountsAfterTheClockHasJumpedAhead(t *testing.T) {
	inWorld(t, func(w *world) {
		w.waitingKubelet()
		w.daemon.cfg.DryRun = true
		w.asks("own")
		w.start()
		w.change(func() {
			w.clockAhead = time.Hour
			w.pending = append(w.pending, newCSR("thief", "worker-1", time.Now().Add(w.clockAhead)))
		})
		w.wouldOnlyDeny()
	})
}

func TestAnOldCSRCountsAfterAnotherPauseInAnOutage(t *testing.T) {
	inWorld(t, func(w *world) {
		w.waitingKubelet().Domain().WasPaused = true
		w.daemon.cfg.DryRun = true
		w.asks("own")
		w.start()
		w.change(func() { w.awayErr = errors.New("connection refused") })
		time.Sleep(20 * time.Minute)
		w.change(func() {
			w.awayErr = nil
			w.asks("thief")
		})
		w.wouldOnlyDeny()
	})
}

func TestACSRCountsThatIsPendingAgainInARestoredCluster(t *testing.T) {
	inWorld(t, func(w *world) {
		w.waitingKubelet()
		w.daemon.cfg.DryRun = true
		own, _ := newCSR("own", "worker-1", time.Now()).Request.AsClientCSR("own")
		later := own
		later.Revision, later.Ended = 9, time.Now().Add(-2*time.Minute)
		w.decidedClients = map[string]approver.ClientCSR{"own": later}
		w.start()
		w.change(func() {
			own.Revision = 7
			w.decidedClients = map[string]approver.ClientCSR{"own": own}
			w.asks("thief")
		})
		w.wouldOnlyDeny()
	})
}

// wouldOnlyDeny checks that a dry run, once every wait is over, would deny and would approve nothing.
func (w *world) wouldOnlyDeny() {
	w.t.Helper()
	w.log.Reset()
	w.change(func() { w.daemon.approvals.states = nil })
	time.Sleep(2 * approver.AskAgainTime)
	if log := w.logText(); !strings.Contains(log, "would deny") || strings.Contains(log, "would approve") {
		w.t.Fatalf("the other key does not count:\n%s", log)
	}
}
