package lab

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
)

const (
	// apiAddress is the main network's gateway, as with a load balancer on the hypervisor.
	apiAddress = "192.0.2.1"
	// APIURL is how guests and nodevouch reach the API server.
	APIURL = "https://" + apiAddress + ":6443"
	// LoopbackAPIURL reaches it by an address that no libvirt network holds.
	LoopbackAPIURL = "https://127.0.0.1:6443"
	// ServiceAddress is the API server's address inside the cluster.
	ServiceAddress = "192.0.2.129"
	// APIServerName is in the API server's certificate, and resolves to nothing.
	APIServerName = "control-plane-endpoint"
	etcdURL       = "http://127.0.0.1:2379"

	// KubeadmToken is a bootstrap token, as `kubeadm join` uses.
	KubeadmToken = "labtok.0123456789abcdef"
)

func (l *Lab) startControlPlane(t T) {
	t.Helper()
	WritePKI(t, pkiFile(""))
	l.Etcd = launch(t, answers(http.DefaultClient, etcdURL+"/health"), "etcd", "--data-dir", filepath.Join(dir, "etcd"),
		"--listen-client-urls", etcdURL, "--advertise-client-urls", etcdURL, "--listen-peer-urls", "http://127.0.0.1:2380")
	l.Etcd.await(t)
	l.pki, l.etcdPrefix = pkiFile(""), "/registry"
	l.launchAPIServer(t, 6443)
}

// Management starts a second cluster, with no nodes, until the test ends.
func (l *Lab) Management(t T) *Cluster {
	t.Helper()
	return startCluster(t, l.newPort(), pkiFile(""))
}

// Reinstall ends a cluster that Management started, and starts an empty one at
// its address, with another CA.
func (c *Cluster) Reinstall(t T) *Cluster {
	t.Helper()
	c.APIServer.stop()
	pki := filepath.Join(dir, "pki-"+NewUUID())
	WritePKI(t, pki)
	return startCluster(t, int(netip.MustParseAddrPort(c.Address()).Port()), pki)
}

func startCluster(t T, port int, pki string) *Cluster {
	t.Helper()
	c := &Cluster{pki: pki, etcdPrefix: "/cluster-" + NewUUID()}
	c.launchAPIServer(t, port)
	t.Cleanup(c.APIServer.stop)
	c.setUp(t, c.admin.Host)
	return c
}

// Address is the API server's host and port on the loopback interface.
func (c *Cluster) Address() string { return strings.TrimPrefix(c.admin.Host, "https://") }

func answers(client *http.Client, url string) func() bool {
	return func() bool {
		response, err := client.Get(url)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}
}

func (c *Cluster) launchAPIServer(t T, port int) {
	t.Helper()
	_, err := fmt.Sscanf(run(t, "kube-apiserver", "--version"), "Kubernetes v1.%d", &c.minor)
	check(t, err)
	pkiFile := func(name string) string { return filepath.Join(c.pki, name) }
	c.admin = &rest.Config{
		Host: fmt.Sprint("https://127.0.0.1:", port), BearerToken: rand.Text(),
		TLSClientConfig: rest.TLSClientConfig{CAFile: pkiFile("cacert.pem")},
		QPS:             -1, WarningHandler: rest.NoWarnings{},
	}
	client, err := rest.HTTPClientFor(c.admin)
	check(t, err)
	c.APIServer = launch(t, answers(client, c.admin.Host+"/readyz"), "kube-apiserver",
		"--secure-port", fmt.Sprint(port), "--etcd-servers", cmp.Or(c.ownEtcd, etcdURL),
		"--etcd-prefix", c.etcdPrefix,
		"--storage-media-type", cmp.Or(c.storage, runtime.ContentTypeJSON),
		"--advertise-address", apiAddress, "--endpoint-reconciler-type", "none", "--service-cluster-ip-range",
		"192.0.2.128/25",
		"--tls-cert-file", pkiFile("servercert.pem"), "--tls-private-key-file", pkiFile("serverkey.pem"),
		"--client-ca-file", pkiFile("cacert.pem"),
		"--service-account-issuer", APIURL,
		"--service-account-key-file", pkiFile("serverkey.pem"), "--service-account-signing-key-file",
		pkiFile("serverkey.pem"),
		"--token-auth-file",
		WriteFile(t, pkiFile(fmt.Sprint("tokens", port)), c.admin.BearerToken+",admin,admin,system:masters\n"),
		"--enable-bootstrap-token-auth", "--authorization-mode", "Node,RBAC", "--enable-admission-plugins", "NodeRestriction")
}

