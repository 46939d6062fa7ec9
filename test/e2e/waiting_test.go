package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/test/lab"
)

func TestWaitsForLibvirt(t *testing.T) {
	s := newScene(t)
	_, name := s.reserved("worker", 2)
	shared.Libvirtd.Kill(s)
	_, stderr := s.command(1, "hosts")
	s.contains(stderr, "libvirt at qemu:///system does not answer", "libvirt-sock-ro")
	s.run()
	s.logs("waiting for the hosts: libvirt at qemu:///system")
	csr := s.refuses(lab.Client(name), "StaleEvidence", "does not answer")
	s.contains(s.snapshot(1, "run", "--once", "--network", s.net.Name).Problems[0], "does not answer")
	shared.Libvirtd.Start(s)
	s.approved(csr)

	// The host was seen running a moment ago, which must count for nothing.
	shared.Libvirtd.Freeze(s)
	csr = s.refuses(lab.Client(name), "StaleEvidence", "timed out")
	shared.Libvirtd.Start(s)
	s.approved(csr)
}

func TestStopsWhileLibvirtHangs(t *testing.T) {
	s := newScene(t)
	_, name := s.reserved("worker", 2)
	s.run()
	s.approves(lab.Client(name))
	shared.Libvirtd.Freeze(s)
	csr := shared.File(s, lab.Client(name))
	s.daemon.Stop(s)
	s.equal(csr.Field(s, "status", "conditions"), "null")
}

func TestPrefersTheReadOnlySocket(t *testing.T) {
	s := newScene(t)
	domain := s.vm("a")
	const readWrite = "/run/libvirt/libvirt-sock"
	s.run()
	s.logs("domain " + domain.Name)
	s.equal(strings.Join(shared.LibvirtClients(s), " "), readWrite+"-ro")
	s.daemon.Stop(s)

	if err := os.Rename(readWrite+"-ro", readWrite+"-hidden"); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = os.Rename(readWrite+"-hidden", readWrite+"-ro") }()
	s.equal(s.snapshot(0, "hosts", "--network", s.net.Name).Hosts[0].Domain, domain.Name)
}

func TestWaitsForTheCluster(t *testing.T) {
	s := newScene(t)
	_, name := s.reserved("worker", 2)
	csr := shared.File(s, lab.Client(name))
	token := shared.Token(s, "kube-system", "nodevouch")
	path := filepath.Join(t.TempDir(), "auth", "kubeconfig")
	shared.APIServer.Kill(s)

	s.run("--kubeconfig", path)
	s.logs("waiting for the cluster: the kubeconfig " + path + " does not exist yet")
	lab.WriteFile(s, path, "clusters: [{name: lab, clus")
	s.logs("half written")
	lab.WriteKubeconfig(s, path, lab.APIURL, token)
	s.logs("connection refused")
	_, stderr := s.command(1, "run", "--once", "--kubeconfig", path)
	s.contains(stderr, "connection refused")
	shared.APIServer.Start(s)
	s.approved(csr)

	shared.APIServer.Kill(s)
	shared.APIServer.Start(s)
	s.approves(lab.Client(name))

	lab.WriteKubeconfig(s, path, lab.APIURL, "secret-of-an-old-cluster")
	s.equal(s.logs("refuses the kubeconfig's credential").Level, "error")
	csr = shared.File(s, lab.Client(name))
	lab.WriteKubeconfig(s, path, lab.APIURL, token)
	s.approved(csr)
	if log := s.daemon.String(); strings.Contains(log, "secret-of") || strings.Contains(log, token) {
		t.Errorf("a credential was logged:\n%s", log)
	}
}

func TestMissingPermissions(t *testing.T) {
	s := newScene(t)
	_, name := s.reserved("worker", 2)
	account := shared.Create(s, `
kind: ServiceAccount
metadata: {namespace: default, name: weak}
---
kind: ClusterRole
metadata: {name: weak}
rules:
  - {apiGroups: ["", certificates.k8s.io], resources: [nodes, events, certificatesigningrequests], verbs: [list, watch, create]}
---
kind: ClusterRoleBinding
metadata: {name: weak}
roleRef: {kind: ClusterRole, name: weak}
subjects: [{kind: ServiceAccount, namespace: default, name: weak}]`)
	s.run("--kubeconfig", lab.WriteKubeconfig(s, t.TempDir()+"/kubeconfig", lab.APIURL, shared.Token(s, account.Namespace, account.Name)))
	client := s.refuses(lab.Client(name), "StaleEvidence", "cannot read node Leases", "forbidden")
	serving := shared.File(s, lab.Serving(name, name))
	s.equal(s.logs("passes every check, but cannot be approved").CSR, serving.Name)

	shared.Create(s, `
kind: ClusterRoleBinding
metadata: {name: strong}
roleRef: {kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, namespace: default, name: weak}]`)
	s.approved(client)
	s.approved(serving)
}

func TestCRDsThatComeLater(t *testing.T) {
	s := newScene(t)
	domain := s.net.Run(s, s.name("worker")).Reserve(s, s.name("worker"), s.net.IP(2))
	shared.RemoveCRDs(s)
	s.run()
	s.approves(lab.Client(domain.Name))
	if lines := s.daemon.Lines(func(l lab.Line) bool { return l.Level != "info" }); len(lines) > 0 {
		t.Errorf("a cluster without Machines is normal, but got %+v", lines)
	}
	shared.InstallCRDs(s)
	s.says(shared.Machine(s, domain.Name, "{phase: Provisioning}"), "wrote addresses")
}
