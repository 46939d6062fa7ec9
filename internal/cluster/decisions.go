package cluster

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"

	"github.com/nodevouch/nodevouch/approver"
)

// Decision is a kubelet CSR that is no longer pending. It shows how far a node
// has come, and is evidence for no verdict.
type Decision struct {
	Name, Node string
	Kind       approver.Kind
	Created    time.Time
	// Outcome is approved, denied or failed. Reason, Message and At are its condition's.
	Outcome, Reason, Message string
	At                       time.Time
	Signed                   bool
}

// convertDecision leaves out a node's renewals of its client certificate, and
// serving CSRs that another filed in its name.
func convertDecision(csr *certificatesv1.CertificateSigningRequest) (*Decision, bool) {
	const nodePrefix = "system:node:"
	d := &Decision{Name: csr.Name, Created: csr.CreationTimestamp.Time, Outcome: "approved", Signed: len(csr.Status.Certificate) > 0}
	switch requester, byNode := strings.CutPrefix(csr.Spec.Username, nodePrefix); {
	case csr.Spec.SignerName == certificatesv1.KubeletServingSignerName && byNode:
		d.Kind, d.Node = approver.Serving, requester
	case csr.Spec.SignerName == certificatesv1.KubeAPIServerClientKubeletSignerName && !byNode:
		d.Kind, d.Node = approver.Client, strings.TrimPrefix(commonName(csr.Spec.Request), nodePrefix)
	default:
		return nil, false
	}
	for _, c := range csr.Status.Conditions {
		// A signer's failure comes after an approval, and is the last word.
		if isDecision(c) && d.Outcome != "failed" {
			d.Outcome, d.Reason, d.Message = strings.ToLower(string(c.Type)), c.Reason, c.Message
			d.At = cmp.Or(c.LastTransitionTime, c.LastUpdateTime).Time
		}
	}
	return d, true
}

func commonName(request []byte) string {
	if block, _ := pem.Decode(request); block != nil {
		if parsed, err := x509.ParseCertificateRequest(block.Bytes); err == nil {
			return parsed.Subject.CommonName
		}
	}
	return ""
}

// Decisions returns the decided kubelet CSRs that the cluster still has, from the cache.
func (s *Session) Decisions() []Decision {
	filings, _ := s.csrs.filter(func(f filing) bool { return f.decided != nil })
	decisions := make([]Decision, len(filings))
	for i, f := range filings {
		decisions[i] = *f.decided
	}
	return decisions
}
