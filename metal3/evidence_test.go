package metal3_test

import (
	"fmt"
	"testing"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	. "github.com/nodevouch/nodevouch/metal3"
)

func TestHardware(t *testing.T) {
	// The entry with no name is one that nodevouch wrote, so it is no evidence.
	b := BareMetalHost{
		BootMAC: "a", BMCAddress: "redfish://bmc/Systems/id?x=/y", NICs: []NIC{{Name: "eth1", MAC: "b"}, {MAC: "c"}},
	}
	if got := b.Facts(); fmt.Sprint(got.MACs, got.UUID) != "[a b]id" {
		t.Errorf("got %+v", got)
	}
	for want, hosts := range map[inventory.State][]BareMetalHost{
		inventory.Running: {{State: "provisioned", PoweredOn: true}},
		inventory.Off: {{State: "provisioned"}, {State: "available"}, {Offline: true},
			{State: "provisioned", ErrorType: "power management error"}},
		inventory.Unknown: {
			{}, {State: "registering"}, {State: "unmanaged", Offline: true}, {State: "unmanaged"},
			{State: "provisioned", Detached: true},
			{State: "provisioned", Paused: true}, {State: "provisioned", Paused: true, PoweredOn: true},
			{State: "provisioned", ErrorType: "provisioned registration error"},
		},
	} {
		for _, b := range hosts {
			if got := b.Facts().State; got != want {
				t.Errorf("%+v is %s, want %s", b, got, want)
			}
		}
	}
}

func TestWhichHostsAreInService(t *testing.T) {
	for _, state := range []string{
		"", "registering", "provisioning", "provisioned", "externally provisioned", "unmanaged",
	} {
		if why := (BareMetalHost{State: state}).Facts().NotInService; why != "" {
			t.Errorf("in the state %q, it %s", state, why)
		}
	}
	for _, state := range []string{
		"inspecting", "preparing", "match profile", "available", "ready", "deprovisioning", "deleting",
		"powering off before delete",
	} {
		if (BareMetalHost{State: state}).Facts().NotInService == "" {
			t.Errorf("it is in service in the state %q", state)
		}
	}
	if why := (BareMetalHost{State: "provisioned", Deleting: true}).Facts().NotInService; why != "is being deleted" {
		t.Errorf("one with a deletion timestamp %q", why)
	}
}

func TestWhatWeWroteIsNotInspected(t *testing.T) {
	data := &Inspection{Hostname: "found", NICs: []NIC{{Name: "eth0", MAC: mac, IP: static}}}
	same := &Inspection{Hostname: "W", NICs: []NIC{{Name: "eth0", MAC: mac, IP: ip}}}
	for name, c := range map[string]struct {
		written      string
		stub, absent bool
		data         *Inspection
		want         string
	}{
		"no annotation":                 {want: "w[" + ip + "]"},
		"our name":                      {written: "Hostname=W", want: "[" + ip + "]"},
		"our address":                   {written: ip, want: "w[]"},
		"a status that we made":         {stub: true, want: "[]"},
		"a HardwareData behind that":    {stub: true, data: data, want: "found[" + static + "]"},
		"one that is yet to be copied":  {absent: true, data: data, want: "found[" + static + "]"},
		"one that a Node has corrected": {written: ip + " Hostname=W", data: data, want: "[]"},
		"one that agrees with us":       {written: ip + " Hostname=W", data: same, want: "w[" + ip + "]"},
	} {
		b := BareMetalHost{Namespace: "ns", Name: "b", Written: addresses(c.written), Stub: c.stub, NoHardware: c.absent}
		if !c.absent {
			b.Hostname, b.NICs = "W", []NIC{{MAC: mac, IP: ip}, {Name: "eth1"}}
		}
		in := Input{BareMetalHosts: []BareMetalHost{b}}
		if c.data != nil {
			in.Inspections = map[Ref]Inspection{b.Ref(): *c.data}
		}
		hosts, _ := in.Evidence("")
		if got := fmt.Sprint(hosts[0].InspectedName, hosts[0].InspectedAddrs); got != c.want || hosts[0].Name != "ns/b" {
			t.Errorf("%s: got %+v, want %s", name, hosts[0], c.want)
		}
	}
}

func TestEvidence(t *testing.T) {
	consumer := func(kind, name string) Ref { return Ref{Kind: kind, Name: name} }
	in := Input{
		Machines: []Machine{
			{Name: "metal", Node: "n1", BareMetalHost: "/a"},
			{Name: "by-name", Node: "n2", ProviderKind: "LibvirtMachineProviderConfig"},
			{Name: "by-uuid", Node: "n3", InstanceID: "uuid"},
			{Name: "cloud", Node: "n4", ProviderID: "aws:///i-1"},
			{Name: "unlinked", Addresses: addresses("InternalIP= ExternalIP=" + static + " " + ip)},
			{Name: "by-id", ProviderID: "baremetalhost:///ns/gone/uid"},
			{Name: "consumer"},
			{Name: "no-host-yet", ProviderKind: "BareMetalMachineProviderSpec"},
		},
		ClusterMachines: []ClusterMachine{
			{Infrastructure: consumer("Metal3Machine", "b"), Cluster: "ours", Node: "n5"},
			{Infrastructure: consumer("Metal3Machine", "c"), Cluster: "theirs", Node: "n6"},
		},
		BareMetalHosts: []BareMetalHost{
			{Name: "a", Consumer: consumer(KindMachine, "metal")},
			{Name: "b", Consumer: consumer("Metal3Machine", "b")},
			{Name: "c", Consumer: consumer("Metal3Machine", "c")},
			{Name: "d", Consumer: consumer(KindMachine, "consumer")},
		},
	}
	hosts, machines := in.Evidence("ours")
	var got string
	for _, m := range machines {
		got += fmt.Sprintf("%s:%s,%s,%s,%s%s ", m.Name, m.BareMetalHost, m.UUID, m.Domain, m.Node, m.Addrs)
	}
	for _, h := range hosts {
		got += " " + h.Node + "/" + h.OtherCluster
	}
	want := "/metal:/a,,,n1[] /by-name:,,by-name,n2[] /by-uuid:,uuid,,n3[] /cloud:,,,n4[] /unlinked:,,unlinked,[" + ip +
		"] /by-id:ns/gone,,,[] /consumer:/d,,,[] /no-host-yet:,,,[]  n1/ n5/ /theirs /"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	in.Apart = true
	if _, machines = in.Evidence("ours"); len(machines) > 0 {
		t.Errorf("a management cluster's own Machines count: %+v", machines)
	}
}
