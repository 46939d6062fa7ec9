package e2e

import (
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/test/fixture"
	"github.com/nodevouch/nodevouch/test/lab"
)

func showing(cert tls.Certificate) *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{cert}}
}

func inTLS12(config *tls.Config) *tls.Config {
	config.MaxVersion = tls.VersionTLS12
	return config
}

// verify returns each node's proof, message, warning and fix as one text.
func (s *scene) verify(wantStatus int, args ...string) map[string]string {
	s.Helper()
	stdout, _ := s.command(wantStatus, append([]string{"verify", "--network", s.net.Name, "-o", "json"}, args...)...)
	var v snapshot.Verification
	lab.Must(s, json.Unmarshal([]byte(stdout), &v))
	return lo.SliceToMap(v.Nodes, func(n snapshot.Verified) (string, string) {
		return n.Name, fmt.Sprintf("[%s] %s %s %s", n.Proof, n.Message, n.Warning, n.Fix)
	})
}

func (s *scene) forgetNeighbours() { lab.IP(s, "neighbour", "flush", "dev", s.net.Bridge) }

func ready(t lab.T, node lab.Object) lab.Object {
	node.PatchStatus(t, "kubelet", `{conditions: [{type: Ready, status: "True"}]}`)
	return node
}

// Each node differs from a genuine one in one thing.
func TestWhatProvesANode(t *testing.T) {
	s := parallelScene(t)
	ca, want := fixture.CA(shared.CA(s)), map[string][]string{}
	type guest struct {
		*lab.Port
		node          lab.Object
		name, ip, mac string
	}
	add := func(base string, message ...string) guest {
		name, ip := s.name(base), s.net.IP6(20+len(want))
		want[name] = message
		domain := s.net.Run(s, name).Reserve(s, "", ip)
		return guest{domain.Static(s, ip), shared.Node(s, name, domain.UUID, ip), name, ip, domain.MAC}
	}
	serve := func(g guest, config *tls.Config) *lab.Visits { return g.ServeTLS(s, lab.KubeletPort, config) }
	keyless := func(name string) *tls.Config {
		cert := ca.Issue(name)
		cert.PrivateKey = fixture.NewKey()
		return showing(cert)
	}

	genuine := add("genuine", "[proven]", "from domain "+s.name("genuine")+", on its own port")
	visits := serve(genuine, showing(ca.Issue(genuine.name)))
	lab.IP(s, "neighbour", "replace", genuine.ip, "lladdr", genuine.mac, "dev", s.net.Bridge, "nud", "stale")
	g := add("own-port", "[proven]", ":11250")
	g.node.PatchStatus(s, "kubelet", "{daemonEndpoints: {kubeletEndpoint: {Port: 11250}}}")
	visits12 := g.ServeTLS(s, 11250, inTLS12(showing(ca.Issue(g.name))))

	g = add("keyless", "[unproven]", "but not that it has the key")
	serve(g, keyless(g.name))
	g = add("keyless12", "[unproven]", "but not that it has the key")
	serve(g, inTLS12(keyless(g.name)))
	g = add("anothers", "[contradicted]", "another node, "+genuine.name, "kubectl cordon "+s.name("anothers"))
	serve(g, showing(ca.Issue(genuine.name)))
	expired := add("expired", "[unproven]", "expired at")
	serve(expired, showing(ca.Issue(expired.name, fixture.Expired)))
	g = add("self-signed", "[unproven]", "no fault", "serverTLSBootstrap")
	serve(g, showing(fixture.SelfSigned(g.name)))
	add("hangs", "[unproven]", "the handshake hangs").Listen(s, lab.KubeletPort)
	serve(add("unsigned", "[unproven]", "until its serving CSR is signed"), &tls.Config{GetCertificate: noCertificateYet})

	// In mid-handshake, its MAC is on another port for a moment.
	decoyPort := s.net.Stranger(s, shared.NewMAC()).Add(s, s.net.IP(3))
	moves := add("moves", "[unproven]", "moved on the bridge")
	serve(moves, &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		const script = `for port in "$1" "$2"; do bridge fdb replace "$0" dev "$port" master dynamic; done`
		return new(ca.Issue(moves.name)), exec.Command("sh", "-ec", script, moves.mac, decoyPort.Name, moves.Name).Run()
	}})

	g = add("aims", "[unproven]", "the port is closed")
	decoy := decoyPort.ServeTLS(s, lab.KubeletPort, showing(ca.Issue(g.name)))
	shared.Node(s, s.name("hostless"), lab.NewUUID(), s.net.IP(3))
	want[s.name("hostless")] = []string{"[unproven]", "no host is known"}
	g.node.PatchStatus(s, "kubelet", fmt.Sprintf("{addresses: [{type: InternalIP, address: %s}]}", s.net.IP(3)))

	metal, mac := s.name("metal"), shared.NewMAC()
	want[metal] = []string{"[unproven]", "this node's key answers", "handshake alone", "physical machine"}
	s.net.Stranger(s, mac).Add(s, s.net.IP(4)).ServeTLS(s, lab.KubeletPort, showing(ca.Issue(metal)))
	shared.Node(s, metal, lab.NewUUID(), s.net.IP(4))

	got := s.verify(1, "--host", mac+"="+metal+","+s.net.IP(4))
	for name, parts := range want {
		lab.Contains(s, name+" "+got[name], parts...)
	}
	lab.Equal(s, fmt.Sprint(decoy.Connections.Load(), visits.Extras.Load(), visits12.Extras.Load()), "0 0 0")

	before := visits.Connections.Load()
	lab.Contains(s, s.verify(0, genuine.name, "--probe=false")[genuine.name], "[unproven]", "--probe=false")
	lab.Equal(s, fmt.Sprint(visits.Connections.Load()), fmt.Sprint(before))
	lab.Contains(s, s.printed(1, "verify", genuine.name, "ghost"), "1 of 2 nodes proven", "no Node has that name")

	for _, joined := range []guest{genuine, expired} {
		// A new Node would be given time to file a serving CSR.
		joined.node.Age(s, time.Hour)
		shared.Heartbeat(s, ready(s, joined.node).Name)
	}
	lab.Contains(s, s.printed(0, "wait", "--proven", "--node", genuine.name, "--timeout", "1m"), "joined and proven")
	lab.Contains(s, s.printed(1, "wait", "--proven", "--node", expired.name, "--timeout", "0"), "it is unproven")
}

