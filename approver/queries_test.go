package approver_test

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	. "github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/test/fixture"
)

const static, staticName = "192.0.2.80", "s.home.test"

// staticScene is a guest with a static address, named only in DNS.
func staticScene(kind Kind) (*scene, *inventory.Result) {
	s := newScene(kind)
	s.vm = s.VM("static_", home)
	s.Resolves(staticName, static)
	s.askAs(staticName, staticName, static)
	return s, s.vm.Answers(static)
}

func (s *scene) queries() []inventory.Query {
	request, _ := s.parse()
	s.evidence.Inventory = s.Join()
	return Queries(request, s.evidence, s.policy)
}

// judgeAnswered has a fresh status for every query that has none.
func (s *scene) judgeAnswered() Verdict {
	if s.evidence.QueryStatuses == nil {
		s.evidence.QueryStatuses = map[inventory.Query]inventory.QueryStatus{}
	}
	for _, q := range s.queries() {
		if _, hasEnded := s.evidence.QueryStatuses[q]; !hasEnded {
			s.evidence.QueryStatuses[q] = inventory.QueryStatus{Fresh: true, None: "nobody knows"}
		}
	}
	return s.judge()
}

func (s *scene) setStatus(q inventory.Query, status inventory.QueryStatus) {
	s.evidence.QueryStatuses = map[inventory.Query]inventory.QueryStatus{q: status}
}

func lookup(name string) inventory.Query {
	return inventory.Query{Kind: inventory.AddressesOf, Name: name}
}

