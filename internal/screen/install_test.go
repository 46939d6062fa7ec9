package screen_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/google/go-cmp/cmp"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/screen"
	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/internal/snapshot/snapshottest"
	"github.com/nodevouch/nodevouch/test/fixture"
)

// withHistory gives a snapshot the history of a report that has seen nothing else.
func withHistory(s snapshot.Snapshot) snapshot.Snapshot {
	s.History = snapshot.HistoryOf(s)
	return s
}

func asJSON(t *testing.T, s snapshot.Snapshot) string {
	t.Helper()
	var out strings.Builder
	if err := snapshot.WriteJSON(&out, s); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func screensOf(s snapshot.Snapshot, goal snapshot.Goal, names ...string) map[string]string {
	screens := map[string]string{
		"status":  screen.Status(s, false, screen.Style{}),
		"wait":    screen.Outcome(s, goal, false, screen.Style{}),
		"summary": screen.Summary(withHistory(s)),
	}
	for _, name := range names {
		screens["explain"] += "$ nodevouch explain " + inventory.ShellWord(name) + "\n" +
			screen.Explanation(s.About(name), screen.Style{}) + "\n"
	}
	return screens
}

func TestScreens(t *testing.T) {
	snapshottest.Run(t, func(t *testing.T, in *snapshottest.Install) {
		in.EveryStage()
		s, goal := in.Snapshot(), snapshot.Goal{Nodes: 12, Names: []string{"worker-9"}}
		names := []string{
			"csr-s0b", "lab_worker_1", "worker-2", "csr-c4", "worker-9", "master-1", "csr-old1", "csr-c6", "metal-0",
			"worker-4.other.test",
		}
		screens := screensOf(s, goal, names...)
		for name, screen := range screens {
			snapshottest.Golden(t, name, screen)
		}
		want := "3 of 10 nodes joined; worker-0 is registered (ForeignAddress); " +
			"worker-1 is running with a DHCP lease (no CSR); " +
			"worker-2 is off; and 4 more; CSRs of 4 nodes are pending"
		if s.Headline() != want {
			t.Errorf("got %s", s.Headline())
		}

		stored, err := snapshot.Read(strings.NewReader(asJSON(t, s)))
		if diff := cmp.Diff(screens, screensOf(stored, goal, names...)); err != nil || diff != "" {
			t.Errorf("a stored snapshot explains less: %v\n%s", err, diff)
		}
		if text := asJSON(t, s); strings.Contains(text, "null") {
			t.Errorf("an empty list is not []:\n%s", text)
		}
	})
}

func TestTheAPIServersClockMovesNoTime(t *testing.T) {
	var screens [2]map[string]string
	for i, skew := range []time.Duration{0, -49 * time.Hour} {
		snapshottest.Run(t, func(_ *testing.T, in *snapshottest.Install) {
			in.Skew = skew
			in.EveryStage()
			screens[i] = screensOf(in.Snapshot(), snapshot.Goal{Nodes: 10}, "worker-0")
		})
	}
	if diff := cmp.Diff(screens[0], screens[1]); diff != "" {
		t.Error(diff)
	}
}

func TestHostsAreShownWithTheClusterAway(t *testing.T) {
	snapshottest.Run(t, func(t *testing.T, in *snapshottest.Install) {
		in.Boot("lab_worker_0", "worker-0", "192.0.2.30", time.Hour)
		in.VM("ci_worker_0", fixture.Other).Reserve("worker-0", "198.51.100.9").Off()
		snapshottest.Golden(t, "away", screensOf(in.Away("k8s.home.test"), snapshot.Goal{})["status"])
		if hosts := in.Away("192.0.2.5").Hosts; len(hosts) != 1 {
			t.Errorf("the API server's address shows the network, but got %+v", hosts)
		}
		in.Snapshot()
		if hosts := in.Away("k8s.home.test").Hosts; len(hosts) != 1 {
			t.Errorf("the network was known a moment ago, but got %+v", hosts)
		}
	})
}

func TestTimelineOfASlowInstall(t *testing.T) {
	snapshottest.Run(t, func(t *testing.T, in *snapshottest.Install) {
		vm := in.VM("lab_worker_0", fixture.Home).Off()
		var s snapshot.Snapshot
		after := func(pause time.Duration, stage snapshot.Stage, change func()) {
			t.Helper()
			time.Sleep(pause)
			in.SendHeartbeats()
			change()
			if s = in.Report(); s.Hosts[0].Progress.Stage != stage {
				t.Fatalf("got %+v, want %s", s.Hosts[0].Progress, stage)
			}
		}
		after(0, snapshot.StageOff, func() {})
		after(time.Minute, snapshot.StageRunning, func() { vm.Domain().Running, vm.Domain().Started = true, time.Now() })
		after(3*time.Minute, snapshot.StageLeased, func() { in.Lease(vm, "", "192.0.2.30", 0) })
		after(30*time.Minute, snapshot.StageLeased, func() { in.Network(fixture.Home).Leases[0].Renewed = time.Now() })
		if got := s.Statuses()[0].Sentence(s.Time); got != "running with a DHCP lease for 30 min, "+
			"but nodevouch knows no host name for it, so no CSR can match it" {
			t.Errorf("after a renewal: %s", got)
		}
		after(11*time.Minute, snapshot.StageLeased, func() { in.File("csr-a", "worker-0", 0) })
		if fix := s.Hosts[0].Progress.Fix; !strings.HasSuffix(fix, "--host lab_worker_0=worker-0") {
			t.Errorf("got the fix %s", fix)
		}
		after(2*time.Minute, snapshot.StageClientCSR, func() {
			vm.Reserve("worker-0", "192.0.2.30")
			in.CSRs = nil
			in.Decide("csr-a", "worker-0", approver.Client, 2*time.Minute).At = time.Now()
		})
		after(10*time.Second, snapshot.StageRegistered, func() {
			in.Register("worker-0", vm.UUID, "192.0.2.30", 0).Ready = false
		})
		after(time.Minute, snapshot.StageRegistered, func() { in.Away("192.0.2.5") })
		after(5*time.Second, snapshot.StageServingCSR, func() {
			in.Decide("csr-b", "worker-0", approver.Serving, time.Second)
		})
		after(4*time.Minute, snapshot.StageReady, func() { in.Nodes[0].Ready, in.Nodes[0].ReadyChanged = true, time.Now() })
		after(20*time.Second, snapshot.StageLinked, func() { in.Link(&in.Nodes[0], "lab-worker-0") })
		after(2*time.Hour, snapshot.StageLinked, func() { in.Decisions = nil })
		snapshottest.Golden(t, "timeline", screen.Summary(s))
	})
}

func TestAGuestsTextStaysText(t *testing.T) {
	const rude = "a\x1b[2J\n\r\u009b\u202e\x7f'\"$(id)`id`"
	snapshottest.Run(t, func(t *testing.T, in *snapshottest.Install) {
		vm := in.Boot("lab_a", "a", "192.0.2.30", time.Hour)
		n := in.Register("a", vm.UUID+rude, "192.0.2.30", time.Hour)
		n.Ready, n.NotReady, n.Machine = false, rude, rude
		in.Lease(in.VM(strings.Repeat("名", 60)+rude, fixture.Home), rude, "192.0.2.31", 0)
		in.File("csr"+rude, "a", 0, "a\x1b[2J'$(id)")
		in.File("csr-b", rude, 0)
		d := in.Decide("csr-c"+rude, rude, approver.Client, time.Minute)
		d.Reason, d.Message = rude, rude

		s := in.Snapshot()
		screens := screensOf(s, snapshot.Goal{Nodes: 3, Names: []string{rude}}, "a", "csr"+rude, "csr-b", "csr-c"+rude,
			rude, "192.0.2.31")
		line, _ := snapshot.Entry{Message: rude, Evidence: snapshot.Evidence{Hosts: s.Hosts}}.Line()
		screens["json"], screens["audit"], screens["headline"] = asJSON(t, s), string(line), s.Headline()
		for name, screen := range screens {
			if strings.ContainsFunc(screen, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
				t.Errorf("%s has a control character: %q", name, screen)
			}
		}
		wide := regexp.MustCompile(`\p{Han}`)
		for line := range strings.Lines(screens["status"] + screens["wait"] + screens["summary"]) {
			if len([]rune(wide.ReplaceAllString(line, "xx"))) > screen.Width+1 {
				t.Errorf("too wide: %s", line)
			}
		}
		var entry snapshot.Entry
		if err := json.Unmarshal(line, &entry); err != nil || entry.Message != rude || bytes.Count(line, []byte("\n")) != 1 {
			t.Errorf("got %q, %v", line, err)
		}
	})
}

func TestWaitingForANameIsWaitingForThatNode(t *testing.T) {
	snapshottest.Run(t, func(t *testing.T, in *snapshottest.Install) {
		vm := in.Boot("lab_a", "a", "192.0.2.30", time.Hour)
		in.Register("dead", vm.UUID, "192.0.2.30", time.Hour)
		in.Register("ubuntu", vm.UUID, "192.0.2.30", 2*time.Hour)
		in.Heartbeats["dead"] = in.Ago(time.Hour)
		if s := in.Snapshot(); s.Joined() > 0 || s.Hosts[0].Progress.Lacks != "left-over Node" {
			t.Errorf("of two Nodes with no name of the host's, one counts: %+v", s.Hosts[0].Progress)
		}
		in.State("lab_a=ubuntu")
		s := in.Snapshot()
		for name, met := range map[string]bool{"ubuntu": true, "lab_a": true, "dead": false, "a": false} {
			goal := snapshot.Goal{Names: []string{name}}
			screen := screensOf(s, goal)["wait"]
			if goal.Met(s) != met || !met && !strings.Contains(screen, "but as ubuntu (domain lab_a)") {
				t.Errorf("%s: %s", name, screen)
			}
		}
	})
}

func TestALargeLabsStatusFitsAScreen(t *testing.T) {
	snapshottest.Run(t, func(t *testing.T, in *snapshottest.Install) {
		in.FailingInstall(100, func() { in.Snapshot() })
		for i := range 50 {
			in.File(fmt.Sprint("csr-junk-", i), fmt.Sprint("junk-", i), 0)
		}
		in.SendHeartbeats()
		s := in.Snapshot()
		snapshottest.Golden(t, "large", screen.Status(s, false, screen.Style{}))
		if all := screen.Status(s, true, screen.Style{}); !strings.Contains(all, "worker-99") ||
			strings.Count(all, "UnknownHost") != 50 {
			t.Errorf("--all leaves something out:\n%s", all)
		}
		wait := screen.Outcome(s, snapshot.Goal{Nodes: 100}, false, screen.Style{})
		if lines := strings.Count(wait, "\n"); lines > 120 || len(withHistory(s).History) != 150 {
			t.Errorf("wait has %d lines, and the report %d nodes", lines, len(withHistory(s).History))
		}
	})
}

func TestALANsOtherMachinesAreOnlyCounted(t *testing.T) {
	snapshottest.Run(t, func(t *testing.T, in *snapshottest.Install) {
		in.LeaseFileOf(1000)
		in.Register("pc-1", "", "10.0.0.1", time.Hour)
		s := in.Report()
		snapshottest.Golden(t, "crowd", screen.Status(s, false, screen.Style{}))
		all := screen.Status(s, true, screen.Style{})
		if !s.InOrder() || len(s.History) != 1 || !strings.Contains(all, "pc-999") {
			t.Errorf("in order: %t, with %d histories", s.InOrder(), len(s.History))
		}
	})
}
