package daemon

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode"

	"github.com/google/go-cmp/cmp"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/screen"
	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/metal3"
	"github.com/nodevouch/nodevouch/test/fixture"
)

var update = flag.Bool("update", false, "write the golden files anew")

// install is an imaginary lab, seen through the real join, verdicts and stages.
type install struct {
	*fixture.Lab
	daemon    *Daemon
	csrs      []*cluster.CSR
	decisions []cluster.Decided
	nodes     []cluster.NodeState
	beats     map[string]time.Time
	objects   metal3.Input
	// skew is how far the API server's clock is ahead.
	skew time.Duration
}

// inInstall runs a test whose clock starts at fixture.Now.
func inInstall(t *testing.T, test func(*testing.T, *install)) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(fixture.Now))
		test(t, &install{Lab: fixture.New(), daemon: New(config.Config{}, nil), beats: map[string]time.Time{}})
	})
}

func (in *install) ago(d time.Duration) time.Time { return time.Now().Add(in.skew - d) }

// boot starts a domain that took its lease 20 s later.
func (in *install) boot(domain, name, ip string, ago time.Duration) fixture.VM {
	vm := in.VM(domain, fixture.Home).Reserve(name, ip)
	vm.Domain().Started = time.Now().Add(-ago)
	in.lease(vm, name, ip, ago-20*time.Second)
	return vm
}

func (in *install) lease(vm fixture.VM, name, ip string, ago time.Duration) {
	vm.LeaseFor(name, ip, 24*time.Hour)
	leases := in.Network(fixture.Home).Leases
	leases[len(leases)-1].Renewed = time.Now().Add(-ago)
}

// file makes a serving CSR if there are SANs.
func (in *install) file(name, node string, ago time.Duration, sans ...string) {
	in.csrs = append(in.csrs, newCSR(name, node, in.ago(ago), sans...))
}

func (in *install) decide(name, node string, kind approver.Kind, ago time.Duration) *cluster.Decided {
	in.decisions = append(in.decisions,
		cluster.Decided{Name: name, Node: node, Kind: kind, Created: in.ago(ago), At: in.ago(ago - time.Second),
			Fate: cluster.Signed, Joining: true, Reason: "NodeVouchApproved", Message: "the evidence"})
	return &in.decisions[len(in.decisions)-1]
}

// join registers a Node that was Ready a minute later.
func (in *install) join(name, uuid, ip string, ago time.Duration) *cluster.NodeState {
	in.beats[name] = in.ago(3 * time.Second)
	in.nodes = append(in.nodes, cluster.NodeState{Node: inventory.Node{
		Name: name, UUID: uuid, Addrs: fixture.Addrs(ip), Created: in.ago(ago),
	},
		Ready: true, ReadyChanged: in.ago(ago - time.Minute)})
	return &in.nodes[len(in.nodes)-1]
}

func (in *install) snapshot() snapshot.Snapshot {
	// The records are changed in place, as no source does.
	in.daemon.judge.now = joined{}
	o := in.observe()
	return in.daemon.viewer.snapshot(o, snapshot.WithChecks(o.verdicts()), o.problems())
}

func (in *install) observe() observation {
	nodes := cluster.Nodes{
		Cluster: in.Cluster, At: time.Now(), States: in.nodes,
		Evidence: approver.Evidence{Now: in.ago(0), Heartbeats: in.beats},
	}
	for _, n := range in.nodes {
		nodes.Cluster.Nodes = append(nodes.Cluster.Nodes, n.Node)
	}
	o := observation{
		session: &world{decided: in.decisions}, records: append([]inventory.Records{in.Records}, in.More...),
		options: in.daemon.cfg.Hosts, nodes: nodes, objects: cluster.NewObjects(in.objects, ""),
		found: inventory.Records{Kind: inventory.Absent},
	}
	in.daemon.judge.decide(&o, in.csrs)
	o.patching = true
	return new(planner).complete(o)
}

func (in *install) away(server string) snapshot.Snapshot {
	o := observation{records: []inventory.Records{in.Records}, server: server, inventory: in.Join(),
		awayErr: errors.New("the API server at https://" + server + ":6443: connection refused")}
	return in.daemon.viewer.snapshot(o, nil, o.problems())
}