func TestEachConditionOfTheWireAndTheResolver(t *testing.T) {
	machineID, addr := strings.Repeat("a", 32), fixture.Addrs(static)
	type answer = *inventory.Result
	for name, c := range map[string]struct {
		// says is empty if both kinds of CSR pass.
		says   string
		change func(s *scene, a answer)
	}{
		"as it is":             {"", func(*scene, answer) {}},
		"under its short name": {"", func(s *scene, _ answer) { s.askAs("s", "s", staticName, static) }},
		"under its address":    {"", func(s *scene, _ answer) { s.askAs(static, static) }},
		"its silent Node":      {"", func(s *scene, _ answer) { s.Node(staticName, s.vm.UUID, static) }},
		"that has no UUID":     {"", func(s *scene, _ answer) { s.Node(staticName, machineID, static) }},
		"a true hosts file":    {"", func(s *scene, _ answer) { s.DNS(staticName, static); s.DNS("s", static) }},
		"a further address": {"", func(s *scene, _ answer) {
			s.Probes().Results[0].Addrs = fixture.Addrs(static, "203.0.113.9")
		}},
		"the API's, on a master": {"", func(s *scene, _ answer) {
			s.Cluster.APIAddrs = addr
			s.Node(staticName, s.vm.UUID, static)
			s.Cluster.Nodes[0].ControlPlane = true
		}},

		"the API's, on a master with no UUID": {"", func(s *scene, _ answer) {
			s.Cluster.APIAddrs = addr
			s.Node(staticName, machineID, static)
			s.Cluster.Nodes[0].ControlPlane = true
		}},
		"an apps entry's, on a master": {"", func(s *scene, _ answer) {
			s.DNS("x.apps.home.test", static)
			s.Node(staticName, s.vm.UUID)
			s.Cluster.Nodes[0].ControlPlane = true
		}},
		"two Nodes with no UUID": {"reported by Node", func(s *scene, _ answer) {
			s.Node(staticName, machineID, static)
			s.live("a.home.test", machineID, "192.0.2.81")
			s.Resolves("a.home.test", "192.0.2.81")
			s.vm.Answers("192.0.2.81")
		}},
		"another port":     {"not from its port", func(_ *scene, a answer) { a.Ports = []string{"other"} }},
		"two ports":        {"not from its port", func(_ *scene, a answer) { a.Ports = append(a.Ports, "other") }},
		"no port":          {"not from its port", func(_ *scene, a answer) { a.Ports = nil }},
		"a bond's own MAC": {"", func(_ *scene, a answer) { a.MAC = "02:00:00:00:00:09" }},
		"a bond's second port": {"", func(s *scene, a answer) {
			second := inventory.NIC{MAC: "02:00:00:00:00:09", Network: home, Port: "second"}
			s.vm.Domain().NICs, a.Ports = append(s.vm.Domain().NICs, second), []string{"second"}
		}},
		"a stopped domain's MAC": {"no running domain's MAC", func(s *scene, a answer) {
			a.MAC = s.VM("x_", home).Off().MAC
		}},
		"a running domain's MAC": {"not from its port", func(s *scene, a answer) { a.MAC = s.VM("x_", home).MAC }},
		"no domain's port": {"no running domain's MAC", func(_ *scene, a answer) {
			a.MAC, a.Ports = "02:00:00:00:00:09", []string{"eth0"}
		}},
		"another bridge":   {"no running domain's MAC", func(_ *scene, a answer) { a.Bridge = "br1" }},
		"a stopped domain": {"no running domain's MAC", func(s *scene, _ answer) { s.vm.Off() }},
		"a remote domain":  {"no guest can be asked", func(s *scene, _ answer) { s.Records.Local = false }},
		"a clone": {"MAC of both", func(s *scene, _ answer) {
			s.VM("clone_", home).Domain().NICs[0].MAC = s.vm.MAC
		}},
		"left out by --only": {"--only leaves it out", func(s *scene, _ answer) { s.Options.Only = []string{"vm*"} }},
		"no subnet": {"no address in that subnet", func(s *scene, _ answer) {
			s.Probes().Kernel.Bridges[0].Addrs = nil
		}},
		"the hypervisor's": {"this hypervisor's own", func(s *scene, _ answer) { s.Probes().Kernel.Own = addr }},
		"a router's":       {"a router's", func(s *scene, _ answer) { s.Probes().Kernel.DefaultGateways = addr }},
		"a VIP":            {"virtual IP", func(s *scene, _ answer) { s.Cluster.VIPs = addr }},
		"perhaps a VIP":    {"cannot be read", func(s *scene, _ answer) { s.Cluster.FloatingErr = errors.New("down") }},
		"an egress IP": {"egress IP", func(s *scene, _ answer) {
			s.Cluster.Egress = []inventory.EgressIP{{Addr: addr[0]}}
		}},
		"the API server's, and its own name's": {"", func(s *scene, _ answer) { s.Cluster.APIAddrs = addr }},
		"an apps entry's, and its own name's":  {"", func(s *scene, _ answer) { s.DNS("x.apps.home.test", static) }},
		"a deleted domain's lease": {"leased to", func(s *scene, _ answer) {
			s.LeaseFile(inventory.Lease{MAC: "02:00:00:00:00:09", Addr: addr[0]})
		}},
		"a reservation with no MAC": {"the address of printer", func(s *scene, _ answer) {
			s.ReservationFile(inventory.Reservation{Name: "printer", Addr: addr[0]})
		}},
		"a silent Node's": {"Node n", func(s *scene, _ answer) { s.Node("n", machineID, static) }},
		"a live Node's":   {"Node n", func(s *scene, _ answer) { s.live("n", machineID, static) }},
		"a namesake's": {"Node s", func(s *scene, _ answer) {
			s.Node(staticName, "00000000-0000-4000-8000-000000000999", static)
		}},
		"a name that is set": {"DNS has the name s.home.test for 192.0.2.99", func(s *scene, _ answer) {
			s.DNS(staticName, "192.0.2.99")
		}},
		"only reservations": {"no host", func(s *scene, _ answer) { s.Options.RequireReservation = true }},
		"no probes":         {"--probe=false", func(s *scene, _ answer) { s.Probes().AsksGuests = false }},
		"a file is away": {"cannot be read", func(s *scene, _ answer) {
			s.LeaseFile()
			s.More[1].Err = errors.New("gone")
		}},
		"an old lookup": {"resolver is being asked", func(s *scene, _ answer) {
			s.setStatus(lookup(staticName), inventory.QueryStatus{})
		}},
		"an old probe": {"still has the address", func(s *scene, a answer) { s.setStatus(a.Query, inventory.QueryStatus{}) }},
		"a lookup fails in one of two domains": {"it hangs", func(s *scene, _ answer) {
			s.Options.DNSDomains = []string{"b.test"}
			s.askAs("s", "s", static)
			s.setStatus(lookup("s.b.test"), inventory.QueryStatus{None: "it hangs", Failed: true})
		}},
		"two hosts in two domains": {"equal claims", func(s *scene, _ answer) {
			s.Options.DNSDomains = []string{"b.test"}
			s.VM("b_", home).Reserve("", "192.0.2.81")
			s.Resolves("s.b.test", "192.0.2.81")
			s.askAs("s", "s", static)
		}},
	} {
		for _, kind := range []Kind{Client, Serving} {
			t.Run(fmt.Sprint(name, "/", kind), func(t *testing.T) {
				s, a := staticScene(kind)
				c.change(s, a)
				if v := s.judgeAnswered(); v.Approves() != (c.says == "") || !strings.Contains(v.Message(), c.says) {
					t.Errorf("got %+v, want %q", v, c.says)
				}
			})
		}
	}
}

