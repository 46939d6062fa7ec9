package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/test/lab"
)

// held is a CSR that must stay pending. All of a test's are filed before any is checked.
type held struct {
	csr     lab.Object
	reason  string
	message []string
}

func (s *scene) hold(all *[]held, r lab.Request, reason string, message ...string) {
	*all = append(*all, held{shared.File(s, r), reason, message})
}

func (s *scene) allPending(all []held) {
	s.Helper()
	for _, h := range all {
		s.daemon.Leaves(s, h.csr, h.reason, h.message...)
	}
}

// Each address breaks one condition of the wire, and no other.
func TestImpostorsOnTheWire(t *testing.T) {
	s := parallelScene(t)
	domain, kubeconfig := s.named("wire")
	guest, name := s.reserved("guest", 2)
	victim, neighbour := s.vm("victim").Reserve(s, "", s.net.IP6(20)), s.vm("neighbour")
	port, ip := guest.Static(s), s.net.IP6
	var all []held
	claims := func(ip string, message ...string) {
		s.hold(&all, lab.Serving(name, ip), "ForeignAddress", message...)
	}
	answers := func(ip string, message ...string) {
		port.Add(s, ip)
		claims(ip, message...)
	}

	claims(s.net.IP(5), "nothing on "+s.net.Bridge+" answers")
	answers("2001:db8:ffff::5", "no address in that subnet")
	lab.IP(s, "neighbour", "replace", ip(21), "lladdr", guest.MAC, "dev", s.net.Bridge, "nud", "stale")
	claims(ip(21), "nothing on "+s.net.Bridge+" answers")
	lab.IP(s, "neighbour", "replace", ip(22), "lladdr", guest.MAC, "dev", s.net.Bridge, "nud", "permanent")
	claims(ip(22), "said to be at "+guest.MAC, "neither accepted nor refused")
	neighbour.Static(s, ip(23))
	claims(ip(23), neighbour.Name)
	s.net.Stranger(s, shared.NewMAC()).Add(s, ip(24))
	claims(ip(24), "no running domain's MAC")
	s.net.Stranger(s, victim.MAC).Add(s, ip(25))
	s.hold(&all, lab.Serving(s.name("victim"), ip(25)), "ForeignAddress", "not from its port")
	claims(s.net.IP(15), "does not end on a bridge")

	// The guest could answer no probe that came from this address, so the hypervisor must not prefer it.
	lab.IP(s, "address", "add", ip(26)+"/64", "dev", s.net.Bridge, "nodad", "preferred_lft", "0")
	answers(ip(26), "this hypervisor's own")
	// No packet has this type of service, so the other tests still have no default route.
	lab.IP(s, "route", "add", "default", "tos", "0x04", "via", s.net.IP(13))
	answers(s.net.IP(13), "router")
	answers(ip(20), "reserved for domain "+victim.Name)
	s.net.Plant(s, lab.Lease{IP: s.net.IP(12), MAC: shared.NewMAC()}, time.Hour)
	answers(s.net.IP(12), "leased to")
	s.net.AddDNS(s, ip(28), "console.apps."+domain)
	answers(ip(28), "the address of console.apps")
	shared.Resolver.Add(s, "api-int."+domain, ip(29))
	answers(ip(29), "the address of api-int")
	shared.Node(s, s.name("silent"), lab.NewUUID(), ip(30)).Age(s, time.Hour)
	answers(ip(30), "Node "+s.name("silent"))
	shared.Create(s, `
kind: EgressIP
metadata: {name: %s}
spec: {egressIPs: [%q], namespaceSelector: {}}`, s.name("egress"), ip(31))
	answers(ip(31), "egress IP")

	s.daemon = shared.Run(s, nil, "--kubeconfig", kubeconfig, "--host", victim.Name+"="+s.name("victim"))
	port.Add(s, ip(40))
	s.approves(lab.Serving(name, ip(40)), "from its answer on the wire")
	s.allPending(all)

	// What was true a moment ago is asked again.
	port.Remove(s, ip(40))
	lab.IP(s, "neighbour", "change", ip(40), "dev", s.net.Bridge, "nud", "stale")
	time.Sleep(3 * time.Second)
	s.refuses(lab.Serving(name, ip(40)), "ForeignAddress", "nothing on "+s.net.Bridge+" answers")
}

