package metal3_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	. "github.com/nodevouch/nodevouch/metal3"
	"github.com/nodevouch/nodevouch/test/fixture"
)

const (
	home = fixture.Home
	ip   = "192.0.2.10"
	mac  = "52:54:00:ab:00:01"
)

// scene has one running domain, vm1, reserved as worker-1 at ip.
type scene struct {
	*fixture.Lab
	Input
	vm fixture.VM
}

func (s *scene) machine() *Machine     { return &s.Machines[0] }
func (s *scene) metal() *BareMetalHost { return &s.BareMetalHosts[0] }

// addresses reads "Type=address ...", where a bare address is an InternalIP.
func addresses(text string) []MachineAddress {
	var list []MachineAddress
	for word := range strings.FieldsSeq(text) {
		kind, address, hasKind := strings.Cut(word, "=")
		if !hasKind {
			kind, address = "InternalIP", word
		}
		list = append(list, MachineAddress{Type: kind, Address: address})
	}
	return list
}

func describe(p Plan) string {
	if p.Outcome != Write {
		return fmt.Sprintf("%s: %s", map[Outcome]string{Leave: "leave", Wait: "wait", Yield: "yield"}[p.Outcome], p.Message)
	}
	words := []string{"write:", p.Hostname}
	for _, a := range p.Addresses {
		words = append(words, strings.TrimPrefix(a.Type+"="+a.Address, "InternalIP="))
	}
	for _, n := range p.NICs {
		words = append(words, fmt.Sprintf("[%s|%s|%s]", n.Rest, n.MAC, n.IP))
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

// join makes the inventory as the daemon does, with what the objects say of their hosts.
func (s *scene) join() {
	s.Cluster.BareMetalHosts, s.Cluster.Machines = s.Evidence("")
	s.Inventory = s.Join()
}

// plan returns that of the first object.
func (s *scene) plan() Plan {
	s.join()
	return Plans(s.Input)[0]
}

// apply carries out the plans, and reports whether any wrote.
func (s *scene) apply() (wrote bool) {
	s.join()
	for _, p := range Plans(s.Input) {
		if p.Outcome != Write {
			continue
		}
		wrote = true
		if at := slices.IndexFunc(s.Machines, func(m Machine) bool { return m.Ref() == p.Ref }); at >= 0 {
			s.Machines[at].Addresses, s.Machines[at].Written, s.Machines[at].Removed = p.Addresses, p.Written, p.Removed
		}
		if at := slices.IndexFunc(s.BareMetalHosts, func(b BareMetalHost) bool { return b.Ref() == p.Ref }); at >= 0 {
			patch(&s.BareMetalHosts[at], p)
		}
	}
	return wrote
}

func patch(b *BareMetalHost, p Plan) {
	b.Hostname, b.NICs, b.Written, b.Removed = p.Hostname, p.NICs, p.Written, p.Removed
	b.Stub = (b.Stub || b.NoHardware) && p.Rest == ""
	b.NoHardware = false
}

// A case wants a write exactly, or another outcome and a part of its message.
type planCase struct {
	want   string
	change func(s *scene)
}

func newScene() *scene {
	s := &scene{Lab: fixture.New()}
	s.vm = s.VM("vm1", home).Reserve("worker-1", ip)
	return s
}

// unnamed takes the name out of the reservation, so that the guest may choose its own.
func (s *scene) unnamed() { s.Network(home).Reservations[0].Name = "" }

func runCases(t *testing.T, start func(s *scene) Ref, cases map[string]planCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			kind := start(s).Kind
			c.change(s)
			s.join()
			plans := Plans(s.Input)
			got := describe(plans[slices.IndexFunc(plans, func(p Plan) bool { return p.Ref.Kind == kind })])
			outcome, part, _ := strings.Cut(c.want, ":")
			if outcome == "write" && got != c.want || !strings.HasPrefix(got, outcome) ||
				!strings.Contains(got, strings.TrimSpace(part)) {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
			if s.apply(); s.apply() {
				t.Errorf("a second pass writes again: %+v", s.Input)
			}
		})
	}
}

