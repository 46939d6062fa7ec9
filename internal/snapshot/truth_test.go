package snapshot_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/internal/screen"
	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/internal/snapshot/snapshottest"
	"github.com/nodevouch/nodevouch/test/fixture"
)

// Each test here is of a screen that could easily say something false.

func TestAHoldupIsNoOlderThanItsReason(t *testing.T) {
	for name, arise := range map[string]func(*install){
		"no signature": func(in *install) { in.Decide("csr-s", "a", approver.Serving, time.Second).Signed = false },
		"contradicted": func(in *install) { in.Nodes[0].Proof.ProofState = snapshot.Contradicted },
	} {
		snapshottest.Run(t, func(t *testing.T, in *install) {
			in.Register("a", in.Boot("lab_a", "a", "192.0.2.30", time.Hour).UUID, "192.0.2.30", 13*time.Minute)
			in.Snapshot()
			time.Sleep(time.Second)
			arise(in)
			if got := in.Report().History[0].Holdups; len(got) != 1 || got[0].Lacks != name || got[0].Length() > time.Second {
				t.Errorf("%s: got %+v", name, got)
			}
		})
	}
}

func TestWaitWaitsForTheServingCertificate(t *testing.T) {
	const fresh, old = 70 * time.Second, 3 * time.Minute
	anotherFiles := func(in *install) { in.Decide("csr-b", "b", approver.Serving, time.Minute) }
	for name, c := range map[string]struct {
		age    time.Duration
		change func(*install)
		lacks  string
	}{
		"no node files one":      {fresh, func(*install) {}, ""},
		"another node filed one": {fresh, anotherFiles, "no serving CSR"},
		"it is OpenShift":        {fresh, func(in *install) { in.Cluster.OpenShift = true }, "no serving CSR"},
		"it has had its time":    {old, anotherFiles, ""},
		"its own is signed":      {fresh, func(in *install) { in.Decide("csr-s", "a", approver.Serving, time.Minute) }, ""},
		"its own is not signed": {old, func(in *install) {
			in.Decide("csr-s", "a", approver.Serving, time.Minute).Signed = false
		}, "no signature"},
		"it was reinstalled": {time.Hour, func(in *install) {
			in.Decide("csr-s", "a", approver.Serving, 50*time.Minute)
			in.Decide("csr-c", "a", approver.Client, 10*time.Second)
		}, "no serving CSR"},
	} {
		snapshottest.Run(t, func(t *testing.T, in *install) {
			in.Register("a", in.Boot("lab_a", "a", "192.0.2.30", 2*time.Hour).UUID, "192.0.2.30", c.age)
			c.change(in)
			s := in.Snapshot()
			if p := s.Hosts[0].Progress; p.Lacks != c.lacks || (snapshot.Goal{Nodes: 1}).Met(s) != (c.lacks == "") {
				t.Errorf("%s: got %+v", name, *p)
			}
		})
	}
}

func TestAGuestThatAskedUnderAnotherNameThanItsLeases(t *testing.T) {
	for domain, want := range map[string]string{
		"lab_w1": "no Node: csr-3 was issued",
		"vm-7":   "no name: it may have asked as w1, which no host is named, and not as ubuntu",
	} {
		snapshottest.Run(t, func(t *testing.T, in *install) {
			in.VM(domain, fixture.Home).Lease("ubuntu", "192.0.2.30")
			for i, name := range []string{"csr-3", "csr-2", "csr-1"} {
				in.Decide(name, "w1", approver.Client, time.Duration(i+1)*10*time.Second)
			}
			if p := in.Snapshot().Hosts[0].Progress; !strings.HasPrefix(p.Lacks+": "+p.Why, want) {
				t.Errorf("got %+v, want %s", *p, want)
			}
		})
	}
}

func TestAStaticGuestNeedsNoLease(t *testing.T) {
	for name, show := range map[string]func(*install, fixture.VM){
		"it answers at its reserved address": func(_ *install, vm fixture.VM) { vm.RunsKubelet("192.0.2.30") },
		"it answers at another":              func(_ *install, vm fixture.VM) { vm.Answers("192.0.2.50") },
		"doctor's fix was followed":          func(in *install, _ fixture.VM) { in.State("lab_a=a,192.0.2.30") },
	} {
		snapshottest.Run(t, func(t *testing.T, in *install) {
			show(in, in.VM("lab_a", fixture.Home).Reserve("a", "192.0.2.30"))
			if p := in.Snapshot().Hosts[0].Progress; p.Lacks != "no CSR" {
				t.Errorf("%s: got %+v", name, *p)
			}
		})
	}
}