func TestTheWireWaitsForTheClustersOwnNames(t *testing.T) {
	s, _ := staticScene(Serving)
	s.Cluster.APIName = "api.c.base.test"
	s.vm.Answers("192.0.2.81")
	s.ask(staticName, "192.0.2.81")
	shared := inventory.Query{Kind: inventory.ClusterAddresses, Name: "api-int.c.base.test"}
	if v := s.judgeAnswered(); !v.Approves() {
		t.Fatalf("got %+v", v)
	}
	delete(s.evidence.QueryStatuses, shared)
	if v := s.judge(); v.Approves() || !v.Asking {
		t.Errorf("before the result, got %+v", v)
	}
}

func TestAShortNameWaitsForEveryProbe(t *testing.T) {
	s, _ := staticScene(Client)
	s.Options.DNSDomains = []string{"b.test"}
	s.Resolves("s.b.test", "192.0.2.81")
	s.ask("s")
	s.judgeAnswered()
	delete(s.evidence.QueryStatuses, inventory.Query{Kind: inventory.WhoAnswers, Addr: netip.MustParseAddr("192.0.2.81")})
	if v := s.judge(); v.Approves() || !v.Asking {
		t.Errorf("got %+v", v)
	}
}

func TestNoAdviceGivesANameOfTheClusters(t *testing.T) {
	for kind, names := range map[Kind][]string{Client: {"api.home.test"}, Serving: {"worker-1", "localhost.localdomain"}} {
		s := newScene(kind)
		s.ask(names[0], names[1:]...)
		if v := s.judge(); v.Approves() || strings.Contains(v.Fix, "--host") {
			t.Errorf("got %+v", v)
		}
	}
}

