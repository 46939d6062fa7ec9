package daemon

import (
	"encoding/xml"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sirupsen/logrus/hooks/test"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/publish"
	"github.com/nodevouch/nodevouch/internal/screen"
	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/test/fixture"
)

// reporter feeds a report directory with what an install shows.
type reporter struct {
	*install
	t         *testing.T
	dir       string
	publisher *publish.Publisher
}

func (in *install) report(t *testing.T) *reporter {
	r := &reporter{install: in, t: t, dir: t.TempDir()}
	r.restart()
	return r
}

func (r *reporter) restart() {
	log, _ := test.NewNullLogger()
	r.daemon, r.publisher = New(config.Config{}, nil), &publish.Publisher{}
	if err := r.publisher.Open(publish.Outputs{ReportDir: r.dir}, nil, log); err != nil {
		r.t.Fatal(err)
	}
}

// look lets time pass in which the nodes send heartbeats, and takes a look.
func (r *reporter) look(pause time.Duration) {
	time.Sleep(pause)
	for name := range r.beats {
		r.beats[name] = time.Now()
	}
	r.publisher.SetState(publish.State{Snapshot: r.snapshot()})
}

// tearDown stops the domains, then the cluster, and then deletes the domains.
func (r *reporter) tearDown() {
	r.csrs = nil
	r.look(2 * time.Second)
	for i := range r.Records.Domains {
		r.Records.Domains[i].Running = false
	}
	r.look(2 * time.Minute)
	r.publisher.SetState(publish.State{Snapshot: r.away("192.0.2.5")})
	time.Sleep(time.Minute)
	r.Lab = fixture.New()
	r.publisher.SetState(publish.State{Snapshot: r.away("192.0.2.5")})
}

func (r *reporter) file(name string) string {
	r.t.Helper()
	r.publisher.Start()()
	content, err := os.ReadFile(filepath.Join(r.dir, name))
	if err != nil {
		r.t.Fatal(err)
	}
	return string(content)
}

func (r *reporter) stored() snapshot.Snapshot {
	r.t.Helper()
	s, err := snapshot.Read(strings.NewReader(r.file(publish.SnapshotFile)))
	if err != nil {
		r.t.Fatal(err)
	}
	return s
}

// outcomes reads the JUnit file, as "NAME" or "NAME: REASON" for each case.
func (r *reporter) outcomes() string {
	r.t.Helper()
	var suite struct {
		Cases []struct {
			Name    string `xml:"name,attr"`
			Failure struct {
				Type string `xml:"type,attr"`
			} `xml:"failure"`
		} `xml:"testcase"`
	}
	if err := xml.Unmarshal([]byte(r.file("junit_nodevouch.xml")), &suite); err != nil {
		r.t.Fatal(err)
	}
	var outcomes []string
	for _, c := range suite.Cases {
		outcomes = append(outcomes, strings.TrimSuffix(strings.Fields(c.Name)[1]+": "+c.Failure.Type, ": "))
	}
	return strings.Join(outcomes, ", ")
}

// failingInstall has workers that join, but for some that stick in each of three ways.
func (r *reporter) failingInstall(workers int) {
	ip := func(i int) string { return fmt.Sprint("192.0.2.", 30+i) }
	vms := make([]fixture.VM, workers)
	for i := range vms {
		vms[i] = r.boot(fmt.Sprint("lab_worker_", i), fmt.Sprint("worker-", i), ip(i), time.Minute)
	}
	r.boot("lab_bootstrap", "bootstrap", "192.0.2.9", time.Minute)
	for minute := range 30 {
		for i, vm := range vms {
			name := fmt.Sprint("worker-", i)
			switch step := minute - 6 - i*7%13; {
			case i%30 == 2:
			case step == 0:
				r.decide("csr-c-"+name, name, approver.Client, time.Second)
				r.join(name, vm.UUID, ip(i), 0).Ready = false
			case step == 1 && i%20 == 1:
				r.install.file("csr-s-"+name, name, 0, name, ip(i), "192.0.2.250")
			case step == 3 && i != 44:
				at := slices.IndexFunc(r.nodes, func(n cluster.NodeState) bool { return n.Name == name })
				r.nodes[at].Ready, r.nodes[at].ReadyChanged = true, time.Now()
			}
		}
		r.look(0)
		time.Sleep(time.Minute)
	}
}

