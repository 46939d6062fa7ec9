package cluster

import (
	"context"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/nodevouch/nodevouch/approver"
)

// ClientCSRs is every client CSR with which a kubelet could join, pending or not.
type ClientCSRs struct {
	ByUID map[string]approver.ClientCSR
	// Revision is how far the list goes. A CSR that was written later may be missing from it.
	Revision uint64
	Err      error
}

// CachedClientCSRs takes them from the watch.
func (c *Connection) CachedClientCSRs() ClientCSRs {
	revision := c.csrs.lastRevision()
	all, err := c.csrs.list()
	return newClientCSRs(all, revision, err)
}

// ReadClientCSRs lists them as the API server has them now, since a watch can lag or stall.
func (c *Connection) ReadClientCSRs(ctx context.Context) ClientCSRs {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	signer := fields.OneTermEqualSelector("spec.signerName", certificatesv1.KubeAPIServerClientKubeletSignerName)
	var list certificatesv1.CertificateSigningRequestList
	err := c.certificates.Get().Resource(csrPlural).Param("fieldSelector", signer.String()).
		MaxRetries(0).Do(ctx).Into(&list)
	if err != nil {
		return ClientCSRs{Err: cannotRead(c.csrs.name, err)}
	}
	var all []kubeletCSR
	for i := range list.Items {
		// Checking the signatures of a backlog again would use up the time for which the evidence is fresh.
		csr, isOurs := c.csrs.valueAt(&list.Items[i])
		if !isOurs {
			csr, isOurs = convertCSR(&list.Items[i])
		}
		if isOurs {
			all = append(all, csr)
		}
	}
	return newClientCSRs(all, revision(list.ResourceVersion), nil)
}

func newClientCSRs(all []kubeletCSR, revision uint64, err error) ClientCSRs {
	list := ClientCSRs{ByUID: map[string]approver.ClientCSR{}, Revision: revision, Err: err}
	for _, csr := range all {
		if csr.client.Node != "" {
			list.ByUID[csr.uid] = csr.client
		}
	}
	return list
}

// asClientCSR is zero for a CSR that no kubelet could join with.
func asClientCSR(name string, request approver.Request, decided *Decided) approver.ClientCSR {
	csr, _ := request.AsClientCSR(name)
	switch {
	case decided == nil:
	case decided.Outcome == Denied, decided.Outcome == SignerFailed:
		csr.Ended, csr.AskedAgain = decided.At, decided.WasAskedAgain()
	default:
		csr.Approved = true
	}
	return csr
}

// WasAskedAgain reports whether it was nodevouch's own denial, which only makes a kubelet ask again.
func (d Decided) WasAskedAgain() bool {
	return d.Outcome == Denied && d.Reason == string(approver.AskAgain)
}
