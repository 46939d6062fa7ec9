package main

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/nodevouch/nodevouch/test/lab"
)

const csrResource = "certificatesigningrequests"

type csr = certificatesv1.CertificateSigningRequest

// newClient speaks protobuf, with no rate limit.
func newClient(config *rest.Config) (*rest.RESTClient, error) {
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(certificatesv1.AddToScheme, corev1.AddToScheme, coordinationv1.AddToScheme)
	if err := groups.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config.GroupVersion, config.APIPath, config.QPS = &certificatesv1.SchemeGroupVersion, "/apis", -1
	config.ContentType, config.NegotiatedSerializer = runtime.ContentTypeProtobuf,
		serializer.NewCodecFactory(scheme).WithoutConversion()
	// On one machine, compression only costs.
	config.DisableCompression = true
	return rest.RESTClientFor(config)
}

func (b *bench) client(config *rest.Config) *rest.RESTClient {
	client, err := newClient(config)
	b.check(err)
	return client
}

func isApproved(c *csr) bool {
	return slices.ContainsFunc(c.Status.Conditions,
		func(condition certificatesv1.CertificateSigningRequestCondition) bool {
			return condition.Type == certificatesv1.CertificateApproved
		})
}

// listCached is answered from the API server's cache, which is the fastest way.
func listCached(client *rest.RESTClient) (*certificatesv1.CertificateSigningRequestList, error) {
	list := &certificatesv1.CertificateSigningRequestList{}
	return list, client.Get().Resource(csrResource).Param("resourceVersion", "0").Do(context.Background()).Into(list)
}

// follow reports each change after a version, until ctx ends or a watch fails.
func follow(ctx context.Context, client *rest.RESTClient, version string, changed func(watch.EventType, *csr)) error {
	for ctx.Err() == nil {
		w, err := client.Get().Resource(csrResource).Param("watch", "true").Param("resourceVersion", version).Watch(ctx)
		if err != nil {
			return fmt.Errorf("watch CSRs: %w", err)
		}
		for event := range w.ResultChan() {
			c, ok := event.Object.(*csr)
			if !ok {
				w.Stop()
				return fmt.Errorf("watch CSRs: %w", apierrors.FromObject(event.Object))
			}
			version = c.ResourceVersion
			changed(event.Type, c)
		}
	}
	return ctx.Err()
}

// kubelet files one kind of CSR. Unlike the lab's File, it keeps its client and
// makes the key beforehand, so that only the request is timed.
type kubelet struct {
	*bench
	request lab.Request
	api     *rest.RESTClient
}

func (b *bench) kubelet(r lab.Request) kubelet {
	config := b.lab.AdminAccess()
	if r.Token != "" {
		config.BearerToken = r.Token
	} else {
		config.Impersonate = rest.ImpersonationConfig{UserName: r.User, Groups: []string{"system:nodes"}}
	}
	return kubelet{b, r, b.client(config)}
}

func (k kubelet) newCSR() *csr {
	template := &x509.CertificateRequest{
		Subject: pkix.Name{CommonName: "system:node:" + k.request.Node, Organization: []string{"system:nodes"}},
	}
	for _, san := range k.request.SANs {
		if ip := net.ParseIP(san); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, san)
		}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	k.check(err)
	der, err := x509.CreateCertificateRequest(rand.Reader, template, key)
	k.check(err)
	return &csr{
		ObjectMeta: metav1.ObjectMeta{Name: "csr-" + strings.ToLower(rand.Text()[:10])},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			SignerName: k.request.Signer, Usages: k.request.Usages,
			Request: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}),
		},
	}
}

func (k kubelet) file(c *csr) {
	k.check(k.api.Post().Resource(csrResource).Body(c).Do(context.Background()).Error())
}
