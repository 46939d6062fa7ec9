package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/nodevouch/nodevouch/test/lab"
)

// These are the labs of docs/labs.md, with the flags that it gives.

func TestDevScriptsIPv6Only(t *testing.T) {
	t.Parallel()
	s := &scene{T: t, net: shared.IPv6Network(t, "ostestbm")}
	name, provisioning := s.name("worker-0"), shared.LAN(s, "ostestpr")
	domain := s.net.Define(s, lab.Domain{Name: "ostest_worker_0", OnBridge: true}).Reserve(s, name, s.net.IP6(2))
	bootMAC := shared.NewMAC()
	lab.Virsh(s, "attach-interface", domain.Name, "bridge", provisioning.Bridge, "--mac", bootMAC, "--config")
	host := shared.BareMetalHost(s, "ostest-worker-0", bootMAC, "provisioned").ConsumedBy(s, name)
	lab.Equal(s, domain.Start(s).DHCP6(s), s.net.IP6(2))

	s.runAsShipped()
	s.admits(domain.Static(s, s.net.IP6(2)), s.full(name), "from its reservation")
	shared.Node(s, s.full(name), domain.UUID, s.net.IP6(2))
	s.approves(lab.Serving(s.full(name), s.full(name), s.net.IP6(2)), "is from its lease")
	s.says(host, s.full(name))
	lab.Equal(s, host.Field(s, "status", "hardware"),
		fmt.Sprintf(`{"hostname":%q,"nics":[{"ip":%q,"mac":%q}]}`, s.full(name), s.net.IP6(2), domain.MAC))
}

func TestDevScriptsAgentFlow(t *testing.T) {
	s := newScene(t)
	name, static4, static6 := s.name("master-0"), s.net.IP(5), s.net.IP6(80)
	// The reservations go unused. DNS has the one static address, a hosts file the other.
	domain := s.net.Define(s, lab.Domain{Name: s.net.Name + "_master_0", OnBridge: true}).Start(s)
	domain.Reserve(s, name, s.net.IP(2)).Reserve(s, name, s.net.IP6(2))
	s.net.AddDNS(s, static6, name)
	s.net.AddDNS(s, s.net.IP6(5), "api")
	hosts, host := t.TempDir()+"/hosts", shared.BareMetalHost(s, s.name("bmh"), domain.MAC, "unmanaged")
	shared.Node(s, s.full(name), domain.UUID, static4, static6)

	s.runAsShipped("--reservations", hosts)
	lab.Contains(s, s.logs("waiting for the hosts").Msg, hosts)
	csr := s.refuses(lab.Serving(s.full(name), s.full(name), static4, static6), "StaleEvidence", hosts)
	lab.WriteFile(s, hosts, static4+" "+name+"\n")
	s.approved(csr, static4+" is from a DNS entry", static6+" is from a DNS entry")
	s.refuses(lab.Serving(s.full(name), s.net.IP6(5)), "ForeignAddress", "the address of api")
	s.says(host, static4+", "+static6)
	lab.Equal(s, host.Field(s, "status", "hardware", "nics"),
		fmt.Sprintf(`[{"ip":%q,"mac":%[3]q},{"ip":%[2]q,"mac":%[3]q}]`, static4, static6, domain.MAC))
}

func TestCIClustersThatShareAHypervisor(t *testing.T) {
	s := parallelScene(t)
	other, short := shared.Network(s, s.name("other")), s.name("control-0")
	for _, n := range []*lab.Network{s.net, other} {
		n.Run(s, n.Name+"-lease-control-0").Reserve(s, short+"."+n.DNSDomain, n.IP(2))
		n.AddDNS(s, n.IP(2), "api."+n.DNSDomain, "api-int."+n.DNSDomain)
	}
	s.runAsShipped("--libvirt", lab.LibvirtTCP)
	s.approves(lab.Client(short), s.net.Name+"-lease-control-0", "its kubelet was not checked")
	s.approves(lab.Serving(s.full(short), s.full(short), s.net.IP(2)))
	s.refuses(lab.Client(short+"."+other.DNSDomain), "UnknownHost")
	s.refuses(lab.Client(s.full("api")), "UnknownHost", "not for one host to have")
	s.refuses(lab.Serving(short, short, s.full("api-int")), "ForeignName")
	s.refuses(lab.Serving(short, other.IP(2)), "ForeignAddress")
	lab.Contains(s, s.hosts("--libvirt", lab.LibvirtTCP, "--only", s.name("*")), s.full(short), short+"."+other.DNSDomain)
}

