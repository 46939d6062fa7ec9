package proof

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// Trust is the CAs that sign kubelets' serving certificates.
type Trust struct {
	Roots *x509.CertPool
	// Now is by the cluster's clock, as the certificates' times are.
	Now time.Time
}

// holder returns the node that the cluster issued a valid serving certificate to.
// Otherwise it says what was shown, to complete "it shows ...".
func (t Trust) holder(chain []*x509.Certificate) (node, otherwise string) {
	leaf, intermediates := chain[0], x509.NewCertPool()
	for _, cert := range chain[1:] {
		intermediates.AddCert(cert)
	}
	_, err := leaf.Verify(x509.VerifyOptions{
		Roots: t.Roots, Intermediates: intermediates, CurrentTime: t.Now,
		KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny},
	})
	node, isNode := strings.CutPrefix(leaf.Subject.CommonName, "system:node:")
	isNode = isNode && node != "" && slices.Equal(leaf.Subject.Organization, []string{"system:nodes"})
	trusted := err == nil && t.Roots != nil
	switch last := chain[len(chain)-1]; {
	case trusted && !isNode:
		return "", fmt.Sprintf("a certificate of the cluster's for %.80q, which is no node", leaf.Subject.CommonName)
	// Whoever takes a name gets a client certificate with the very same subject.
	case trusted && !slices.Contains(leaf.ExtKeyUsage, x509.ExtKeyUsageServerAuth):
		return "", "a certificate of node " + node + " that is not for serving"
	case trusted:
		return node, ""
	// A kubelet that signs for itself sends a CA of its own making too.
	case bytes.Equal(last.RawIssuer, last.RawSubject) && (len(chain) == 1 || !isNode):
		return "", "a self-signed certificate. That is no fault: a kubelet asks the cluster for one only " +
			"if its configuration has serverTLSBootstrap: true"
	case t.Now.After(leaf.NotAfter):
		return "", "a certificate that expired at " + leaf.NotAfter.UTC().Format(time.RFC3339)
	case t.Now.Before(leaf.NotBefore):
		return "", "a certificate that is not valid before " + leaf.NotBefore.UTC().Format(time.RFC3339)
	}
	return "", fmt.Sprintf("a certificate from %.80q, which is no valid CA of the cluster's kubelets",
		leaf.Issuer.CommonName)
}

// endOf returns when a node's serving certificate ends, if one of the handshakes has shown it with its key.
func (t Trust) endOf(node string, handshakes []inventory.Handshake) time.Time {
	for _, seen := range handshakes {
		if len(seen.Chain) == 0 || seen.Err != nil {
			continue
		}
		if holder, _ := t.holder(seen.Chain); holder == node {
			return seen.Chain[0].NotAfter
		}
	}
	return time.Time{}
}
