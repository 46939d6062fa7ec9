package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/test/lab"
)

func TestHosts(t *testing.T) {
	s := parallelScene(t)
	name := s.name("worker")
	// The firmware takes a lease of each family, and sends no name.
	booting := s.net.Define(s, lab.Domain{Name: s.net.Name + "_a", PXE: true, OnBridge: true}).Start(s)
	lab.Eventually(s, "two leases", func() bool { return len(s.net.Leases(s)) == 2 })
	lab.Virsh(s, "suspend", booting.Name)
	leases := s.net.Leases(s)
	slices.SortFunc(leases, func(a, b lab.Lease) int { return strings.Compare(a.IAID, b.IAID) })
	reserved := s.vm("b").Reserve(s, strings.ToUpper(name), s.net.IP(2)).Reserve(s, name, s.net.IP6(2))
	s.net.AddDNS(s, s.net.IP(2), s.full(s.name("etcd")), s.full("api"))
	rude := s.vm("c")
	s.net.Plant(s, lab.Lease{MAC: rude.MAC, IP: s.net.IP(6), Name: "\x1b[2Jodd name"}, time.Hour)

	networks, sources := []string{s.net.Name},
		cmp.Options{cmpopts.IgnoreUnexported(snapshot.Host{}),
			cmpopts.IgnoreFields(snapshot.Host{}, "AddressesFrom", "Source", "Leased", "Started", "Renewed")}
	want := []snapshot.Host{
		{Domain: booting.Name, UUID: booting.UUID, State: "off", Networks: networks, MACs: []string{booting.MAC},
			Addresses: []string{leases[0].IP, leases[1].IP}, Names: []string{}, NamesFrom: map[string]string{},
			Rejected: []snapshot.Rejection{}, Paused: true},
		{Domain: reserved.Name, UUID: reserved.UUID, State: "running", Networks: networks, MACs: []string{reserved.MAC},
			Addresses: []string{s.net.IP(2), s.net.IP6(2)}, Name: name,
			NamesFrom: map[string]string{
				name: "reservation", s.full(name): "reservation", s.full(s.name("etcd")): "dns", s.name("etcd"): "dns",
			},
			Names:    []string{name, s.full(name), s.full(s.name("etcd")), s.name("etcd")},
			Rejected: []snapshot.Rejection{{Value: s.full("api"), From: "dns", Why: "that name is not for one host to have"}}},
		{Domain: rude.Name, UUID: rude.UUID, State: "running", Networks: networks, MACs: []string{rude.MAC},
			Addresses: []string{s.net.IP(6)}, Names: []string{}, NamesFrom: map[string]string{},
			Rejected: []snapshot.Rejection{{Value: "\x1b[2Jodd name", From: "lease", Why: "it is not a valid host name"}}},
	}
	for _, flags := range [][]string{
		{"--network", s.net.Name},
		{"--network", s.net.Bridge},
		{"--only", s.net.Name + "_*"},
		{"--network", s.net.Name, "--libvirt", lab.LibvirtTCP},
		{"--network", s.net.Name, "--libvirt", lab.LibvirtTCP, "--libvirt", "qemu:///system"},
	} {
		if diff := cmp.Diff(want, s.snapshot(0, append([]string{"hosts"}, flags...)...).Hosts, sources); diff != "" {
			t.Errorf("hosts %s:\n%s", flags, diff)
		}
	}

	table, _ := s.command(0, "hosts", "--network", s.net.Name)
	lab.Contains(s, table, "DOMAIN", s.net.IP(2)+","+s.net.IP6(2), `"\x1b[2Jodd name" (lease)`)
	stdout, stderr := s.command(1, "hosts", "--network", "no-such-network")
	lab.Equal(s, stdout, "")
	lab.Contains(s, stderr, "no-such-network", s.net.Name)
}