func TestImpostorsInDNS(t *testing.T) {
	s := parallelScene(t)
	domain, kubeconfig := s.named("dns")
	guest, other, off := s.vm("guest"), s.vm("other"), s.vm("off").Reserve(s, "", s.net.IP(4))
	port := guest.Static(s, s.net.IP(2), s.net.IP6(2))
	other.Static(s, s.net.IP(3))
	off.Stop(s)
	s.reserved("given", 5)
	s.vm("leases").DHCP(s, s.name("leased"))
	dns := shared.DNSServer(s, "--address=/"+s.net.DNSDomain+"/"+s.net.IP(2))
	var all []held
	points := func(base, reason, message string, ips ...string) {
		dns.Add(s, s.name(base)+"."+domain, ips...)
		s.hold(&all, lab.Client(s.name(base)+"."+domain), reason, message)
	}

	s.hold(&all, lab.Client(s.full(s.name("any"))), "UnknownHost", "only a wildcard")
	points("two", "UnknownHost", "addresses of both", s.net.IP(2), s.net.IP(3))
	points("half", "UnknownHost", "no host is known to have", s.net.IP(2), s.net.IP(6))
	points("away", "UnknownHost", "not on the cluster's network", "192.0.2.77")
	points("gateway", "UnknownHost", "the gateway of network", s.net.IP(1))
	points("asleep", "HostOff", off.Name, s.net.IP(4))
	points("alias", "UnknownHost", "its reservation names it", s.net.IP(5))
	dns.Add(s, "intranet.elsewhere.test", s.net.IP(2))
	s.hold(&all, lab.Client("intranet.elsewhere.test"), "UnknownHost", "--dns-domain elsewhere.test")
	wrong := lab.Serving(s.name("unasked"), s.net.IP(2))
	wrong.User = "system:node:" + s.name("another")
	s.hold(&all, wrong, "WrongRequester")

	// DNS takes no name that is given, but does take one that is only leased.
	for _, base := range []string{"given", "leased", "genuine"} {
		dns.Add(s, s.name(base)+"."+domain, s.net.IP(2), s.net.IP6(2))
	}
	s.daemon = shared.Run(s, nil, "--kubeconfig", kubeconfig, "--dns-server", dns.Address)
	s.approves(lab.Client(s.name("genuine")+"."+domain), guest.Name)
	s.approves(lab.Client(s.name("given")+"."+domain), s.net.Name+"_given")
	s.approves(lab.Client(s.name("leased")+"."+domain), guest.Name)
	s.allPending(all)
	for _, unasked := range []string{"elsewhere", s.name("unasked"), s.name("given")} {
		lab.Equal(s, fmt.Sprint(unasked, dns.Queries(s, unasked)), unasked+"0")
	}
	s.daemon.Stop(s)

	port.Add(s, s.net.IP6(90))
	dns.Add(s, s.name("unprobed")+"."+domain, s.net.IP6(90))
	for flag, message := range map[string]string{
		"--require-reservation": "no host", "--dns-server=none": "no host", "--probe=false": "--probe=false",
	} {
		args := []string{"--kubeconfig", kubeconfig, flag}
		if flag != "--dns-server=none" {
			args = append(args, "--dns-server", dns.Address)
		}
		s.daemon = shared.Run(s, nil, args...)
		s.refuses(lab.Client(s.name("unprobed")+"."+domain), "UnknownHost", message).Delete()
		s.daemon.Stop(s)
		lab.Equal(s, lab.IP(s, "neighbour", "show", "to", s.net.IP6(90)), "")
	}
}

func TestAHungResolverHoldsUpOnlyWhatNeedsIt(t *testing.T) {
	s := parallelScene(t)
	dns, name := shared.DNSServer(s), s.full(s.name("in-dns"))
	guest, known := s.reserved("known", 2)
	guest.Static(s, s.net.IP(5))
	s.vm("nameless").Reserve(s, "", s.net.IP(3))
	dns.Add(s, name, s.net.IP(3))
	dns.Freeze(s)
	s.run("--dns-server", dns.Address)
	csr := s.refuses(lab.Client(name), "UnknownHost", dns.Address+" does not answer")
	s.approves(lab.Client(known))
	s.approves(lab.Serving(known, s.net.IP(5)), "on the wire")
	dns.Start(s)
	s.approved(csr, "from the resolver")
}

func TestAdviceThatApplies(t *testing.T) {
	s := parallelScene(t)
	loose, looseName := s.reserved("loose", 2)
	tap := loose.Tap(s, s.net)
	lab.IP(s, "link", "set", tap, "nomaster")
	leased := s.vm("leased")
	leased.DHCP(s, s.name("leased"))
	clones := []*lab.Domain{s.vm("original"), s.net.Define(s, lab.Domain{Name: s.net.Name + "_clone"})}
	lab.Virsh(s, "attach-interface", clones[1].Name, "network", s.net.Name, "--mac", clones[0].MAC, "--config")
	clones[1].Start(s)
	clones[0].DHCP(s, s.name("twin"))

	var all []held
	s.hold(&all, lab.Client("localhost.localdomain"), "UnknownHost", "give it one in its DHCP reservation")
	s.hold(&all, lab.Serving(looseName, s.net.IP(5)), "ForeignAddress", "ip link set "+tap+" master "+s.net.Bridge)
	s.hold(&all, lab.Client(s.name("twin")), "AmbiguousName", "the same MAC "+clones[0].MAC)
	s.hold(&all, lab.Serving(s.name("leased"), s.net.IP(6)), "ForeignAddress", "); if it has a static address")
	s.run()
	s.allPending(all)
}