func TestMachines(t *testing.T) {
	const names = " InternalDNS=worker-1 Hostname=worker-1"
	runCases(t, func(s *scene) Ref {
		s.Machines = []Machine{{Namespace: "ns", Name: "vm1", ProviderKind: "LibvirtMachineProviderConfig"}}
		return s.machine().Ref()
	}, map[string]planCase{
		"by its name": {"write: " + ip + names, func(*scene) {}},
		"by its UUID": {"write: " + ip + names, func(s *scene) {
			*s.machine() = Machine{Name: "m", InstanceID: strings.ToUpper(s.vm.UUID)}
		}},
		"only an IP": {"write: " + ip + names, func(s *scene) { s.machine().Addresses = addresses(ip) }},
		"others' entries stay, behind the Node's IP": {"write: " + ip + " 203.0.113.9 ExternalDNS=x" + names, func(s *scene) {
			s.Node("worker-1", s.vm.UUID, ip)
			s.machine().Addresses = addresses("203.0.113.9 ExternalDNS=x " + ip)
		}},
		"the Node's name and family": {"write: 2001:db8::a " + ip +
			" InternalDNS=worker-1.home.test Hostname=worker-1.home.test", func(s *scene) {
			s.Node("worker-1.home.test", s.vm.Lease("", "2001:db8::a").UUID, "2001:db8::a")
			s.machine().Addresses = addresses("2001:DB8:0::A")
		}},
		"a CSR's name": {"write: " + ip + " InternalDNS=vm1 Hostname=vm1",
			func(s *scene) { s.Vouched = []string{"other", "vm1"} }},
		"no name that only a lease has": {"write: 192.0.2.11", func(s *scene) {
			s.machine().Name = s.VM("g_", home).Lease("guest", "192.0.2.11").Domain().Name
		}},
		"no guess beside a Node whose name is in doubt": {"write: " + ip, func(s *scene) {
			s.unnamed()
			s.Node("odd", s.vm.UUID)
			s.Node("odder", s.vm.UUID)
		}},
		"a lease beats the reservation": {"write: 192.0.2.11" + names, func(s *scene) { s.vm.Lease("", "192.0.2.11") }},
		"a replaced lease of ours goes": {"write: 192.0.2.12" + names, func(s *scene) {
			s.vm.LeaseFor("", "192.0.2.11", time.Minute).Lease("", "192.0.2.12")
			s.machine().Addresses, s.machine().Written = addresses("192.0.2.11"+names), addresses("192.0.2.11")
		}},
		"another host's IP goes": {"write: " + ip + names, func(s *scene) {
			s.VM("vm2", home).Lease("", "192.0.2.11")
			s.machine().Addresses, s.machine().Node = addresses(ip+" 192.0.2.11"+names), "worker-1"
		}},

		"so does one of ours that the server forgot": {"write: 192.0.2.99 192.0.2.12" + names, func(s *scene) {
			s.vm.Lease("", "192.0.2.12")
			s.machine().Addresses, s.machine().Written = addresses("192.0.2.11 192.0.2.99"+names), addresses("192.0.2.11")
		}},
		"also between the old lease and the new": {"write: " + ip + names, func(s *scene) {
			s.machine().Addresses, s.machine().Written = addresses("192.0.2.11"+names), addresses("192.0.2.11")
		}},
		"but not against its Node, for a mere reservation": {"leave: what the Node", func(s *scene) {
			s.Node("worker-1", s.vm.UUID, "192.0.2.11")
			s.machine().Addresses, s.machine().Written = addresses("192.0.2.11"+names), addresses("192.0.2.11")
		}},
		"nor for another NIC's lease": {"leave: what the Node", func(s *scene) {
			s.vm.Lease("", "192.0.2.12").Domain().
				NICs = append(s.vm.Domain().NICs, inventory.NIC{MAC: "52:54:00:00:00:02", Network: home})
			s.Node("worker-1", s.vm.UUID, "192.0.2.11")
			s.machine().Addresses, s.machine().Written = addresses("192.0.2.11"+names), addresses("192.0.2.11")
		}},
		"no kind, beside a BareMetalHost": {"leave: has a BareMetalHost", func(s *scene) {
			s.machine().ProviderKind, s.BareMetalHosts = "", []BareMetalHost{{BootMAC: mac, State: "inspecting"}}
		}},
		"nothing empty": {"write: " + ip + names, func(s *scene) {
			s.machine().Addresses = addresses("InternalIP= Hostname= InternalDNS=")
		}},
		"no VIP or egress IP": {"write: " + ip + names, func(s *scene) {
			s.State("vm1=worker-1,192.0.2.4,192.0.2.99")
			s.Node("worker-1", s.vm.UUID, "192.0.2.99", "192.0.2.4", ip)
			s.Cluster.VIPs, s.Cluster.Egress = fixture.Addrs("192.0.2.4"),
				[]inventory.EgressIP{{Addr: fixture.Addrs("192.0.2.99")[0]}}
		}},
		"only a VIP":    {"wait: no address", func(s *scene) { s.Cluster.VIPs = fixture.Addrs(ip) }},
		"VIPs unread":   {"wait: forbidden", func(s *scene) { s.Cluster.FloatingErr = errors.New("forbidden") }},
		"already right": {"leave:", func(s *scene) { s.machine().Addresses = addresses(ip + names) }},
		"linked": {"leave: linked", func(s *scene) {
			s.machine().Addresses, s.machine().Node = addresses("203.0.113.9 Hostname=worker-1 "+ip), "worker-1"
		}},
		"failed":        {"leave: failed", func(s *scene) { s.machine().Phase = "Failed" }},
		"being deleted": {"leave: deleted", func(s *scene) { s.machine().Deleting = true }},
		"annotated":     {"leave: BareMetalHost", func(s *scene) { s.machine().BareMetalHost = "ns/b" }},
		"awaits a host": {"leave: BareMetalHost", func(s *scene) {
			s.machine().ProviderKind = "BareMetalMachineProviderSpec"
		}},
		"consumes a host": {"leave: BareMetalHost", func(s *scene) {
			s.BareMetalHosts = []BareMetalHost{{Consumer: s.machine().Ref()}}
		}},
		"another provider": {"leave: has not reported", func(s *scene) {
			s.machine().ProviderKind = "AWSMachineProviderConfig"
		}},

		"another link": {"wait: no host", func(s *scene) { *s.machine() = Machine{Name: "vm1", ProviderID: "aws:///x"} }},
		"a stale UUID": {"wait: no host", func(s *scene) {
			s.machine().InstanceID = "00000000-0000-4000-8000-000000000000"
		}},
		"a source is away": {"wait: no host", func(s *scene) { s.More = []inventory.Records{{Err: errors.New("down")}} }},
		"a renamed domain": {"wait: would not find", func(s *scene) {
			s.machine().Name, s.machine().InstanceID = "m", s.vm.UUID
		}},
		"off":        {"wait: not running", func(s *scene) { s.vm.Off() }},
		"no address": {"wait: no address", func(s *scene) { s.Network(home).Reservations = nil }},
		"leases unread": {"wait: cut off", func(s *scene) {
			s.machine().InstanceID, s.Network(home).LeasesErr = s.vm.UUID, errors.New("cut off")
		}},
		"two Machines": {"wait: also the host of", func(s *scene) {
			s.Machines = append(s.Machines, Machine{Name: "m", InstanceID: s.vm.UUID})
		}},
		"another has its IP": {"wait: Machine /old still lists", func(s *scene) {
			s.Machines = append(s.Machines, Machine{Name: "old", Phase: "Failed", Addresses: addresses(ip)})
		}},
		"a stale Node has its IP": {"wait: kubectl delete node old", func(s *scene) {
			s.Node("old", s.VM("vm2", home).Off().UUID, ip)
		}},
	})
}