// everyStage has a host that is stuck in each way.
func (in *install) everyStage() {
	const m = time.Minute
	in.join("master-0.home.test", in.boot("lab_master_0", "master-0", "192.0.2.20", 200*m).UUID, "192.0.2.20", 190*m).
		Machine = "api/lab-master-0"
	in.file("csr-old1", "master-0.home.test", 50*m)
	in.file("csr-old2", "master-0.home.test", 35*m)

	vm := in.boot("lab_master_1", "master-1", "192.0.2.21", 200*m)
	in.join("master-1", vm.UUID, "192.0.2.21", 185*m)
	in.objects.BareMetalHosts = []metal3.BareMetalHost{{Namespace: "api", Name: "lab-master-1",
		State: "externally provisioned", PoweredOn: true,
		BootMAC: vm.MAC, Consumer: metal3.Ref{Kind: metal3.KindMachine, Namespace: "api", Name: "lab-master-1"}}}

	in.join("worker-0", in.boot("lab_worker_0", "worker-0", "192.0.2.30", 40*m).UUID, "192.0.2.30", 21*m)
	in.decide("csr-c0", "worker-0", approver.Client, 22*m)
	in.file("csr-s0a", "worker-0", 20*m, "worker-0", "192.0.2.30", "192.0.2.99")
	in.file("csr-s0b", "worker-0", 5*m, "worker-0", "192.0.2.30", "192.0.2.99")

	in.boot("lab_worker_1", "worker-1", "192.0.2.31", 14*m+30*time.Second)
	in.VM("lab_worker_2", fixture.Home).Reserve("worker-2", "192.0.2.32").Off()
	in.file("csr-c2", "worker-2", 3*m)
	in.VM("lab_worker_3", fixture.Home).Reserve("worker-3", "192.0.2.33").Domain().Started = time.Now().
		Add(-45 * time.Second)
	in.boot("lab_worker_4", "worker-4", "192.0.2.34", 10*m)
	in.file("csr-c4", "worker-4.example.test", 4*m)

	n := in.join("worker-5", in.boot("lab_worker_5", "worker-5", "192.0.2.35", 30*m).UUID, "192.0.2.35", 9*m)
	n.Ready, n.ReadyChanged, n.NotReady = false, n.Created, "container runtime network not ready"
	in.boot("lab_worker_6", "worker-6", "192.0.2.36", 30*m)
	d := in.decide("csr-c6", "worker-6", approver.Client, 7*m)
	d.Fate, d.Reason, d.Message = cluster.Denied, "OtherApprover", "no such machine"

	in.join("metal-0", "", "192.0.2.50", 100*time.Hour)
	in.VM("ci_worker_9", fixture.Other).Reserve("worker-9", "198.51.100.9")
	in.file("csr-c9", "worker-9", 70*time.Second)
}

func asJSON(t *testing.T, s snapshot.Snapshot) string {
	t.Helper()
	var out strings.Builder
	if err := snapshot.WriteJSON(&out, s); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func withHistory(s snapshot.Snapshot) snapshot.Snapshot {
	s.History = s.History.With(s)
	return s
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

func golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name+".golden")
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if diff := cmp.Diff(string(want), got); err != nil || diff != "" {
		t.Errorf("%s (%v); -update writes it anew:\n%s", path, err, diff)
	}
	for line := range strings.Lines(got) {
		if len([]rune(line)) > screen.Width+1 {
			t.Errorf("%s is too wide: %s", name, line)
		}
	}
}

