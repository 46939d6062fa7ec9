package e2e

import (
	"crypto/tls"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodevouch/nodevouch/test/fixture"
	"github.com/nodevouch/nodevouch/test/lab"
	"github.com/nodevouch/nodevouch/test/standin"
)

// These tests are of the rule that a host's own kubelet must be asking. Those that have to wait
// for a minute are in test/faults.

// runAsShipped is run with that rule on.
func (s *scene) runAsShipped(flags ...string) {
	s.daemon = shared.RunAsShipped(s, nil, append([]string{"--network", s.net.Name}, flags...)...)
}

func (s *scene) startKubelet(port *lab.Port, node string) *standin.Kubelet {
	s.Helper()
	return standin.Start(s, &shared.Cluster, port, node)
}

// admits starts a kubelet behind a port, and checks the approval of its first CSR.
func (s *scene) admits(port *lab.Port, node string, evidence ...string) *standin.Kubelet {
	s.Helper()
	k := s.startKubelet(port, node)
	s.approved(k.CSR(s, 1), evidence...)
	return k
}

// waitingGuest starts a domain with a reservation, which answers for its address.
func (s *scene) waitingGuest(base string, host int) (*lab.Domain, *lab.Port, string) {
	guest, name := s.reserved(base, host)
	return guest, guest.Static(s, s.net.IP(host)), name
}

func (s *scene) hasEvent(csr lab.Object, reason string) {
	s.Helper()
	lab.Eventually(s, "an Event with the reason "+reason, func() bool {
		return slices.ContainsFunc(csr.Events(s), func(e corev1.Event) bool { return e.Reason == reason })
	})
}

func TestOrdinaryKubeletsJoinWithNoWarning(t *testing.T) {
	s := parallelScene(t)
	reserved, reservedPort, _ := s.waitingGuest("reserved", 2)
	leased := s.vm("leased")
	leasedIP := leased.DHCP(s, s.name("leased"))
	// Nothing records this one's address. The hypervisor has only heard of it.
	static := s.net.Run(s, s.name("static"))
	staticPort := static.Static(s, s.net.IP(3))
	staticPort.Shell(s, `busybox ping -c 1 "$1"`, s.net.IP(1))
	s.runAsShipped()

	guests := []struct {
		domain   *lab.Domain
		port     *lab.Port
		name, ip string
		kubelet  *standin.Kubelet
	}{
		{domain: reserved, port: reservedPort, name: s.name("reserved"), ip: s.net.IP(2)},
		{domain: leased, port: leased.Static(s, leasedIP), name: s.name("leased"), ip: leasedIP},
		{domain: static, port: staticPort, name: static.Name, ip: s.net.IP(3)},
	}
	// A real kubelet asks some time before it opens its port.
	for i, g := range guests {
		guests[i].kubelet = standin.Ask(s, &shared.Cluster, g.name)
	}
	for _, g := range guests {
		s.daemon.Leaves(s, g.kubelet.CSR(s, 1), "NoKubelet", "the port is closed")
	}
	opened := time.Now()
	for _, g := range guests {
		g.kubelet.Listen(s, g.port)
	}
	for _, g := range guests {
		first := g.kubelet.CSR(s, 1)
		s.approved(first, "its kubelet answers at "+g.ip)
		if waited := time.Since(opened); waited < 5*time.Second {
			s.Errorf("%s passed after only %s", g.name, waited)
		}
		g.kubelet.Join(s, g.domain.UUID, g.ip)
		warnings := s.daemon.Lines(func(l lab.Line) bool { return l.Node == g.name && l.Level != "info" })
		// The other tests' daemons record Events too, since they know no such host.
		events := slices.DeleteFunc(first.Events(s), func(e corev1.Event) bool {
			return e.Reason != "NoKubelet" && e.Reason != "Settling"
		})
		lab.Equal(s, fmt.Sprint(warnings, events, len(g.kubelet.CSRs())), "[] [] 2")
	}
}