func TestTheReportOutlivesTheLab(t *testing.T) {
	inInstall(t, func(t *testing.T, in *install) {
		r := in.report(t)
		r.failingInstall(3)
		const want = "worker-0, worker-1: ForeignAddress, worker-2: no CSR"
		for _, then := range []func(){r.restart, r.tearDown, r.restart} {
			if got := r.outcomes(); got != want {
				t.Errorf("got %s", got)
			}
			then()
		}
		r.publisher.SetState(publish.State{Snapshot: r.away("192.0.2.5")})
		golden(t, "teardown", r.file("summary.txt"))
		golden(t, "teardown-explain", screen.Explanation(r.stored().About("worker-1"), screen.Style{}))
		if about := r.stored().About("csr-s-worker-1"); !about.Found || len(about.History) != 1 {
			t.Errorf("the CSR's name does not find its node: %+v", about)
		}
		page := r.file("summary.html")
		for _, part := range []string{"1 of 3 nodes joined", "--host lab_worker_1=worker-1,192.0.2.250", "<svg"} {
			if !strings.Contains(page, part) {
				t.Errorf("the page lacks %q", part)
			}
		}
		if loads := regexp.MustCompile(`(?i)src=|href=|url\(|@import|<script|ZgotmplZ`).FindString(page); loads != "" {
			t.Errorf("the page has %s", loads)
		}
	})
}

func TestEachNodeHasOneStory(t *testing.T) {
	for name, c := range map[string]struct {
		happen func(*reporter, fixture.VM)
		want   string
	}{
		"a CSR comes before its host": {func(r *reporter, _ fixture.VM) {
			r.install.file("csr-b", "b", 0)
			r.look(time.Second)
			r.csrs = nil
			r.join("b", r.boot("lab_b", "b", "192.0.2.31", time.Minute).UUID, "192.0.2.31", 0)
		}, "a: no CSR, b"},
		"a CSR has no host": {func(r *reporter, _ fixture.VM) {
			r.install.file("csr-b", "b", 0)
			r.look(time.Second)
			r.csrs = nil
		}, "a: no CSR, b: UnknownHost"},
		"a brief wait at a later stage": {func(r *reporter, _ fixture.VM) {
			r.look(time.Hour)
			r.install.file("csr-a", "a.elsewhere.test", 0)
			r.look(time.Second)
			r.tearDown()
		}, "a: UnknownHost"},
		"a serving CSR is approved at last": {func(r *reporter, vm fixture.VM) {
			r.join("a", vm.UUID, "192.0.2.30", 0)
			r.install.file("csr-a", "a", 0, "a", "192.0.2.99")
			r.look(time.Second)
			r.csrs = nil
			r.decide("csr-b", "a", approver.Serving, 0)
			r.look(time.Second)
			r.tearDown()
		}, "a"},
		"a second boot hangs": {func(r *reporter, vm fixture.VM) {
			r.decide("csr-a", "a", approver.Client, 0)
			r.look(time.Second)
			vm.Domain().Started = time.Now().Add(time.Minute)
			r.look(time.Minute)
		}, "a: no lease"},
		"a Node outlasts its domain": {func(r *reporter, vm fixture.VM) {
			r.join("a", vm.UUID, "192.0.2.30", 0)
			r.look(time.Second)
			r.Lab, r.beats = fixture.New(), nil
		}, "a"},
		"a CSR outlasts its domain": {func(r *reporter, vm fixture.VM) {
			vm.Off()
			r.install.file("csr-a", "a", 0)
			r.look(time.Second)
			r.Lab = fixture.New()
		}, "a: no CSR"},
		"a domain is defined anew": {func(_ *reporter, vm fixture.VM) {
			vm.Domain().UUID = "abcdef00-0000-4000-8000-000000000099"
		}, "a: no CSR"},
		"another lab shows while the cluster is away": {func(r *reporter, _ fixture.VM) {
			r.VM("other", fixture.Other)
			r.file(publish.SnapshotFile)
			r.restart()
			r.publisher.SetState(publish.State{Snapshot: r.away("k8s.home.test")})
		}, "a: no CSR"},
	} {
		inInstall(t, func(t *testing.T, in *install) {
			r := in.report(t)
			vm := in.boot("lab_a", "a", "192.0.2.30", time.Minute)
			r.look(0)
			c.happen(r, vm)
			r.look(time.Hour)
			if got := r.outcomes(); got != c.want {
				t.Errorf("%s: got %q, want %q", name, got, c.want)
			}
		})
	}
}

