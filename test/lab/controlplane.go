package lab

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"net/http"
	"os"
	"path/filepath"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	etcdURL        = "http://127.0.0.1:2379"

	// KubeadmToken is a bootstrap token, as `kubeadm join` uses.
	KubeadmToken = "labtok.0123456789abcdef"
)

func (l *Lab) startControlPlane(t T) {
	t.Helper()
	WritePKI(t, pkiFile(""))
	l.admin = &rest.Config{
		Host: LoopbackAPIURL, BearerToken: rand.Text(), TLSClientConfig: rest.TLSClientConfig{CAFile: pkiFile("cacert.pem")},
		QPS: -1, WarningHandler: rest.NoWarnings{},
	}
	client, err := rest.HTTPClientFor(l.admin)
	check(t, err)
	answers := func(url string) func() bool {
		return func() bool {
			response, err := client.Get(url)
			return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
		}
	}
	launch(t, answers(etcdURL+"/health"), "etcd", "--data-dir", filepath.Join(dir, "etcd"),
		"--listen-client-urls", etcdURL, "--advertise-client-urls", etcdURL, "--listen-peer-urls", "http://127.0.0.1:2380").await(t)

	l.APIServer = launch(t, answers(LoopbackAPIURL+"/readyz"), "kube-apiserver",
		"--etcd-servers", etcdURL,
		// With JSON in etcd, a test can age an object.
		"--storage-media-type", "application/json",
		"--advertise-address", apiAddress, "--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "192.0.2.128/25",
		"--tls-cert-file", pkiFile("servercert.pem"), "--tls-private-key-file", pkiFile("serverkey.pem"), "--client-ca-file", pkiFile("cacert.pem"),
		"--service-account-issuer", APIURL,
		"--service-account-key-file", pkiFile("serverkey.pem"), "--service-account-signing-key-file", pkiFile("serverkey.pem"),
		"--token-auth-file", WriteFile(t, pkiFile("tokens.csv"), l.admin.BearerToken+",admin,admin,system:masters\n"),
		"--enable-bootstrap-token-auth", "--authorization-mode", "Node,RBAC", "--enable-admission-plugins", "NodeRestriction")
}

func (l *Lab) setUpCluster(t T) {
	t.Helper()
	l.APIServer.await(t)
	l.connect(t)
	// Only the signer runs, so nothing but nodevouch approves.
	launch(t, nil, "kube-controller-manager", "--kubeconfig", WriteKubeconfig(t, filepath.Join(dir, "admin"), LoopbackAPIURL, l.admin.BearerToken),
		"--controllers", "csrsigning", "--leader-elect=false", "--secure-port", "0",
		"--cluster-signing-cert-file", pkiFile("cacert.pem"), "--cluster-signing-key-file", pkiFile("cakey.pem"))

	Eventually(t, "the system namespaces", func() bool { return len(l.list(t, "Namespace")) >= 4 })
	l.create(t, render(t, "cluster.yaml", l))
	l.create(t, readFile(t, filepath.Join(os.Getenv(moduleVar), "configs", "rbac.yaml")))
	l.InstallCRDs(t)
	l.Kubeconfig = WriteKubeconfig(t, filepath.Join(dir, "kubeconfig"), APIURL, l.Token(t, "kube-system", "nodevouch"))
}

// InstallCRDs installs the lab's own CRDs, or those in NODEVOUCH_TEST_CRDS.
func (l *Lab) InstallCRDs(t T) {
	t.Helper()
	if folder := os.Getenv(crdsVar); folder == "" {
		l.create(t, render(t, "crds.yaml", l))
	} else {
		paths, _ := filepath.Glob(filepath.Join(folder, "*.yaml"))
		if len(paths) == 0 {
			t.Fatalf("%s names %s, which has no .yaml file", crdsVar, folder)
		}
		for _, path := range paths {
			l.create(t, readFile(t, path))
		}
	}
	for _, kind := range []string{"Machine", "BareMetalHost"} {
		Eventually(t, "the "+kind+" CRD", func() bool {
			_, err := l.resource(kind, "").List(context.Background(), metav1.ListOptions{})
			return err == nil
		})
	}
}

// RemoveCRDs makes the cluster one with no Machines or BareMetalHosts, until
// InstallCRDs is called.
func (l *Lab) RemoveCRDs(t T) {
	t.Helper()
	const kind = "CustomResourceDefinition"
	check(t, l.resource(kind, "").DeleteCollection(context.Background(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	Eventually(t, "the CRDs to go", func() bool { return len(l.list(t, kind)) == 0 })
}

// WriteKubeconfig writes a kubeconfig that trusts the lab's CA, and returns its path.
func WriteKubeconfig(t T, path, server, token string) string {
	t.Helper()
	ca := base64.StdEncoding.EncodeToString([]byte(readFile(t, pkiFile("cacert.pem"))))
	return WriteFile(t, path, render(t, "kubeconfig.yaml", struct{ Server, CA, Token string }{server, ca, token}))
}
