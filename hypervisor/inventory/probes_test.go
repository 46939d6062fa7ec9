package inventory_test

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	. "github.com/nodevouch/nodevouch/test/fixture"
)

func TestNamesFromTheClustersName(t *testing.T) {
	l := New()
	l.Cluster.APIName = "api.demo.corp.test"
	l.VM("demo-worker-0", Home)
	l.VM("demo-worker-1", Home)
	l.VM("demo-api", Home)
	l.VM("given_", Home).Reserve("worker-1", "192.0.2.10")
	l.VM("guest_", Home).Lease("chosen", "192.0.2.11")
	inv := l.Join()
	for name, want := range map[string]string{
		"demo-worker-0.corp.test": "demo-worker-0", "worker-0.demo.corp.test": "demo-worker-0", "worker-0": "demo-worker-0",
		"worker-1.corp.test": "given_", "chosen.demo.corp.test": "guest_", "chosen.corp.test": "", "api.demo.corp.test": "",
	} {
		var got string
		for _, h := range inv.Lookup(name, true) {
			got += h.Domain
		}
		if got != want {
			t.Errorf("%s is %q's, want %q's", name, got, want)
		}
	}
}

func TestATrueHostsFileTakesNoName(t *testing.T) {
	for name, c := range map[string]struct {
		keeps   bool
		entries func(l *Lab)
	}{
		"its lease's address": {true, func(l *Lab) { l.DNS("w.home.test", "192.0.2.10"); l.DNS("w", "192.0.2.10") }},
		"and a static one":    {true, func(l *Lab) { l.DNS("w", "192.0.2.10", "2001:db8::80") }},
		"another lab's too":   {true, func(l *Lab) { l.DNS("w.far.test", "203.0.113.9") }},
		"somebody else's":     {false, func(l *Lab) { l.DNS("w.home.test", "192.0.2.80") }},
		"its BMC's":           {true, func(l *Lab) { l.DNS("w.ipmi.test", "192.0.2.80"); l.DNS("w", "192.0.2.10") }},
		"a loopback address":  {true, func(l *Lab) { l.DNS("w", "127.0.1.1") }},
		"in another's domain": {false, func(l *Lab) {
			l.DNS("w.far.test", "192.0.2.80")
		}},
		"shared with another":  {false, func(l *Lab) { l.DNS("w", "192.0.2.10", "192.0.2.11") }},
		"elsewhere, and short": {false, func(l *Lab) { l.DNS("w", "203.0.113.9") }},
	} {
		l := New()
		l.VM("a_", Home).Lease("w", "192.0.2.10")
		l.VM("b_", Home).Lease("", "192.0.2.11")
		l.LiveNode("w", strings.Repeat("a", 32), "192.0.2.10")
		c.entries(l)
		h := l.Join().Hosts()[0]
		if _, has := h.Name("w"); has != c.keeps || c.keeps && h.Node == nil {
			t.Errorf("%s: it has %v, and not %v", name, h.Names, h.Rejected)
		}
	}
}

func TestAHostBridgeIsChosenLikeANetwork(t *testing.T) {
	lan := Addrs("203.0.113.5")
	master := func(l *Lab, ip string) {
		l.Cluster.Nodes = []inventory.Node{{Name: "m", ControlPlane: true, Addrs: Addrs(ip)}}
	}
	for name, c := range map[string]struct {
		want  string
		build func(l *Lab)
	}{
		"by the API server":           {"lan0", func(l *Lab) { l.Cluster.APIAddrs = lan }},
		"by the control plane":        {"lan0", func(l *Lab) { master(l, "203.0.113.9") }},
		"after libvirt's own":         {Home, func(l *Lab) { l.Cluster.APIAddrs = lan; master(l, "192.0.2.9") }},
		"not with no domain on it":    {"", func(l *Lab) { l.Cluster.APIAddrs = lan; l.Records.Domains[0].NICs = nil }},
		"not for a remote hypervisor": {"", func(l *Lab) { l.Cluster.APIAddrs = lan; l.Records.Local = false }},
	} {
		l := New()
		l.Cluster.APIAddrs = nil
		vm := l.VM("a_", Home)
		vm.Domain().NICs[0] = inventory.NIC{MAC: vm.MAC, Device: "lan0"}
		bridge := inventory.Bridge{Name: "lan0", Addrs: []netip.Prefix{netip.MustParsePrefix("203.0.113.2/24")}}
		l.Probes().Kernel.Bridges = append(l.Probes().Kernel.Bridges, bridge)
		c.build(l)
		inv := l.Join()
		if names, _ := inv.Networks(); strings.Join(names, " ") != c.want || (len(inv.Hosts()) == 1) != (c.want == "lan0") {
			t.Errorf("%s: chose %q, with %d hosts", name, names, len(inv.Hosts()))
		}
	}
}