func TestScreens(t *testing.T) {
	inInstall(t, func(t *testing.T, in *install) {
		in.everyStage()
		s, goal := in.snapshot(), snapshot.Goal{Nodes: 12, Names: []string{"worker-9"}}
		names := []string{
			"csr-s0b", "lab_worker_1", "worker-2", "csr-c4", "worker-9", "master-1", "csr-old1", "csr-c6", "metal-0",
			"worker-4.other.test",
		}
		screens := screensOf(s, goal, names...)
		for name, screen := range screens {
			golden(t, name, screen)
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
		inInstall(t, func(_ *testing.T, in *install) {
			in.skew = skew
			in.everyStage()
			screens[i] = screensOf(in.snapshot(), snapshot.Goal{Nodes: 10}, "worker-0")
		})
	}
	if diff := cmp.Diff(screens[0], screens[1]); diff != "" {
		t.Error(diff)
	}
}

func TestHostsAreShownWithTheClusterAway(t *testing.T) {
	inInstall(t, func(t *testing.T, in *install) {
		in.boot("lab_worker_0", "worker-0", "192.0.2.30", time.Hour)
		in.VM("ci_worker_0", fixture.Other).Reserve("worker-0", "198.51.100.9").Off()
		golden(t, "away", screensOf(in.away("k8s.home.test"), snapshot.Goal{})["status"])
		if hosts := in.away("192.0.2.5").Hosts; len(hosts) != 1 {
			t.Errorf("the API server's address shows the network, but got %+v", hosts)
		}
		in.snapshot()
		if hosts := in.away("k8s.home.test").Hosts; len(hosts) != 1 {
			t.Errorf("the network was known a moment ago, but got %+v", hosts)
		}
	})
}

func TestTimelineOfASlowInstall(t *testing.T) {
	inInstall(t, func(t *testing.T, in *install) {
		vm := in.VM("lab_worker_0", fixture.Home).Off()
		var s snapshot.Snapshot
		var history snapshot.History
		after := func(pause time.Duration, stage snapshot.Stage, change func()) {
			t.Helper()
			time.Sleep(pause)
			for name := range in.beats {
				in.beats[name] = time.Now()
			}
			change()
			if s = in.snapshot(); s.Hosts[0].Progress.Stage != stage {
				t.Fatalf("got %+v, want %s", s.Hosts[0].Progress, stage)
			}
			history = history.With(s)
			s.History = history
		}
		after(0, snapshot.StageOff, func() {})
		after(time.Minute, snapshot.StageRunning, func() { vm.Domain().Running, vm.Domain().Started = true, time.Now() })
		after(3*time.Minute, snapshot.StageLeased, func() { in.lease(vm, "", "192.0.2.30", 0) })
		after(30*time.Minute, snapshot.StageLeased, func() { in.Network(fixture.Home).Leases[0].Renewed = time.Now() })
		if got := s.Members()[0].Sentence(s.Time); got != "running with a DHCP lease for 30 min, "+
			"but nodevouch knows no host name for it, so no CSR can match it" {
			t.Errorf("after a renewal: %s", got)
		}
		after(11*time.Minute, snapshot.StageLeased, func() { in.file("csr-a", "worker-0", 0) })
		if fix := s.Hosts[0].Progress.Fix; !strings.HasSuffix(fix, "--host lab_worker_0=worker-0") {
			t.Errorf("got the fix %s", fix)
		}
		after(2*time.Minute, snapshot.StageClientCSR, func() {
			vm.Reserve("worker-0", "192.0.2.30")
			in.csrs = nil
			in.decide("csr-a", "worker-0", approver.Client, 2*time.Minute).At = time.Now()
		})
		after(10*time.Second, snapshot.StageRegistered, func() {
			in.join("worker-0", vm.UUID, "192.0.2.30", 0).Ready = false
		})
		after(time.Minute, snapshot.StageRegistered, func() { in.away("192.0.2.5") })
		after(5*time.Second, snapshot.StageServingCSR, func() {
			in.decide("csr-b", "worker-0", approver.Serving, time.Second)
		})
		after(4*time.Minute, snapshot.StageReady, func() { in.nodes[0].Ready, in.nodes[0].ReadyChanged = true, time.Now() })
		after(20*time.Second, snapshot.StageLinked, func() { in.nodes[0].Machine = "api/lab-worker-0" })
		after(2*time.Hour, snapshot.StageLinked, func() { in.decisions = nil })
		golden(t, "timeline", screen.Summary(s))
	})
}

func TestWhatCountsAsJoined(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*install, fixture.VM)
		joined bool
	}{
		"all is well":           {func(*install, fixture.VM) {}, true},
		"it has no serving CSR": {func(in *install, _ fixture.VM) { in.decisions = nil }, true},
		"an older one is pending": {
			func(in *install, _ fixture.VM) { in.file("csr-x", "a", time.Hour, "a", "192.0.2.99") }, true},
		"its successor is cleaned up": {
			func(in *install, _ fixture.VM) { in.decisions = nil; in.file("csr-x", "a", 80*time.Minute, "b") }, true},
		"a client CSR is parked":     {func(in *install, _ fixture.VM) { in.file("csr-x", "a", 0) }, true},
		"libvirt is away":            {func(in *install, _ fixture.VM) { in.Records.Err = io.EOF }, true},
		"the newest one is pending":  {func(in *install, _ fixture.VM) { in.file("csr-x", "a", 0, "a") }, false},
		"the newest one was denied":  {func(in *install, _ fixture.VM) { in.decisions[0].Fate = cluster.Denied }, false},
		"it is not Ready":            {func(in *install, _ fixture.VM) { in.nodes[0].Ready = false }, false},
		"it only looks Ready":        {func(in *install, _ fixture.VM) { in.beats["a"] = in.ago(40 * time.Second) }, false},
		"its domain has just halted": {func(_ *install, vm fixture.VM) { vm.Off() }, false},
	} {
		inInstall(t, func(t *testing.T, in *install) {
			vm := in.boot("lab_a", "a", "192.0.2.30", 2*time.Hour)
			in.join("a", vm.UUID, "192.0.2.30", 90*time.Minute)
			in.decide("csr-s", "a", approver.Serving, time.Minute)
			c.change(in, vm)
			s := in.snapshot()
			if (snapshot.Goal{Nodes: 1}).Met(s) != c.joined || (snapshot.Goal{Names: []string{"A."}}).Met(s) != c.joined {
				t.Errorf("%s: want joined to be %t, got %+v", name, c.joined, *s.Members()[0].Progress)
			}
		})
	}
}

