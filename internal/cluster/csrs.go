package cluster

import (
	"context"
	"slices"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/nodevouch/nodevouch/approver"
)

const csrResource = "certificatesigningrequests"

// Identity is one version of one object.
type Identity struct {
	UID     string
	Version string
}

// CSR is a pending kubelet CSR.
type CSR struct {
	Identity
	Name    string
	Created time.Time
	Request approver.Request
	object  *certificatesv1.CertificateSigningRequest
}

// filing is a kubelet CSR. One of the two is set.
type filing struct {
	pending *CSR
	decided Decided
}

func (s *Connection) csrSource() source[filing] {
	return source[filing]{
		name:      "CSRs",
		api:       cache.NewListWatchFromClient(s.certificates, csrResource, "", fields.Everything()),
		confirmed: true,
		small:     true,
		convert:   convertFiling,
		matters:   func(_, after *filing) bool { return after != nil && after.pending != nil },
	}
}

func convertFiling(obj runtime.Object) (filing, bool) {
	csr := obj.(*certificatesv1.CertificateSigningRequest)
	if slices.ContainsFunc(csr.Status.Conditions, isDecision) || len(csr.Status.Certificate) > 0 {
		decided, ours := convertDecided(csr)
		return filing{decided: decided}, ours
	}
	usages := make([]string, len(csr.Spec.Usages))
	for i, usage := range csr.Spec.Usages {
		usages[i] = string(usage)
	}
	request, ours := approver.Parse(approver.CSR{
		Signer:   csr.Spec.SignerName,
		Username: csr.Spec.Username,
		Groups:   csr.Spec.Groups,
		Usages:   usages,
		PEM:      csr.Spec.Request,
		Created:  csr.CreationTimestamp.Time,
		Revision: revision(csr.ResourceVersion),
	})
	// The server keeps its own managed fields when a write has none.
	csr.ManagedFields = nil
	identity := Identity{string(csr.UID), csr.ResourceVersion}
	return filing{pending: &CSR{identity, csr.Name, csr.CreationTimestamp.Time, request, csr}}, ours
}

// CSRs returns the pending kubelet CSRs, from the cache.
func (s *Connection) CSRs() ([]*CSR, error) {
	return pick(s.csrs, func(f filing) (*CSR, bool) { return f.pending, f.pending != nil })
}

// Approve approves the very version of the CSR that was judged.
func (s *Connection) Approve(ctx context.Context, csr *CSR, message string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	approved := csr.object.DeepCopy()
	approved.Status.Conditions = append(approved.Status.Conditions, certificatesv1.CertificateSigningRequestCondition{
		Type:           certificatesv1.CertificateApproved,
		Status:         corev1.ConditionTrue,
		Reason:         string(approver.Approved),
		Message:        message,
		LastUpdateTime: metav1.NewTime(s.witness.now()),
	})
	// A retry inside client-go would rest on evidence that has aged meanwhile.
	return writeError(s.certificates.Put().Resource(csrResource).Name(csr.Name).SubResource("approval").
		MaxRetries(0).Body(approved).Do(ctx).Error())
}

// ExplainPending records on the CSR why it waits.
func (s *Connection) ExplainPending(ctx context.Context, csr *CSR, v approver.Verdict) error {
	return s.warn(ctx, corev1.ObjectReference{
		APIVersion: certificatesv1.SchemeGroupVersion.String(),
		Kind:       "CertificateSigningRequest",
		Name:       csr.Name,
		UID:        csr.object.UID,
	}, string(v.Reason), v.Message())
}