func TestANewClusterStartsANewReport(t *testing.T) {
	inInstall(t, func(t *testing.T, in *install) {
		r := in.report(t)
		in.join("a", in.boot("lab_a", "a", "192.0.2.30", time.Hour).UUID, "192.0.2.30", time.Minute)
		r.look(0)
		in.nodes = nil
		s := in.snapshot()
		s.ClusterID = "another"
		r.publisher.SetState(publish.State{Snapshot: s})
		if got := r.outcomes(); got != "a: no CSR" || !strings.Contains(r.file("snapshot-previous.json"), `"joined": "`) {
			t.Errorf("got %s", got)
		}
	})
}

func TestAGuestsTextStaysTextInTheReport(t *testing.T) {
	const rude = `"><script>x</script>]]>&amp;` + "\x00\x1b\u202e"
	inInstall(t, func(t *testing.T, in *install) {
		r := in.report(t)
		n := in.join("a", in.boot("lab_a"+rude, "a", "192.0.2.30", time.Hour).UUID, "192.0.2.30", time.Minute)
		n.Ready, n.NotReady = false, rude
		in.VM(rude, fixture.Home)
		in.file("csr"+rude, rude, 0)
		r.look(0)
		r.look(time.Hour)
		r.outcomes()
		for _, name := range []string{"summary.html", "junit_nodevouch.xml"} {
			text := r.file(name)
			if strings.Contains(text, "<script") || strings.ContainsAny(text, "\x00\x1b\u202e") ||
				!strings.Contains(text, `&lt;/script&gt;]]&gt;&amp;amp;\x00`) {
				t.Errorf("%s:\n%s", name, text)
			}
		}
	})
}

// crowd makes it a physical lab, whose lease file has so many machines.
func (in *install) crowd(machines int) {
	leases := make([]inventory.Lease, machines)
	for i := range leases {
		leases[i] = inventory.Lease{
			MAC: fmt.Sprintf("02:00:00:00:%02x:%02x", i>>8, i&255), Name: fmt.Sprint("pc-", i),
			Addr: netip.AddrFrom4([4]byte{10, 0, byte(i >> 8), byte(i)}), Expiry: time.Now().Add(time.Hour),
		}
	}
	in.Records = inventory.Records{Kind: inventory.Absent}
	in.LeaseFile(leases...)
}

func TestALargeLabsStatusFitsAScreen(t *testing.T) {
	inInstall(t, func(t *testing.T, in *install) {
		in.report(t).failingInstall(100)
		for i := range 50 {
			in.file(fmt.Sprint("csr-junk-", i), fmt.Sprint("junk-", i), 0)
		}
		for name := range in.beats {
			in.beats[name] = time.Now()
		}
		s := in.snapshot()
		golden(t, "large", screen.Status(s, false, screen.Style{}))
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
	inInstall(t, func(t *testing.T, in *install) {
		in.crowd(1000)
		in.join("pc-1", "", "10.0.0.1", time.Hour)
		s := withHistory(in.snapshot())
		golden(t, "crowd", screen.Status(s, false, screen.Style{}))
		all := screen.Status(s, true, screen.Style{})
		if !s.InOrder() || len(s.History) != 1 || !strings.Contains(all, "pc-999") {
			t.Errorf("in order: %t, with %d stories", s.InOrder(), len(s.History))
		}
	})
}

func TestWhatFailsTheCheck(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*install, fixture.VM)
		inOrder bool
	}{
		"all is well":         {func(*install, fixture.VM) {}, true},
		"a spare is off":      {func(in *install, _ fixture.VM) { in.VM("spare", fixture.Home).Off() }, true},
		"the bootstrap runs":  {func(in *install, _ fixture.VM) { in.VM("lab-bootstrap", fixture.Home) }, true},
		"a CSR is superseded": {func(in *install, _ fixture.VM) { in.file("csr-a", "a", 30*time.Minute) }, true},
		"a node is off":       {func(_ *install, vm fixture.VM) { vm.Off() }, false},
		"a guest has no CSR":  {func(in *install, _ fixture.VM) { in.VM("b", fixture.Home) }, false},
		"a CSR is pending":    {func(in *install, _ fixture.VM) { in.file("csr-b", "b", 0) }, false},
		"libvirt is away":     {func(in *install, _ fixture.VM) { in.Records.Err = io.EOF }, false},
	} {
		inInstall(t, func(t *testing.T, in *install) {
			vm := in.boot("lab_a", "a", "192.0.2.30", 2*time.Hour)
			in.join("a", vm.UUID, "192.0.2.30", time.Hour)
			c.change(in, vm)
			if s := in.snapshot(); s.InOrder() != c.inOrder {
				t.Errorf("%s:\n%s", name, screen.Status(s, false, screen.Style{}))
			}
		})
	}
}