func TestAKubeletThatWasStuckForHoursIsNotDenied(t *testing.T) {
	s := parallelScene(t)
	_, port, name := s.waitingGuest("a", 2)
	var givenUp []lab.Object
	for _, age := range []time.Duration{17 * time.Minute, 32 * time.Minute, 3 * time.Hour} {
		givenUp = append(givenUp, shared.File(s, lab.Client(name)))
		givenUp[len(givenUp)-1].Age(s, age)
	}
	own := s.startKubelet(port, name).CSR(s, 1)

	// approve waits for the kubelet's answers, and says so.
	stdout, stderr := s.finish(0,
		lab.AsShipped(shared.Command("approve", name, "--domain", s.net.Name+"_a", "--network", s.net.Name)))
	s.command(0, "approve", name, "--forget")
	lab.Contains(s, stderr, "Waiting: the kubelet of domain")
	lab.Contains(s, stdout, "Approved the client CSR "+own.Name, "pending as Abandoned")
	for _, csr := range givenUp {
		csr.IsUndecided(s)
	}
}

func TestAKubeletThatComesBackWithExpiredCertificates(t *testing.T) {
	s := parallelScene(t)
	both, bothPort, bothName := s.waitingGuest("both", 2)
	client, clientPort, clientName := s.waitingGuest("client", 3)
	shared.SilentNode(s, bothName, both, s.net.IP(2))
	shared.SilentNode(s, clientName, client, s.net.IP(3))
	kubelets := []*standin.Kubelet{s.startKubelet(bothPort, bothName), s.startKubelet(clientPort, clientName)}
	kubelets[1].Show(fixture.CA(shared.CA(s)).Issue(clientName))
	s.runAsShipped()
	for _, k := range kubelets {
		s.approved(k.CSR(s, 1), "its node has gone silent", "its kubelet answers")
	}
}

func TestNoCSRPassesForAGuestWhoseKubeletIsNotAsking(t *testing.T) {
	s := parallelScene(t)
	shows := func(port *lab.Port, cert tls.Certificate) {
		port.ServeTLS(s, lab.KubeletPort, &tls.Config{Certificates: []tls.Certificate{cert}})
	}
	_, _, helper := s.waitingGuest("helper", 2)
	_, port, bootstrap := s.waitingGuest("bootstrap", 3)
	shows(port, fixture.SelfSigned(bootstrap))
	_, port, foreign := s.waitingGuest("foreign", 4)
	shows(port, fixture.NewCA("another cluster").Issue(foreign))
	_, port, walled := s.waitingGuest("walled", 5)
	port.Shell(s, "iptables -A INPUT -p tcp --dport 10250 -j DROP")
	walledKubelet := s.startKubelet(port, walled)
	// The thief has a real kubelet, at the address of a guest that is still installing.
	_, installing := s.reserved("installing", 6)
	thief := s.startKubelet(s.net.Stranger(s, shared.NewMAC()).Add(s, s.net.IP(6)), installing)

	csrs := map[string]lab.Object{
		"the port is closed":                  shared.File(s, lab.Client(helper)),
		"only the bootstrap machine":          shared.File(s, lab.Client(bootstrap)),
		"not a valid one of this cluster":     shared.File(s, lab.Client(foreign)),
		"the port is silent":                  walledKubelet.CSR(s, 1),
		"which is no running domain's MAC on": thief.CSR(s, 1),
	}
	s.runAsShipped()
	for why, csr := range csrs {
		s.daemon.Leaves(s, csr, "NoKubelet", why)
	}
	status, _ := s.finish(0,
		lab.AsShipped(shared.Command("status", "--network", s.net.Name, "--only", s.net.Name+"_walled")))
	lab.Contains(s, strings.Join(strings.Fields(status), " "), "NoKubelet", "--require-kubelet=false")

	// No time limit lets one pass, and after a minute it is worth a warning.
	csrs["the port is closed"].Age(s, 2*time.Minute)
	s.pending(csrs["the port is closed"], "NoKubelet")
	for _, csr := range csrs {
		csr.IsUndecided(s)
	}
	s.daemon.Stop(s)

	s.runAsShipped("--require-kubelet=false", "--only", s.net.Name+"_walled")
	s.approved(walledKubelet.CSR(s, 1))
}

