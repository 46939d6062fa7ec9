package cluster

import (
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/samber/lo"
	certificatesv1 "k8s.io/api/certificates/v1"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/test/fixture"
)

func servingCSR(name, user, san string) *certificatesv1.CertificateSigningRequest {
	der := lo.Must(x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{
		Subject: pkix.Name{CommonName: "system:node:a", Organization: []string{"system:nodes"}}, DNSNames: []string{san},
	}, fixture.NewKey()))
	csr := &certificatesv1.CertificateSigningRequest{Spec: certificatesv1.CertificateSigningRequestSpec{
		SignerName: certificatesv1.KubeletServingSignerName, Username: user, Groups: []string{"system:nodes"},
		Usages:  []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageServerAuth},
		Request: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}),
	}}
	csr.Name = name
	return csr
}

func TestAnOversizedCSRIsClippedAndMalformed(t *testing.T) {
	long := strings.Repeat("a", 700_000)
	for want, csr := range map[string]*certificatesv1.CertificateSigningRequest{
		"its name is longer":             servingCSR(long, "system:node:a", "a"),
		"its requester's name is longer": servingCSR("csr", "system:node:a"+long, "a"),
		"its request is larger":          servingCSR("csr", "system:node:a", long),
	} {
		got, ours := convertCSR(csr)
		request := got.pending.Request
		verdict := approver.Judge(request, approver.Evidence{}, approver.Policy{})
		if !ours || verdict.Reason != approver.Malformed || !strings.Contains(verdict.Message(), want) {
			t.Errorf("got %.200q, want %q", verdict.Message(), want)
		}
		if size := len(fmt.Sprint(got.pending.Name, request.Requester(), request.SANs(), verdict.Message())); size > 2000 {
			t.Errorf("%s, and it gives %d bytes", want, size)
		}
		if err := (&Connection{}).Approve(t.Context(), got.pending, ""); err == nil {
			t.Errorf("%s, and it can be approved", want)
		}

		csr.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{
			{Type: certificatesv1.CertificateDenied, Reason: long, Message: long},
		}
		if got, _ := convertCSR(csr); len(fmt.Sprint(got.decided)) > 2000 {
			t.Errorf("%s, and once denied it gives %d bytes", want, len(fmt.Sprint(got.decided)))
		}
	}
}

// Not every API server checks the usages.
func TestLongUsagesAreClipped(t *testing.T) {
	csr := servingCSR("csr", "system:node:a", "a")
	csr.Spec.Usages = append(csr.Spec.Usages, certificatesv1.KeyUsage(strings.Repeat("z", 700_000)))
	got, _ := convertCSR(csr)
	message := approver.Judge(got.pending.Request, approver.Evidence{}, approver.Policy{}).Message()
	if !strings.Contains(message, "its usages are") || len(message) > maxMessage {
		t.Errorf("got %d bytes: %.200q", len(message), message)
	}
}

func TestClippedTextsStayApart(t *testing.T) {
	long := strings.Repeat("é", maxName)
	a, b := clip(long+"a", maxName), clip(long+"b", maxName)
	if a == b || len(a) > maxName || !utf8.ValidString(a) || clip(long, len(long)) != long {
		t.Errorf("got %q and %q", a, b)
	}
}
