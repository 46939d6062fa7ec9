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

// Each case starts from a guest that is named and addressed by its lease alone, and passes.

const guestIP, otherIP = "192.0.2.30", "192.0.2.99"

func leasedScene(kind Kind) *scene {
	s := newScene(kind)
	s.vm = s.VM("guest_", home).Lease("guest", guestIP)
	s.Probes()
	s.askAs("guest", "guest", guestIP)
	if kind == Serving {
		s.live("guest", s.vm.UUID, guestIP)
	}
	return s
}

func runRuleCases(t *testing.T, kind Kind, cases map[string]judgeCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(string(kind)+"/"+name, func(t *testing.T) {
			s := leasedScene(kind)
			if v := s.judgeAnswered(); !v.Approves() {
				t.Fatalf("before the change, got %+v", v)
			}
			s.evidence.QueryStatuses = nil
			c.change(s)
			v := s.judgeAnswered()
			if v.Reason != c.want || !strings.Contains(v.Message(), c.message) {
				t.Errorf("got %+v, want %s with %q", v, c.want, c.message)
			}
			if strings.Contains(v.Fix, "--host") && !strings.Contains(c.message, "--host") {
				t.Errorf("the fix hands it over: %s", v.Fix)
			}
		})
	}
}

// resolvesBothWays makes the resolver have a name for an address, and the address for the name.
func (s *scene) resolvesBothWays(name, ip string) {
	s.Resolves(name, ip)
	reverse := inventory.Query{Kind: inventory.NamesOf, Addr: netip.MustParseAddr(ip)}
	s.Probes().Results = append(s.Probes().Results, inventory.Result{Query: reverse, Names: []string{name}})
}

func (s *scene) appsAt(ip string) {
	s.Cluster.APIName = "api.c.base.test"
	apps := inventory.Query{Kind: inventory.ClusterAddresses, Name: "console-openshift-console.apps.c.base.test"}
	s.Probes().Results = append(s.Probes().Results, inventory.Result{Query: apps, Addrs: fixture.Addrs(ip)})
}

func (s *scene) failLookups() {
	s.evidence.QueryStatuses = inventory.QueryStatuses{}
	for _, q := range s.queries() {
		s.evidence.QueryStatuses[q] = inventory.QueryStatus{None: "the resolver is down", Failed: true}
	}
}

func (s *scene) inspected(vm fixture.VM, name string, ips ...string) {
	s.Cluster.BareMetalHosts = append(s.Cluster.BareMetalHosts, inventory.BareMetalHost{
		Name: "ns/" + vm.Domain().Name, MACs: []string{vm.MAC}, InspectedName: name, InspectedAddrs: fixture.Addrs(ips...),
	})
}

func TestNoOriginWinsATakenAddress(t *testing.T) {
	addrs := fixture.Addrs(otherIP)
	takers := map[string]func(s *scene){
		"reserved for domain x_": func(s *scene) { s.VM("x_", home).Off().Reserve("", otherIP) },
		"leased to domain x_":    func(s *scene) { s.VM("x_", home).Lease("", otherIP) },
		"BareMetalHost ns/x_":    func(s *scene) { s.inspected(s.VM("x_", home), "", otherIP) },
		"reported by Node n":     func(s *scene) { s.Node("n", "11111111-0000-4000-8000-000000000001", otherIP) },
		"the API server's":       func(s *scene) { s.Cluster.APICertAddrs = addrs },
		"console-openshift":      func(s *scene) { s.appsAt(otherIP) },
		"x.apps.home.test":       func(s *scene) { s.DNS("x.apps.home.test", otherIP) },
		"virtual IP":             func(s *scene) { s.Cluster.VIPs = addrs },
		"egress IP of node n":    func(s *scene) { s.Cluster.Egress = []inventory.EgressIP{{Addr: addrs[0], Node: "n"}} },
		"Service ns/lb": func(s *scene) {
			s.Cluster.Services = []inventory.Service{{Namespace: "ns", Name: "lb", Addrs: addrs}}
		},
		"this hypervisor's own": func(s *scene) { s.Probes().Kernel.Own = addrs },
		"a router's":            func(s *scene) { s.Probes().Kernel.DefaultGateways = addrs },
		"gateway of network":    func(s *scene) { s.Network(home).Gateways[0] = netip.PrefixFrom(addrs[0], 24) },
		"nas.home.test in DNS":  func(s *scene) { s.resolvesBothWays("nas.home.test", otherIP) },
		"nas on network home":   func(s *scene) { s.DNS("nas", otherIP) },
	}
	for origin, claim := range map[string]func(s *scene){
		"a lease":         func(s *scene) { s.vm.Lease("guest", otherIP) },
		"the wire":        func(s *scene) { s.vm.Answers(otherIP) },
		"--allow-address": (*scene).allowAll,
	} {
		asks := func(s *scene) { claim(s); s.ask("guest", otherIP) }
		cases := map[string]judgeCase{origin + "/not taken": {Approved, "", asks}}
		for says, take := range takers {
			cases[origin+"/"+says] = judgeCase{ForeignAddress, says, func(s *scene) { asks(s); take(s) }}
		}
		runRuleCases(t, Serving, cases)
	}
}