func TestWhatIsAsked(t *testing.T) {
	many := []string{"worker-1"}
	for i := range 100 {
		many = append(many, fmt.Sprint("192.0.2.", 100+i))
	}
	for name, c := range map[string]struct {
		kind   Kind
		want   int
		change func(s *scene)
	}{
		"what is given":              {Serving, 0, func(*scene) {}},
		"a name in the lab's domain": {Client, 1, func(s *scene) { s.ask("x.home.test") }},
		"a short name, in each":      {Client, 2, func(s *scene) { s.ask("x"); s.Options.DNSDomains = []string{"b.test"} }},
		"another domain":             {Client, 0, func(s *scene) { s.ask("x.other.test") }},
		"a subdomain":                {Client, 0, func(s *scene) { s.ask("x.y.home.test") }},
		"the cluster's base": {Client, 0, func(s *scene) {
			s.ask("x.base.test")
			s.Cluster.APIName = "api.c.base.test"
		}},
		"a cluster's name":           {Client, 0, func(s *scene) { s.ask("api") }},
		"a wrong requester":          {Client, 0, func(s *scene) { s.ask("x"); s.csr.Username = "mallory" }},
		"a malformed CSR":            {Client, 0, func(s *scene) { s.ask("x", "x") }},
		"no host's addresses":        {Serving, 1, func(s *scene) { s.ask("x", static) }},
		"another host's address":     {Serving, 0, func(s *scene) { s.ask("worker-1", "192.0.2.20") }},
		"another network's":          {Serving, 2, func(s *scene) { s.ask("worker-1", "198.51.100.9") }},
		"a hundred addresses":        {Serving, 2*16 + 1, func(s *scene) { s.ask("worker-1", many...) }},
		"a name in a foreign domain": {Serving, 0, func(s *scene) { s.ask("worker-1", "x.other.test") }},
	} {
		s := newScene(c.kind)
		s.Probes()
		c.change(s)
		if got := s.queries(); len(got) != c.want {
			t.Errorf("%s: want %d queries, got %v", name, c.want, got)
		}
	}
}

func TestAdviceApplies(t *testing.T) {
	const wait = "wait for its DHCP lease"
	for name, c := range map[string]struct {
		says, not string
		change    func(s *scene)
	}{
		"a lease can come":    {wait, "", func(*scene) {}},
		"there is no DHCP":    {"--host vm10=", wait, func(s *scene) { s.Network(home).DHCP = false }},
		"the lease exists":    {"", wait, func(s *scene) { s.Network(home).Leases[1].Expiry = time.Time{} }},
		"the network is down": {"virsh net-start home", wait, func(s *scene) { s.Network(home).Active = false }},
		"and it is the chosen": {"virsh net-start home", wait, func(s *scene) {
			s.Network(home).Active = false
			s.Options.Networks = []string{home}
		}},
		"a lease that --host hides": {"", wait, func(s *scene) {
			s.Network(home).Leases[1].Expiry = time.Time{}
			s.State("vm10=worker-10,192.0.2.20")
		}},
		"a paused guest": {"virsh resume vm10", wait, func(s *scene) {
			s.Records.Domains[1].Running, s.Records.Domains[1].Paused = false, true
		}},
		"another guest's second network": {"", "net-start", func(s *scene) {
			card := inventory.NIC{MAC: "02:00:00:00:00:09", Network: other}
			s.Records.Domains[1].NICs = append(s.Records.Domains[1].NICs, card)
			s.Network(other).Active = false
		}},
		"a loose tap": {"ip link set tap7 master br0", wait, func(s *scene) {
			s.Records.Domains[1].NICs[0].Port, s.Probes().Kernel.Unplugged = "tap7", []string{"tap7"}
		}},
		"a host bridge": {"give one of home, other, lan0", wait, func(s *scene) {
			s.Cluster.APIAddrs = nil
			s.Records.Domains[1].NICs[0] = inventory.NIC{MAC: "02:00:00:00:00:09", Device: "lan0"}
		}},
	} {
		for _, kind := range []Kind{Client, Serving} {
			s := newScene(kind)
			s.Node("worker-1", s.vm.UUID, ip)
			ended := inventory.Lease{MAC: s.Records.Domains[1].NICs[0].MAC, Addr: netip.MustParseAddr("192.0.2.20"), Expiry: now}
			s.Network(home).Leases = append(s.Network(home).Leases, ended)
			s.ask(map[Kind]string{Client: "x", Serving: "worker-10"}[kind], map[Kind][]string{Serving: {static}}[kind]...)
			c.change(s)
			v := s.judgeAnswered()
			if v.Approves() || !strings.Contains(v.Fix, c.says) || c.not != "" && strings.Contains(v.Fix, c.not) {
				t.Errorf("%s, %s: got %+v", name, kind, v)
			}
		}
	}
}

