package metal3_test

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	. "github.com/nodevouch/nodevouch/metal3"
)

const elsewhere = "192.0.2.81"

// Nothing brings back what inspection found, so weak evidence must not take it away.
func TestWeakEvidenceRemovesNothing(t *testing.T) {
	leasedToAnInspectedHost := func(s *scene) {
		s.found("w", static)
		other := s.VM("vm2", home).Lease("", static)
		s.BareMetalHosts = append(s.BareMetalHosts, BareMetalHost{Name: "c", NICs: []NIC{{MAC: other.MAC, IP: elsewhere}}})
	}
	serverIsOff := func(leasedName string) func(*scene) {
		return func(s *scene) {
			s.found("w.example.com", static)
			s.Records = inventory.Records{Kind: inventory.Absent}
			s.LeaseFile(inventory.Lease{MAC: "52:54:00:00:00:77", Name: leasedName, Addr: netip.MustParseAddr(static)})
			s.Cluster.BareMetalHosts = []inventory.BareMetalHost{s.metal().Facts()}
		}
	}
	runCases(t, oneBareMetalHost, map[string]planCase{
		"a further address in another Node's status": {"leave:", func(s *scene) {
			s.found("w", static)
			s.LiveNode("n", s.VM("vm2", home).Lease("", elsewhere).UUID, elsewhere, static)
		}},
		"another guest's Node with this host's UUID": {"wait:", func(s *scene) {
			s.found("w", ip)
			s.VM("vm2", home).Reserve("", elsewhere)
			s.LiveNode("n", s.vm.UUID, elsewhere)
		}},
		"another host's left-over lease": {"leave:", leasedToAnInspectedHost},
		"unless this one has a lease too": {"write: w" + card(ip), func(s *scene) {
			leasedToAnInspectedHost(s)
			s.vm.Lease("", ip)
		}},
		"the lease of its bond, while it is off": {"wait: not running", serverIsOff("w")},
		"unlike another server's":                {"write: w.example.com" + card(""), serverIsOff("new")},
		"the Node's address on another VLAN": {"leave:", func(s *scene) {
			s.metal().Hostname = "worker-1"
			s.metal().NICs = []NIC{{Name: "eth0", MAC: mac, IP: ip}, {Name: "eth0.7", MAC: mac, IP: "203.0.113.7"}}
			s.LiveNode("worker-1", s.vm.UUID, ip)
		}},
	})
}

func TestASilentNodeKeepsNoAddressThatItsHostHasLeft(t *testing.T) {
	moved := func(s *scene) {
		s.found("worker-1", static)
		s.vm.LeaseFor("", ip, 2*time.Hour)
		s.VM("vm2", home).Lease("", static)
	}
	runCases(t, oneBareMetalHost, map[string]planCase{
		"silent": {"write: worker-1" + card(""), func(s *scene) { moved(s); s.Node("worker-1", s.vm.UUID, static) }},
		"live":   {"leave:", func(s *scene) { moved(s); s.LiveNode("worker-1", s.vm.UUID, static) }},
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
	s.Inventory = s.Join()
	got := describe(Plans(s.Input)[0])
	if !strings.HasPrefix(got, "wait:") || !strings.Contains(got, "healthy") || strings.Contains(got, "delete") {
		t.Error(got)
	}
}

// A kubelet that registers again while the Machine has its address is linked to it again, for good.
func TestTheRepairWaitsBeforeTheNodeRegistersAgain(t *testing.T) {
	s := newScene()
	s.BareMetalHosts = []BareMetalHost{{Name: "b", BootMAC: s.VM("vm2", home).Off().MAC}}
	s.Machines = []Machine{{Name: "m", BareMetalHost: "/b", ProviderID: "x", Node: "n"}}
	s.LiveNode("n", s.vm.UUID, ip)
	s.Inventory = s.Join()
	fix := WrongLinks(s.Input, nil)["n"].Fix
	_, afterwards, _ := strings.Cut(fix, "no longer lists")
	if !strings.Contains(afterwards, "restart its kubelet") {
		t.Error(fix)
	}
}
