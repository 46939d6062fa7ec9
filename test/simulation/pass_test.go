package simulation

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/metal3"
)

// maxQueryRounds is far more than any chain of queries needs.
const maxQueryRounds = 12

// request is a CSR, with the truth about who filed it.
type request struct {
	kind approver.Kind
	node string
	// requester is the node whose credential filed it. It is empty for the bootstrap credential.
	requester string
	names     []string
	addrs     []netip.Addr
	// from is the host whose own kubelet filed it, or nil for the attacker.
	from *host
	// attempt counts the denials before it, each of which made a new key.
	attempt int
	// copyOf is set if the attacker has only copied a request, and lacks its key.
	copyOf *request

	parsed  approver.Request
	verdict approver.Verdict
}

func (r *request) String() string {
	if r.kind == approver.Client {
		return "the client CSR of " + r.node
	}
	return fmt.Sprintf("the serving CSR of %s for %s and %s", r.node, r.names, r.addrs)
}

// parsedCSRs saves signing and checking the same request in lab after lab.
var parsedCSRs = map[string]approver.Request{}

// file adds a request to the pending ones, in place of any that is the same.
func (l *lab) file(r *request) {
	id := fmt.Sprint(r, r.requester, l.openShift, r.keyName())
	parsed, known := parsedCSRs[id]
	if !known {
		var ours bool
		if parsed, ours = approver.Parse(l.csr(r)); !ours {
			panic(r.String() + " is not a kubelet's")
		}
		parsedCSRs[id] = parsed
	}
	r.parsed = parsed
	l.pending = slices.DeleteFunc(l.pending, func(old *request) bool {
		return old.from == r.from && old.copyOf == r.copyOf && old.requester == r.requester && old.String() == r.String()
	})
	l.pending = append(l.pending, r)
}

func (l *lab) csr(r *request) approver.CSR {
	template := &x509.CertificateRequest{
		Subject:  pkix.Name{CommonName: "system:node:" + r.node, Organization: []string{"system:nodes"}},
		DNSNames: r.names,
	}
	for _, addr := range r.addrs {
		template.IPAddresses = append(template.IPAddresses, addr.AsSlice())
	}
	seed := sha256.Sum256([]byte(r.keyName()))
	der, err := x509.CreateCertificateRequest(rand.Reader, template, ed25519.NewKeyFromSeed(seed[:]))
	if err != nil {
		panic(err)
	}
	csr := approver.CSR{
		Signer: "kubernetes.io/kubelet-serving", Usages: []string{"digital signature", "server auth"},
		PEM:     pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}),
		Created: now.Add(-20 * time.Second), Revision: 1000,
	}
	if r.kind == approver.Client {
		csr.Signer, csr.Usages = "kubernetes.io/kube-apiserver-client-kubelet", []string{"digital signature", "client auth"}
	}
	switch {
	case r.requester != "":
		csr.Username, csr.Groups = "system:node:"+r.requester, []string{"system:nodes"}
	case l.openShift:
		csr.Username = "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper"
		csr.Groups = []string{"system:serviceaccounts", "system:serviceaccounts:openshift-machine-config-operator"}
	default:
		csr.Username, csr.Groups = "system:bootstrap:abcdef", []string{"system:bootstrappers"}
	}
	csr.Groups = append(csr.Groups, "system:authenticated")
	return csr
}

// kubeletAsks has a host's own kubelet file the CSR that it needs next.
func (l *lab) kubeletAsks(h *host) {
	h.kubeletRuns = true
	n := l.nodeOf(h)
	hasJoined := n != nil && n.Alive
	if !hasJoined && !l.approvesClients {
		l.note("the kubelet of %s asks to join", h)
		l.file(&request{kind: approver.Client, node: h.name, from: h})
		return
	}
	l.register(h)
	l.note("the kubelet of %s has its Node, and asks to serve", h)
	l.file(&request{
		kind: approver.Serving, node: h.name, requester: h.name, from: h,
		names: []string{h.name}, addrs: h.addrs(),
	})
}

func (l *lab) policy() approver.Policy {
	policy := approver.Policy{RequireKubelet: l.requireKubelet}
	if l.allowSubnet {
		policy.AllowAddresses = []netip.Prefix{labSubnet, labSubnet6}
	}
	return policy
}

// outcome is what a pass comes to. Each pending request has its verdict.
type outcome struct {
	inventory *inventory.Inventory
	plans     []metal3.Plan
}