func TestNoOriginWinsATakenName(t *testing.T) {
	takers := map[string]func(s *scene){
		"gave that name to --host x_": func(s *scene) { s.State("x_=n.far.test") },
		"BareMetalHost ns/x_":         func(s *scene) { s.inspected(s.VM("x_", home).Off(), "n.far.test") },
		"the API server's":            func(s *scene) { s.Cluster.APICertNames = []string{"n.home.test"} },
		"is the API server's":         func(s *scene) { s.Cluster.APICertNames = []string{"*.home.test"} },
		"n.home.test for " + otherIP: func(s *scene) {
			s.Resolves("n.home.test", otherIP)
			s.VM("x_", home).Reserve("x", otherIP)
		},
		"name n for 203.0.113.9": func(s *scene) { s.DNS("n", "203.0.113.9") },
	}
	for origin, claim := range map[string]func(s *scene){
		"a lease": func(s *scene) { s.Network(home).Leases[1].Name = "n" },
		"a Node":  func(*scene) {},
	} {
		asks := func(s *scene) {
			claim(s)
			s.Cluster.Nodes[0].Name = "n.home.test"
			s.ask("n.home.test", "n.home.test", guestIP)
		}
		cases := map[string]judgeCase{origin + "/not taken": {Approved, "", asks}}
		for says, take := range takers {
			cases[origin+"/"+says] = judgeCase{UnknownHost, says, func(s *scene) { asks(s); take(s) }}
		}
		runRuleCases(t, Serving, cases)
	}
}

func TestNamesThatAreTaken(t *testing.T) {
	nodeCalled := func(name string) func(s *scene) {
		return func(s *scene) { s.Cluster.Nodes[0].Name = name; s.ask(name, name, guestIP) }
	}
	kcli := func(s *scene) {
		s.Cluster.APIName = "api.c.base.test"
		s.vm.Domain().Name = "c-www"
		nodeCalled("www.base.test")(s)
	}
	runRuleCases(t, Serving, map[string]judgeCase{
		"a Service's":             {UnknownHost, "not for one host", nodeCalled("metrics-server.kube-system.svc")},
		"under cluster.local":     {UnknownHost, "not for one host", nodeCalled("a.cluster.local")},
		"in another cluster zone": {UnknownHost, "not for one host", nodeCalled("a.b.svc.k8s.test")},
		"NAME.NAMESPACE": {UnknownHost, "Service ns/db", func(s *scene) {
			s.Cluster.Services = []inventory.Service{{Namespace: "ns", Name: "db"}}
			nodeCalled("db.ns")(s)
		}},
		"while the Services cannot be read": {StaleEvidence, "down", func(s *scene) {
			s.Cluster.ServicesErr = errors.New("down")
			nodeCalled("db.ns")(s)
			s.ask("db.ns", "db.ns")
		}},
		"a foreign one that resolves elsewhere": {UnknownHost, "203.0.113.9", func(s *scene) {
			nodeCalled("www.far.test")(s)
			s.Resolves("www.far.test", "203.0.113.9")
		}},
		"a derived one": {Approved, "its libvirt name", kcli},
		"that DNS has for another machine": {UnknownHost, "203.0.113.9", func(s *scene) {
			kcli(s)
			s.Resolves("www.base.test", "203.0.113.9")
		}},
		"a given one stands": {Approved, "", func(s *scene) {
			s.vm.Domain().Name, s.Cluster.APICertNames = "guest", []string{"guest"}
			s.Resolves("guest.home.test", "203.0.113.9")
		}},
		"one that may be a static guest's is offered with its address": {UnknownHost, "--host guest_=guest,192.0.2.99",
			func(s *scene) { s.Resolves("guest.home.test", otherIP); s.ask("guest", "guest") }},
	})
}