func TestTheftOfAWaitingGuestsName(t *testing.T) {
	s := parallelScene(t)
	victim, name := s.reserved("victim", 2)
	ip, report := s.net.IP(2), t.TempDir()
	guest, thief := victim.Static(s, ip), s.net.Stranger(s, shared.NewMAC()).Add(s, s.net.IP(3))
	s.run("--report-dir", report, "--listen", "127.0.0.1:0")
	_, url, _ := strings.Cut(s.logs("serving metrics").Msg, " at ")

	s.approves(lab.Client(name))
	node := ready(s, shared.LiveNode(s, name, victim.UUID, ip))
	request := lab.Serving(name, name, ip)
	request.Key = fixture.NewKey()
	serving := shared.File(s, request)
	s.approved(serving)
	stolen := tls.Certificate{Certificate: [][]byte{serving.Issued(s)}, PrivateKey: request.Key}
	thief.ServeTLS(s, lab.KubeletPort, showing(stolen))
	serving.Delete()

	asking := s.refuses(lab.Client(name), "NodeAlive")
	s.logs("Another machine may have taken the name")
	lab.Contains(s, s.verify(0, name)[name], "[unproven]", "the port is closed", asking.Name, "may have taken the name")
	asking.Delete()

	guest.Remove(s, ip)
	thief.Add(s, ip)
	s.forgetNeighbours()
	node.PatchStatus(s, "kubelet", "{nodeInfo: {bootID: second}}")
	s.logs("contradicted: this node's key answers at " + ip)
	lab.Eventually(s, "an Event on the Node", func() bool {
		return slices.ContainsFunc(node.Events(s), func(e corev1.Event) bool {
			return e.Reason == "NodeContradicted" && strings.Contains(e.Message, thief.Name)
		})
	})
	s.serves(url+"/metrics", http.StatusOK, `nodevouch_nodes{proof="contradicted"} 1`, `nodevouch_nodes{proof="proven"} 0`)
	lab.Contains(s, s.printed(1, "status", "--check"), "1 contradicted", "kubectl cordon "+name)
	lab.Equal(s, node.Field(s, "spec", "unschedulable"), "null")

	// The guest's MAC is no help to the thief.
	lab.IP(s, "-n", thief.Name, "link", "set", "eth0", "address", victim.MAC)
	lab.IP(s, "link", "set", guest.Name, "down")
	s.forgetNeighbours()
	lab.Contains(s, s.verify(1, victim.Name)[name], "[contradicted]", "but not from its port")

	// The report outlives the lab.
	victim.Stop(s)
	s.serves(url+"/metrics", http.StatusOK, `nodevouch_nodes{proof="contradicted"} 0`)
	s.daemon.Stop(s)
	for _, file := range []string{"summary.txt", "summary.html", "junit_nodevouch.xml"} {
		lab.Contains(s, textOf(filepath.Join(report, file)), "the machine that it claims to be", "contradicted", thief.Name)
	}
	lab.Contains(s, s.printed(0, "explain", name, "--from", report), "contradicted", thief.Name)
	if proofs := s.daemon.Lines(func(l lab.Line) bool { return strings.HasPrefix(l.Msg, "proven") }); len(proofs) > 0 {
		s.Errorf("the thief was %s", proofs[0].Msg)
	}
}