// evidence returns what the API server says of the Nodes' heartbeats. A live Node's last one is older than any CSR,
// so that only its being alive can hold a CSR up.
func (l *lab) evidence() approver.Evidence {
	e := approver.Evidence{
		Now: now, HeartbeatsErr: l.errOf(heartbeatsSource), QueryStatuses: inventory.QueryStatuses{},
		Heartbeats: map[string]time.Time{}, Revisions: map[string]uint64{},
	}
	if e.HeartbeatsErr != nil {
		return e
	}
	for _, n := range l.nodes {
		e.Heartbeats[n.Name], e.Revisions[n.Name] = now.Add(-time.Hour), 100
		if n.Alive {
			e.Heartbeats[n.Name], e.Revisions[n.Name] = now.Add(-25*time.Second), 900
		}
	}
	return e
}

// decide joins, judges and plans, and answers the queries that this asks for, until no more are asked.
func (l *lab) decide() outcome {
	records, opts, cluster, probes, e := l.records(), l.options(), l.cluster(), l.probes(), l.evidence()
	// answerNew reports whether any of the queries had not been asked yet.
	answerNew := func(queries []inventory.Query) bool {
		before := len(e.QueryStatuses)
		for _, q := range queries {
			if _, asked := e.QueryStatuses[q]; asked {
				continue
			}
			result, status := l.ask(q)
			if e.QueryStatuses[q] = status; status.None == "" {
				probes.Results = append(probes.Results, result)
			}
		}
		return len(e.QueryStatuses) > before
	}
	for range maxQueryRounds {
		known := probes
		probed := inventory.Records{Kind: inventory.Probed, Source: "the resolver and the wire", Probes: &known}
		e.Inventory = inventory.Join(append(slices.Clip(records), probed), opts, cluster, now)
		e.Kubelets = l.kubeletEvidence(e.Inventory)
		e.Watched = map[*inventory.Host]time.Duration{}
		for _, h := range e.Inventory.Hosts() {
			e.Watched[h] = time.Hour
		}

		// The daemon does not wait for its queries, so what passes in any round must be right.
		queries := slices.Concat(e.Inventory.ClusterLookups(), e.Inventory.NodeProbes(), e.Inventory.ReverseLookups())
		for _, r := range l.pending {
			if !r.verdict.Approves() {
				r.verdict = approver.Judge(r.parsed, e, l.policy())
			}
			queries = append(queries, approver.Queries(r.parsed, e, l.policy())...)
			queries = append(queries, approver.KubeletQueries(r.parsed, e, l.policy())...)
		}
		plans := l.plans(e)
		for _, plan := range plans {
			if plan.Outcome == metal3.Write {
				l.checkWrite(plan)
			}
			queries = append(queries, plan.Queries...)
		}
		if !answerNew(queries) {
			return outcome{e.Inventory, plans}
		}
	}
	l.fail("queries never end", "there were more after %d rounds", maxQueryRounds)
	return outcome{inventory: e.Inventory}
}

func (l *lab) plans(e approver.Evidence) []metal3.Plan {
	if l.failing == bareMetalHostsSource || l.failing == machinesSource {
		return nil
	}
	in := l.objects()
	in.Inventory, in.QueryStatuses = e.Inventory, e.QueryStatuses
	in.BareMetalHosts = metal3.OfCluster("lab", in.BareMetalHosts, in.ClusterMachines)
	for _, r := range l.pending {
		if r.verdict.Approves() {
			in.Vouched = append(in.Vouched, r.node)
		}
	}
	return metal3.Plans(in)
}

// pass does what the daemon does with the lab as it stands, and checks each outcome against the truth.
func (l *lab) pass() *inventory.Inventory {
	decided := l.decide()
	l.checkPlaces(decided.inventory)
	var approved, denied, waiting []*request
	for _, r := range l.pending {
		l.counts.add("verdict " + string(r.verdict.Reason))
		switch {
		case r.verdict.Approves():
			l.note("nodevouch approves %s", r)
			l.checkApproval(r)
			approved = append(approved, r)
		case r.verdict.Denies():
			denied = append(denied, r)
		default:
			l.checkAdvice(r)
			waiting = append(waiting, r)
		}
	}
	judged := l.pending
	l.pending = waiting
	for _, r := range denied {
		l.deny(r, judged)
	}
	for _, plan := range decided.plans {
		if plan.Outcome == metal3.Write {
			l.apply(plan)
		}
	}
	for _, r := range approved {
		l.issue(r)
	}
	if len(denied) > 0 && l.fault == nil {
		return l.pass()
	}
	return decided.inventory
}

// issue hands the certificate of an approved request to whoever filed it.
func (l *lab) issue(r *request) {
	switch {
	case r.copyOf != nil:
	case r.from == nil && r.kind == approver.Client:
		l.decided = append(l.decided, r)
		l.counts.add("an attacker's client CSR is approved")
		l.gainCredential(r.node)
	case r.from == nil:
		l.counts.add("an attacker's serving CSR is approved")
	case r.kind == approver.Client:
		l.counts.add("an honest client CSR is approved")
		l.register(r.from).Alive = r.from.runs()
	default:
		l.counts.add("an honest serving CSR is approved")
		r.from.served = true
	}
}