func TestWhoMayShareAnAddress(t *testing.T) {
	atAPI := func(s *scene) { s.Cluster.APIAddrs = fixture.Addrs(guestIP) }
	master := func(s *scene) {
		atAPI(s)
		s.Cluster.APICertNames, s.Cluster.Nodes[0].ControlPlane = []string{"guest"}, true
	}
	runRuleCases(t, Serving, map[string]judgeCase{
		"the control plane": {Approved, "", master},
		"not by OpenShift's label": {ForeignAddress, "API server's", func(s *scene) {
			master(s)
			s.Cluster.OpenShift, s.Cluster.APICertNames = true, nil
		}},
		"nor its name": {UnknownHost, "API server's", func(s *scene) { master(s); s.Cluster.OpenShift = true }},
		"a node whose own name has it in an entry": {Approved, "", func(s *scene) { atAPI(s); s.DNS("guest", guestIP) }},
		"or in the resolver": {Approved, "", func(s *scene) {
			s.Network(home).Leases[1].Name = "ubuntu"
			s.appsAt(guestIP)
			s.Resolves("guest.home.test", guestIP)
		}},
		"not if its lease explains that": {ForeignAddress, "console-openshift", func(s *scene) {
			s.appsAt(guestIP)
			s.Resolves("guest.home.test", guestIP)
		}},
		"nor if a lease that has just ended may": {UnknownHost, "no host is known to have", func(s *scene) {
			s.Network(home).Leases[1].Name = "ubuntu"
			s.Records.EndedLeases = fixture.Addrs(guestIP)
			s.appsAt(guestIP)
			s.Resolves("guest.home.test", guestIP)
		}},
		"the name that its own lease put into DNS": {Approved, "", func(s *scene) {
			s.Network(home).Leases[1].Name = "ubuntu"
			s.resolvesBothWays("ubuntu.home.test", guestIP)
		}},
		"a name that does not lead back": {Approved, "", func(s *scene) {
			s.resolvesBothWays("nas.home.test", guestIP)
			s.Probes().Results[0].Addrs = fixture.Addrs(otherIP)
		}},
		"what was inspected for a host that is off": {Approved, "", func(s *scene) {
			s.inspected(s.VM("x_", home).Off(), "localhost.localdomain", guestIP)
		}},
		"a reserved address stands": {Approved, "", func(s *scene) { atAPI(s); s.vm.Reserve("", guestIP) }},
	})
}

func TestANodeIsOnlyTheHostThatItMayBe(t *testing.T) {
	runRuleCases(t, Serving, map[string]judgeCase{
		"not one that is reserved under another name": {UnknownHost, "its reservation names it w; if a host here " +
			"is that node, add --host", func(s *scene) { s.vm.Reserve("w", guestIP) }},
		"even under its domain's": {UnknownHost, "names it w; if a host here is that node, add --host", func(s *scene) {
			s.vm.Reserve("w", guestIP).Domain().Name = "w"
			s.Network(home).Leases[1].Name = "w"
		}},
		"nor one that a manual entry names": {UnknownHost, "--host names it w; if a host here is that node, add --host",
			func(s *scene) { s.Network(home).Leases[1].Name = ""; s.State("guest_=w") }},
		"unless its lease has the Node's name": {Approved, "", func(s *scene) { s.State("guest_=w") }},
		"another guest's lease does not take its name": {Approved, "domain guest_", func(s *scene) {
			s.VM("x_", home).Lease("guest", otherIP)
		}},
		"nor if only that guest is in DNS": {Approved, "domain guest_", func(s *scene) {
			s.Network(home).Leases[1].Name = ""
			s.VM("x_", other).Lease("guest", "198.51.100.9")
			s.Resolves("guest.home.test", "198.51.100.9")
		}},
		"no advice deletes a live Node": {IdentityMismatch, "is alive, so give one of the two another name",
			func(s *scene) { s.VM("guest", home); s.ask("guest", "guest") }},
	})
}