func TestTheOldNodeOfARenamedGuestIsLeftOver(t *testing.T) {
	snapshottest.Run(t, func(t *testing.T, in *install) {
		vm := in.Boot("lab_a", "a", "192.0.2.30", time.Hour)
		in.Register("a", vm.UUID, "192.0.2.30", time.Hour)
		in.Register("b", vm.UUID, "192.0.2.30", 10*time.Minute)
		in.Heartbeats["a"] = in.Ago(11 * time.Minute)
		if p := in.Snapshot().Hosts[0].Progress; p.Lacks != "left-over Node" || p.Fix != "run: kubectl delete node a" {
			t.Errorf("got %+v", *p)
		}
	})
}

func TestOnlyTheBootstrapMachineIsLeftOut(t *testing.T) {
	for domain, isLeftOut := range map[string]bool{
		"ostest-x7k2p-bootstrap": true, "bootstrap-0": true, "bootstrap.lab.test": true, "bootstrap-test_bootstrap": true,
		"bootstrap-test-worker-0": false, "ci_bootstrap_master_1": false, "worker-0.bootstrap.test": false,
	} {
		snapshottest.Run(t, func(t *testing.T, in *install) {
			in.VM(domain, fixture.Home)
			if s := in.Report(); s.InOrder() != isLeftOut || (len(s.History) == 0) != isLeftOut {
				t.Errorf("%s: in order is %t, with %d in the report", domain, s.InOrder(), len(s.History))
			}
		})
	}
}

func TestNoScreenOffersATakenName(t *testing.T) {
	for _, name := range []string{"nas", "fedora", "master-0"} {
		snapshottest.Run(t, func(t *testing.T, in *install) {
			in.Options.ReadsApprovedEntries = true
			in.DNS("nas.home.test", "198.51.100.7")
			in.Register("master-0", "abcdef00-0000-4000-8000-000000000099", "192.0.2.99", time.Hour)
			in.VM("lab_"+name, fixture.Home).Lease("", "192.0.2.30")
			in.VM("lab_b", fixture.Home).Lease(name+".other.test", "192.0.2.31")
			in.File("csr-a", name, 0)
			s := in.Snapshot()
			text := screen.Explanation(s.About(name), screen.Style{}) +
				screen.Outcome(s, snapshot.Goal{Nodes: 3}, false, screen.Style{})
			text = strings.Join(strings.Fields(text), " ")
			if strings.Contains(text, "approve "+name) || strings.Contains(text, "delete node") {
				t.Errorf("%s: %s", name, text)
			}
		})
	}
}

func TestANodesAddressComesBeforeAnOldLease(t *testing.T) {
	snapshottest.Run(t, func(t *testing.T, in *install) {
		vm := in.VM("lab_a", fixture.Home).Lease("ubuntu", "192.0.2.30")
		vm.Answers("192.0.2.50")
		in.Register("w1", vm.UUID, "192.0.2.50", time.Hour)
		for _, name := range []string{"ubuntu", "w1", "lab_a"} {
			if got, err := in.Snapshot().AddressOf(name); got != "192.0.2.50" {
				t.Errorf("%s is at %q: %v", name, got, err)
			}
		}
	})
}

func TestTheReportTellsHowEachHostEnded(t *testing.T) {
	snapshottest.Run(t, func(t *testing.T, in *install) {
		up, down := in.Boot("lab_up", "up", "192.0.2.30", time.Hour), in.Boot("lab_down", "down", "192.0.2.31", time.Hour)
		in.Register("up", up.UUID, "192.0.2.30", 30*time.Minute)
		in.Register("down", down.UUID, "192.0.2.31", 30*time.Minute)
		in.Boot("lab_stuck", "stuck", "192.0.2.32", time.Hour)
		in.VM("lab_spare", fixture.Home).Off()
		in.Boot("lab_deleted", "deleted", "192.0.2.33", time.Hour)
		in.Snapshot()
		time.Sleep(10 * time.Second)
		down.Off()
		in.Records.Domains = in.Records.Domains[:4]
		s := in.Report()

		var got []string
		for _, end := range s.Endings() {
			got = append(got, end.Domain+" "+string(end.Ending))
		}
		slices.Sort(got)
		want := []string{"lab_deleted gone", "lab_down down", "lab_spare off", "lab_stuck not joined", "lab_up joined"}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		page, err := screen.HTML(s)
		for text, count := range map[string]int{
			"<h1>2 of 5 nodes joined earlier, and 1 was up at the end": 1, `class="card bad-card"`: 2, `<span class="good">`: 1,
			"192.0.2.32 (from its lease)": 1,
		} {
			if strings.Count(string(page), text) != count {
				t.Errorf("want %d of %s (%v) in:\n%s", count, text, err, page)
			}
		}
	})
}
