package snapshottest

import (
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"

	"github.com/nodevouch/nodevouch/approver"
)

// newRequest makes a serving request if there are SANs.
func newRequest(node string, created time.Time, sans []string) approver.Request {
	template := &x509.CertificateRequest{
		Subject: pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}},
	}
	csr := approver.CSR{
		Signer: "kubernetes.io/kube-apiserver-client-kubelet", Usages: []string{"digital signature", "client auth"},
		Username: "system:bootstrap:abcdef", Groups: []string{"system:bootstrappers"}, Created: created,
	}
	for _, san := range sans {
		csr.Signer, csr.Usages[1] = "kubernetes.io/kubelet-serving", "server auth"
		csr.Username, csr.Groups = "system:node:"+node, []string{"system:nodes"}
		if ip := net.ParseIP(san); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, san)
		}
	}
	der, err := x509.CreateCertificateRequest(nil, template, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	if err != nil {
		panic(err)
	}
	csr.PEM = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
	request, _ := approver.Parse(csr)
	return request
}