func TestWhichCAIsTrusted(t *testing.T) {
	s := parallelScene(t)
	cluster, openShift := shared.Management(s), fixture.NewCA("kube-csr-signer")
	join := func(base string, host int, ca fixture.CA) string {
		domain, name := s.reserved(base, host)
		domain.Static(s, s.net.IP(host)).ServeTLS(s, lab.KubeletPort, showing(ca.Issue(name)))
		cluster.Node(s, name, domain.UUID, s.net.IP(host))
		return name
	}
	plain, special := join("plain", 2, fixture.CA(cluster.CA(s))), join("special", 3, openShift)
	got := s.verify(0, "--kubeconfig", cluster.Kubeconfig)
	lab.Contains(s, got[plain], "[proven]")
	lab.Contains(s, got[special], "[unproven]", "kube-csr-signer")

	cluster.Create(s, `
kind: Namespace
metadata: {name: openshift-config-managed}
---
kind: ConfigMap
metadata: {namespace: openshift-config-managed, name: csr-controller-ca}
data: {ca-bundle.crt: %q}`, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: openShift.Leaf.Raw}))
	got = s.verify(0, "--kubeconfig", cluster.Kubeconfig)
	lab.Contains(s, got[plain], "[unproven]", "no valid CA")
	lab.Contains(s, got[special], "[proven]")
}

func TestRolesThatCannotReadTheCA(t *testing.T) {
	s := parallelScene(t)
	roles := textOf("testdata/rbac-first-release.yaml")
	kubeconfig := s.account(strings.ReplaceAll(roles, "name: nodevouch", "name: "+s.name("first")))
	domain, name := s.reserved("worker", 2)
	domain.Static(s, s.net.IP(2)).ServeTLS(s, lab.KubeletPort, showing(fixture.CA(shared.CA(s)).Issue(name)))
	shared.LiveNode(s, name, domain.UUID, s.net.IP(2))
	s.run("--kubeconfig", kubeconfig)
	s.logs("no node can be proven")
	s.approves(lab.Serving(name, s.net.IP(2)))
	lab.Contains(s, s.verify(0, name, "--kubeconfig", kubeconfig)[name], "[unproven]", "may not read the CA", "doctor")
}
