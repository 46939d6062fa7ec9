package e2e

import (
	"fmt"
	"testing"

	"github.com/nodevouch/nodevouch/test/lab"
)

// These labs have no DHCP evidence, or not enough. Each joins with only a kubeconfig.

// named gives the API server the name api.CLUSTER.BASE, on the scene's network.
func (s *scene) named(cluster string) (dnsDomain, kubeconfig string) {
	dnsDomain = cluster + ".base-" + s.net.DNSDomain
	shared.Resolver.Add(s, "api."+dnsDomain, s.net.IP(1))
	return dnsDomain, shared.KubeconfigAt(s, "api."+dnsDomain)
}

// An assisted or agent install with static networking is the same: DNS has the names, and the wire the addresses.
func TestUPILab(t *testing.T) {
	s := parallelScene(t)
	domain, kubeconfig := s.named("ocp4")
	reserved, static4, static6 := s.vm("a").Reserve(s, "", s.net.IP(2)), s.vm("b"), s.vm("c")
	ports := []*lab.Port{reserved.Static(s, s.net.IP(2)), static4.Static(s, s.net.IP(3)), static6.Static(s, s.net.IP6(80))}
	host := shared.BareMetalHost(s, s.name("bmh"), static4.MAC, "unmanaged")
	s.daemon = shared.RunAsShipped(s, nil, "--kubeconfig", kubeconfig)

	for i, c := range []struct {
		guest          *lab.Domain
		ip, from, form string
	}{
		{reserved, s.net.IP(2), "its reservation", "." + domain},
		{static4, s.net.IP(3), "its answer on the wire", "." + domain},
		{static6, s.net.IP6(80), "its answer on the wire", ""},
	} {
		short := s.name(fmt.Sprint("worker-", i))
		node := short + c.form
		shared.Resolver.Add(s, short+"."+domain, c.ip)
		s.admits(ports[i], node, c.guest.Name, node+" from the resolver")
		shared.Node(s, node, c.guest.UUID, c.ip)
		s.approves(lab.Serving(node, node, c.ip), c.guest.Name, c.ip+" is from "+c.from)
	}
	s.says(host, s.net.IP(3))
	pending := s.daemon.Lines(func(l lab.Line) bool { return l.Node == s.name("worker-2") && l.Level != "info" })
	if len(pending) > 0 {
		s.Errorf("a node that was never stuck was logged as: %s", pending[0].Msg)
	}

	// The screens show each new fact with its origin, with no CSR left to ask about.
	name := s.name("worker-1." + domain)
	explained, _ := s.command(0, "explain", name, "--kubeconfig", kubeconfig)
	lab.Contains(s, explained, "from the resolver", s.net.IP(3)+" (from its answer on the wire)")
	s.doctor(0, "--kubeconfig", kubeconfig).has("hosts resolver ok", domain, static4.Name+" is "+name).
		has("hosts wire ok", s.net.IP(3)+" from its answer on the wire")
	listed, _ := s.command(0, "hosts", "--network", s.net.Name, "--dns-domain", domain)
	lab.Contains(s, listed, name, "resolver", s.net.IP(3), "wire")
}

func TestHelperNodeLab(t *testing.T) {
	s := parallelScene(t)
	domain, kubeconfig := s.named("ocp4")
	guest, node, helper := s.vm("a"), s.name("worker0."+domain), shared.DNSServer(s)
	helper.Add(s, node, s.net.IP(3))
	s.daemon = shared.RunAsShipped(s, nil, "--kubeconfig", kubeconfig, "--dns-server", helper.Address)
	s.admits(guest.Static(s, s.net.IP(3)), node, guest.Name, node+" from the resolver")
	shared.Node(s, node, guest.UUID, s.net.IP(3))
	s.approves(lab.Serving(node, node, s.net.IP(3)), "is from its answer on the wire")
}

