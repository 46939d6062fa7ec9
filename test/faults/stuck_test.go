package faults

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/test/fixture"
	"github.com/nodevouch/nodevouch/test/lab"
)

// front is a load balancer before the API server, whose treatment of new connections a test can change.
type front struct {
	port   string
	handle atomic.Pointer[func(net.Conn)]
}

func newFront(t *testing.T, handle func(net.Conn)) *front {
	listener, err := net.Listen("tcp", shared.Main.IP(1)+":0")
	lab.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	f := &front{}
	_, f.port, _ = net.SplitHostPort(listener.Addr().String())
	f.handle.Store(&handle)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				(*f.handle.Load())(conn)
				_ = conn.Close()
			}()
		}
	}()
	return f
}

// showNewCertificate stands for a cluster that was installed today. The lab's own certificate is a month old.
func showNewCertificate(t *testing.T) func(net.Conn) {
	cert := fixture.CA(shared.CA(t)).Issue("api", func(c *x509.Certificate) { c.DNSNames = []string{lab.APIServerName} })
	return func(conn net.Conn) {
		_ = tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{cert}}).Handshake()
	}
}

func relayToAPIServer(conn net.Conn) {
	server, err := net.Dial("tcp", shared.Address())
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, conn)
		_ = server.Close()
	}()
	_, _ = io.Copy(conn, server)
}

// publishClusterInfo does as kubeadm does, and as if every token had expired since.
func publishClusterInfo(t *testing.T) {
	shared.Create(t, `{kind: ConfigMap, metadata: {namespace: kube-public, name: cluster-info}, data: {kubeconfig: ""}}`)
	shared.Create(t, `
kind: Role
metadata: {namespace: kube-public, name: cluster-info}
rules: [{apiGroups: [""], resources: [configmaps], resourceNames: [cluster-info], verbs: [get]}]`)
	shared.Create(t, `
kind: RoleBinding
metadata: {namespace: kube-public, name: cluster-info}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: cluster-info}
subjects: [{kind: User, name: "system:anonymous"}]`)
}

// An emulated kubelet is costly, so one guest has all the faults, and they are mended one by one.
func TestEachFaultOfARealKubeletIsNamed(t *testing.T) {
	t.Parallel()
	const name, tokenID, tokenSecret = "unlucky", "latetk", "0123456789abcdef"
	api := newFront(t, showNewCertificate(t))
	guest := shared.Guest(t, "vm_"+name, lab.Boot{
		Token: tokenID + "." + tokenSecret, Server: lab.APIServerName + ":" + api.port,
		ClockOffset: -48 * 60 * 60, Crashes: true,
	}).Reserve(t, name, shared.Main.IP(2)).Start(t)

	show := func(args ...string) string {
		out, _ := shared.Command(append(args, "--only", guest.Name)...).CombinedOutput()
		return fmt.Sprintf("$ nodevouch %s\n%s", strings.Join(args, " "), out)
	}
	// explains waits longer than the lab does, for the guest's boot and its kubelet's back-off.
	explains := func(t *testing.T, fault string, want ...string) {
		t.Helper()
		for deadline := time.Now().Add(2 * lab.Timeout); ; time.Sleep(3 * time.Second) {
			screen := show("explain", name)
			unwrapped := strings.Join(strings.Fields(screen), " ")
			if lab.ContainsAll(unwrapped, want) {
				t.Logf("== %s\n%s\n%s", fault, show("status"), screen)
				return
			}
			if time.Now().After(deadline) {
				t.Fatalf("%s: want %q in:\n%s\n%s", fault, want, screen, guest.Console())
			}
		}
	}

	explains(t, "no DNS", "Cause NameLookup", "lookup "+lab.APIServerName)
	// The firewall ends with this subtest.
	t.Run("firewall", func(firewalled *testing.T) {
		lab.FilterPort(firewalled, api.port, "REJECT")
		shared.Main.AddDNS(firewalled, shared.Main.IP(1), lab.APIServerName)
		explains(firewalled, "a firewall", "Cause KubeletCannotAsk", "connections that fail")
	})
	explains(t, "a clock that is two days behind", "Cause Clock", "its clock is behind")

	api.handle.Store(new(relayToAPIServer))
	explains(t, "a bad token", "Cause KubeletCannotAsk", "refuses its credential")
	publishClusterInfo(t)
	explains(t, "a bad token on kubeadm", "Cause KubeletCannotAsk", "no valid bootstrap token")

	shared.Create(t, `
kind: Secret
metadata: {namespace: kube-system, name: bootstrap-token-%s}
type: bootstrap.kubernetes.io/token
stringData: {token-id: %[1]s, token-secret: %s, usage-bootstrap-authentication: "true"}`, tokenID, tokenSecret)
	explains(t, "no fault but that nobody approves", "asked for its client certificate", "passes every check")
	// The certificate comes over the connection that is open. Registering takes a new one, and must not outrun the crash.
	api.handle.Store(new(func(net.Conn) {}))
	shared.Run(t, nil, "--only", guest.Name)
	explains(t, "a crash after the certificate", "Cause NeverRegistered", "the kubelet is broken")
}
