package snapshot_test

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/internal/screen"
	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/internal/snapshot/snapshottest"
	"github.com/nodevouch/nodevouch/test/fixture"
)

type install = snapshottest.Install

func TestWhatCountsAsJoined(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*install, fixture.VM)
		joined bool
	}{
		"all is well":           {func(*install, fixture.VM) {}, true},
		"it has no serving CSR": {func(in *install, _ fixture.VM) { in.Decisions = nil }, true},
		"an older one is pending": {
			func(in *install, _ fixture.VM) { in.File("csr-x", "a", time.Hour, "a", "192.0.2.99") }, true},
		"its successor is cleaned up": {
			func(in *install, _ fixture.VM) {
				in.Decisions = nil
				in.File("csr-x", "a", 80*time.Minute, "b")
			}, true},
		"a client CSR is parked":    {func(in *install, _ fixture.VM) { in.File("csr-x", "a", 0) }, true},
		"libvirt is away":           {func(in *install, _ fixture.VM) { in.Records.Err = io.EOF }, true},
		"the newest one is pending": {func(in *install, _ fixture.VM) { in.File("csr-x", "a", 0, "a") }, false},
		"the newest one was denied": {
			func(in *install, _ fixture.VM) { in.Decisions[0].Verdict = snapshot.Denied }, false},
		"it is not Ready": {func(in *install, _ fixture.VM) { in.Nodes[0].Ready = false }, false},
		"it only looks Ready": {
			func(in *install, _ fixture.VM) { in.Heartbeats["a"] = in.Ago(40 * time.Second) }, false},
		"its domain has just halted": {func(_ *install, vm fixture.VM) { vm.Off() }, false},
	} {
		snapshottest.Run(t, func(t *testing.T, in *install) {
			vm := in.Boot("lab_a", "a", "192.0.2.30", 2*time.Hour)
			in.Register("a", vm.UUID, "192.0.2.30", 90*time.Minute)
			in.Decide("csr-s", "a", approver.Serving, time.Minute)
			c.change(in, vm)
			s := in.Snapshot()
			if (snapshot.Goal{Nodes: 1}).Met(s) != c.joined || (snapshot.Goal{Names: []string{"A."}}).Met(s) != c.joined {
				t.Errorf("%s: want joined to be %t, got %+v", name, c.joined, *s.Statuses()[0].Progress)
			}
		})
	}
}

func TestWhatHoldsAHostUp(t *testing.T) {
	for want, change := range map[string]func(*install, fixture.VM){
		"running, no lease": func(in *install, _ fixture.VM) {
			in.Decide("csr-of-its-last-life", "a", approver.Client, 40*time.Minute)
		},
		"running, no CSR": func(in *install, _ fixture.VM) { in.Network(fixture.Home).DHCP = false },
		"running, no address": func(in *install, _ fixture.VM) {
			in.Network(fixture.Home).DHCP, in.Network(fixture.Home).Reservations = false, nil
		},
		"leased, no CSR": func(in *install, vm fixture.VM) {
			in.State("lab_a=a,192.0.2.30")
			vm.Lease("", "192.0.2.30")
		},
		"client CSR, no Node": func(in *install, _ fixture.VM) { in.Decide("csr-a", "a", approver.Client, time.Minute) },
		"client CSR, no signature": func(in *install, _ fixture.VM) {
			in.Decide("csr-a", "a", approver.Client, time.Minute).Signed = false
		},
		"registered, no heartbeat": func(in *install, vm fixture.VM) {
			in.Register("a", vm.UUID, "192.0.2.30", time.Hour)
			in.Heartbeats["a"] = in.Ago(time.Minute)
		},
	} {
		snapshottest.Run(t, func(t *testing.T, in *install) {
			vm := in.VM("lab_a", fixture.Home).Reserve("a", "192.0.2.30")
			vm.Domain().Started = time.Now().Add(-5 * time.Minute)
			change(in, vm)
			if p := in.Snapshot().Hosts[0].Progress; string(p.Stage)+", "+p.Lacks != want {
				t.Errorf("got %+v, want %s", p, want)
			}
		})
	}
}