func TestKcliLab(t *testing.T) {
	s := parallelScene(t)
	cluster := s.name("demo")
	domain, kubeconfig := s.named(cluster)
	base := domain[len(cluster)+1:]
	first, second := s.net.Run(s, cluster+"-worker-0"), s.net.Run(s, cluster+"-worker-1")
	s.daemon = shared.RunAsShipped(s, nil, "--kubeconfig", kubeconfig)
	for node, guest := range map[string]*lab.Domain{first.Name + "." + base: first, "worker-1." + domain: second} {
		ip := guest.DHCP(s, "")
		s.admits(guest.Static(s, ip), node, guest.Name, "from its libvirt name")
		s.approves(lab.Serving(node, node, ip), ip+" is from its lease")
	}

	// The base is for the administrator's names alone.
	guest := s.vm("guest")
	s.admits(guest.Static(s, guest.DHCP(s, s.name("intranet"))), s.name("intranet."+domain), "from its lease")
	s.refuses(lab.Client(s.name("intranet."+base)), "UnknownHost")
	// A derived name is looked up, since DNS could take it. A guest's name under the base is nobody's, and is not.
	isLookedUp := func(label string) bool { return shared.Resolver.Queries(s, label+"."+base) > 0 }
	lab.Equal(s, fmt.Sprint(isLookedUp("worker-0"), isLookedUp("intranet")), "true false")
}

func TestVagrantLab(t *testing.T) {
	s := parallelScene(t)
	management, name, mac := shared.Network(s, s.name("management")), s.name("k8s-1"), shared.NewMAC()
	guest := management.Define(s, lab.Domain{Name: s.net.Name + "_k8s-1"})
	lab.Virsh(s, "attach-interface", guest.Name, "network", s.net.Name, "--mac", mac, "--model", "virtio", "--config")
	leased := guest.Start(s).DHCP(s, name)
	port := s.net.InPlaceOf(s, guest.Tap(s, s.net), mac).Add(s, s.net.IP(5))
	// Its way to the API server is all that shows the hypervisor its second address.
	port.Shell(s, `busybox ping -c 1 "$1"`, s.net.IP(1))
	client := s.startKubelet(port, name).CSR(s, 1)
	hosts := lab.WriteFile(s, t.TempDir()+"/hosts", s.net.IP(5)+" "+name+"\n")

	// A true hosts file takes nothing away.
	for _, flags := range [][]string{nil, {"--reservations", hosts}} {
		s.daemon = shared.RunAsShipped(s, nil, append(flags, "--kubeconfig", shared.KubeconfigAt(s, s.net.IP(1)))...)
		if flags == nil {
			s.approved(client, guest.Name, "from its lease")
		} else {
			copied := lab.Client(name)
			copied.PEM = client.Request(s)
			s.approves(copied, guest.Name, "from its lease")
		}
		s.approves(lab.Serving(name, name, s.net.IP(5), leased), s.net.IP(5)+" is from its answer on the wire")
		s.daemon.Stop(s)
	}
}

func TestTalosLab(t *testing.T) {
	s := lanScene(t)
	s.net.Join(s, s.net.IP(6), s.net.IP6(6))
	guest, name := s.net.Define(s, lab.Domain{Name: s.net.Name + "_vm", OnBridge: true}).Start(s), s.name("talos-x7f-k2q")
	ips := []string{s.net.IP(9), s.net.SLAAC(guest.MAC)}
	guest.Static(s, ips...)
	shared.Node(s, name, guest.UUID, ips...)

	daemon := lab.AsShipped(shared.Command("run", "--once", "--kubeconfig", shared.KubeconfigAt(s, s.net.IP(6))))
	lab.Unprivileged(s, daemon)
	csr := shared.File(s, lab.Serving(name, append(ips, name)...))
	log, _ := daemon.CombinedOutput()
	lab.Contains(s, string(log), "vouching for the hosts on network "+s.net.Bridge)
	lab.Contains(s, csr.Approval(s).Message, "from its Node", ips[0]+" is from its answer", ips[1]+" is from its answer")
}

func TestARemoteGuestHasOnlyItsSLAACAddress(t *testing.T) {
	s := parallelScene(t)
	guest, name := s.reserved("a", 2)
	other := s.vm("b")
	guest.Static(s, s.net.IP(5))
	s.runAsShipped("--libvirt", lab.LibvirtTCP)
	s.approves(lab.Serving(name, s.net.SLAAC(guest.MAC)), "by SLAAC")
	s.refuses(lab.Serving(name, s.net.SLAAC(other.MAC)), "ForeignAddress", other.Name)
	s.refuses(lab.Serving(name, s.net.IP(5)), "ForeignAddress", "it runs on another hypervisor")
}
