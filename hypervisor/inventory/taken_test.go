package inventory_test

import (
	"testing"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	. "github.com/nodevouch/nodevouch/test/fixture"
)

func TestAGivenLabelWinsNoFullNameOfAnotherHost(t *testing.T) {
	const ip, full = "192.0.2.10", "w.other.test"
	for name, c := range map[string]struct {
		has   bool
		build func(l *Lab)
	}{
		"nobody else has it": {true, func(*Lab) {}},
		"another has the label in a third DNS domain": {true, func(l *Lab) {
			l.VM("x_", Other).Reserve("w.third.test", "198.51.100.10")
		}},
		"it is reserved on another network":   {false, func(l *Lab) { l.VM("x_", Other).Reserve(full, "198.51.100.10") }},
		"it follows from a reservation there": {false, func(l *Lab) { l.VM("x_", Other).Reserve("w", "198.51.100.10") }},
	} {
		l := New()
		vm := l.VM("vm_", Home).Reserve("w", ip)
		l.LiveNode(full, vm.UUID, ip)
		c.build(l)
		h, _ := l.Join().Domain(vm.UUID)
		if _, has := h.Name(full); has != c.has {
			t.Errorf("%s: the host has the name: %t, want %t", name, has, c.has)
		}
		if _, has := h.Name("w"); !has {
			t.Errorf("%s: the host has lost its reserved name", name)
		}
	}
}

func TestAControlPlaneNodeWithAnotherHostsNameWinsNoAddressOfTheAPIServer(t *testing.T) {
	const ip, apiIP = "192.0.2.10", "192.0.2.6"
	for inspectedName, wantTaken := range map[string]bool{"other": false, "master": true} {
		l := New()
		vm := l.VM("vm_", Home).Lease("", ip)
		l.LiveNode("master", vm.UUID, ip)
		l.Cluster.Nodes[0].ControlPlane, l.Cluster.APICertAddrs = true, Addrs(apiIP)
		l.Cluster.BareMetalHosts = []inventory.BareMetalHost{
			{Name: "ns/x", MACs: []string{l.VM("x_", Home).MAC}, InspectedName: inspectedName},
		}
		inv := l.Join()
		h, _ := inv.Domain(vm.UUID)
		if _, isTaken := inv.AddressTaken(Addrs(apiIP)[0], h); isTaken != wantTaken {
			t.Errorf("with another host inspected as %s, it is taken: %t, want %t", inspectedName, isTaken, wantTaken)
		}
	}
}
