package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/test/lab"
)

func (s *scene) masters() []master {
	var masters []master
	for i := range 3 {
		domain, name := s.reserved(fmt.Sprint("master-", i), 2+i)
		domain.Reserve(s, name, s.net.IP6(2+i))
		// One is booted from another NIC, and one has an IPMI address and an IPv6 Node.
		bootMAC, bmc, ips := domain.MAC, "redfish+http://192.0.2.1:8000/redfish/v1/Systems/"+domain.UUID,
			[]string{s.net.IP(2 + i), s.net.IP6(2 + i)}
		switch i {
		case 1:
			bootMAC = shared.NewMAC()
		case 2:
			bmc, ips, name = "ipmi://192.0.2.1:6232", ips[1:], s.full(name)
		}
		m := master{host: shared.BareMetalHost(s, s.name(fmt.Sprint("host-", i)), bootMAC, "externally provisioned")}
		m.machine = shared.Create(s, `
kind: Machine
metadata: {namespace: %s, name: %s, annotations: {metal3.io/BareMetalHost: %[1]s/%[3]s}}
spec: {providerSpec: {value: {kind: BareMetalMachineProviderSpec}}}`, lab.MachineNamespace,
			s.name(fmt.Sprint("x7k2p-", i)), m.host.Name)
		m.host.Patch(s, fmt.Sprintf(
			"spec: {bmc: {address: %q, credentialsName: bmc}, consumerRef: {kind: Machine, namespace: %s, name: %s}}",
			bmc, m.machine.Namespace, m.machine.Name))
		m.node = shared.Node(s, name, domain.UUID, ips...)
		masters = append(masters, m)
	}
	return masters
}

func TestMastersThatWereNeverInspectedGetLinked(t *testing.T) {
	s := parallelScene(t)
	masters := s.masters()
	controllers := s.controllers(masters...)
	reconcile := func() (linked, versions string) {
		controllers.reconcile()
		for _, m := range masters {
			linked += decode[string](s, m.machine, "status", "nodeRef", "name") + " "
			versions += m.host.Field(s, "metadata", "resourceVersion") + m.machine.Field(s, "metadata", "resourceVersion")
		}
		return linked, versions
	}
	linked, _ := reconcile()
	lab.Equal(s, strings.TrimSpace(linked), "")

	s.run()
	for _, m := range masters {
		s.says(m.host, "wrote addresses")
	}
	linked, settled := reconcile()
	lab.Equal(s, linked, fmt.Sprint(masters[0].node.Name, " ", masters[1].node.Name, " ", masters[2].node.Name, " "))
	lab.Equal(s, fmt.Sprint(decode[[]address](s, masters[2].machine, "status", "addresses")),
		fmt.Sprintf("[{InternalIP %s} {InternalIP %s} {Hostname %s} {InternalDNS %[3]s}]", s.net.IP6(4), s.net.IP(4),
			masters[2].node.Name))
	for range 3 {
		s.command(0, "run", "--once", "--network", s.net.Name)
		_, versions := reconcile()
		lab.Equal(s, versions, settled)
	}
}

func TestHardwareDataThatWouldOverwriteUs(t *testing.T) {
	s := parallelScene(t)
	domain, name := s.reserved("worker", 2)
	host := shared.BareMetalHost(s, s.name("bmh"), domain.MAC, "provisioned")
	host.Patch(s, "spec: {inspectionMode: disabled}")
	data := shared.Create(s, "kind: HardwareData\nmetadata: {namespace: %s, name: %s}\nspec: {hardware: "+
		"{hostname: old}}", host.Namespace, host.Name)
	s.run()
	lab.Equal(s, s.says(host, "would copy HardwareData "+data.Name).Reason, "Contested")
	s.approves(lab.Client(name))
	events := host.Events(s)
	if len(events) != 1 || events[0].Reason != "Contested" || host.Field(s, "status", "hardware") != "null" {
		t.Errorf("want one Event and no write, got %+v and %s", events, host.Field(s, "status", "hardware"))
	}
	data.Delete()
	s.says(host, "wrote addresses")
}

func TestClusterAPIWithAManagementCluster(t *testing.T) {
	s := parallelScene(t)
	management := shared.Management(s)
	hosts := map[string]lab.Object{}
	// The kubeconfig calls the workload cluster "lab".
	for i, cluster := range []string{"lab", "another"} {
		domain, name := s.reserved(cluster, 2+i)
		hosts[cluster] = management.BareMetalHost(s, name, domain.MAC, "provisioned")
		hosts[cluster].Patch(s, fmt.Sprintf("spec: {consumerRef: {kind: Metal3Machine, namespace: %s, name: %s}}",
			lab.MachineNamespace, cluster))
		management.Create(s, `
kind: ClusterMachine
metadata: {namespace: %s, name: %s}
spec:
  clusterName: %[2]s
  bootstrap: {dataSecretName: data}
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: Metal3Machine, name: %[2]s}`,
			lab.MachineNamespace, cluster)
	}
	node := shared.Node(s, s.full(s.name("lab")), "", s.net.IP(2))
	machine := management.Object("ClusterMachine", lab.MachineNamespace, "lab")
	version := machine.Field(s, "metadata", "resourceVersion")

	s.run("--machines-kubeconfig", management.Kubeconfig, "--log-level", "debug")
	s.says(hosts["lab"], "wrote addresses")
	// Once the BareMetalHosts have been read, their last state is enough for a domain.
	management.APIServer.Kill(s)
	s.logs("waiting for the cluster: ")
	s.approves(lab.Serving(node.Name, s.net.IP(2)))
	management.APIServer.Start(s)

	lab.Equal(s, hosts["lab"].Field(s, "status", "hardware", "hostname"), `"`+node.Name+`"`)
	lab.Equal(s, machine.Field(s, "metadata", "resourceVersion"), version)
	machine.PatchStatus(s, "cluster-api", fmt.Sprintf("{nodeRef: {name: %s}}", node.Name))
	s.says(hosts["lab"], "it is linked")
	lab.Equal(s, hosts["another"].Field(s, "status", "hardware"), "null")
}

