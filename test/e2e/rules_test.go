package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/test/lab"
)

// These tests hold the rules of docs/rules.md against real servers. Those of the wire
// are in roundtrip_test.go, and those of the writes in writes_test.go.

// joinedGuest starts a domain that has a lease with no name, and a live Node that reports both.
func (s *scene) joinedGuest(base, node string, host int) (guest *lab.Domain, ip string) {
	guest = s.vm(base)
	ip = s.leases(guest, "", host)
	shared.LiveNode(s, node, guest.UUID, ip)
	return guest, ip
}

// noFixHandsItOver checks that no fix in the log offers a manual entry.
func (s *scene) noFixHandsItOver() {
	s.Helper()
	for _, line := range s.daemon.Lines(func(l lab.Line) bool { return strings.HasPrefix(l.Node, s.name("")) }) {
		if strings.Contains(line.Msg, "nodevouch approve") || strings.Contains(line.Msg, "--host") {
			s.Errorf("a fix offers what is taken: %s", line.Msg)
		}
	}
}

func TestNoGuestGetsATakenName(t *testing.T) {
	s := parallelScene(t)
	service, inDNS, leased := s.name("metrics")+".kube-system.svc", s.full(s.name("nas")), s.name("printer")
	shared.Create(s, "{kind: Service, metadata: {namespace: default, name: %s}, spec: {clusterIP: None}}", s.name("db"))
	shared.Resolver.Add(s, inDNS, "198.18.0.9")
	shared.Resolver.Add(s, s.full(leased), "198.18.0.10")
	s.leases(s.vm("leased"), leased, 7)

	cases := map[string]refusal{"a lease's name, in DNS": {lab.Client(leased), "UnknownHost", "198.18.0.10"}}
	host := 8
	for node, message := range map[string]string{
		service:                   "not for one host to have",
		s.name("db") + ".default": "the Service default/" + s.name("db"),
		lab.APIServerName:         "the API server's",
		inDNS:                     "DNS has the name " + inDNS + " for 198.18.0.9",
	} {
		_, ip := s.joinedGuest(fmt.Sprint("guest", host), node, host)
		cases[node] = refusal{lab.Serving(node, node, ip), "UnknownHost", message}
		host++
	}
	s.refusesFromTheStart(func() { s.run() }, cases)
	s.noFixHandsItOver()

	honest := s.name("honest")
	_, ip := s.joinedGuest("honest", honest, host)
	s.approves(lab.Serving(honest, honest, ip), "from its Node")
}

func TestNoGuestGetsATakenAddress(t *testing.T) {
	s := parallelScene(t)
	domain, kubeconfig := s.named("ocp")
	api, nas, balancer, inspected := s.net.IP(2), s.net.IP(3), s.net.IP(4), s.net.IP(5)
	free, apps, hypervisors := s.net.IP(6), s.net.IP(7), s.net.IP(8)
	shared.Resolver.Add(s, "api-int."+domain, api)
	shared.Resolver.Add(s, "nas."+domain, nas)
	shared.Resolver.Add(s, "console-openshift-console.apps."+domain, apps)
	const service = "{kind: Service, metadata: {namespace: default, name: %s}, " +
		"spec: {type: LoadBalancer, ports: [{port: 80}]}}"
	shared.Create(s, service, s.name("lb")).
		PatchStatus(s, "balancer", fmt.Sprintf("{loadBalancer: {ingress: [{ip: %q}]}}", balancer))
	victim := s.vm("victim")
	shared.BareMetalHost(s, s.name("victim"), victim.MAC, "provisioned").
		PatchStatus(s, "operator", fmt.Sprintf("{hardware: {nics: [{name: eno1, mac: %q, ip: %q}]}}", victim.MAC, inspected))

	// The worker calls itself control plane, which on OpenShift any kubelet can.
	worker, second := s.name("worker"), s.net.Run(s, s.name("second"))
	guest := s.net.Run(s, worker)
	s.leases(guest, "", 7)
	s.leases(second, "", 8)
	s.net.Join(s, hypervisors)
	guest.Static(s, api, nas, balancer, inspected, free)
	shared.LiveNode(s, worker, guest.UUID).Patch(s, `metadata: {labels: {node-role.kubernetes.io/master: ""}}`)

	start := func() { s.run("--kubeconfig", kubeconfig, "--allow-address", "0.0.0.0/0") }
	s.refusesFromTheStart(start, map[string]refusal{
		"a NAS's, by the wire":         {lab.Serving(worker, nas), "ForeignAddress", "nas." + domain + " in DNS"},
		"a load balancer's":            {lab.Serving(worker, balancer), "ForeignAddress", "Service default/" + s.name("lb")},
		"one that was inspected":       {lab.Serving(worker, inspected), "ForeignAddress", s.name("victim") + " of domain"},
		"that of apps, by a lease":     {lab.Serving(worker, apps), "ForeignAddress", "apps." + domain},
		"the hypervisor's, by a lease": {lab.Serving(second.Name, hypervisors), "ForeignAddress", "this hypervisor's own"},
		"the same, by the range":       {lab.Serving(worker, hypervisors), "ForeignAddress", "this hypervisor's own"},
		"the API's, by its label":      {lab.Serving(worker, api), "ForeignAddress", "api-int." + domain},
	})
	s.noFixHandsItOver()
	s.approves(lab.Serving(worker, free), free+" is from its answer on the wire")
}