func TestWhatFailsTheCheck(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*install, fixture.VM)
		inOrder bool
	}{
		"all is well":         {func(*install, fixture.VM) {}, true},
		"a spare is off":      {func(in *install, _ fixture.VM) { in.VM("spare", fixture.Home).Off() }, true},
		"the bootstrap runs":  {func(in *install, _ fixture.VM) { in.VM("lab-bootstrap", fixture.Home) }, true},
		"a CSR is superseded": {func(in *install, _ fixture.VM) { in.File("csr-a", "a", 30*time.Minute) }, true},
		"a node is off":       {func(_ *install, vm fixture.VM) { vm.Off() }, false},
		"a guest has no CSR":  {func(in *install, _ fixture.VM) { in.VM("b", fixture.Home) }, false},
		"a CSR is pending":    {func(in *install, _ fixture.VM) { in.File("csr-b", "b", 0) }, false},
		"libvirt is away":     {func(in *install, _ fixture.VM) { in.Records.Err = io.EOF }, false},
	} {
		snapshottest.Run(t, func(t *testing.T, in *install) {
			vm := in.Boot("lab_a", "a", "192.0.2.30", 2*time.Hour)
			in.Register("a", vm.UUID, "192.0.2.30", time.Hour)
			c.change(in, vm)
			if s := in.Snapshot(); s.InOrder() != c.inOrder {
				t.Errorf("%s:\n%s", name, screen.Status(s, false, screen.Style{}))
			}
		})
	}
}

func TestWaitTakesNoOtherMachinesNode(t *testing.T) {
	const stranger = "abcdef00-0000-4000-8000-000000000099"
	for _, reserved := range []bool{true, false} {
		for _, known := range []bool{true, false} {
			snapshottest.Run(t, func(t *testing.T, in *install) {
				vm := in.VM("lab_a", fixture.Home).Lease("a", "192.0.2.30")
				if reserved {
					vm.Reserve("a", "192.0.2.30")
				}
				uuid := stranger
				if known {
					uuid = in.Boot("lab_b", "b", "192.0.2.31", time.Hour).UUID
				}
				in.Register("a", uuid, "192.0.2.31", time.Minute)
				s := in.Snapshot()
				for _, goal := range []snapshot.Goal{{Names: []string{"a"}}, {Names: []string{"lab_a"}}, {Nodes: len(s.Hosts)}} {
					if goal.Met(s) {
						t.Errorf("%+v is met, with reserved %t and known %t", goal, reserved, known)
					}
				}
			})
		}
	}
}

func TestAHostsFixApplies(t *testing.T) {
	for want, change := range map[string]func(*install){
		"run: nodevouch approve b --domain lab_b": func(in *install) {
			in.VM("lab_b", fixture.Home).Lease("", "192.0.2.31")
			in.File("csr-b", "b", 0)
		},
		"run: nodevouch approve b --domain lab_b --address 192.0.2.99": func(in *install) {
			in.Boot("lab_b", "b", "192.0.2.31", time.Hour)
			in.Register("b", "", "192.0.2.99", time.Minute)
		},
		// The API server's address is left out.
		"run: nodevouch approve b --domain lab_b --address 192.0.2.98": func(in *install) {
			in.Boot("lab_b", "b", "192.0.2.31", time.Hour)
			in.Register("b", "", "192.0.2.98", time.Minute).Addrs = fixture.Addrs("192.0.2.98", "192.0.2.5")
		},
		"run: nodevouch verify b": func(in *install) {
			in.Boot("lab_b", "b", "192.0.2.31", time.Hour)
			in.Register("b", "abcdef00-0000-4000-8000-000000000099", "192.0.2.99", time.Minute)
		},
	} {
		snapshottest.Run(t, func(t *testing.T, in *install) {
			in.Options.ReadsApprovedEntries = true
			change(in)
			if fix := in.Snapshot().Hosts[0].Progress.Fix; !strings.HasSuffix(fix, want) {
				t.Errorf("got %q, want %q", fix, want)
			}
		})
	}
}

func TestAnAnnotationAloneIsNoLink(t *testing.T) {
	snapshottest.Run(t, func(t *testing.T, in *install) {
		node := in.Register("a", in.Boot("lab_a", "a", "192.0.2.30", 2*time.Hour).UUID, "192.0.2.30", time.Hour)
		in.Link(node, "a")
		if stage := in.Snapshot().Hosts[0].Progress.Stage; stage != snapshot.StageLinked {
			t.Errorf("with its Machine it is %s", stage)
		}
		in.Objects.Machines = nil
		if stage := in.Snapshot().Hosts[0].Progress.Stage; stage != snapshot.StageReady {
			t.Errorf("without its Machine it is %s", stage)
		}
	})
}
