package approver_test

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	. "github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/test/fixture"
)

// These are the Nodes that no UUID places, and the names that two rules could give.
func TestNodesThatAreHardToPlace(t *testing.T) {
	const mac, oldUUID, newUUID = "02:00:00:00:01:01", "11111111-0000-4000-8000-000000000001",
		"11111111-0000-4000-8000-000000000002"
	machineID := strings.Repeat("a", 32)
	server := func(s *scene, name, ip string) {
		s.Records = inventory.Records{Kind: inventory.Absent}
		s.LeaseFile(inventory.Lease{MAC: mac, Name: name, Addr: netip.MustParseAddr(ip)})
	}
	for name, c := range map[string]struct {
		kind  Kind
		want  Reason
		says  string
		build func(s *scene)
	}{
		"a wrong link hides no live Node": {Client, Superseded, "", func(s *scene) {
			s.VM("a", home)
			s.VM("b", home).Lease("n", ip)
			s.live("n", machineID, ip)
			s.Cluster.Machines = []inventory.Machine{{Domain: "a", Node: "n"}}
			s.ask("b")
		}},
		"nor does a namesake with no address": {Client, Superseded, "", func(s *scene) {
			s.VM("n", home).Off()
			s.VM("b", home).Lease("", ip)
			s.live("n", machineID, ip)
			s.ask("b")
		}},
		"nor do links that cannot be read": {Client, StaleEvidence, "whether Node n is domain b", func(s *scene) {
			s.VM("b", home)
			s.live("n", machineID, ip)
			s.Cluster.MachinesErr = errors.New("down")
			s.ask("b")
		}},
		"which a UUID makes needless": {Client, Approved, "", func(s *scene) {
			s.VM("b", home)
			s.live("n", oldUUID, ip)
			s.Cluster.MachinesErr = errors.New("down")
			s.ask("b")
		}},
		"a cluster's prefix takes no Node's name": {Serving, Approved, "", func(s *scene) {
			s.Cluster.APIName = "api.c.test"
			s.VM("c-n", home).Off()
			s.live("n", s.VM("b", home).Lease("n", ip).UUID, ip)
			s.ask("n", "n", ip)
		}},
		"and no DNS entry's": {Client, Approved, "domain b", func(s *scene) {
			s.Cluster.APIName = "api.c.test"
			s.VM("c-n", home)
			s.VM("b", home).Reserve("", ip)
			s.DNS("n", ip)
			s.ask("n")
		}},
		"a host's old Node under a longer name": {Client, Approved, "", func(s *scene) {
			vm := s.VM("b", home).Lease("n", ip)
			s.Node("n", vm.UUID, ip)
			s.Node("n.x.test", vm.UUID, ip)
			s.ask("n")
		}},
		"and a server's, that is linked": {Client, Approved, "from its lease", func(s *scene) {
			server(s, "n", ip)
			s.Cluster.BareMetalHosts = []inventory.BareMetalHost{
				{MACs: []string{mac}, State: inventory.Running, Node: "n.x.test"},
			}
			s.Node("n.x.test", oldUUID, ip)
			s.ask("n")
		}},
		"a retired server's Node": {Serving, ForeignAddress, "kubectl delete node old", func(s *scene) {
			server(s, "n", ip)
			s.Cluster.BareMetalHosts = []inventory.BareMetalHost{{MACs: []string{usbMAC}, State: inventory.Unknown, Node: "old"}}
			s.Node("old", oldUUID, ip)
			s.live("n", newUUID, ip)
			s.ask("n", "n", ip)
		}},
		"a master that is named by the API server's address": {Serving, Approved, "", func(s *scene) {
			server(s, "", "192.0.2.5")
			s.live("192.0.2.5", machineID, "192.0.2.5")
			s.Cluster.Nodes[0].ControlPlane = true
			s.ask("192.0.2.5", "192.0.2.5")
		}},
		"a MAC that two BareMetalHosts report": {Client, Approved, "", func(s *scene) {
			vm := s.VM("b", home)
			s.Cluster.BareMetalHosts = []inventory.BareMetalHost{
				{MACs: []string{vm.MAC}}, {MACs: []string{vm.MAC}, OtherCluster: "c"},
			}
			s.ask("b")
		}},
	} {
		s := newScene(c.kind)
		s.Lab = fixture.New()
		c.build(s)
		if v := s.judge(); v.Reason != c.want || !strings.Contains(v.Message(), c.says) {
			t.Errorf("%s: got %+v", name, v)
		}
	}
}