func TestANodeThatTheClustersNamesPointAtPasses(t *testing.T) {
	s := parallelScene(t)
	domain, kubeconfig := s.named("single")
	guest, node, ip := s.vm("guest"), s.name("node")+"."+domain, s.net.IP(3)
	guest.Static(s, ip)
	for _, name := range []string{"api-int." + domain, "console-openshift-console.apps." + domain, node} {
		shared.Resolver.Add(s, name, ip)
	}
	s.daemon = shared.Run(s, nil, "--kubeconfig", kubeconfig)
	s.approves(lab.Client(node), guest.Name, "from the resolver")
	shared.LiveNode(s, node, guest.UUID, ip)
	s.approves(lab.Serving(node, node, ip), ip+" is from its answer on the wire")
}

func TestALeasesNameThatDNSStillHasSharesNoAddress(t *testing.T) {
	s := parallelScene(t)
	domain, kubeconfig := s.named("cached")
	guest, node := s.vm("guest"), s.name("node")
	ip := s.leases(guest, node, 7)
	shared.Resolver.Add(s, "console-openshift-console.apps."+domain, ip)
	// This record stands for one that the lease made, and that a cache keeps.
	shared.Resolver.Add(s, node+"."+domain, ip)
	shared.LiveNode(s, node, guest.UUID)
	s.run("--kubeconfig", kubeconfig)
	before := s.refuses(lab.Serving(node, ip), "ForeignAddress", "apps."+domain)

	s.leases(guest, s.name("another"), 7)
	lab.Contains(s, lab.Virsh(s, "net-dhcp-leases", s.net.Name), s.name("another"))
	s.refuses(lab.Serving(node, ip), "UnknownHost", "which no host is known to have")
	s.pending(before, "UnknownHost")
}

// swapped is a UUID as some firmware shows it, with its first three fields in the other byte order.
func swapped(uuid string) string {
	var out strings.Builder
	for _, at := range []int{6, 4, 2, 0, 11, 9, 16, 14} {
		out.WriteString(uuid[at : at+2])
		if at == 0 || at == 9 {
			out.WriteString("-")
		}
	}
	return out.String() + uuid[18:]
}

func TestWhichHostANodeIs(t *testing.T) {
	s := parallelScene(t)
	reserved, name := s.reserved("reserved", 2)
	host := s.inspectedWorker(reserved, "reserved", name, s.net.IP(2)).host
	before, liar := s.hardware(host), s.name("liar")
	shared.LiveNode(s, liar, reserved.UUID, s.net.IP(2))

	common := s.name("common")
	own, ip := s.joinedGuest("own", common, 7)
	s.leases(s.vm("other-clusters"), common, 8)

	turned, turnedName := s.vm("swapped"), s.name("swapped")
	s.ready(turnedName, swapped(turned.UUID), s.leases(turned, turnedName, 9))

	s.run()
	s.refuses(lab.Serving(liar, liar, s.net.IP(2)), "UnknownHost", "its reservation names it "+name)
	s.approves(lab.Serving(common, common, ip), "domain "+own.Name+" is running")
	shared.Heartbeat(s, turnedName)
	lab.Contains(s, s.printed(0, "wait", "--node", turnedName, "--timeout", "0"), "1 of 1 named node joined")
	lab.Equal(s, s.hardware(host), before)
}

func TestAGuestMustBeOnTheClustersNetwork(t *testing.T) {
	s := parallelScene(t)
	down, name := s.reserved("down", 2)

	// This network is on the bridge of the cluster's, as a VLAN is.
	beside := s.name("beside")
	lab.Virsh(s, "net-create", lab.WriteFile(s, t.TempDir()+"/network.xml", fmt.Sprintf(
		"<network><name>%s</name><forward mode='bridge'/><bridge name='%s'/></network>", beside, s.net.Bridge)))
	t.Cleanup(func() { lab.Virsh(s, "net-destroy", beside) })
	neighbour := s.net.Define(s, lab.Domain{Name: s.name("neighbour")})
	neighbour.Virsh(s, "detach-interface", "network", "--config")
	neighbour.Virsh(s, "attach-interface", "network", beside, "--model", "virtio", "--config")
	neighbour.Start(s)

	s.run()
	s.refuses(lab.Client(neighbour.Name), "UnknownHost", "on another network ("+beside+")")
	// By now the daemon has the domain's XML in its cache.
	down.Virsh(s, "domif-setlink", down.MAC, "down")
	csr := s.refuses(lab.Client(name), "HostNotReady", "virsh domif-setlink "+down.Name)
	down.Virsh(s, "domif-setlink", down.MAC, "up")
	s.approved(csr, down.Name)
}

// These expect StaleEvidence, so no other test may run beside them.
func TestWhatWasNeverReadHoldsUp(t *testing.T) {
	s := newScene(t)
	_, kubeconfig := s.named("ocp")
	guest := s.net.Run(s, s.name("guest"))
	ip := guest.DHCP(s, "")
	_, reserved := s.reserved("reserved", 2)

	// Nothing listens on this port.
	s.run("--kubeconfig", kubeconfig, "--dns-server", "127.0.0.1:1")
	csr := s.refuses(lab.Serving(guest.Name, ip), "StaleEvidence", "console-openshift-console.apps.", "is not known")
	s.approves(lab.Serving(reserved, s.net.IP(2)))
	s.daemon.Stop(s)

	s.run("--machines-kubeconfig", lab.WriteKubeconfig(s, t.TempDir()+"/management", "https://127.0.0.1:1", "token"))
	s.refuses(lab.Client(reserved), "StaleEvidence", "the BareMetalHosts have yet to be read once")
	s.daemon.Stop(s)

	// Without such a name for the API server, a lab with no DNS works.
	s.run("--dns-server", "127.0.0.1:1")
	s.approved(csr, ip+" is from its lease")
}
