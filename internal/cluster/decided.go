package cluster

import (
	"crypto/x509"
	"encoding/pem"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/rbac"
)

// Outcome is what became of a CSR that was decided.
type Outcome int

// The outcomes of a CSR.
const (
	Unsigned Outcome = iota
	Signed
	// SignerFailed is approved, but refused by the signer.
	SignerFailed
	Denied
)

const nodePrefix = "system:node:"

// Decided is a CSR for a kubelet's certificate that is no longer pending. It shows
// how far a node has come.
type Decided struct {
	Name string
	Kind approver.Kind
	// Joining is false for a node's renewal of its client certificate, and for a
	// serving CSR that another filed in its name.
	Joining bool
	// Node is empty if the request has no valid name.
	Node        string
	Outcome     Outcome
	Created, At time.Time
	// By is the field manager that wrote the condition. That chose Reason and Message.
	By, Reason, Message string
	// CertificateEnd is when the certificate that it was issued ends, or zero.
	CertificateEnd time.Time
	// Addrs are the addresses that a denied CSR asked for.
	Addrs []netip.Addr
}

// Decisions returns the decided CSRs that the cluster still has, from the cache.
func (c *Connection) Decisions() []Decided {
	all, _ := c.csrs.list()
	var decided []Decided
	for _, csr := range all {
		if csr.pending == nil {
			decided = append(decided, csr.decided)
		}
	}
	return decided
}

var outcomes = map[certificatesv1.RequestConditionType]Outcome{
	certificatesv1.CertificateApproved: Unsigned,
	certificatesv1.CertificateFailed:   SignerFailed,
	certificatesv1.CertificateDenied:   Denied,
}

func isDecision(c certificatesv1.CertificateSigningRequestCondition) bool {
	_, decides := outcomes[c.Type]
	return decides
}

func convertDecided(csr *certificatesv1.CertificateSigningRequest) (Decided, bool) {
	if !slices.Contains(rbac.KubeletSigners, csr.Spec.SignerName) ||
		!slices.ContainsFunc(csr.Status.Conditions, isDecision) {
		return Decided{}, false
	}
	d := Decided{Name: clip(csr.Name, maxName), Kind: approver.Client, Created: csr.CreationTimestamp.Time}
	if csr.Spec.SignerName == certificatesv1.KubeletServingSignerName {
		d.Kind = approver.Serving
	}
	// A node asks for its own certificates, so a backlog of them is not parsed again.
	node, byNode := strings.CutPrefix(csr.Spec.Username, nodePrefix)
	if !byNode {
		name, isNode := strings.CutPrefix(parseRequest(csr.Spec.Request).Subject.CommonName, nodePrefix)
		node = lo.Ternary(isNode, name, "")
	}
	if inventory.CanonicalName(node) == node {
		d.Node = node
	}
	d.Joining = d.Node != "" && byNode == (d.Kind == approver.Serving)
	for _, c := range csr.Status.Conditions {
		if !isDecision(c) || outcomes[c.Type] < d.Outcome {
			continue
		}
		// Approvers leave this time to the API server. They write the other by their own clocks.
		d.Outcome, d.At = outcomes[c.Type], c.LastTransitionTime.Time
		d.Reason, d.Message = clip(c.Reason, maxName), clip(c.Message, maxMessage)
	}
	if d.Outcome == Denied {
		for _, ip := range parseRequest(csr.Spec.Request).IPAddresses {
			addr, _ := netip.AddrFromSlice(ip)
			d.Addrs = append(d.Addrs, addr.Unmap())
		}
	}
	if d.At.Before(d.Created) {
		d.At = d.Created
	}
	decides := func(e metav1.ManagedFieldsEntry) bool { return owns(e, "conditions") }
	if at := slices.IndexFunc(csr.ManagedFields, decides); at >= 0 {
		d.By = csr.ManagedFields[at].Manager
	}
	if d.Outcome == Unsigned && len(csr.Status.Certificate) > 0 {
		d.Outcome, d.CertificateEnd = Signed, certificateEnd(csr.Status.Certificate)
	}
	return d, true
}

// certificateEnd is zero for a chain whose first certificate cannot be read.
func certificateEnd(chain []byte) time.Time {
	if block, _ := pem.Decode(chain); block != nil {
		if leaf, err := x509.ParseCertificate(block.Bytes); err == nil {
			return leaf.NotAfter
		}
	}
	return time.Time{}
}

// parseRequest gives an empty request for one that cannot be read, or is too large.
func parseRequest(request []byte) *x509.CertificateRequest {
	if len(request) > maxRequest {
		return &x509.CertificateRequest{}
	}
	if block, _ := pem.Decode(request); block != nil {
		if parsed, err := x509.ParseCertificateRequest(block.Bytes); err == nil {
			return parsed
		}
	}
	return &x509.CertificateRequest{}
}
