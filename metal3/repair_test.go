package metal3_test

import (
	"strings"
	"testing"

	. "github.com/nodevouch/nodevouch/metal3"
)

func TestWrongLinks(t *testing.T) {
	const libvirt, id = "LibvirtMachineProviderConfig", "baremetalhost:////b/uid"
	const n = "worker-1"
	for name, c := range map[string]struct {
		machine                Machine
		annotation, providerID string
		isWrong                bool
	}{
		"its own":              {Machine{Name: "vm1", ProviderKind: libvirt, Node: n}, "/vm1", "", false},
		"made anew":            {Machine{Name: "vm1", ProviderKind: libvirt, InstanceID: "old", Node: n}, "", "", false},
		"no known host's":      {Machine{Name: "m", ProviderID: "aws:///x", Node: n}, "/m", "", false},
		"not linked":           {Machine{Name: "m", ProviderID: id}, "", "", false},
		"another domain's":     {Machine{Name: "vm2", Node: n}, "/vm2", "", true},
		"one that is gone":     {Machine{Name: "gone", ProviderKind: libvirt, Phase: "Failed", Node: n}, "", "", true},
		"by the annotation":    {Machine{Name: "vm2"}, "/vm2", "", true},
		"another's bare metal": {Machine{Name: "m", BareMetalHost: "/b", Node: n}, "", "", true},
		"by the providerID":    {Machine{Name: "m", ProviderID: id}, "", id, true},
	} {
		s := newScene()
		s.BareMetalHosts = []BareMetalHost{{Name: "b", BootMAC: s.VM("vm3", home).Off().MAC}}
		s.VM("vm2", home).Off()
		s.LiveNode(n, s.vm.UUID, ip)
		s.Cluster.Nodes[0].ProviderID = c.providerID
		s.Machines = []Machine{c.machine}
		s.join()
		p, isWrong := WrongLinks(s.Input, map[string]string{n: c.annotation})[n]
		if isWrong != c.isWrong {
			t.Errorf("%s: got %+v", name, p)
		}
	}
}

func TestTheStepsOfARepair(t *testing.T) {
	const id = "baremetalhost:///ns/b/uid"
	const (
		nodeRef  = `openshift.io m --subresource=status --type=merge -p '{"status":{"nodeRef":null}}'`
		host     = "patch baremetalhosts.metal3.io b"
		machine  = `{"status":{"addresses":[{"type":"Hostname","address":"it'\''s"}]}}`
		annotate = "annotate node worker-1 machine.openshift.io/machine-"
		restart  = "-n ns delete pod -l api=clusterapi,k8s-app=controller"
	)
	for name, c := range map[string]struct {
		change func(s *scene)
		fix    string
		steps  []string
	}{
		"no providerID": {func(*scene) {}, "Node. Then unlink", []string{nodeRef, host, machine, annotate, restart}},
		"the providerID": {
			func(s *scene) { s.Cluster.Nodes[0].ProviderID = id }, "restart its kubelet",
			[]string{nodeRef, host, machine, "drain worker-1", "delete node worker-1", restart},
		},
		"the old host's Node": {
			func(s *scene) { s.Node("old", s.Records.Domains[1].UUID, ip) }, "",
			[]string{nodeRef, host, machine, "delete node old", annotate, restart},
		},
		"a live one": {
			func(s *scene) { s.LiveNode("old", s.Records.Domains[1].UUID, ip) }, "live Node old", []string{nodeRef},
		},
		"an old host that runs": {
			func(s *scene) { s.Records.Domains[1].Running = true }, "domain vm2 no longer uses " + ip,
			[]string{nodeRef, host, machine, annotate, restart},
		},
		"a HardwareData": {
			func(s *scene) { s.HardwareData, s.metal().NoInspection = []Ref{s.metal().Ref()}, true }, "",
			[]string{nodeRef, "delete hardwaredata.metal3.io b", host, machine, annotate, restart},
		},
		"the address is gone already": {
			func(s *scene) { s.metal().NICs, s.machine().Addresses = nil, nil }, "", []string{nodeRef, annotate, restart},
		},
	} {
		s := newScene()
		old := s.VM("vm2", home).Off()
		nics := []NIC{{MAC: old.MAC, IP: ip}}
		s.BareMetalHosts = []BareMetalHost{{Namespace: "ns", Name: "b", BootMAC: old.MAC, NICs: nics}}
		s.Machines = []Machine{
			{Namespace: "ns", Name: "m", ProviderID: id, Node: "worker-1", Addresses: addresses(ip + " Hostname=it's")},
		}
		s.LiveNode("worker-1", s.vm.UUID, ip)
		c.change(s)
		s.join()
		p := WrongLinks(s.Input, map[string]string{"worker-1": "ns/m"})["worker-1"]
		commands := strings.Split(p.Command, " && ")
		if len(commands) != len(c.steps) || !strings.Contains(p.Fix, c.fix) {
			t.Errorf("%s: got %q and %q", name, p.Fix, commands)
			continue
		}
		for i, step := range c.steps {
			if !strings.Contains(commands[i], step) {
				t.Errorf("%s: step %d is %s, want %s", name, i, commands[i], step)
			}
		}
	}
}