func TestKubeadmWithCloudInit(t *testing.T) {
	s := parallelScene(t)
	first, second, name := s.vm("worker1"), s.vm("worker2"), s.name("real-name")
	ip, otherIP := first.DHCP(s, "ubuntu"), second.DHCP(s, "ubuntu")
	s.daemon = shared.RunAsShipped(s, nil, "--kubeconfig", shared.KubeconfigAt(s, s.net.IP(1)))
	csr := s.refuses(lab.Serving(name, name, ip), "UnknownHost")
	shared.Node(s, name, first.UUID, ip)
	s.approved(csr, first.Name, "from its Node")
	s.refuses(lab.Serving(name, name, otherIP), "ForeignAddress", second.Name)
}

func TestStaticAddresses(t *testing.T) {
	s := parallelScene(t)
	stated, inDNS := s.vm("a"), s.vm("b").Reserve(s, "", s.net.IP(3))
	s.net.AddDNS(s, s.net.IP(3), s.full(s.name("b")))
	s.runAsShipped("--host", stated.MAC+"="+s.name("a")+","+s.net.IP(2), "--allow-address", s.net.IP(6))
	s.admits(inDNS.Static(s, s.net.IP(3)), s.name("b"), inDNS.Name, "from a DNS entry")
	s.approves(lab.Serving(s.name("a"), s.net.IP(2), s.net.IP(6)), stated.Name, "is from --host",
		"is from --allow-address")
	s.refuses(lab.Serving(s.name("b"), s.net.IP(2)), "ForeignAddress", "given by --host")
}

func TestGuestsOnAHostBridge(t *testing.T) {
	for kind, template := range map[string]lab.Domain{"bridge": {OnBridge: true}, "macvtap": {Macvtap: true}} {
		t.Run(kind, func(t *testing.T) {
			s := lanScene(t)
			leases, configs := serveDnsmasq(s, s.net.Metal())
			template.Name = s.net.Name + "_guest"
			guest, name := s.net.Define(s, template), s.name("guest")
			ip := guest.DHCP(s, name)
			guest.Start(s)
			s.net.Metal().DHCP(s, s.name("printer"))

			s.daemon = shared.RunAsShipped(s, nil, "--network", s.net.Bridge)
			csr := s.refuses(lab.Serving(name, name, ip), "UnknownHost", "libvirt has no leases on "+s.net.Bridge,
				"--leases FILE")
			_, stderr := s.command(0, "hosts", "--network", s.net.Bridge)
			lab.Contains(s, stderr, "libvirt has no leases on "+s.net.Bridge)
			s.daemon.Stop(s)

			s.daemon = shared.RunAsShipped(s, nil, "--network", s.net.Bridge, "--leases", leases[0])
			s.approved(csr, guest.Name, ip+" is from its lease")
			s.approves(lab.Client(name), guest.Name, "its kubelet was not checked")
			s.refuses(lab.Client(s.name("printer")), "UnknownHost", "no domain has that MAC")
			lab.Contains(s, s.hosts("--network", s.net.Bridge, "--reservations", configs[0]), guest.Name, s.name("reserved"))
		})
	}
}

// Debian 12 has no modular daemons, so libvirtd's sockets take their names.
func TestModularSocketsWithoutRoot(t *testing.T) {
	s := newScene(t)
	domain := s.vm("a")
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, suffix := range []string{"-sock", "-sock-ro"} {
		from, to := "/run/libvirt/libvirt"+suffix, "/run/libvirt/virtqemud"+suffix
		info, err := os.Stat(from)
		must(err)
		must(os.Rename(from, to))
		defer func() { must(os.Chmod(to, info.Mode())); must(os.Rename(to, from)) }()
	}
	hosts := func(status int) (string, string) {
		cmd := shared.Command("hosts", "--network", s.net.Name)
		lab.Unprivileged(s, cmd)
		return s.finish(status, cmd)
	}
	must(os.Chmod("/run/libvirt/virtqemud-sock", 0o600))
	stdout, _ := hosts(0)
	lab.Contains(s, stdout, domain.Name)

	must(os.Chmod("/run/libvirt/virtqemud-sock-ro", 0o660))
	_, stderr := hosts(1)
	lab.Contains(s, stderr, "virtqemud-sock-ro: permission denied", "members of the group root", "its mode is 0600",
		"no socket at /run/libvirt/libvirt-sock-ro")
}
