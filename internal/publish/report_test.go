package publish

import (
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/internal/screen"
	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/internal/snapshot/snapshottest"
	"github.com/nodevouch/nodevouch/test/fixture"
)

// reporter feeds a report directory with what an install shows.
type reporter struct {
	*snapshottest.Install
	t         *testing.T
	dir       string
	publisher *Publisher
}

func newReporter(t *testing.T, in *snapshottest.Install) *reporter {
	r := &reporter{Install: in, t: t, dir: t.TempDir()}
	r.restart()
	return r
}

func (r *reporter) restart() {
	r.publisher, _ = open(r.t, Outputs{ReportDir: r.dir})
	r.Timeline = r.publisher.Timeline()
}

func (r *reporter) publish(s snapshot.Snapshot) {
	r.publisher.SetState(State{Snapshot: s, History: r.Timeline.History()})
}

// pass waits while the nodes send heartbeats, and then publishes a snapshot.
func (r *reporter) pass(pause time.Duration) {
	time.Sleep(pause)
	r.SendHeartbeats()
	r.publish(r.Snapshot())
}

// tearDown stops the domains, then the cluster, and then deletes the domains.
func (r *reporter) tearDown() {
	r.CSRs = nil
	r.pass(2 * time.Second)
	for i := range r.Records.Domains {
		r.Records.Domains[i].Running = false
	}
	r.pass(2 * time.Minute)
	r.publish(r.Away("192.0.2.5"))
	time.Sleep(time.Minute)
	r.Lab = fixture.New()
	r.publish(r.Away("192.0.2.5"))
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
	s, err := snapshot.Read(strings.NewReader(r.file(SnapshotFile)))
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

func TestTheReportOutlivesTheLab(t *testing.T) {
	snapshottest.Run(t, func(t *testing.T, in *snapshottest.Install) {
		r := newReporter(t, in)
		r.FailingInstall(3, func() { r.pass(0) })
		const want = "worker-0, worker-1: ForeignAddress, worker-2: no CSR"
		for _, then := range []func(){r.restart, r.tearDown, r.restart} {
			if got := r.outcomes(); got != want {
				t.Errorf("got %s", got)
			}
			then()
		}
		r.publish(r.Away("192.0.2.5"))
		snapshottest.Golden(t, "teardown", r.file("summary.txt"))
		snapshottest.Golden(t, "teardown-explain", screen.Explanation(r.stored().About("worker-1"), screen.Style{}))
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

func TestEachNodeHasOneHistory(t *testing.T) {
	for name, c := range map[string]struct {
		happen func(*reporter, fixture.VM)
		want   string
	}{
		"a CSR comes before its host": {func(r *reporter, _ fixture.VM) {
			r.File("csr-b", "b", 0)
			r.pass(time.Second)
			r.CSRs = nil
			r.Register("b", r.Boot("lab_b", "b", "192.0.2.31", time.Minute).UUID, "192.0.2.31", 0)
		}, "a: no CSR, b"},
		"a CSR has no host": {func(r *reporter, _ fixture.VM) {
			r.File("csr-b", "b", 0)
			r.pass(time.Second)
			r.CSRs = nil
		}, "a: no CSR, b: UnknownHost"},
		"a brief wait at a later stage": {func(r *reporter, _ fixture.VM) {
			r.pass(time.Hour)
			r.File("csr-a", "a.elsewhere.test", 0)
			r.pass(time.Second)
			r.tearDown()
		}, "a: UnknownHost"},
		"a serving CSR is approved at last": {func(r *reporter, vm fixture.VM) {
			r.Register("a", vm.UUID, "192.0.2.30", 0)
			r.File("csr-a", "a", 0, "a", "192.0.2.99")
			r.pass(time.Second)
			r.CSRs = nil
			r.Decide("csr-b", "a", approver.Serving, 0)
			r.pass(time.Second)
			r.tearDown()
		}, "a"},
		"a second boot hangs": {func(r *reporter, vm fixture.VM) {
			r.Decide("csr-a", "a", approver.Client, 0)
			r.pass(time.Second)
			vm.Domain().Started = time.Now().Add(time.Minute)
			r.pass(time.Minute)
		}, "a: no lease"},
		"a Node outlasts its domain": {func(r *reporter, vm fixture.VM) {
			r.Register("a", vm.UUID, "192.0.2.30", 0)
			r.pass(time.Second)
			r.Lab, r.Heartbeats = fixture.New(), nil
		}, "a"},
		"a CSR outlasts its domain": {func(r *reporter, vm fixture.VM) {
			vm.Off()
			r.File("csr-a", "a", 0)
			r.pass(time.Second)
			r.Lab = fixture.New()
		}, "a: no CSR"},
		"a domain is defined anew": {func(_ *reporter, vm fixture.VM) {
			vm.Domain().UUID = "abcdef00-0000-4000-8000-000000000099"
		}, "a: no CSR"},
		"another lab shows while the cluster is away": {func(r *reporter, _ fixture.VM) {
			r.VM("other", fixture.Other)
			r.file(SnapshotFile)
			r.restart()
			r.publish(r.Away("k8s.home.test"))
		}, "a: no CSR"},
	} {
		snapshottest.Run(t, func(t *testing.T, in *snapshottest.Install) {
			r := newReporter(t, in)
			vm := in.Boot("lab_a", "a", "192.0.2.30", time.Minute)
			r.pass(0)
			c.happen(r, vm)
			r.pass(time.Hour)
			if got := r.outcomes(); got != c.want {
				t.Errorf("%s: got %q, want %q", name, got, c.want)
			}
		})
	}
}

func TestANewClusterStartsANewReport(t *testing.T) {
	snapshottest.Run(t, func(t *testing.T, in *snapshottest.Install) {
		r := newReporter(t, in)
		in.Register("a", in.Boot("lab_a", "a", "192.0.2.30", time.Hour).UUID, "192.0.2.30", time.Minute)
		r.pass(0)
		in.Nodes = nil
		in.Identity = "another"
		r.pass(0)
		if got := r.outcomes(); got != "a: no CSR" || !strings.Contains(r.file("snapshot-previous.json"), `"joined": "`) {
			t.Errorf("got %s", got)
		}
	})
}

func TestAGuestsTextStaysTextInTheReport(t *testing.T) {
	const rude = `"><script>x</script>]]>&amp;` + "\x00\x1b\u202e"
	snapshottest.Run(t, func(t *testing.T, in *snapshottest.Install) {
		r := newReporter(t, in)
		n := in.Register("a", in.Boot("lab_a"+rude, "a", "192.0.2.30", time.Hour).UUID, "192.0.2.30", time.Minute)
		n.Ready, n.NotReady = false, rude
		in.VM(rude, fixture.Home)
		in.File("csr"+rude, rude, 0)
		r.pass(0)
		r.pass(time.Hour)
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

func TestTheReportIsWrittenOnlyForNews(t *testing.T) {
	snapshottest.Run(t, func(t *testing.T, in *snapshottest.Install) {
		r := newReporter(t, in)
		in.Register("a", in.Boot("lab_a", "a", "192.0.2.30", time.Hour).UUID, "192.0.2.30", 10*time.Minute)
		defer r.publisher.Start()()
		for i, step := range []struct {
			change    func()
			isWritten bool
		}{
			{func() {}, true},
			{func() {}, false},
			{func() { in.File("csr-b", "b", 0) }, true},
			{func() {}, false},
			{func() { in.Nodes[0].Ready = false }, true},
			{func() { time.Sleep(idleInterval) }, true},
		} {
			before := read(filepath.Join(r.dir, SnapshotFile))
			step.change()
			r.pass(2 * refreshInterval)
			synctest.Wait()
			if isWritten := read(filepath.Join(r.dir, SnapshotFile)) != before; isWritten != step.isWritten {
				t.Errorf("step %d: written is %t", i, isWritten)
			}
		}
	})
}

// BenchmarkPublish has 500 Nodes, 10,000 leases and 20 junk CSRs.
func BenchmarkPublish(b *testing.B) {
	in := snapshottest.New()
	in.LeaseFileOf(10_000)
	for i := range 500 {
		in.Register(fmt.Sprint("pc-", i), "", fmt.Sprintf("10.0.%d.%d", i>>8, i&255), time.Hour)
		in.Decide(fmt.Sprint("csr-", i), fmt.Sprint("pc-", i), approver.Serving, time.Hour)
		if i < 20 {
			in.File(fmt.Sprint("csr-junk-", i), fmt.Sprint("junk-", i), 0)
		}
	}
	p := &Publisher{}
	if err := p.Open(Outputs{ReportDir: b.TempDir()}, nil, nil); err != nil {
		b.Fatal(err)
	}
	input := in.Input()
	pass := func() {
		p.SetState(State{Snapshot: in.Timeline.Add(snapshot.Build(input)), History: in.Timeline.History()})
	}
	pass()
	for name, work := range map[string]func(){"pass": pass, "files": func() { p.Start()() }} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				work()
			}
		})
	}
}