func TestMachinesThatSwappedAddresses(t *testing.T) {
	s := newScene()
	s.vm.Lease("", ip)
	s.VM("vm2", home).Reserve("worker-2", "192.0.2.11").Lease("", "192.0.2.11")
	s.Machines = []Machine{{Name: "vm1", Addresses: addresses("192.0.2.11")}, {Name: "vm2", Addresses: addresses(ip)}}
	s.apply()
	s.apply()
	if s.Machines[0].Addresses[0].Address != ip || s.Machines[1].Addresses[0].Address != "192.0.2.11" || s.apply() {
		t.Errorf("got %+v", s.Machines)
	}
}

func TestBareMetalHosts(t *testing.T) {
	const filled = "write: worker-1 [|" + mac + "|" + ip + "]"
	cases := map[string]planCase{
		"by its boot MAC": {filled, func(*scene) {}},
		"by its Redfish address": {filled, func(s *scene) {
			s.metal().BootMAC, s.metal().BMCAddress = "", "redfish+http://[2001:db8::1]:8000/redfish/v1/Systems/"+s.vm.UUID+"/"
		}},
		"a boot MAC on another NIC": {filled, func(s *scene) {
			s.vm.Domain().NICs = append(s.vm.Domain().NICs, inventory.NIC{MAC: "52:54:00:00:00:02", Device: "provisioning"})
			s.metal().BootMAC = "52:54:00:00:00:02"
		}},
		"inspected, dual stack": {"write: worker-1 [eth1|52:54:00:AB:00:01|" + ip +
			"] [eth0|x|] [eth1|52:54:00:AB:00:01|2001:db8::a]", func(s *scene) {
			s.LiveNode("worker-1", s.vm.Reserve("", "2001:db8::a").UUID, ip)
			s.metal().BootMAC, s.metal().Hostname = "", "localhost"
			s.metal().NICs = []NIC{
				{Rest: "eth0", MAC: "x"}, {Name: "eth1", Rest: "eth1", MAC: strings.ToUpper(mac), IP: "192.0.2.99"},
			}
		}},
		"a NIC with no IP": {"write: worker-1 [eth0|" + mac + "|" + ip + "]", func(s *scene) {
			s.metal().NICs = []NIC{{Rest: "eth0", MAC: mac}}
		}},
		"what the Node reports stays": {"write: worker-1 [|" + mac + "|192.0.2.80]",
			func(s *scene) {
				s.Node("worker-1", s.vm.Lease("", ip).UUID, "192.0.2.80")
				s.metal().NICs = []NIC{{MAC: mac, IP: "192.0.2.80"}}
			}},
		"a name is never blanked": {"write: kept [|" + mac + "|" + ip + "]", func(s *scene) {
			s.unnamed()
			s.Node("odd", s.vm.UUID)
			s.Node("odder", s.vm.UUID)
			s.metal().Hostname = "kept"
		}},
		"a guess replaces no name of the host": {"leave:", func(s *scene) {
			s.metal().Hostname, s.metal().NICs = "worker-1.home.test", []NIC{{MAC: mac, IP: ip}}
		}},
		"linked": {"leave: linked", func(s *scene) {
			s.Machines = []Machine{{Name: "m", Node: "worker-1"}}
			s.metal().Consumer, s.metal().Hostname, s.metal().NICs = s.machine().Ref(), "worker-1",
				[]NIC{{MAC: "x"}, {MAC: mac, IP: ip}}
		}},
		"linked by Cluster API": {"leave: linked", func(s *scene) {
			s.metal().Consumer, s.metal().Hostname, s.metal().NICs = Ref{"Metal3Machine", "ns", "m"}, "worker-1",
				[]NIC{{MAC: "x"}, {MAC: mac, IP: ip}}
			s.ClusterMachines = []ClusterMachine{{Infrastructure: s.metal().Consumer, Node: "worker-1"}}
			s.Node("worker-1", s.vm.UUID, ip)
		}},
		"linked in another cluster": {"leave: does not have", func(s *scene) {
			s.metal().Consumer = Ref{"Metal3Machine", "ns", "m"}
			s.ClusterMachines = []ClusterMachine{{Infrastructure: s.metal().Consumer, Node: "theirs"}}
		}},
		"another host's IP on a second NIC": {"yield: domain vm2 may be using 192.0.2.11", func(s *scene) {
			s.VM("vm2", home).Lease("", "192.0.2.11")
			s.metal().Hostname, s.metal().NICs = "worker-1", []NIC{{MAC: mac, IP: ip}, {MAC: "x", IP: "192.0.2.11"}}
		}},
		"no MAC that we wrote": {"wait: no host", func(s *scene) {
			s.metal().BootMAC, s.metal().NICs = "", []NIC{{MAC: mac}}
		}},
		"no name without a consumer": {"write:" + card(ip), func(s *scene) {
			s.metal().Consumer = Ref{}
			s.LiveNode("worker-1", s.vm.UUID, ip)
		}},
		"ours goes from one without": {"write:" + card(ip), func(s *scene) {
			s.metal().Consumer = Ref{}
			s.wrote("worker-1", ip)
		}},
		"inspection's stays there": {"leave:", func(s *scene) {
			s.metal().Consumer = Ref{}
			s.found("other", ip)
			s.LiveNode("worker-1", s.vm.UUID, ip)
		}},
		"a malformed IP":          {filled, func(s *scene) { s.metal().NICs = []NIC{{MAC: mac, IP: "192.0.2"}} }},
		"HardwareData, inspected": {filled, func(s *scene) { s.HardwareData = []Ref{s.metal().Ref()} }},
		"HardwareData, yet to be copied": {"wait: yet to copy", func(s *scene) {
			s.HardwareData, s.metal().NoHardware = []Ref{s.metal().Ref()}, true
		}},
		"HardwareData, no inspection": {"yield: HardwareData b", func(s *scene) {
			s.HardwareData, s.metal().NoInspection = []Ref{s.metal().Ref()}, true
		}},
		"no inspection alone":   {filled, func(s *scene) { s.metal().NoInspection = true }},
		"being deleted":         {"leave: deleted", func(s *scene) { s.metal().Deleting = true }},
		"off":                   {"wait: not running", func(s *scene) { s.vm.Off() }},
		"an unused reservation": {"wait: --host", func(s *scene) { s.Node("worker-1", s.vm.UUID, "192.0.2.80") }},
		"another has its IP": {"wait: still lists", func(s *scene) {
			s.Machines = []Machine{{Name: "old", Addresses: addresses(ip)}}
		}},
		"two domains": {"wait: both", func(s *scene) {
			s.metal().BMCAddress = "redfish://x/Systems/" + s.VM("vm2", home).UUID
		}},
		"one out of scope": {"wait: both", func(s *scene) {
			s.metal().BMCAddress = "redfish://x/Systems/" + s.VM("vm2", fixture.Other).UUID
		}},
		"two objects": {"wait: also the host of", func(s *scene) {
			s.BareMetalHosts = append(s.BareMetalHosts, BareMetalHost{BootMAC: mac})
		}},
	}
	for _, state := range []string{"provisioning", "externally provisioned", "unmanaged"} {
		cases["state "+state] = planCase{filled, func(s *scene) { s.metal().State = state }}
	}
	for _, state := range []string{
		"", "registering", "inspecting", "preparing", "available", "ready", "deprovisioning", "deleting",
	} {
		cases["state "+state] = planCase{"leave: state", func(s *scene) { s.metal().State = state }}
	}
	runCases(t, func(s *scene) Ref {
		ref := oneBareMetalHost(s)
		s.metal().BootMAC = strings.ToUpper(mac)
		return ref
	}, cases)
}

func TestOfCluster(t *testing.T) {
	consumer := Ref{"Metal3Machine", "ns", "m"}
	hosts := []BareMetalHost{{Name: "a", Cluster: "one"}, {Name: "b", Consumer: consumer}, {Name: "c"}}
	for cluster, want := range map[string]string{"one": "ac", "two": "bc", "unheard-of": "abc", "": "abc"} {
		got := ""
		for _, b := range OfCluster(cluster, hosts, []ClusterMachine{{Infrastructure: consumer, Cluster: "two"}}) {
			got += b.Name
		}
		if got != want {
			t.Errorf("cluster %q has %s, want %s", cluster, got, want)
		}
	}
}
