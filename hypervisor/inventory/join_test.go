package inventory_test

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	. "github.com/nodevouch/nodevouch/test/fixture"
)

// summary gives each host as "ID: names | addresses | !what is rejected".
func summary(inv *inventory.Inventory) []string {
	var lines []string
	for _, h := range inv.Hosts() {
		words := []string{h.ID() + ":"}
		for _, n := range h.Names {
			// Most cases are not about DNS domains.
			if !strings.HasSuffix(n.Name, ".home.test") {
				words = append(words, n.Name)
			}
		}
		words = append(words, "|")
		for _, a := range h.Addresses {
			words = append(words, a.Addr.String())
		}
		for _, a := range h.Replaced {
			words = append(words, "("+a.Addr.String()+")")
		}
		for _, s := range h.Rejected {
			words = append(words, "!"+s.Value)
		}
		lines = append(lines, strings.Join(words, " "))
	}
	return lines
}

type joinCase struct {
	build func(l *Lab)
	want  []string
}

func runJoinCases(t *testing.T, cases map[string]joinCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			l := New()
			c.build(l)
			if diff := cmp.Diff(c.want, summary(l.Join())); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func reserve(l *Lab, r inventory.Reservation, ip string) {
	r.Addr = netip.MustParseAddr(ip)
	l.Network(Home).Reservations = append(l.Network(Home).Reservations, r)
}

func TestWhichDomainsAreHosts(t *testing.T) {
	runJoinCases(t, map[string]joinCase{
		"on the network, running or not": {func(l *Lab) {
			l.VM("a_", Home)
			l.VM("b_", Home).Off()
			l.VM("c_", Other)
		}, []string{"a_: |", "b_: |"}},
		"on its bridge": {func(l *Lab) {
			vm := l.VM("a_", Home).Lease("w", "192.0.2.10")
			vm.Domain().NICs = []inventory.NIC{{MAC: strings.ToUpper(vm.MAC), Device: "br0"}}
		}, []string{"a_: w | 192.0.2.10"}},
		"a stopped network with the same bridge and subnet": {func(l *Lab) {
			vm := l.VM("a_", Home).Lease("w", "192.0.2.10")
			vm.Domain().NICs[0].Device = "br0"
			old := l.Network(Other)
			old.Active, old.Bridge, old.Gateways = false, "br0", l.Network(Home).Gateways
			old.Reservations = []inventory.Reservation{{MAC: vm.MAC, Name: "old", Addr: Addrs("192.0.2.10")[0]}}
		}, []string{"a_: w | 192.0.2.10"}},
		"--network names a host bridge": {func(l *Lab) {
			l.VM("a", Home).Domain().NICs[0] = inventory.NIC{MAC: "52:54:00:00:00:01", Device: "lan0"}
			l.VM("b", Home)
			l.Options.Networks = []string{"lan0"}
		}, []string{"a: a |"}},
		"--only": {func(l *Lab) {
			l.VM("ocp_a", Home)
			l.VM("bastion", Home)
			l.Options.Only = []string{"ocp_*"}
		}, []string{"ocp_a: |"}},
		"a deleted domain's records": {func(l *Lab) {
			l.VM("a", Home).Reserve("w", "192.0.2.10").Lease("w", "192.0.2.10")
			l.Records.Domains = nil
		}, nil},
		"--host with a MAC that is no domain's": {func(l *Lab) {
			vm := l.VM("a", Home).Lease("", "192.0.2.10")
			l.Records.Domains = nil
			l.State(strings.ToUpper(strings.ReplaceAll(vm.MAC, ":", "-")) + "=metal")
		}, []string{"52:54:00:ab:00:01: metal | 192.0.2.10"}},
		"--host does not bring a domain into scope": {func(l *Lab) {
			l.State(l.VM("a", Other).MAC+"=w", "a=x")
		}, nil},
		"one hypervisor by two URIs": {func(l *Lab) {
			l.VM("a", Home).Reserve("", "192.0.2.10").Lease("", "192.0.2.10")
			twin := l.Records
			twin.Source = "libvirt again"
			l.More, l.Options.Networks = append(l.More, twin), []string{Home}
		}, []string{"a: a | 192.0.2.10"}},
	})
}

func TestNames(t *testing.T) {
	runJoinCases(t, map[string]joinCase{
		"case and a final dot": {func(l *Lab) {
			l.VM("a_", Home).Reserve("Worker-0.Corp.Test.", "192.0.2.10")
			l.VM("b_", Home).Lease("Worker-1.evil.test", "192.0.2.11")
		}, []string{"a_: worker-0.corp.test worker-0 | 192.0.2.10", "b_: worker-1 | 192.0.2.11"}},
		"text that only lower-cases into a name": {func(l *Lab) {
			l.VM("a_", Home).Lease("wor\u212aer", "192.0.2.10")
		}, []string{"a_: | 192.0.2.10 !wor\u212aer"}},
		"a reserved name shuts out the lease's": {func(l *Lab) {
			l.VM("a_", Home).Reserve("w", "192.0.2.10").Lease("x", "192.0.2.10")
		}, []string{"a_: w | 192.0.2.10 !x"}},
		"but not if it is only the domain's name again": {func(l *Lab) {
			l.VM("a", Home).Reserve("a.home.test", "192.0.2.10").Lease("x", "192.0.2.10")
		}, []string{"a: a x | 192.0.2.10"}},
		"only the newest lease's name": {func(l *Lab) {
			l.VM("a_", Home).Lease("new", "192.0.2.11").LeaseFor("old", "192.0.2.10", time.Minute)
		}, []string{"a_: new | 192.0.2.11 (192.0.2.10)"}},
		"names that are given elsewhere": {func(l *Lab) {
			l.Network(Other).DNSDomain = "home.test"
			l.VM("far_", Other).Off().Reserve("n1", "198.51.100.10")
			l.VM("n2", Other)
			l.DNS("n3.corp.test", "192.0.2.99")
			l.State("missing=n4")
			reserve(l, inventory.Reservation{MAC: "52:54:00:00:00:99", Name: "n5"}, "192.0.2.98")
			for i := 1; i <= 5; i++ {
				l.VM(fmt.Sprint("g_", i), Home).Lease(fmt.Sprint("n", i), fmt.Sprint("192.0.2.1", i))
			}
		}, []string{
			"g_1: | 192.0.2.11 !n1", "g_2: | 192.0.2.12 !n2", "g_3: | 192.0.2.13 !n3", "g_4: | 192.0.2.14 !n4",
			"g_5: | 192.0.2.15 !n5",
		}},
		"names that are no host's": {func(l *Lab) {
			l.VM("a_", Home).Reserve("api-int.home.test", "192.0.2.10")
			l.VM("b_", Home).Lease("localhost.localdomain", "192.0.2.11")
			l.VM("c_", Home).Lease("k8s", "192.0.2.12")
			l.VM("console.apps.home.test", Home)
			l.VM("kubernetes", Home)
		}, []string{"a_: | 192.0.2.10 !api-int.home.test", "b_: | 192.0.2.11 !localhost", "c_: | 192.0.2.12 !k8s",
			"console.apps.home.test: | !console.apps.home.test", "kubernetes: | !kubernetes"}},
		"unless --host says so": {func(l *Lab) {
			l.VM("a_", Home)
			l.State("a_=k8s")
		}, []string{"a_: k8s |"}},
		"running beats off": {func(l *Lab) {
			l.VM("a_", Home).Off().Lease("w", "192.0.2.10")
			l.VM("b_", Home).Lease("w", "192.0.2.11")
		}, []string{"a_: | 192.0.2.10 !w", "b_: w | 192.0.2.11"}},
		"two full names are two names, and their first label is nobody's": {func(l *Lab) {
			l.VM("a_", Home).Reserve("w.one.test", "192.0.2.10")
			l.VM("b_", Home).Reserve("w.two.test", "192.0.2.11")
		}, []string{"a_: w.one.test | 192.0.2.10", "b_: w.two.test | 192.0.2.11"}},
		"a full name and its first label tie": {func(l *Lab) {
			l.VM("a_", Home).Reserve("w.one.test", "192.0.2.10")
			l.VM("w", Home)
		}, []string{"a_: | 192.0.2.10 !w.one.test", "w: | !w"}},
		"--host beats a reservation, even from a domain that is off or absent": {func(l *Lab) {
			l.VM("a_", Home).Reserve("w", "192.0.2.10")
			l.VM("b_", Home).Off()
			l.VM("x", Home)
			l.State("b_=w", "absent=x")
		}, []string{"a_: | 192.0.2.10 !w", "b_: w |", "x: | !x"}},
		"another network's name bars only the same full name": {func(l *Lab) {
			l.VM("far_", Other).Reserve("n1", "198.51.100.10")
			l.VM("n2", Other)
			l.VM("farther_", Other).Reserve("n3.home.test", "198.51.100.11")
			l.Network(Other).Reservations = append(l.Network(Other).Reservations,
				inventory.Reservation{MAC: "52:54:00:00:00:99", Name: "n4"})
			for i := 1; i <= 4; i++ {
				l.VM(fmt.Sprint("g_", i), Home).Lease(fmt.Sprint("n", i), fmt.Sprint("192.0.2.1", i))
			}
		}, []string{"g_1: n1 | 192.0.2.11", "g_2: n2 | 192.0.2.12", "g_3: | 192.0.2.13 !n3", "g_4: n4 | 192.0.2.14"}},
		"the API server's name, from the administrator": {func(l *Lab) {
			l.VM("k8s", Home).Lease("", "192.0.2.5")
		}, []string{"k8s: k8s | 192.0.2.5"}},
		"a listing keeps the networks apart": {func(l *Lab) {
			l.VM("a_", Home).Reserve("w", "192.0.2.10")
			l.VM("b_", Other).Reserve("w", "192.0.2.10")
			l.Options.EveryNetwork = true
		}, []string{"a_: w | 192.0.2.10", "b_: w w.other.test | 192.0.2.10"}},
		"DNS names": {func(l *Lab) {
			l.VM("a_", Home).Reserve("", "192.0.2.10")
			l.VM("b_", Home).Reserve("", "192.0.2.11")
			l.VM("c_", Home).Lease("", "192.0.2.12")
			l.DNS("etcd.home.test", "192.0.2.10")
			l.DNS("alias.corp.test", "192.0.2.11")
			l.DNS("both", "192.0.2.10", "192.0.2.11")
			l.DNS("dynamic", "192.0.2.12")
		}, []string{"a_: etcd | 192.0.2.10", "b_: alias.corp.test | 192.0.2.11", "c_: | 192.0.2.12"}},
		"--host patterns and --dns-domain": {func(l *Lab) {
			l.VM("k8s_w1", Home)
			l.VM("k8s_w_2", Home)
			l.State("k8s_*=*")
			l.Options.DNSDomains = []string{"corp.test"}
		}, []string{"k8s_w1: w1 w1.corp.test |", "k8s_w_2: | !w_2"}},
		"a reservation without a MAC is the guest's choice": {func(l *Lab) {
			reserve(l, inventory.Reservation{Name: "w"}, "192.0.2.10")
			l.VM("a_", Home).Lease("w", "192.0.2.10")
			l.VM("b_", Home).Lease("w", "192.0.2.11")
		}, []string{"a_: w | 192.0.2.10", "b_: | 192.0.2.11 !w"}},
		"--require-reservation": {func(l *Lab) {
			reserve(l, inventory.Reservation{Name: "w"}, "192.0.2.10")
			vm := l.VM("a", Home).Lease("w", "192.0.2.10")
			l.Node("n", vm.UUID, "192.0.2.10")
			l.Options.RequireReservation = true
		}, []string{"a: a | 192.0.2.10 !n !w"}},
		"a source that does not answer": {func(l *Lab) {
			l.VM("a", Home).Lease("w", "192.0.2.10")
			l.More = []inventory.Records{{Source: "far", Err: errors.New("down")}}
		}, []string{"a: a | 192.0.2.10 !w"}},
		"but not the leases of a network that no host is on": {func(l *Lab) {
			l.VM("a_", Home).Lease("w", "192.0.2.10")
			l.Network(Other).LeasesErr = errors.New("cut off")
		}, []string{"a_: w | 192.0.2.10"}},
		"a Node's name needs the UUID and no other Node": {func(l *Lab) {
			l.Node("good", strings.ToUpper(l.VM("a_", Home).Lease("", "192.0.2.10").UUID), "192.0.2.10")
			l.Node("no-address", l.VM("b_", Home).Lease("", "192.0.2.11").UUID, "192.0.2.99")
			vm := l.VM("c_", Home).Lease("", "192.0.2.12")
			l.Node("one", vm.UUID, "192.0.2.12")
			l.Node("two", vm.UUID, "192.0.2.12")
		}, []string{"a_: good | 192.0.2.10", "b_: no-address | 192.0.2.11", "c_: | 192.0.2.12 !one !two"}},
	})
}

func TestAddresses(t *testing.T) {
	runJoinCases(t, map[string]joinCase{
		"the lease of each family that ends last": {func(l *Lab) {
			vm := l.VM("a_", Home).Lease("", "2001:db8::10").LeaseFor("", "192.0.2.10", time.Minute).
				LeaseFor("", "192.0.2.12", 0)
			l.Network(Home).Leases = append(l.Network(Home).Leases,
				inventory.Lease{MAC: vm.MAC, Addr: Addrs("192.0.2.11")[0]},
				inventory.Lease{MAC: vm.MAC, Addr: Addrs("2001:db8::11")[0], Temporary: true})
		}, []string{"a_: | 192.0.2.11 2001:db8::10 (192.0.2.10)"}},
		"stated, leased, in DNS, reserved": {func(l *Lab) {
			l.VM("a_", Home).Reserve("w", "192.0.2.10").Lease("", "192.0.2.12")
			l.DNS("w.home.test", "192.0.2.11")
			l.State("a_=w,192.0.2.13")
		}, []string{"a_: w | 192.0.2.13 192.0.2.12 192.0.2.11 192.0.2.10"}},
		"DNS gives nothing to a guest's name": {func(l *Lab) {
			l.VM("a_", Home).Lease("w", "192.0.2.10")
			l.DNS("w", "192.0.2.11")
		}, []string{"a_: | 192.0.2.10 !w"}},
		"reservations by DUID": {func(l *Lab) {
			a, b, c := l.VM("a_", Home), l.VM("b_", Home), l.VM("c_", Home)
			reserve(l, inventory.Reservation{DUID: "0:3:0:1:" + a.MAC, Name: "a"}, "2001:db8::a")
			reserve(l, inventory.Reservation{DUID: "00:01:00:01:32:c1:0f:90:" + b.MAC, Name: "b"}, "2001:db8::b")
			reserve(l, inventory.Reservation{DUID: "00:04:" + strings.ReplaceAll(c.UUID, "-", ""), Name: "c"}, "2001:db8::c")
			reserve(l, inventory.Reservation{DUID: "00:02:00:01:" + a.MAC, Name: "opaque"}, "2001:db8::d")
		}, []string{"a_: a | 2001:db8::a", "b_: b | 2001:db8::b", "c_: c | 2001:db8::c"}},
		"a second NIC's come last": {func(l *Lab) {
			vm := l.VM("a_", Other).Lease("", "198.51.100.10")
			vm.Domain().NICs = append(vm.Domain().NICs, inventory.NIC{MAC: "52:54:00:00:00:02", Network: Home})
			reserve(l, inventory.Reservation{MAC: "52:54:00:00:00:02"}, "192.0.2.10")
		}, []string{"a_: | 192.0.2.10 198.51.100.10"}},
		"the same MAC on another network": {func(l *Lab) {
			l.VM("a_", Home)
			l.Network(Other).Leases = []inventory.Lease{{MAC: "52:54:00:ab:00:01", Name: "x", Addr: Addrs("198.51.100.10")[0]}}
		}, []string{"a_: |"}},
		"a clone that is off": {func(l *Lab) {
			vm := l.VM("a_", Home).Lease("w", "192.0.2.10")
			l.VM("b_", Home).Off().Domain().NICs[0].MAC = vm.MAC
		}, []string{"a_: w | 192.0.2.10", "b_: |"}},
		"a clone that runs": {func(l *Lab) {
			vm := l.VM("a_", Home).Lease("w", "192.0.2.10")
			l.VM("b_", Home).Domain().NICs[0].MAC = vm.MAC
		}, []string{"a_: | !192.0.2.10 !w", "b_: | !192.0.2.10 !w"}},
		"the administrator beats a lease": {func(l *Lab) {
			l.VM("a_", Home).Off().Reserve("", "192.0.2.10")
			l.VM("b_", Home).Lease("", "192.0.2.10")
			l.VM("c_", Home).Lease("", "192.0.2.11")
			reserve(l, inventory.Reservation{MAC: "52:54:00:00:00:99"}, "192.0.2.11")
			l.VM("d_", Home).Lease("", "192.0.2.1")
		}, []string{"a_: | 192.0.2.10", "b_: | !192.0.2.10", "c_: | !192.0.2.11", "d_: | !192.0.2.1"}},
		"equal claims": {func(l *Lab) {
			l.VM("a_", Home).Reserve("", "192.0.2.10")
			l.VM("b_", Home).Reserve("", "192.0.2.10")
		}, []string{"a_: | !192.0.2.10", "b_: | !192.0.2.10"}},
		"--host beats a reservation": {func(l *Lab) {
			l.VM("a_", Home).Reserve("", "192.0.2.10")
			l.VM("b_", Home)
			l.State("b_=b,192.0.2.10")
		}, []string{"a_: | !192.0.2.10", "b_: b | 192.0.2.10"}},
		"a Node, live or silent, keeps its address from a lease, with no host that is known": {func(l *Lab) {
			l.LiveNode("metal", "", "192.0.2.10", "192.0.2.11")
			l.Node("dead", "", "192.0.2.12")
			l.VM("a_", Home).Lease("", "192.0.2.10")
			l.VM("b_", Home).Reserve("", "192.0.2.11")
			l.VM("c_", Home).Lease("", "192.0.2.12")
		}, []string{"a_: | !192.0.2.10", "b_: | 192.0.2.11", "c_: | !192.0.2.12"}},
		"but not from its own host": {func(l *Lab) {
			l.LiveNode("a", "", "192.0.2.10")
			l.LiveNode("192.0.2.11", "", "192.0.2.11")
			l.VM("a_", Home).Lease("a", "192.0.2.10")
			l.VM("b_", Home).Lease("", "192.0.2.11")
		}, []string{"a_: a | 192.0.2.10", "b_: | 192.0.2.11"}},
		"a session's domain on the system's bridge": {func(l *Lab) {
			domain := l.VM("a_", Home).Lease("w", "192.0.2.10").Domain()
			domain.NICs[0] = inventory.NIC{MAC: domain.NICs[0].MAC, Device: "br0"}
			l.More = []inventory.Records{
				{Source: "session", Local: true, Domains: l.Records.Domains, NetworksErr: errors.New("no driver")},
			}
			l.Records.Domains = nil
		}, []string{"a_: w | 192.0.2.10"}},
		"no guest can lease a virtual address": {func(l *Lab) {
			l.VM("a_", Home).Lease("", "192.0.2.5")
			l.VM("b_", Home).Lease("", "192.0.2.4")
			l.DNS("console.apps.home.test", "192.0.2.4")
		}, []string{"a_: | !192.0.2.5", "b_: | !192.0.2.4"}},
		"but the API server may be on a control-plane node": {func(l *Lab) {
			l.Node("a", l.VM("a", Home).Lease("", "192.0.2.5").UUID)
			l.Cluster.Nodes[0].ControlPlane = true
		}, []string{"a: a | 192.0.2.5"}},
		"or on a reserved address": {func(l *Lab) {
			l.VM("a_", Home).Reserve("", "192.0.2.5")
		}, []string{"a_: | 192.0.2.5"}},
		"--host beats a reservation that is no domain's": {func(l *Lab) {
			l.VM("a", Home)
			reserve(l, inventory.Reservation{MAC: "52:54:00:00:00:99"}, "192.0.2.10")
			l.State("a=a,192.0.2.10")
		}, []string{"a: a | 192.0.2.10"}},
		"an opaque DUID": {func(l *Lab) {
			l.VM("a_", Home).Reserve("w", "192.0.2.10")
			reserve(l, inventory.Reservation{DUID: "00:02:00:00:ab:11:01", Name: "w"}, "2001:db8::a")
			l.VM("b_", Home).Lease("x", "2001:db8::b")
			reserve(l, inventory.Reservation{DUID: "00:02:00:00:ab:11:02", Name: "x"}, "2001:db8::b")
		}, []string{"a_: w | 192.0.2.10 2001:db8::a", "b_: x | 2001:db8::b"}},
		"DHCP on one hypervisor, the domain on another": {func(l *Lab) {
			domain := l.VM("a_", Home).Reserve("w", "192.0.2.10").Lease("", "192.0.2.10").Domain()
			domain.NICs[0] = inventory.NIC{MAC: domain.NICs[0].MAC, Device: "br0"}
			l.More = []inventory.Records{{Source: "far", Domains: l.Records.Domains}}
			l.Records.Domains, l.Options.Networks = nil, []string{"br0"}
		}, []string{"a_: w | 192.0.2.10"}},
		"a lease taken from a node that has older records": {func(l *Lab) {
			l.Node("a", l.VM("a", Home).Reserve("", "192.0.2.12").LeaseFor("", "192.0.2.11", time.Minute).UUID, "192.0.2.10")
			l.VM("b_", Home).Lease("", "192.0.2.10")
		}, []string{"a: a | 192.0.2.11 192.0.2.12", "b_: | !192.0.2.10"}},
		"a node that has since leased another, until its Node says so": {func(l *Lab) {
			l.Node("a", l.VM("a", Home).Lease("", "192.0.2.11").UUID, "192.0.2.10")
			l.VM("b_", Home).LeaseFor("", "192.0.2.10", time.Minute)
		}, []string{"a: a | 192.0.2.11", "b_: | !192.0.2.10"}},
		"a lease taken from a running node": {func(l *Lab) {
			l.Node("a", l.VM("a", Home).UUID, "192.0.2.10")
			l.VM("b_", Home).Lease("", "192.0.2.10")
		}, []string{"a: a |", "b_: | !192.0.2.10"}},
		"a Node that is off, or has its own lease, keeps what it reports": {func(l *Lab) {
			l.Node("a", l.VM("a", Home).Off().UUID, "192.0.2.10")
			l.Node("b", l.VM("b", Home).Lease("", "192.0.2.11").UUID, "192.0.2.11", "192.0.2.10")
			l.VM("c_", Home).Lease("", "192.0.2.10")
		}, []string{"a: a |", "b: b | 192.0.2.11", "c_: | !192.0.2.10"}},
	})
}

func TestChoiceOfNetwork(t *testing.T) {
	remoteAndDown := func(l *Lab) {
		l.Records.Local, l.More = false, []inventory.Records{{Source: "far", Err: errors.New("down")}}
	}
	master := func(l *Lab, ip string) {
		l.Cluster.Nodes = append(l.Cluster.Nodes, inventory.Node{Name: ip, ControlPlane: true, Addrs: Addrs(ip)})
	}
	for name, c := range map[string]struct {
		build         func(l *Lab)
		want, problem string
	}{
		"the API server's":   {func(l *Lab) { master(l, "198.51.100.10") }, Home, ""},
		"over IPv6":          {func(l *Lab) { l.Cluster.APIAddrs = Addrs("2001:db8::5") }, Home, ""},
		"from libvirt's DNS": {func(l *Lab) { l.Cluster.APIAddrs = nil; l.DNS("K8s.home.test", "192.0.2.5") }, Home, ""},
		"the control plane's": {func(l *Lab) { l.Cluster.APIAddrs = Addrs("127.0.0.1"); master(l, "198.51.100.10") },
			Other, ""},
		"not a worker's": {func(l *Lab) { l.Cluster.APIAddrs = nil; l.Node("w", "", "192.0.2.10") },
			"", "give one of home, other with --network NAME"},
		"two that hold it": {func(l *Lab) { l.Network(Other).Gateways = l.Network(Home).Gateways }, "",
			"more than one"},
		"a remote one, with another down": {remoteAndDown, "", "while a hypervisor is down"},
		"unless a Node is on it": {func(l *Lab) { remoteAndDown(l); l.Node("n", l.VM("a", Home).UUID) }, Home,
			"far does not answer"},
		"the flag":           {func(l *Lab) { l.Options.Networks = []string{"br1"} }, Other, ""},
		"a flag with a typo": {func(l *Lab) { l.Options.Networks = []string{"hom"} }, "", `no network or bridge named "hom"`},
		"no answer":          {func(l *Lab) { l.Records.Err = errors.New("down") }, "", "libvirt does not answer: down"},
	} {
		t.Run(name, func(t *testing.T) {
			l := New()
			c.build(l)
			inv := l.Join()
			names, _ := inv.Networks()
			problems := strings.Join(inv.Problems(), "\n")
			if strings.Join(names, " ") != c.want || !strings.Contains(problems, c.problem) ||
				(problems == "") != (c.problem == "") {
				t.Errorf("chose %q with problems %q, want %q and %q", names, problems, c.want, c.problem)
			}
		})
	}
}

func TestOptionsThatMatchNothing(t *testing.T) {
	l := New()
	l.VM("a", Home)
	l.State("a=w", "b=x")
	l.Options.Only = []string{"c*"}
	diff := cmp.Diff([]string{"--only leaves out every host", `--host "b=x" matches no domain`}, l.Join().Warnings())
	if diff != "" {
		t.Error(diff)
	}
}

func TestCanonicalName(t *testing.T) {
	long := strings.Repeat("a", 63)
	for text, want := range map[string]string{
		"Worker-0.Lab.": "worker-0.lab", "0": "0", long: long,
		"": "", ".": "", "a..": "", "a..b": "", "-a": "", "a-": "", "a_b": "", "a b": "", "*.a": "", "é": "",
		long + "a": "", strings.Repeat(long+".", 4): "",
	} {
		if got := inventory.CanonicalName(text); got != want {
			t.Errorf("CanonicalName(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestBadManualEntries(t *testing.T) {
	for text, want := range map[string]string{
		"worker":           "DOMAIN_OR_MAC=NAME",
		"=worker":          "DOMAIN_OR_MAC=NAME",
		"a=b,c=d":          "want one",
		"a=":               "not a valid host name",
		"a=w_1":            "not a valid host name",
		"a=192.0.2.1":      "not a valid host name",
		"a=w,192.0.2":      "not an IP address",
		"a=w,0.0.0.0":      "not an IP address",
		"a=w,fe80::1%eth0": "not an IP address",
		"a*=w":             "one * on each side",
		"a=w*":             "one * on each side",
		"*a*=**":           "one * on each side",
		"a*=*,192.0.2.1":   "cannot be given to a pattern",
	} {
		if _, err := inventory.ParseManualEntry(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseManualEntry(%q) = %v, want %q", text, err, want)
		}
	}
}
