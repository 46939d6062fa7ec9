package approver

import (
	"crypto/x509"
	"fmt"
	"slices"
	"strings"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// This file tells a kubelet's answer from any other.

// KubeletQueries returns the queries that could find the kubelet of a client request's host.
func KubeletQueries(request Request, e Evidence, p Policy) []inventory.Query {
	r := &review{Request: request, Evidence: e, Policy: p}
	if !r.RequireKubelet || r.kind != Client || !r.isWorthQueries() {
		return nil
	}
	hosts := r.Inventory.Lookup(r.node, true)
	if len(hosts) != 1 || r.Inventory.WhyUnreachable(hosts[0]) != "" {
		return nil
	}
	queries := r.Inventory.KubeletQueries(hosts[0])
	if len(hosts[0].Addresses) == 0 {
		// A guest with a static address may have sent this machine nothing.
		queries = append(queries, r.Inventory.Lookups(r.node)...)
	}
	return queries
}

// findKubelet returns an answer of the host's kubelet, or else the verdict.
func (r *review) findKubelet() (inventory.PortAnswer, *Verdict) {
	var causes []string
	var isBeingAsked bool
	for _, answer := range r.Inventory.KubeletAnswers(r.host) {
		why := r.whyNoKubelet(answer)
		if why == "" {
			return answer, nil
		}
		causes = append(causes, fmt.Sprintf("at %s, %s", answer.Addr, why))
		isBeingAsked = isBeingAsked || answer.Outcome == 0
	}

	fix := waitForPort
	if len(causes) == 0 {
		causes = []string{r.Inventory.WhyNoKubeletQueries(r.host)}
		fix = r.adviseOnUnknownAddress()
	}
	const format = "no kubelet of %s answers on port %d (%s)"
	v := pending(NoKubelet, fmt.Sprintf(format, r.host, inventory.KubeletPort, strings.Join(causes, "; ")), fix)
	v.Asking = isBeingAsked
	v.Routine = r.Now.Sub(r.created) < portOpeningTime
	r.needsHandshake = isBeingAsked || r.counts(r.created, r.Now)
	return inventory.PortAnswer{}, v
}

// whyNoKubelet is empty for the answer of a kubelet that this cluster's node of that name could have.
func (r *review) whyNoKubelet(answer inventory.PortAnswer) string {
	if answer.WhyNot != "" || answer.Outcome == inventory.InternalError {
		return answer.WhyNot
	}
	if len(answer.Chain) == 0 {
		return "it shows no certificate"
	}
	leaf := answer.Chain[0]
	if node, isNode := strings.CutPrefix(leaf.Subject.CommonName, nodeUserPrefix); isNode && r.isOwnName(node) {
		return r.whyNotFromCluster(answer.Chain)
	}
	name, isSelfSigned := answer.SelfSignedFor()
	switch {
	case !isSelfSigned || !r.isOwnName(name):
		return fmt.Sprintf("it shows a certificate for %.80q", leaf.Subject.CommonName)
	case r.Inventory.IsOpenShift():
		return "it shows a self-signed certificate, which on OpenShift only the bootstrap machine does"
	}
	return ""
}

func (r *review) whyNotFromCluster(chain []*x509.Certificate) string {
	k := r.Kubelets
	switch {
	case k.MayNotReadCAs && r.host.Relation(r.node) == inventory.Is:
		// Without the CA, its Node shows that the host is this cluster's.
		return ""
	case k.CAsErr != nil:
		return "it shows a certificate that cannot be verified: " + k.CAsErr.Error()
	case k.CAs == nil:
		return "it shows a certificate that has yet to be verified"
	}
	intermediates := x509.NewCertPool()
	for _, cert := range chain[1:] {
		intermediates.AddCert(cert)
	}
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: k.CAs, Intermediates: intermediates, CurrentTime: r.Now})
	if err != nil || !slices.Equal(chain[0].Subject.Organization, []string{nodesGroup}) {
		return "it shows a node's certificate that is not a valid one of this cluster"
	}
	return ""
}

func (r *review) describeKubelet() string {
	if why := r.Inventory.WhyUnreachable(r.host); why != "" {
		return "its kubelet was not checked, since " + why
	}
	answer, _ := r.findKubelet()
	return fmt.Sprintf("its kubelet answers at %s, and no other key asks for its name", answer.Addr)
}