func TestOnceAndDryRun(t *testing.T) {
	s := newScene(t)
	domain := s.net.Run(s, s.name("worker")).Reserve(s, s.name("worker"), s.net.IP(2))
	machine := shared.Machine(s, domain.Name, "{phase: Provisioning}")
	good, stranger := shared.File(s, lab.Client(domain.Name)), shared.File(s, lab.Client(s.name("stranger")))
	once := []string{"run", "--once", "--network", s.net.Name}
	verdicts := func(snapshot snapshot.Snapshot) string {
		found := map[string]string{}
		for _, csr := range snapshot.CSRs {
			found[csr.Name] = csr.Verdict + " " + csr.Reason
		}
		return found[good.Name] + ", " + found[stranger.Name]
	}

	lab.Equal(s, verdicts(s.snapshot(0, append(once, "--dry-run")...)),
		"would-approve NodeVouchApproved, pending UnknownHost")
	table, log := s.command(0, append(once, "--dry-run")...)
	lab.Contains(s, table, good.Name, "would-approve", "UnknownHost")
	lab.Contains(s, log, "would approve", "left pending", "would write addresses",
		fmt.Sprintf("before: []; after: [InternalIP:%s InternalDNS:%s Hostname:%[2]s]", s.net.IP(2), domain.Name))
	lab.Equal(s, good.Field(s, "status", "conditions")+machine.Field(s, "status", "addresses"), "nullnull")
	lab.Equal(s, fmt.Sprint(len(stranger.Events(s))), "0")

	s.command(0, append(once, "--approve=false")...)
	lab.Equal(s, good.Field(s, "status", "conditions"), "null")
	lab.Equal(s, machine.Field(s, "status", "addresses"), machineAddresses(s.net.IP(2), domain.Name))

	lab.Equal(s, verdicts(s.snapshot(0, once...)), "approved NodeVouchApproved, pending UnknownHost")
	lab.Equal(s, good.Approval(s).Reason, "NodeVouchApproved")
	lab.Equal(s, stranger.Events(s)[0].Reason, "UnknownHost")
}

func TestOneEventAndOneLineForEachReason(t *testing.T) {
	s := newScene(t)
	_, name := s.reserved("worker", 2)
	s.run()
	late := s.name("late")
	csr := s.refuses(lab.Client(late), "UnknownHost")
	s.approves(lab.Client(name))
	s.net.Define(s, lab.Domain{Name: late})
	s.pending(csr, "HostOff")
	s.approves(lab.Client(name))
	lines := s.daemon.Lines(func(l lab.Line) bool { return l.CSR == csr.Name })
	if len(lines) != 2 || len(csr.Events(s)) != 2 {
		t.Errorf("want two lines and two Events, got %+v and %+v", lines, csr.Events(s))
	}
}

func TestFindsTheNetwork(t *testing.T) {
	s := newScene(t)
	_, name := s.reserved("worker", 2)
	onMain := shared.Main.Run(s, s.name("main"))

	s.daemon = shared.Run(s, nil)
	s.logs("network lab: it holds the API server's address")
	s.approves(lab.Client(onMain.Name))
	csr := s.refuses(lab.Client(name), "UnknownHost", "another network")
	s.daemon.Stop(s)

	token := shared.Token(s, "kube-system", "nodevouch")
	s.daemon = shared.Run(s, nil, "--kubeconfig",
		lab.WriteKubeconfig(s, t.TempDir()+"/kubeconfig", "https://["+shared.Main.IP6(1)+"]:6443", token))
	s.logs("network lab: it holds the API server's address " + shared.Main.IP6(1))
	s.daemon.Stop(s)

	byLoopback := lab.WriteKubeconfig(s, t.TempDir()+"/kubeconfig", lab.LoopbackAPIURL, token)
	s.daemon = shared.Run(s, nil, "--kubeconfig", byLoopback)
	s.pending(csr, "UnknownHost", "no libvirt network holds", "--network NAME")
	shared.Create(s, `
kind: Node
metadata: {name: %s, labels: {node-role.kubernetes.io/control-plane: ""}}
status: {addresses: [{type: InternalIP, address: %s}]}`, s.name("master"), s.net.IP(3))
	s.logs("network " + s.net.Name + ": it holds a control-plane Node's address")
	s.approved(csr)
}

func TestConfigFile(t *testing.T) {
	s := parallelScene(t)
	domain := s.vm("worker1")
	config := lab.WriteFile(s, t.TempDir()+"/nodevouch.yaml",
		fmt.Sprintf("network: %s\nhost:\n  - %[1]s_*=%[1]s-*\n", s.net.Name))
	s.daemon = shared.Run(s, nil, "--config", config)
	s.approves(lab.Client(s.name("worker1")), domain.Name, "from --host")
}
