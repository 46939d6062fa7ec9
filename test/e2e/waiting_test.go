package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/test/lab"
)

func TestWaitsForLibvirt(t *testing.T) {
	s := newScene(t)
	_, name := s.reserved("worker", 2)
	shared.Libvirtd.Kill(s)
	_, stderr := s.command(1, "hosts")
	lab.Contains(s, stderr, "libvirt at qemu:///system does not answer", "libvirt-sock-ro")
	s.run()
	s.logs("waiting for the hosts: libvirt at qemu:///system")
	csr := s.refuses(lab.Client(name), "StaleEvidence", "does not answer")
	lab.Contains(s, s.snapshot(1, "run", "--once", "--network", s.net.Name).ProblemLines()[0], "does not answer")
	shared.Libvirtd.Start(s)
	s.approved(csr)
}

func TestHostDiesWhileLibvirtIsAway(t *testing.T) {
	for how, stop := range map[string]func(*lab.Server, lab.T){"killed": (*lab.Server).Kill,
		"frozen": (*lab.Server).Freeze} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			s := newScene(t)
			remote := shared.Hypervisor(s)
			start := func(base string) *lab.Domain {
				return s.net.Define(s, lab.Domain{Name: s.name(base), OnBridge: true, On: remote}).Start(s)
			}
			doomed, survivor := start("doomed"), start("survivor")
			s.daemon = shared.Run(s, nil, "--network", s.net.Bridge, "--libvirt", remote.TLS)
			s.approves(lab.Client(doomed.Name))

			stop(remote.Server, s)
			doomed.Crash(s)
			stale := s.refuses(lab.Client(doomed.Name), "StaleEvidence", "does not answer")
			if how == "frozen" {
				s.pending(stale, "StaleEvidence", "timed out")
			}
			good := s.refuses(lab.Client(survivor.Name), "StaleEvidence")
			// libvirtd itself takes a moment to notice a QEMU that died in its absence.
			s.daemon.Freeze()
			remote.Start(s)
			doomed.AwaitOff(s)
			s.daemon.Thaw()
			s.approved(good)
			s.pending(stale, "HostOff")
		})
	}
}

func TestStopsWhileLibvirtHangs(t *testing.T) {
	s := parallelScene(t)
	_, name := s.reserved("worker", 2)
	link := shared.Relay(s, lab.LibvirtAddress)
	s.run("--libvirt", link.LibvirtURI())
	s.approves(lab.Client(name))

	called := link.Hang()
	csr := shared.File(s, lab.Client(name))
	lab.Eventually(s, "a call that libvirt never answers", called)
	// A daemon that waited out the read's 10 s would count its shutdown as hung, and exit 1.
	s.daemon.Stop(s)
	csr.IsUndecided(s)
	if lines := s.daemon.OutageLines(0); len(lines) > 0 {
		t.Errorf("a call that it gave up itself is no outage, but got %q", lines)
	}
}

func TestPrefersTheReadOnlySocket(t *testing.T) {
	s := newScene(t)
	domain := s.vm("a")
	const readWrite = "/run/libvirt/libvirt-sock"
	s.run()
	s.logs("domain " + domain.Name)
	// A second connection reads the counters of a domain that has not joined.
	lab.Equal(s, strings.Join(slices.Compact(shared.LibvirtClients(s)), " "), readWrite+"-ro")
	s.daemon.Stop(s)

	if err := os.Rename(readWrite+"-ro", readWrite+"-hidden"); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = os.Rename(readWrite+"-hidden", readWrite+"-ro") }()
	lab.Equal(s, s.snapshot(0, "hosts", "--network", s.net.Name).Hosts[0].Domain, domain.Name)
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
	lab.Contains(s, stderr, "connection refused")
	shared.APIServer.Start(s)
	s.approved(csr)

	shared.APIServer.Kill(s)
	shared.APIServer.Start(s)
	s.approves(lab.Client(name))

	lab.WriteKubeconfig(s, path, lab.APIURL, "secret-of-an-old-cluster")
	lab.Equal(s, s.logs("refuses the kubeconfig's credential").Level, "error")
	csr = shared.File(s, lab.Client(name))
	lab.WriteKubeconfig(s, path, lab.APIURL, token)
	s.approved(csr)
	if log := s.daemon.String(); strings.Contains(log, "secret-of") || strings.Contains(log, token) {
		t.Errorf("a credential was logged:\n%s", log)
	}
}