func (c *Cluster) setUp(t T, url string) {
	t.Helper()
	c.APIServer.await(t)
	c.connect(t)
	Eventually(t, "the system namespaces", func() bool { return len(c.list(t, "Namespace")) >= 4 })
	c.create(t, render(t, "cluster.yaml", ""))
	c.create(t, readFile(t, filepath.Join(os.Getenv(moduleVar), "configs", "rbac.yaml")))
	c.InstallCRDs(t)
	c.Kubeconfig = c.WriteKubeconfig(t, filepath.Join(dir, "kubeconfig-"+NewUUID()), url,
		c.Token(t, "kube-system", "nodevouch"))
}

// startSigner runs no other controller, so that nothing but nodevouch approves.
func (l *Lab) startSigner(t T, flags ...string) {
	t.Helper()
	admin := WriteKubeconfig(t, filepath.Join(dir, "admin"), LoopbackAPIURL, l.admin.BearerToken)
	l.signer = launch(t, nil, append([]string{"kube-controller-manager", "--kubeconfig", admin,
		"--controllers", "csrsigning", "--leader-elect=false", "--secure-port", "0",
		"--cluster-signing-cert-file", pkiFile("cacert.pem"), "--cluster-signing-key-file", pkiFile("cakey.pem")},
		flags...)...)
}

// SignFor makes the certificates that are signed while do runs last only so long.
func (l *Lab) SignFor(t T, life time.Duration, do func()) {
	t.Helper()
	l.signer.stop()
	l.startSigner(t, "--cluster-signing-duration", life.String())
	defer l.RestartSigner(t)
	do()
}

// RestartSigner spares later tests the signer's back-off after a long outage.
func (l *Lab) RestartSigner(t T) {
	t.Helper()
	l.signer.stop()
	l.startSigner(t)
}

// customKinds are those that the lab has minimal CRDs for.
var customKinds = []string{
	"Machine", "BareMetalHost", "HardwareData", "ClusterMachine", "EgressIP", "HostSubnet", "Infrastructure",
}

// InstallCRDs installs the lab's own CRDs, or those in NODEVOUCH_TEST_CRDS.
func (c *Cluster) InstallCRDs(t T) {
	t.Helper()
	if folder := os.Getenv(crdsVar); folder == "" {
		for _, kind := range customKinds {
			c.create(t, render(t, "crd.yaml", apiOf(kind)))
		}
	} else {
		paths, _ := filepath.Glob(filepath.Join(folder, "*.yaml"))
		if len(paths) == 0 {
			t.Fatalf("%s names %s, which has no .yaml file", crdsVar, folder)
		}
		for _, path := range paths {
			c.create(t, readFile(t, path))
		}
	}
	for _, crd := range c.list(t, "CustomResourceDefinition") {
		Eventually(t, "the CRD "+crd.GetName(), func() bool {
			conditions := c.Object(crd.GetKind(), "", crd.GetName()).Field(t, "status", "conditions")
			return strings.Contains(conditions, `"status":"True","type":"Established"`)
		})
	}
}

// RemoveCRDs makes the cluster one with no Machines or BareMetalHosts, until
// InstallCRDs is called.
func (c *Cluster) RemoveCRDs(t T) {
	t.Helper()
	const kind = "CustomResourceDefinition"
	check(t, c.resource(kind, "").DeleteCollection(context.Background(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	Eventually(t, "the CRDs to go", func() bool { return len(c.list(t, kind)) == 0 })
}

// WriteKubeconfig writes a kubeconfig that trusts the lab's CA, and returns its path.
func WriteKubeconfig(t T, path, server, token string) string {
	t.Helper()
	return (&Cluster{pki: pkiFile("")}).WriteKubeconfig(t, path, server, token)
}

// WriteKubeconfig writes a kubeconfig that trusts this cluster's CA, and returns its path.
func (c *Cluster) WriteKubeconfig(t T, path, server, token string) string {
	t.Helper()
	ca := base64.StdEncoding.EncodeToString([]byte(readFile(t, filepath.Join(c.pki, "cacert.pem"))))
	return WriteFile(t, path, render(t, "kubeconfig.yaml", struct{ Server, CA, Token string }{server, ca, token}))
}