func TestAGuestGainsOnlySoManyAddresses(t *testing.T) {
	l := New()
	vm, addr := l.VM("a_", Home), netip.MustParseAddr("2001:db8::1000")
	for range 3000 {
		addr = addr.Next()
		vm.Answers(addr.String())
	}
	l.Node("n", vm.UUID, addr.String())
	if h := l.Join().Hosts()[0]; len(h.Addresses) != 32 || !h.Holds(addr) {
		t.Errorf("it has %d, and its Node's: %t", len(h.Addresses), h.Holds(addr))
	}
}

func TestANodeWithNoUUIDHasItsNameLookedUp(t *testing.T) {
	l := New()
	l.VM("a_", Home).Answers("192.0.2.80")
	l.Node("n", strings.Repeat("a", 32), "192.0.2.80")
	if asked := l.Join().NodeProbes(); len(asked) != 2 || asked[1].Name != "n.home.test" {
		t.Errorf("asked %v", asked)
	}
}

func TestASLAACAddressIsListedOnceANodeReportsIt(t *testing.T) {
	const slaac = "2001:db8::5054:ff:feab:1"
	l := New()
	l.Records.Local = false
	vm := l.VM("a_", Home)
	if h := l.Join().Hosts()[0]; !h.Holds(Addrs(slaac)[0]) || len(h.Addresses) > 0 {
		t.Errorf("without a Node it has %v", h.Addresses)
	}
	l.Node("n", vm.UUID, slaac)
	if h := l.Join().Hosts()[0]; len(h.Addresses) != 1 || h.Addresses[0].Origin != inventory.FromSLAAC {
		t.Errorf("with a Node it has %v", h.Addresses)
	}
}

func TestAWireThatIsNotPermittedStopsNothingElse(t *testing.T) {
	l := New()
	l.VM("a_", Home).Lease("w", "192.0.2.10")
	l.Probes().Kernel = inventory.Kernel{
		Err: inventory.Problem{Found: "no netlink", Fix: "allow it", Cause: errors.New("x")},
	}
	inv := l.Join()
	warnings := strings.Join(inv.Warnings(), "\n")
	if len(inv.Lookup("w", false)) != 1 || len(inv.Problems()) > 0 ||
		!strings.HasSuffix(warnings, "no netlink; allow it") {
		t.Errorf("problems %q, warnings %q", inv.Problems(), warnings)
	}
}

func TestWhichOfSeveralDNSNamesComesFirst(t *testing.T) {
	const ip = "192.0.2.10"
	for want, build := range map[string]func(l *Lab, vm VM){
		"pear":  func(*Lab, VM) {},
		"kiwi":  func(l *Lab, _ VM) { l.Network(Home).Reservations[0].Label = "kiwi" },
		"fig-0": func(_ *Lab, vm VM) { vm.Domain().Name = "lab_fig_0" },
		"etcd-0": func(l *Lab, vm VM) {
			l.Network(Home).Reservations[0].Label = "kiwi"
			l.Node("etcd-0", vm.UUID, ip)
		},
	} {
		l := New()
		vm := l.VM("vm_", Home).Reserve("", ip)
		for _, name := range []string{"pear", "kiwi", "fig-0", "etcd-0"} {
			l.DNS(name+".home.test", ip)
		}
		build(l, vm)
		if got := l.Join().Hosts()[0].Names[0].Name; got != want+".home.test" {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
