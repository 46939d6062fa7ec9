package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodevouch/nodevouch/approver"
)

const csrPlural = "certificatesigningrequests"

// Identity is one version of one object.
type Identity struct {
	UID     string
	Version string
}

// CSR is a pending kubelet CSR.
type CSR struct {
	Identity
	// Name is clipped if it is too long, and the request is then malformed.
	Name    string
	Created time.Time
	Request approver.Request
	// object is nil for a CSR that is over a limit, so that none can be approved.
	object *certificatesv1.CertificateSigningRequest
}

// kubeletCSR is a CSR for one of a kubelet's certificates. Either pending or decided is set.
type kubeletCSR struct {
	uid     string
	pending *CSR
	decided Decided
	// client is zero unless a kubelet could join with it.
	client approver.ClientCSR
}

func (c *Connection) csrResource() resource[kubeletCSR] {
	return resource[kubeletCSR]{
		name:    "CSRs",
		find:    builtIn(c.certificates, "", csrPlural, fields.Everything()),
		convert: convertCSR,
		matters: func(_, after *kubeletCSR) bool { return after != nil && after.pending != nil },
	}
}

func convertCSR(obj runtime.Object) (kubeletCSR, bool) {
	csr, ok := obj.(*certificatesv1.CertificateSigningRequest)
	if !ok {
		return kubeletCSR{}, false
	}
	converted, name := kubeletCSR{uid: string(csr.UID)}, clip(csr.Name, maxName)
	if slices.ContainsFunc(csr.Status.Conditions, isDecision) || len(csr.Status.Certificate) > 0 {
		decided, ours := convertDecided(csr)
		converted.decided = decided
		if decided.Joining && decided.Kind == approver.Client {
			request, _ := parseCSR(csr)
			converted.client = asClientCSR(name, request, &decided)
		}
		return converted, ours
	}
	request, ours := parseCSR(csr)
	converted.client = asClientCSR(name, request, nil)
	converted.pending = &CSR{Identity: identityOf(csr), Name: name, Created: csr.CreationTimestamp.Time, Request: request}
	if whyOversized(csr) == "" {
		// The server keeps its own managed fields when a write has none.
		csr.ManagedFields = nil
		converted.pending.object = csr
	}
	return converted, ours
}

func parseCSR(csr *certificatesv1.CertificateSigningRequest) (_ approver.Request, isOurs bool) {
	plain := approver.CSR{
		Signer:    csr.Spec.SignerName,
		Username:  clip(csr.Spec.Username, maxUserName),
		Created:   csr.CreationTimestamp.Time,
		Revision:  revision(csr.ResourceVersion),
		Oversized: whyOversized(csr),
	}
	for _, group := range csr.Spec.Groups {
		plain.Groups = append(plain.Groups, clip(group, maxUserName))
	}
	for _, usage := range csr.Spec.Usages {
		plain.Usages = append(plain.Usages, string(usage))
	}
	if len(csr.Spec.Request) <= maxRequest {
		plain.PEM = csr.Spec.Request
	}
	return approver.Parse(plain)
}

// whyOversized says which limit a CSR is over, and is empty if it is over none.
func whyOversized(csr *certificatesv1.CertificateSigningRequest) string {
	switch {
	case len(csr.Name) > maxName:
		return fmt.Sprintf("its name is longer than %d bytes", maxName)
	case len(csr.Spec.Username) > maxUserName:
		return fmt.Sprintf("its requester's name is longer than %d bytes", maxUserName)
	case len(csr.Spec.Request) > maxRequest:
		return fmt.Sprintf("its request is larger than %d KiB", maxRequest>>10)
	}
	return ""
}

// CSRs returns the pending kubelet CSRs, from the cache.
func (c *Connection) CSRs() ([]*CSR, error) {
	all, err := c.csrs.list()
	var pending []*CSR
	for _, csr := range all {
		if csr.pending != nil {
			pending = append(pending, csr.pending)
		}
	}
	return pending, err
}

// Approve approves the very version of the CSR that was judged.
func (c *Connection) Approve(ctx context.Context, csr *CSR, message string) error {
	return c.decide(ctx, csr, certificatesv1.CertificateApproved, approver.Approved, message)
}

// Deny denies the very version of the CSR that was judged, so that its kubelet asks again.
func (c *Connection) Deny(ctx context.Context, csr *CSR, message string) error {
	return c.decide(ctx, csr, certificatesv1.CertificateDenied, approver.AskAgain, message)
}

func (c *Connection) decide(
	ctx context.Context, csr *CSR, decision certificatesv1.RequestConditionType, reason approver.Reason, message string,
) error {
	if csr.object == nil {
		return problem(Failing, "the CSR %s is over a limit on its size", csr.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	decided := csr.object.DeepCopy()
	decided.Status.Conditions = append(decided.Status.Conditions, certificatesv1.CertificateSigningRequestCondition{
		Type:           decision,
		Status:         corev1.ConditionTrue,
		Reason:         string(reason),
		Message:        message,
		LastUpdateTime: metav1.NewTime(c.clock.now()),
	})
	// A retry inside client-go would rest on evidence that has aged meanwhile.
	return writeError(c.certificates.Put().Resource(csrPlural).Name(csr.Name).SubResource("approval").
		MaxRetries(0).Body(decided).Do(ctx).Error())
}

// ExplainPending records on the CSR why it waits, or why it was denied.
func (c *Connection) ExplainPending(ctx context.Context, csr *CSR, v approver.Verdict) error {
	return c.warn(ctx, corev1.ObjectReference{
		APIVersion: certificatesv1.SchemeGroupVersion.String(),
		Kind:       "CertificateSigningRequest",
		Name:       csr.Name,
		UID:        types.UID(csr.UID),
	}, string(v.Reason), v.Message())
}