// drawResults lets any guest answer for any address, from any port, and DNS say anything.
// It returns who really answered for each.
func (l *realLab) drawResults(t *rapid.T) map[string]*realMachine {
	answerers := map[string]*realMachine{}
	for i := range len(l.machines) + 1 {
		ip := fmt.Sprint("192.0.2.1", i)
		at := rapid.IntRange(0, len(l.machines)-1).Draw(t, "answers")
		if sometimes(t, 2, "its own") {
			at = min(i, len(l.machines)-1)
		}
		if m := l.machines[at]; m.uuid != "" && !m.off {
			a := m.vm.Answers(ip)
			answerers[ip] = m
			if sometimes(t, 5, "forges a MAC") {
				a.MAC = rapid.SampledFrom(l.machines).Draw(t, "whose").mac
			}
		}
		name := rapid.SampledFrom([]string{fmt.Sprint("n", i), fmt.Sprint("n", i), "second"}).Draw(t, "in DNS") + ".home.test"
		if !slices.ContainsFunc(l.Probes().Results, func(a inventory.Result) bool { return a.Name == name }) {
			l.Resolves(name, fmt.Sprint("192.0.2.1", rapid.SampledFrom([]int{i, i, 0, 1}).Draw(t, "points at")))
		}
	}
	return answerers
}

func TestTheWireGivesNothingOfAnothers(t *testing.T) {
	wired := 0
	rapid.Check(t, func(t *rapid.T) {
		l := drawLab(t, Serving)
		answerers := l.drawResults(t)
		l.drawRequest(t)
		verdict, ip := l.judgeAnswered(), l.x509.IPAddresses[0].String()
		if !verdict.Approves() || !strings.Contains(verdict.Message(), ip+" is from its answer on the wire") {
			return
		}
		wired++
		m, node := answerers[ip], strings.TrimPrefix(l.x509.Subject.CommonName, "system:node:")
		if m == nil || m.foreign || !strings.HasPrefix(verdict.Message(), m.label+" ") {
			t.Fatalf("it did not answer for that address: %s", verdict.Message())
		}
		for _, other := range l.machines {
			reports := other.node != nil && other.node.ip == ip && other.node.name != node &&
				(other.node.live || other.node.shown)
			if other != m && (reports || slices.Contains(other.given, ip) || slices.Contains(other.leased, ip)) {
				t.Fatalf("the address is %s's: %s", other.label, verdict.Message())
			}
		}
	})
	if wired < 20 {
		t.Errorf("only %d approvals were checked", wired)
	}
}

func TestNoAnswerGivesALiveNodeAClientCertificate(t *testing.T) {
	resolved := 0
	rapid.Check(t, func(t *rapid.T) {
		l := drawLab(t, Client)
		answerers := l.drawResults(t)
		l.drawRequest(t)
		verdict := l.judgeAnswered()
		if !verdict.Approves() {
			return
		}
		resolved += strings.Count(verdict.Message(), "from the resolver")
		for _, m := range l.machines {
			n, passed := m.node, strings.HasPrefix(verdict.Message(), m.label+" ")
			switch {
			case passed && (m.off || m.foreign):
				t.Fatalf("no running host of the cluster stands behind: %s", verdict.Message())
			case n == nil || !n.live:
			case "system:node:"+n.name == l.x509.Subject.CommonName:
				t.Fatalf("the name of the live Node %s was given out", n.name)
			case passed && n.shown:
				t.Fatalf("%s has the live Node %s, and got a certificate (%v)", m.label, n.name, answerers)
			}
		}
	})
	if resolved < 10 {
		t.Errorf("only %d approvals rested on the resolver", resolved)
	}
}