func TestABondWithALeaseUnderItsOwnMAC(t *testing.T) {
	const bond = "02:00:00:00:00:09"
	leases := func(s *scene) *inventory.Result {
		s.Network(home).Leases[1].MAC = bond
		answer := s.vm.Answers(guestIP)
		answer.MAC = bond
		return answer
	}
	cases := map[string]judgeCase{
		"passes": {Approved, "has the name guest from its lease", func(s *scene) { leases(s) }},
		"on a fresh answer": {StaleEvidence, "still has the address", func(s *scene) {
			s.setStatus(leases(s).Query, inventory.QueryStatus{})
		}},
	}
	runRuleCases(t, Client, cases)
	runRuleCases(t, Serving, cases)
}

func TestAHostMustBeAbleToJoin(t *testing.T) {
	listed := func(m inventory.Machine) func(s *scene) {
		return func(s *scene) {
			m.Addrs = fixture.Addrs(guestIP)
			s.inspected(s.vm, "")
			s.Cluster.Machines = []inventory.Machine{m}
		}
	}
	sharesBridge := func(s *scene) {
		s.Network(other).Bridge, s.Network(other).Gateways = "br0", nil
		s.vm.Domain().Name, s.vm.Domain().NICs[0].Network, s.vm.Domain().NICs[0].Device = "guest", other, "br0"
	}
	runRuleCases(t, Client, map[string]judgeCase{
		"its link is down": {HostNotReady, "virsh domif-setlink guest_", func(s *scene) {
			s.vm.Domain().NICs[0].LinkDown = true
		}},
		"one of two links is": {Approved, "", func(s *scene) {
			down := inventory.NIC{MAC: "02:00:00:00:00:09", Network: home, LinkDown: true}
			s.vm.Domain().NICs = append(s.vm.Domain().NICs, down)
		}},
		"its tap is loose": {HostNotReady, "ip link set tap7 master br0", func(s *scene) {
			s.vm.Domain().NICs[0].Port, s.Probes().Kernel.Unplugged = "tap7", []string{"tap7"}
		}},
		"it is on another network of the bridge": {UnknownHost, "on another network (other)", sharesBridge},
		"also if the network is called as its bridge is": {UnknownHost, "on another network (other)", func(s *scene) {
			sharesBridge(s)
			s.Network(home).Name, s.Options.Networks = "br0", []string{"br0"}
		}},
		"but not if --network names the bridge": {Approved, "", func(s *scene) {
			sharesBridge(s)
			s.Options.Networks = []string{"br0"}
		}},
		"it is a spare": {HostNotReady, "is available", func(s *scene) {
			s.inspected(s.vm, "")
			s.Cluster.BareMetalHosts[0].NotInService = "is available"
		}},
		"its BareMetalHost is off": {HostNotReady, "is off", func(s *scene) {
			s.inspected(s.vm, "")
			s.Cluster.BareMetalHosts[0].State = inventory.Off
		}},
		"its domain is busy": {StaleEvidence, "busy", func(s *scene) { s.vm.Domain().Unread = errors.New("busy") }},

		"its own Machine lists its address": {Approved, "", listed(inventory.Machine{BareMetalHost: "ns/guest_"})},
		"that of its domain's last life":    {Approved, "", listed(inventory.Machine{Name: "ns/guest_", UUID: "gone"})},
		"another domain's": {HostNotReady, "Machine ns/m",
			listed(inventory.Machine{Name: "ns/m", Domain: "vm1"})},
		"a deleted domain's": {HostNotReady, "Machine ns/m",
			listed(inventory.Machine{Name: "ns/m", UUID: "gone"})},
		"that of the host that it was inspected for": {HostNotReady, "Machine ns/m", func(s *scene) {
			listed(inventory.Machine{Name: "ns/m", BareMetalHost: "ns/x_"})(s)
			s.inspected(s.VM("x_", home), "", guestIP)
		}},
		"the Machines cannot be read": {StaleEvidence, "down", func(s *scene) {
			s.Cluster.OpenShift, s.Cluster.MachinesErr = true, errors.New("down")
		}},
	})
}

