package metal3_test

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	. "github.com/nodevouch/nodevouch/metal3"
	"github.com/nodevouch/nodevouch/test/fixture"
)

const elsewhere = "192.0.2.81"

func TestNoOtherGuestRemovesWhatInspectionWroteForAHostThatRuns(t *testing.T) {
	const byDomain, byNode = "yield: domain vm2 may be using " + static, "yield: Node n may be using " + static
	with := func(change func(s *scene, other fixture.VM)) func(*scene) {
		return func(s *scene) {
			s.found("worker-1", static)
			change(s, s.VM("vm2", home))
		}
	}
	runCases(t, oneBareMetalHost, map[string]planCase{
		"a Node's first address": {byNode, with(func(s *scene, o fixture.VM) { s.LiveNode("n", o.UUID, static) })},
		"a further one": {byNode, with(func(s *scene, o fixture.VM) {
			s.LiveNode("n", o.Lease("", elsewhere).UUID, elsewhere, static)
		})},
		"a Node of no known host": {byNode, with(func(s *scene, _ fixture.VM) { s.LiveNode("n", "", static) })},
		"a lease":                 {byDomain, with(func(_ *scene, o fixture.VM) { o.Lease("", static) })},
		"a lease, though this host has another": {byDomain, with(func(s *scene, o fixture.VM) {
			s.vm.Lease("", ip)
			o.Lease("", static)
		})},
		"a lease, against a silent Node": {byDomain, with(func(s *scene, o fixture.VM) {
			s.Node("worker-1", s.vm.LeaseFor("", ip, 2*time.Hour).UUID, static)
			o.Lease("", static)
		})},
		"a lease, against a paused domain": {byDomain, with(func(s *scene, o fixture.VM) {
			s.vm.Off().Domain().Paused = true
			o.Lease("", static)
		})},
		"an answer on the wire": {byDomain, with(func(s *scene, o fixture.VM) {
			o.Answers(static)
			s.QueryStatuses = fresh(whoAnswers(static))
		})},
		"a reservation":               {byDomain, with(func(_ *scene, o fixture.VM) { o.Reserve("", static) })},
		"one that is off is no clash": {"leave:", with(func(_ *scene, o fixture.VM) { o.Off().Lease("", static) })},
	})
}

func TestAClashGivesACommandUnlessTheHostsOwnNodeUsesTheAddress(t *testing.T) {
	s := newScene()
	oneBareMetalHost(s)
	s.found("worker-1", static)
	s.VM("vm2", home).Lease("", static)
	const want = `kubectl -n ns patch baremetalhosts.metal3.io b --subresource=status --type=json -p '[` +
		`{"op":"test","path":"/status/hardware/nics/0/ip","value":"192.0.2.80"},` +
		`{"op":"remove","path":"/status/hardware/nics/0/ip"}]'`
	if p := s.plan(); p.Command != want || strings.Contains(p.Found+p.Fix, "kubectl") {
		t.Errorf("got %+v", p)
	}
	s.LiveNode("worker-1", s.vm.UUID, static)
	if p := s.plan(); p.Outcome != Yield || p.Command != "" {
		t.Errorf("got %+v", p)
	}
}

// Any Node can report any UUID and address.
func TestANodeOfAnotherNameReplacesNothing(t *testing.T) {
	for name, change := range map[string]func(*scene){
		"a reserved host": func(*scene) {},
		"a leased one":    func(s *scene) { s.unnamed(); s.vm.Lease("worker-1", ip) },
	} {
		s := newScene()
		oneBareMetalHost(s)
		s.found("worker-1", static)
		change(s)
		s.LiveNode("thief", s.vm.UUID, ip)
		s.apply()
		s.apply()
		if b := s.metal(); b.Hostname != "worker-1" || len(b.Removed) > 0 {
			t.Errorf("%s: got %+v", name, b)
		}
	}
}

func TestWhatMayBeTheHostsOwnIsNotRemoved(t *testing.T) {
	serverIsOff := func(leasedName string) func(*scene) {
		return func(s *scene) {
			s.found("w.example.com", static)
			s.Records = inventory.Records{Kind: inventory.Absent}
			s.LeaseFile(inventory.Lease{MAC: "52:54:00:00:00:77", Name: leasedName, Addr: netip.MustParseAddr(static)})
		}
	}
	runCases(t, oneBareMetalHost, map[string]planCase{
		"the lease of its bond, while it is off": {"wait: not running", serverIsOff("w")},
		"unlike another server's":                {"write: w.example.com" + card(""), serverIsOff("new")},
		"the Node's address on another VLAN": {"leave:", func(s *scene) {
			s.metal().Hostname = "worker-1"
			s.metal().NICs = []NIC{{Name: "eth0", MAC: mac, IP: ip}, {Name: "eth0.7", MAC: mac, IP: "203.0.113.7"}}
			s.LiveNode("worker-1", s.vm.UUID, ip)
		}},
	})
}

func TestALiveNodeOnTheOlderOfTwoLeases(t *testing.T) {
	runCases(t, oneBareMetalHost, map[string]planCase{
		"gets that one": {"write: worker-1" + card(static), func(s *scene) {
			s.vm.LeaseFor("", static, time.Minute).Lease("", elsewhere)
			s.LiveNode("worker-1", s.vm.UUID, static)
		}},
	})
}

func TestNobodyIsToldToDeleteALiveNode(t *testing.T) {
	s := newScene()
	oneBareMetalHost(s)
	s.LiveNode("healthy", s.VM("vm2", home).UUID, ip)
	got := describe(s.plan())
	if !strings.HasPrefix(got, "wait:") || !strings.Contains(got, "healthy") || strings.Contains(got, "delete") {
		t.Error(got)
	}
}

func TestAnInspectedNameStaysWhileANodeHasIt(t *testing.T) {
	s := newScene()
	oneBareMetalHost(s)
	s.unnamed()
	s.found("w", ip)
	s.Node("w", s.vm.UUID, ip)
	s.LiveNode("unused", s.vm.Lease("unused", ip).UUID, ip)
	if s.apply(); s.metal().Hostname != "w" {
		t.Errorf("got %+v", s.metal())
	}
}

func TestALeasedAddressThatDNSGivesToAnotherNameIsNotWritten(t *testing.T) {
	s := newScene()
	oneBareMetalHost(s)
	s.Network(home).Reservations = nil
	s.vm.Lease("", static)
	s.Resolves("nas.home.test", static)
	reverse := inventory.Query{Kind: inventory.NamesOf, Addr: netip.MustParseAddr(static)}
	s.Probes().Results = append(s.Probes().Results, inventory.Result{Query: reverse, Names: []string{"nas.home.test"}})
	if p := s.plan(); p.Outcome != Wait || !strings.Contains(p.Found, "the address of nas.home.test") {
		t.Errorf("got %+v", p)
	}
}
