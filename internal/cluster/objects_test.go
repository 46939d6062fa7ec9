package cluster

import (
	"testing"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/metal3"
)

func TestOnlyTheClustersOwnLinksCount(t *testing.T) {
	machine, metal := metal3.Machine{Name: "m", Node: "master-0"}, metal3.Ref{Kind: "Metal3Machine", Name: "m"}
	openShift := metal3.Input{
		Machines: []metal3.Machine{machine}, BareMetalHosts: []metal3.BareMetalHost{{Consumer: machine.Ref()}},
	}
	clusterAPI := func(clusters ...string) metal3.Input {
		in := metal3.Input{BareMetalHosts: []metal3.BareMetalHost{{Consumer: metal}}}
		for _, name := range clusters {
			in.ClusterMachines = append(in.ClusterMachines, metal3.ClusterMachine{Cluster: name, Node: "master-0"})
		}
		in.ClusterMachines[0].Infrastructure = metal
		return in
	}
	for name, c := range map[string]struct {
		in            metal3.Input
		apart, linked bool
	}{
		"OpenShift's own":          {openShift, false, true},
		"a hub's own":              {openShift, true, false},
		"ours, by name":            {clusterAPI("ours", "b"), true, true},
		"the only one managed":     {clusterAPI("renamed"), true, true},
		"one of several":           {clusterAPI("a", "b"), true, false},
		"one that our own manages": {clusterAPI("a"), false, false},
	} {
		c.in.Apart = c.apart
		hosts := NewObjects(c.in, "ours").Complete(inventory.Cluster{}).BareMetalHosts
		if linked := hosts[0].Node != ""; linked != c.linked {
			t.Errorf("%s: linked is %t", name, linked)
		}
	}
}