func TestAWorkerCannotChooseTheNetwork(t *testing.T) {
	const lanAPI, lanMaster = "203.0.113.5", "203.0.113.9"
	onLAN := func(s *scene, api string) {
		s.Cluster.OpenShift, s.Cluster.APIAddrs = true, fixture.Addrs(api)
		s.VM("master_", home).Domain().NICs[0] = inventory.NIC{MAC: "02:00:00:00:00:09", Device: "lan0"}
		lan := inventory.Bridge{Name: "lan0", Addrs: []netip.Prefix{netip.MustParsePrefix("203.0.113.2/24")}}
		s.Probes().Kernel.Bridges = append(s.Probes().Kernel.Bridges, lan)
		s.Cluster.Nodes = []inventory.Node{
			{Name: "master", ControlPlane: true, Addrs: fixture.Addrs(lanMaster)},
			{Name: "worker", ControlPlane: true, Addrs: fixture.Addrs(otherIP)},
		}
	}
	runRuleCases(t, Client, map[string]judgeCase{
		"the API server's bridge has a master": {UnknownHost, "no host on network lan0", func(s *scene) { onLAN(s, lanAPI) }},
		"the API server is elsewhere":          {UnknownHost, "different networks", func(s *scene) { onLAN(s, "127.0.0.1") }},
	})
}

func TestWhatCannotBeReadHoldsUpWhatNeedsIt(t *testing.T) {
	noResolver := func(s *scene) { s.Probes().NoResolver = true; s.failLookups() }
	openShift := func(s *scene) { s.Cluster.APIName = "api.c.base.test" }
	either := map[string]judgeCase{
		"the BareMetalHosts were never read": {StaleEvidence, "read once", func(s *scene) {
			s.Cluster.BareMetalHostsErr, s.Cluster.BareMetalHostsNeverRead = errors.New("down"), true
		}},
		"a resolver that never answered": {Approved, "", noResolver},
		"one that has failed":            {StaleEvidence, "resolver is down", (*scene).failLookups},
		"which a reservation does not need": {Approved, "", func(s *scene) {
			s.vm.Reserve("guest", guestIP)
			s.failLookups()
		}},
	}
	runRuleCases(t, Client, either)
	runRuleCases(t, Serving, either)
	runRuleCases(t, Serving, map[string]judgeCase{
		"apps is unknown": {StaleEvidence, "apps.c.base.test is not known", func(s *scene) { openShift(s); noResolver(s) }},
		"the cluster has its VIPs": {Approved, "", func(s *scene) {
			openShift(s)
			s.Cluster.VIPs = fixture.Addrs(otherIP)
			noResolver(s)
		}},
		"an entry has it": {Approved, "", func(s *scene) {
			openShift(s)
			s.DNS("x.apps.c.base.test", otherIP)
			noResolver(s)
		}},
		"it would pass even as apps": {Approved, "", func(s *scene) { openShift(s); s.DNS("guest", guestIP); noResolver(s) }},
	})
}

func TestAdviceOffersAnEntryOnlyForWhatIsKnownToBeFree(t *testing.T) {
	unknown := func(s *scene) { s.live("metal", "", otherIP); s.ask("metal", "metal", otherIP) }
	runRuleCases(t, Serving, map[string]judgeCase{
		"a Node that no record has": {UnknownHost, "--host DOMAIN=metal", func(s *scene) {
			s.VM("spare_", home)
			unknown(s)
		}},
		"while the Services cannot be read": {UnknownHost, "first mend this: down", func(s *scene) {
			unknown(s)
			s.Cluster.ServicesErr = errors.New("down")
		}},
		"while the resolver fails": {UnknownHost, "mend the resolver", func(s *scene) { unknown(s); s.failLookups() }},
		"a Node's address that a DUID has leased too": {ForeignAddress, "reported by Node metal", func(s *scene) {
			s.live("metal", "", otherIP)
			s.LeaseFile(inventory.Lease{DUID: "00:02:01", Addr: netip.MustParseAddr(otherIP)})
			s.ask("guest", otherIP)
		}},
	})
}

func TestALookupThatIsUnderWayHoldsUpOnlyForAMoment(t *testing.T) {
	s := leasedScene(Serving)
	if v := s.judge(); v.Approves() || !v.WouldPass() {
		t.Errorf("got %+v", v)
	}
}
