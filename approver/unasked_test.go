package approver_test

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	. "github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/test/fixture"
)

// These tests are about which queries are made, and what each result may speak for.

func manyIPs(count int) (ips []string) {
	for i := range count {
		ips = append(ips, fmt.Sprint("192.0.2.", 100+i))
	}
	return ips
}

func TestNoAllowedAddressPassesUnasked(t *testing.T) {
	asks := func(count int) func(s *scene) {
		return func(s *scene) {
			s.allowAll()
			s.ask("guest", append(manyIPs(count), guestIP)...)
		}
	}
	runRuleCases(t, Serving, map[string]judgeCase{
		"as many as are asked about": {Approved, "", asks(16)},
		"one more":                   {ForeignAddress, "192.0.2.116 is one of more than 16", asks(17)},
	})
}

func TestAnOldAnswerSharesNoAddress(t *testing.T) {
	// The guest's lease had put its domain's name into DNS, and now has another name.
	sharesByDomainName := func(s *scene) {
		s.vm.Domain().Name = "vm7"
		s.appsAt(guestIP)
		s.Resolves("vm7.home.test", guestIP)
	}
	runRuleCases(t, Serving, map[string]judgeCase{
		"a fresh one does": {Approved, "", sharesByDomainName},
		"an old one": {StaleEvidence, "asked for vm7.home.test", func(s *scene) {
			sharesByDomainName(s)
			s.setStatus(lookup("vm7.home.test"), inventory.QueryStatus{})
		}},
	})
}

func TestAStaticGuestIsAskedForEachAddressThatAMachineLists(t *testing.T) {
	for name, change := range map[string]func(s *scene){
		"one Machine": func(*scene) {},
		"many Machines": func(s *scene) {
			for _, addr := range fixture.Addrs(manyIPs(20)...) {
				m := inventory.Machine{Name: "ns/" + addr.String(), UUID: "gone", Addrs: []netip.Addr{addr}}
				s.Cluster.Machines = append(s.Cluster.Machines, m)
			}
		},
		"it is reserved for the old host": func(s *scene) { s.VM("old_", home).Off().Reserve("old", "192.0.2.200") },
	} {
		t.Run(name, func(t *testing.T) {
			const listed = "192.0.2.200"
			s := newScene(Client)
			s.vm = s.VM("static", home)
			s.Probes()
			s.ask("static")
			change(s)
			old := inventory.Machine{Name: "ns/old", Domain: "old_", Addrs: fixture.Addrs(listed)}
			s.Cluster.Machines = append(s.Cluster.Machines, old)
			if !slices.Contains(s.queries(), inventory.Query{Kind: inventory.WhoAnswers, Addr: old.Addrs[0]}) {
				t.Errorf("it is not asked: %v", s.queries())
			}
			if v := s.judgeAnswered(); !v.Approves() {
				t.Errorf("while nobody answers, got %+v", v)
			}
			s.vm.Answers(listed)
			if v := s.judgeAnswered(); v.Reason != HostNotReady {
				t.Errorf("once it answers, got %+v", v)
			}
		})
	}
}

func TestAForeignDNSDomainSpeaksOnlyForItsOwnName(t *testing.T) {
	asksFor := func(san string) func(s *scene) {
		return func(s *scene) {
			s.Cluster.Nodes[0].Name = "nas.far.test"
			s.Resolves("nas.far.test", guestIP)
			s.Resolves("nas.home.test", otherIP)
			s.ask("nas.far.test", san, guestIP)
		}
	}
	runRuleCases(t, Serving, map[string]judgeCase{
		"the full name":  {Approved, "", asksFor("nas.far.test")},
		"the short name": {ForeignName, "DNS has the name nas.home.test for " + otherIP, asksFor("nas")},
	})
}

func TestANodeNamedByAnAddressThatDNSHasForAnother(t *testing.T) {
	const fix = "if that record is out of date, correct it"
	cases := map[string]judgeCase{
		"in an entry": {UnknownHost, fix, func(s *scene) { s.DNS("nas", otherIP); s.askAs(otherIP, otherIP) }},
		"in the resolver": {UnknownHost, fix, func(s *scene) {
			s.resolvesBothWays("nas.home.test", otherIP)
			s.askAs(otherIP, otherIP)
		}},
	}
	runRuleCases(t, Client, cases)
	runRuleCases(t, Serving, cases)
}

// BenchmarkJudgeInALargeLab judges 1,000 client CSRs beside 500 domains and Machines.
func BenchmarkJudgeInALargeLab(b *testing.B) {
	for _, prefix := range []string{"node-", "made-up-"} {
		b.Run(prefix, func(b *testing.B) {
			s := newScene(Client)
			s.Probes()
			s.Network(home).Gateways[0] = netip.MustParsePrefix("192.0.2.1/16")
			var requests []Request
			for i := range 500 {
				addr := fmt.Sprintf("192.0.%d.%d", 10+i/250, 1+i%250)
				vm := s.VM(fmt.Sprint("node-", i), home).Lease("", addr)
				m := inventory.Machine{Name: fmt.Sprint("ns/m", i), UUID: vm.UUID, Addrs: fixture.Addrs(addr)}
				s.Cluster.Machines = append(s.Cluster.Machines, m)
				s.ask(fmt.Sprint(prefix, i))
				request, _ := s.parse()
				requests = append(requests, request, request)
			}
			s.evidence.Inventory = s.Join()
			for b.Loop() {
				for _, request := range requests {
					Judge(request, s.evidence, s.policy)
				}
			}
		})
	}
}