func TestAGuestsTextStaysText(t *testing.T) {
	const rude = "a\x1b[2J\n\r\u009b\u202e\x7f'\"$(id)`id`"
	inInstall(t, func(t *testing.T, in *install) {
		vm := in.boot("lab_a", "a", "192.0.2.30", time.Hour)
		n := in.join("a", vm.UUID+rude, "192.0.2.30", time.Hour)
		n.Ready, n.NotReady, n.Machine = false, rude, rude
		in.lease(in.VM(strings.Repeat("名", 60)+rude, fixture.Home), rude, "192.0.2.31", 0)
		in.file("csr"+rude, "a", 0, "a\x1b[2J'$(id)")
		in.file("csr-b", rude, 0)
		d := in.decide("csr-c"+rude, rude, approver.Client, time.Minute)
		d.Reason, d.Message = rude, rude

		s := in.snapshot()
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

func TestWhatHoldsAHostUp(t *testing.T) {
	for want, change := range map[string]func(*install, fixture.VM){
		"running, no lease": func(in *install, _ fixture.VM) {
			in.decide("csr-of-its-last-life", "a", approver.Client, 40*time.Minute)
		},
		"running, no CSR": func(in *install, _ fixture.VM) { in.Network(fixture.Home).DHCP = false },
		"running, no address": func(in *install, _ fixture.VM) {
			in.Network(fixture.Home).DHCP, in.Network(fixture.Home).Reservations = false, nil
		},
		"leased, no CSR": func(in *install, vm fixture.VM) {
			in.State("lab_a=a,192.0.2.30")
			vm.Lease("", "192.0.2.30")
		},
		"client CSR, no Node": func(in *install, _ fixture.VM) { in.decide("csr-a", "a", approver.Client, time.Minute) },
		"client CSR, no signature": func(in *install, _ fixture.VM) {
			in.decide("csr-a", "a", approver.Client, time.Minute).Fate = cluster.Unsigned
		},
		"registered, no heartbeat": func(in *install, vm fixture.VM) {
			in.join("a", vm.UUID, "192.0.2.30", time.Hour)
			in.beats["a"] = in.ago(time.Minute)
		},
	} {
		inInstall(t, func(t *testing.T, in *install) {
			vm := in.VM("lab_a", fixture.Home).Reserve("a", "192.0.2.30")
			vm.Domain().Started = time.Now().Add(-5 * time.Minute)
			change(in, vm)
			if p := in.snapshot().Hosts[0].Progress; string(p.Stage)+", "+p.Lacks != want {
				t.Errorf("got %+v, want %s", p, want)
			}
		})
	}
}

func TestWaitingForANameIsWaitingForThatNode(t *testing.T) {
	inInstall(t, func(t *testing.T, in *install) {
		vm := in.boot("lab_a", "a", "192.0.2.30", time.Hour)
		in.join("dead", vm.UUID, "192.0.2.30", time.Hour)
		in.join("ubuntu", vm.UUID, "192.0.2.30", 2*time.Hour)
		in.beats["dead"] = in.ago(time.Hour)
		if s := in.snapshot(); s.Joined() > 0 || s.Hosts[0].Progress.Lacks != "another machine's Node" {
			t.Errorf("of two Nodes with no name of the host's, one counts: %+v", s.Hosts[0].Progress)
		}
		in.State("lab_a=ubuntu")
		in.daemon.cfg.Hosts = in.Options
		s := in.snapshot()
		for name, met := range map[string]bool{"ubuntu": true, "lab_a": true, "dead": false, "a": false} {
			goal := snapshot.Goal{Names: []string{name}}
			screen := screensOf(s, goal)["wait"]
			if goal.Met(s) != met || !met && !strings.Contains(screen, "but as ubuntu (domain lab_a)") {
				t.Errorf("%s: %s", name, screen)
			}
		}
	})
}
