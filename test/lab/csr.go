package lab

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"fmt"
	"net"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

const csrKind = "CertificateSigningRequest"

// Request is a CSR to file. Client and Serving give what a kubelet would file.
type Request struct {
	// Name is the CSR's. Without one, each cluster counts from csr-1.
	Name         string
	Signer       string
	Node         string
	Organization string
	Usages       []certificatesv1.KeyUsage
	// SANs are DNS names and IP addresses.
	SANs []string
	// Token files the CSR. Without one, the administrator files it as User.
	Token string
	User  string
	// Key is a new one unless it is set.
	Key *ecdsa.PrivateKey
	// PEM, if set, is another's request, which is filed as it is.
	PEM string
}

// OpenShiftToken returns the credential that OpenShift's nodes bootstrap with.
func (l *Lab) OpenShiftToken(t T) string {
	t.Helper()
	return l.Token(t, "openshift-machine-config-operator", "node-bootstrapper")
}

// Client is a kubelet's first CSR, filed with a bootstrap token.
func Client(node string) Request {
	return Request{
		Signer: certificatesv1.KubeAPIServerClientKubeletSignerName, Node: node, Token: KubeadmToken,
		Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
	}
}

// Serving is a kubelet's CSR for its serving certificate.
func Serving(node string, sans ...string) Request {
	return Request{
		Signer: certificatesv1.KubeletServingSignerName, Node: node, User: "system:node:" + node, SANs: sans,
		Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageServerAuth},
	}
}

// Named returns the request with a name for its CSR.
func (r Request) Named(name string) Request {
	r.Name = name
	return r
}

// File files a CSR that lasts until the test ends. It has the usages that a kubelet of
// the cluster's version sends, since older signers insist on key encipherment.
func (c *Cluster) File(t T, r Request) Object {
	t.Helper()
	if c.minor < 27 && !slices.Contains(r.Usages, certificatesv1.UsageKeyEncipherment) {
		r.Usages = append(slices.Clone(r.Usages), certificatesv1.UsageKeyEncipherment)
	}
	template := &x509.CertificateRequest{
		Subject: pkix.Name{
			CommonName: "system:node:" + r.Node, Organization: []string{cmp.Or(r.Organization, "system:nodes")},
		},
	}
	for _, san := range r.SANs {
		if ip := net.ParseIP(san); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, san)
		}
	}
	der, err := x509.CreateCertificateRequest(rand.Reader, template, cmp.Or(r.Key, newKey(t)))
	check(t, err)
	o := c.Object(csrKind, "", cmp.Or(r.Name, fmt.Sprintf("csr-%d", c.filed.Add(1))))
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&certificatesv1.CertificateSigningRequest{
		TypeMeta:   metav1.TypeMeta{APIVersion: certificatesv1.SchemeGroupVersion.String(), Kind: csrKind},
		ObjectMeta: metav1.ObjectMeta{Name: o.Name, Labels: map[string]string{"filed-by": "lab"}},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			SignerName: r.Signer, Usages: r.Usages, Request: []byte(cmp.Or(r.PEM, encodePEM("CERTIFICATE REQUEST", der))),
		},
	})
	check(t, err)

	config := rest.CopyConfig(c.admin)
	switch {
	case r.Token != "":
		config.BearerToken = r.Token
	case r.User == "system:node:"+r.Node:
		config.Impersonate = rest.ImpersonationConfig{UserName: r.User, Groups: []string{"system:nodes"}}
	default:
		// Since 1.31, admission stops a real node from asking in another's name.
		config.Impersonate = rest.ImpersonationConfig{UserName: r.User, Groups: []string{"system:masters"}}
	}
	client, err := dynamic.NewForConfig(config)
	check(t, err)
	_, err = client.Resource(resourceOf(csrKind)).
		Create(context.Background(), &unstructured.Unstructured{Object: fields}, metav1.CreateOptions{})
	check(t, err)
	t.Cleanup(o.Delete)
	return o
}

// Request returns the PEM that a CSR holds.
func (o Object) Request(t T) string {
	t.Helper()
	var text []byte
	check(t, json.Unmarshal([]byte(o.Field(t, "spec", "request")), &text))
	return string(text)
}

// Approval returns a CSR's Approved condition, which is zero if it has none.
func (o Object) Approval(t T) certificatesv1.CertificateSigningRequestCondition {
	t.Helper()
	var conditions []certificatesv1.CertificateSigningRequestCondition
	check(t, json.Unmarshal([]byte(o.Field(t, "status", "conditions")), &conditions))
	for _, c := range conditions {
		if c.Type == certificatesv1.CertificateApproved {
			return c
		}
	}
	return certificatesv1.CertificateSigningRequestCondition{}
}

// EveryCSR lists the cluster's CSRs.
func (c *Cluster) EveryCSR(t T) []certificatesv1.CertificateSigningRequest {
	t.Helper()
	return all[certificatesv1.CertificateSigningRequest](t, c, csrKind)
}

// DeleteUnchanged deletes a CSR only if nothing has been written to it since it was listed.
func (c *Cluster) DeleteUnchanged(csr certificatesv1.CertificateSigningRequest) {
	_ = c.resource(csrKind, "").
		Delete(context.Background(), csr.Name, *metav1.NewRVDeletionPrecondition(csr.ResourceVersion))
}

// Deny denies a CSR, as a person or another approver would.
func (o Object) Deny(t T) {
	t.Helper()
	o.patch(t, "lab", `status: {conditions: [{type: Denied, status: "True", reason: ByHand}]}`, "approval")
}