func TestAThiefWhoAsksAgainAfterTheDenial(t *testing.T) {
	s := parallelScene(t)
	_, port, name := s.waitingGuest("a", 2)
	first, own := shared.File(s, lab.Client(name)), s.startKubelet(port, name)
	s.runAsShipped("--dry-run")
	s.daemon.Leaves(s, first, "AskAgain", "would deny")
	s.daemon.Stop(s)
	own.CSR(s, 1).IsUndecided(s)

	audit := t.TempDir() + "/audit.jsonl"
	s.runAsShipped("--audit-log", audit)
	for _, csr := range []lab.Object{first, own.CSR(s, 1)} {
		s.hasEvent(csr, "AskAgain")
		lab.Contains(s, csr.Field(s, "status", "conditions"), `"reason":"AskAgain"`, `"type":"Denied"`)
	}
	s.daemon.Leaves(s, own.CSR(s, 2), "Settling", "60 s to ask again")
	s.daemon.Stop(s)
	var events []string
	for _, d := range lab.Decisions(s, audit) {
		if d.CSR == first.Name && d.Reason == "AskAgain" {
			events = append(events, d.Event)
		}
	}
	lab.Equal(s, strings.Join(events, " "), "denying denied")

	// A daemon that has just started knows of the denial from the cluster.
	second := shared.File(s, lab.Client(name))
	s.runAsShipped()
	for _, csr := range []lab.Object{second, own.CSR(s, 2)} {
		s.pending(csr, "Contested", "somebody else has the bootstrap credential")
	}
	doctor, _ := shared.Command("doctor", "--network", s.net.Name).Output()
	lab.Contains(s, strings.Join(strings.Fields(string(doctor)), " "), "once, since more than one key asked")
}

func TestAThiefWhoAsksBetweenTheCertificateAndTheNode(t *testing.T) {
	s := parallelScene(t)
	guest, port, name := s.waitingGuest("a", 2)
	s.runAsShipped()
	own := s.admits(port, name)
	thief := s.refuses(lab.Client(name), "Contested", own.CSR(s, 1).Name+" was approved", "bootstrap credential")
	own.Join(s, guest.UUID, s.net.IP(2))
	s.pending(thief, "Superseded")
}

func TestAPrintersLease(t *testing.T) {
	s := lanScene(t)
	leases, _ := serveDnsmasq(s, s.net.Metal())
	printer, name := s.net.Metal(), s.name("printer")
	s.net.Stranger(s, printer.MAC).Add(s, printer.DHCP(s, name))
	s.daemon = shared.RunAsShipped(s, nil, append(sourceFlags(leases, nil), leaveOthersObjects)...)
	csr := s.refuses(lab.Client(name), "NoKubelet", "has only a lease")
	s.net.Join(s, s.net.IP(6))
	s.daemon.Leaves(s, csr, "NoKubelet", "the port is closed")
}

func TestDoctorSaysWhatElseAdmitsNodes(t *testing.T) {
	s := &scene{T: t, net: shared.Main}
	shared.Create(s, "kind: Namespace\nmetadata: {name: openshift-cluster-machine-approver}")
	// Its subject is nobody that the other tests bootstrap as.
	shared.Create(s, `
kind: ClusterRoleBinding
metadata: {name: "kubeadm:node-autoapprove-bootstrap"}
roleRef: {kind: ClusterRole, name: "system:certificates.k8s.io:certificatesigningrequests:nodeclient"}
subjects: [{kind: Group, name: joiners}]`)
	t.Cleanup(shared.Object("ConfigMap", "openshift-cluster-machine-approver", "machine-approver-config").Delete)
	admin := lab.WriteKubeconfig(s, t.TempDir()+"/admin", lab.APIURL, shared.AdminAccess().BearerToken)

	found := s.doctor(0)
	for _, approver := range []string{"kubeadm:node-autoapprove-bootstrap", "OpenShift's own approver admits"} {
		turnOff := exec.Command("sh", "-c", found.find("cluster approver ok", approver).Command)
		turnOff.Env = append(turnOff.Environ(), "KUBECONFIG="+admin)
		s.finish(0, turnOff)
	}
	s.doctor(0).has("cluster approver ok", "neither the controller manager nor").hides("nodeClientCert")
}