func TestKubeconfigDeletedWithItsDirectory(t *testing.T) {
	s := parallelScene(t)
	doomed, doomedName := s.reserved("doomed", 2)
	_, name := s.reserved("worker", 3)
	path := shared.KubeconfigFor(s, lab.APIURL)
	whole, err := os.ReadFile(path)
	lab.Must(s, err)
	s.run("--kubeconfig", path)
	s.approves(lab.Client(doomedName))

	lab.Must(s, os.RemoveAll(filepath.Dir(path)))
	s.logs("waiting for the cluster: the kubeconfig " + path + " does not exist")
	stale, good := shared.File(s, lab.Client(doomedName)), shared.File(s, lab.Client(name))
	// An installer writes the file in place. This one stops inside the CA.
	lab.Must(s, os.Mkdir(filepath.Dir(path), 0o755))
	file, err := os.Create(path)
	lab.Must(s, err)
	_, err = file.Write(whole[:500])
	lab.Must(s, err)
	s.logs("half written")
	good.IsUndecided(s)
	doomed.Stop(s)

	_, err = file.Write(whole[500:])
	lab.Must(s, errors.Join(err, file.Close()))
	s.approved(good)
	s.pending(stale, "HostOff")
}

func TestKubeconfigReplacedByANewClusters(t *testing.T) {
	s := parallelScene(t)
	live, liveName := s.reserved("live", 2)
	silent, silentName := s.reserved("silent", 3)
	// Neither cluster has a Lease for the silent node, so only the change of
	// cluster can end its watch.
	rejoin := func(c *lab.Cluster, csrName string) lab.Object {
		c.Node(s, silentName, silent.UUID).Age(s, time.Hour)
		csr := c.File(s, lab.Client(silentName).Named(csrName))
		csr.Age(s, time.Minute)
		return csr
	}
	// Both clusters' CSRs for the live node have the same name.
	join := func(c *lab.Cluster) lab.Object { return c.File(s, lab.Client(liveName).Named(liveName)) }
	oldSilent, oldLive := rejoin(&shared.Cluster, "old"), join(&shared.Cluster)
	shared.Node(s, liveName, live.UUID).Age(s, time.Hour)
	oldLive.Age(s, time.Minute)
	shared.Heartbeat(s, liveName)
	path := shared.KubeconfigFor(s, lab.APIURL)
	s.run("--kubeconfig", path)
	s.pending(oldLive, "Superseded")

	next := shared.Management(s)
	newSilent, newLive := rejoin(next, "new"), join(next)
	s.approved(oldSilent, "its node has gone silent")
	lab.Must(s, os.Rename(next.Kubeconfig, path))
	s.daemon.Approves(s, newLive, "it has no node yet")
	s.pending(newSilent, "NodeAlive", "outage")

	// The old cluster still runs, and is no longer served.
	_, name := s.reserved("late", 4)
	left := shared.File(s, lab.Client(name))
	s.daemon.Approves(s, next.File(s, lab.Client(name).Named(name)))
	left.IsUndecided(s)
	oldLive.IsUndecided(s)
}

func TestBindingsRemovedForAWhile(t *testing.T) {
	s := newScene(t)
	doomed, doomedName := s.reserved("doomed", 2)
	joiner, joinerName := s.reserved("joiner", 3)
	_, name := s.reserved("worker", 4)
	account := shared.Account(s)
	s.run("--kubeconfig", lab.WriteKubeconfig(s, t.TempDir()+"/kubeconfig", lab.APIURL, account.Token))
	s.approves(lab.Client(doomedName))

	mend := account.Forbid(s)
	stopped, overtaken, good := shared.File(s, lab.Client(doomedName)), shared.File(s, lab.Client(joinerName)),
		shared.File(s, lab.Client(name))
	for _, csr := range []lab.Object{stopped, overtaken, good} {
		s.daemon.Leaves(s, csr, "StaleEvidence", "forbidden")
	}
	s.daemon.Await(s, "the refusal as an error", func(l lab.Line) bool {
		return l.Level == "error" && strings.Contains(l.Msg, "forbidden")
	})
	doomed.Stop(s)
	overtaken.Age(s, time.Minute)
	shared.Node(s, joinerName, joiner.UUID)
	shared.Heartbeat(s, joinerName)

	mend()
	s.approved(good)
	s.pending(stopped, "HostOff")
	s.pending(overtaken, "Superseded")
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
  - apiGroups: ["", certificates.k8s.io]
    resources: [nodes, events, certificatesigningrequests]
    verbs: [list, watch, create]
  # Nothing passes until it is known whose the BareMetalHosts are.
  - apiGroups: [metal3.io, cluster.x-k8s.io]
    resources: [baremetalhosts, machines]
    verbs: [list, watch]
---
kind: ClusterRoleBinding
metadata: {name: weak}
roleRef: {kind: ClusterRole, name: weak}
subjects: [{kind: ServiceAccount, namespace: default, name: weak}]`)
	s.run("--kubeconfig",
		lab.WriteKubeconfig(s, t.TempDir()+"/kubeconfig", lab.APIURL, shared.Token(s, account.Namespace, account.Name)))
	client := s.refuses(lab.Client(name), "StaleEvidence", "cannot read node Leases", "forbidden")
	serving := shared.File(s, lab.Serving(name, name))
	lab.Equal(s, s.logs("passes every check, but cannot be approved").CSR, serving.Name)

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