func TestWaitTakesNoOtherMachinesNode(t *testing.T) {
	const stranger = "abcdef00-0000-4000-8000-000000000099"
	for _, reserved := range []bool{true, false} {
		for _, known := range []bool{true, false} {
			inInstall(t, func(t *testing.T, in *install) {
				vm := in.VM("lab_a", fixture.Home).Lease("a", "192.0.2.30")
				if reserved {
					vm.Reserve("a", "192.0.2.30")
				}
				uuid := stranger
				if known {
					uuid = in.boot("lab_b", "b", "192.0.2.31", time.Hour).UUID
				}
				in.join("a", uuid, "192.0.2.31", time.Minute)
				s := in.snapshot()
				for _, goal := range []snapshot.Goal{{Names: []string{"a"}}, {Names: []string{"lab_a"}}, {Nodes: len(s.Hosts)}} {
					if goal.Met(s) {
						t.Errorf("%+v is met, with reserved %t and known %t", goal, reserved, known)
					}
				}
			})
		}
	}
}

func TestOnlyNewsIsPublished(t *testing.T) {
	inInstall(t, func(t *testing.T, in *install) {
		in.crowd(1000)
		in.join("pc-1", "", "10.0.0.1", time.Minute)
		published := 0
		in.daemon.OnHeadline = func(string) { published++ }
		for i, step := range []struct {
			change func()
			want   int
		}{
			{func() {}, 1},
			{func() { in.beats["pc-1"] = time.Now() }, 1},
			{func() { in.file("csr-b", "b", 0) }, 2},
			{func() { time.Sleep(10 * time.Second) }, 2},
			{func() { in.nodes = []cluster.NodeState{{Node: in.nodes[0].Node}} }, 3},
			{func() { in.decide("csr-c", "c", approver.Client, 0) }, 4},
			{func() { in.decisions[0].Fate = cluster.Denied }, 5},
			{func() { time.Sleep(21 * time.Second) }, 6},
		} {
			step.change()
			in.daemon.publishUnlessSame(in.observe())
			if published != step.want {
				t.Fatalf("step %d: published %d times, want %d", i, published, step.want)
			}
		}
	})
}

// BenchmarkPublish has 500 Nodes, 10,000 leases and 20 junk CSRs.
func BenchmarkPublish(b *testing.B) {
	in := &install{Lab: fixture.New(), daemon: New(config.Config{ReportDir: b.TempDir()}, nil)}
	in.beats = map[string]time.Time{}
	in.crowd(10_000)
	for i := range 500 {
		in.join(fmt.Sprint("pc-", i), "", fmt.Sprintf("10.0.%d.%d", i>>8, i&255), time.Hour)
		in.decide(fmt.Sprint("csr-", i), fmt.Sprint("pc-", i), approver.Serving, time.Hour)
		if i < 20 {
			in.file(fmt.Sprint("csr-junk-", i), fmt.Sprint("junk-", i), 0)
		}
	}
	if err := in.daemon.OpenOutputs(); err != nil {
		b.Fatal(err)
	}
	o := in.observe()
	in.daemon.publishUnlessSame(o)
	for name, work := range map[string]func(){
		"unchanged": func() { in.daemon.publishUnlessSame(o) },
		"changed":   func() { in.daemon.publish(o, o.verdicts(), nil) },
		"files":     func() { in.daemon.publisher.Start()() },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				work()
			}
		})
	}
}

func TestAHostsFixApplies(t *testing.T) {
	for want, change := range map[string]func(*install){
		"run: nodevouch approve b --domain lab_b": func(in *install) {
			in.VM("lab_b", fixture.Home).Lease("", "192.0.2.31")
			in.file("csr-b", "b", 0)
		},
		"run: nodevouch approve b --domain lab_b --address 192.0.2.99": func(in *install) {
			in.boot("lab_b", "b", "192.0.2.31", time.Hour)
			in.join("b", "", "192.0.2.99", time.Minute)
		},
		"run: kubectl delete node b": func(in *install) {
			in.boot("lab_b", "b", "192.0.2.31", time.Hour)
			in.join("b", "abcdef00-0000-4000-8000-000000000099", "192.0.2.99", time.Minute)
		},
	} {
		inInstall(t, func(t *testing.T, in *install) {
			in.daemon.cfg.Hosts.ReadsStoredEntries = true
			change(in)
			if fix := in.snapshot().Hosts[0].Progress.Fix; !strings.HasSuffix(fix, want) {
				t.Errorf("got %q, want %q", fix, want)
			}
		})
	}
}
