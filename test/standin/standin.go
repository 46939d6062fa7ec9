// Package standin is a kubelet that costs no boot. It asks for its certificates with client-go's
// certificate.Manager, which is the kubelet's own code, and has a TLS port in the guest's network namespace.
package standin

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/samber/lo"
	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/certificate"
	"k8s.io/klog/v2"

	"github.com/nodevouch/nodevouch/test/lab"
)

// Kubelet is one run of a kubelet. A restart is a new one, with a new key.
type Kubelet struct {
	node    string
	cluster *lab.Cluster
	ctx     context.Context
	stop    func()
	client  certificate.Manager
	// shown is its serving certificate, or nil.
	shown atomic.Pointer[tls.Certificate]

	mu sync.Mutex
	// filed has the names of its CSRs, oldest first.
	filed []string
}

// Start opens the kubelet's port behind a bridge's port, and asks for a client certificate with a bootstrap token.
func Start(t lab.T, cluster *lab.Cluster, port *lab.Port, node string) *Kubelet {
	t.Helper()
	k := Ask(t, cluster, node)
	k.Listen(t, port)
	return k
}

// Ask is Start with the port still closed.
func Ask(t lab.T, cluster *lab.Cluster, node string) *Kubelet {
	t.Helper()
	k := &Kubelet{node: node, cluster: cluster}
	// The zero logger drops the manager's complaints of a denial.
	k.ctx, k.stop = context.WithCancel(klog.NewContext(context.Background(), klog.Logger{}))
	t.Cleanup(func() {
		k.stop()
		for _, csr := range k.CSRs() {
			csr.Delete()
		}
	})
	access := rest.AnonymousClientConfig(cluster.AdminAccess())
	access.BearerToken = lab.KubeadmToken
	k.client = k.startManager(t, access, certificate.Config{
		SignerName: certificatesv1.KubeAPIServerClientKubeletSignerName,
		Template:   k.template(), Usages: usages(certificatesv1.UsageClientAuth),
	})
	return k
}

// Listen opens the port. As a kubelet's does, it sends the alert "internal error" while it has no certificate.
func (k *Kubelet) Listen(t lab.T, port *lab.Port) {
	t.Helper()
	listener := tls.NewListener(port.Listen(t, lab.KubeletPort), &tls.Config{
		ClientAuth: tls.RequestClientCert,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			if shown := k.shown.Load(); shown != nil {
				return shown, nil
			}
			return nil, errors.New("no serving certificate available for the kubelet")
		},
	})
	cancel := k.stop
	k.stop = func() {
		cancel()
		_ = listener.Close()
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				_, _ = io.Copy(io.Discard, conn)
				_ = conn.Close()
			}()
		}
	}()
}

// Show makes the port show a certificate that the kubelet has from before.
func (k *Kubelet) Show(cert tls.Certificate) { k.shown.Store(&cert) }

// Stop closes the port and forgets the key. The CSR stays pending.
func (k *Kubelet) Stop() { k.stop() }

// CSRs returns those that it has filed so far.
func (k *Kubelet) CSRs() []lab.Object {
	k.mu.Lock()
	defer k.mu.Unlock()
	return lo.Map(k.filed, func(name string, _ int) lab.Object {
		return k.cluster.Object("CertificateSigningRequest", "", name)
	})
}

// CSR waits for the nth that it files, counting from 1.
func (k *Kubelet) CSR(t lab.T, n int) lab.Object {
	t.Helper()
	lab.Eventually(t, "the kubelet of "+k.node+" to ask", func() bool { return len(k.CSRs()) >= n })
	return k.CSRs()[n-1]
}

// AwaitCertificate waits until it has its client certificate.
func (k *Kubelet) AwaitCertificate(t lab.T) {
	t.Helper()
	lab.Eventually(t, "the client certificate of "+k.node, func() bool { return k.client.Current() != nil })
}

// Join waits for the client certificate, has the Node registered, and then asks for a serving
// certificate with the client one. It returns once the port shows that.
func (k *Kubelet) Join(t lab.T, uuid string, ips ...string) {
	t.Helper()
	k.AwaitCertificate(t)
	k.cluster.Node(t, k.node, uuid, ips...)
	k.cluster.Heartbeat(t, k.node)

	own := k.client.Current()
	key, err := x509.MarshalPKCS8PrivateKey(own.PrivateKey)
	lab.Must(t, err)
	access := rest.AnonymousClientConfig(k.cluster.AdminAccess())
	access.CertData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: own.Certificate[0]})
	access.KeyData = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
	template := k.template()
	template.DNSNames = []string{k.node}
	template.IPAddresses = lo.Map(ips, func(ip string, _ int) net.IP { return net.ParseIP(ip) })
	serving := k.startManager(t, access, certificate.Config{
		SignerName: certificatesv1.KubeletServingSignerName,
		Template:   template, Usages: usages(certificatesv1.UsageServerAuth),
	})
	lab.Eventually(t, "the serving certificate of "+k.node, func() bool { return serving.Current() != nil })
	k.shown.Store(serving.Current())
}

func (k *Kubelet) template() *x509.CertificateRequest {
	return &x509.CertificateRequest{
		Subject: pkix.Name{CommonName: "system:node:" + k.node, Organization: []string{"system:nodes"}},
	}
}

// usages has key encipherment, which older signers insist on and newer ones allow.
func usages(purpose certificatesv1.KeyUsage) []certificatesv1.KeyUsage {
	return []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageKeyEncipherment, purpose}
}

func (k *Kubelet) startManager(t lab.T, access *rest.Config, config certificate.Config) certificate.Manager {
	t.Helper()
	access.ContentType = runtime.ContentTypeJSON
	access.Wrap(func(next http.RoundTripper) http.RoundTripper { return recorder{k, next} })
	client, err := kubernetes.NewForConfig(access)
	lab.Must(t, err)
	config.ClientsetFn = func(*tls.Certificate) (kubernetes.Interface, error) { return client, nil }
	config.CertificateStore, config.Ctx = emptyStore{}, &k.ctx
	manager, err := certificate.NewManager(&config)
	lab.Must(t, err)
	manager.Start()
	return manager
}

// recorder notes the name that the API server gives each CSR, which the manager keeps to itself.
type recorder struct {
	kubelet *Kubelet
	next    http.RoundTripper
}

func (r recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.next.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusCreated {
		return response, err
	}
	body, err := io.ReadAll(response.Body)
	var created metav1.PartialObjectMetadata
	if err := errors.Join(err, response.Body.Close(), json.Unmarshal(body, &created)); err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	r.kubelet.mu.Lock()
	defer r.kubelet.mu.Unlock()
	r.kubelet.filed = append(r.kubelet.filed, created.Name)
	return response, nil
}

// emptyStore is a disk that has no certificate at the start, and is not read again.
type emptyStore struct{}

func (emptyStore) Current() (*tls.Certificate, error) {
	return nil, new(certificate.NoCertKeyError("there is no certificate yet"))
}

func (emptyStore) Update(cert, key []byte) (*tls.Certificate, error) {
	pair, err := tls.X509KeyPair(cert, key)
	return &pair, err
}