func TestEgressIPs(t *testing.T) {
	s := parallelScene(t)
	_, first := s.reserved("first", 2)
	_, second := s.reserved("second", 3)
	ovnIP, sdnIP := s.net.IP(5), s.net.IP(6)
	ovn := shared.Create(s, `
kind: EgressIP
metadata: {name: %s}
spec: {egressIPs: [%s], namespaceSelector: {}}
status: {items: [{node: %[1]s, egressIP: %[2]s}]}`, first, ovnIP)
	sdn := shared.Create(s, `
kind: HostSubnet
metadata: {name: %s}
host: %[1]s
hostIP: %s
subnet: 203.0.113.0/24
egressCIDRs: [%s]`, first, s.net.IP(2), s.net.V4)
	s.run()
	s.approves(lab.Serving(first, first, ovnIP), "egress IPs")
	moved := s.refuses(lab.Serving(second, second, ovnIP), "ForeignAddress", "egress IP of node "+first)
	ovn.Patch(s, fmt.Sprintf("status: {items: [{node: %s, egressIP: %s}]}", second, ovnIP))
	s.approved(moved, "egress IPs")
	s.refuses(lab.Serving(first, ovnIP), "ForeignAddress", "egress IP of node "+second)

	late := s.refuses(lab.Serving(first, sdnIP), "ForeignAddress", "is not leased")
	sdn.Patch(s, fmt.Sprintf("egressIPs: [%s]", sdnIP))
	s.approved(late, "egress IPs")
	s.refuses(lab.Serving(second, sdnIP), "ForeignAddress", "egress IP of node "+first)
}

func TestVIPIsNeverWritten(t *testing.T) {
	s := parallelScene(t)
	domain := s.net.Run(s, s.name("worker")).Reserve(s, s.name("worker"), s.net.IP6(2))
	vip := domain.DHCP(s, "")
	shared.Create(s, `
kind: Infrastructure
metadata: {name: cluster}
spec: {}
status: {platformStatus: {type: BareMetal, baremetal: {ingressIPs: [%s]}}}`, vip)
	machine := shared.Machine(s, domain.Name, "{phase: Provisioning}")
	s.run()
	s.says(machine, "wrote addresses")
	lab.Equal(s, machine.Field(s, "status", "addresses"), machineAddresses(s.net.IP6(2), domain.Name))
	s.refuses(lab.Serving(domain.Name, vip), "ForeignAddress", "virtual IP")
}

func TestLostRacesAreNoErrors(t *testing.T) {
	s := parallelScene(t)
	_, name := s.reserved("worker", 2)
	gate := shared.Gate(s, 0)
	s.run("--log-level", "debug", "--kubeconfig", gate.Kubeconfig)
	csr := shared.File(s, lab.Serving(name, name))
	gate.AwaitApproval(s)
	csr.DecideAs(s, "kubectl", "Approved", "KubectlApprove", "", 0)
	gate.Open()

	lost := s.daemon.Await(s, "the lost race", func(l lab.Line) bool { return l.CSR == csr.Name })
	lab.Contains(s, lost.Msg, "not approved")
	s.approves(lab.Serving(name, name))
	lab.Equal(s, csr.Approval(s).Reason, "KubectlApprove")
	complaints := s.daemon.Lines(func(l lab.Line) bool {
		return l.Level == "error" || l.Node == name && l.Level == "warning"
	})
	if len(complaints) > 0 {
		t.Errorf("got %+v", complaints)
	}
}

// Were the CSR approved sooner, OpenShift would link the Node to the old Machine, and delete it with that Machine.
func TestAGuestWaitsUntilItsAddressIsClearedOnTheOldMachine(t *testing.T) {
	s := parallelScene(t)
	heir, name := s.vm("heir"), s.name("heir")
	ip := heir.DHCP(s, name)
	old := s.inspectedWorker(s.net.Define(s, lab.Domain{Name: s.name("old")}), "old", s.name("old"), ip)
	next := s.worker(heir, "next")
	s.run()
	// The actuator is late, so the Machine keeps the address after its BareMetalHost has lost it.
	s.comesTo(old.host, s.name("old"))
	csr := s.refuses(lab.Client(name), "HostNotReady", old.machine.Name, "still lists")

	next.node = shared.Object("Node", "", name)
	controllers := s.controllers(old, next)
	controllers.reconcile()
	s.approved(csr)
	shared.LiveNode(s, name, heir.UUID, ip)
	lab.Eventually(s, "the Node to be linked to its own Machine", func() bool {
		controllers.reconcile()
		return s.nodeRef(next.machine) == name
	})
	lab.Equal(s, s.nodeRef(old.machine), "")
}

func TestBareMetalHostThatIsASpareWaitsUntilItIsProvisioned(t *testing.T) {
	s := parallelScene(t)
	domain, name := s.reserved("spare", 2)
	host := shared.BareMetalHost(s, s.name("bmh"), domain.MAC, "available")
	s.run()
	csr := s.refuses(lab.Client(name), "HostNotReady", host.Name, "is available")
	host.PatchStatus(s, "baremetal-operator", "{provisioning: {state: provisioned}}")
	s.approved(csr)
}
