package daemon

import (
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/proof"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// snapshot describes a pass, and adds it to the timeline. The failures are those that came after the pass.
func (d *Daemon) snapshot(p pass, csrs []snapshot.JudgedCSR, proofs proof.Report, failures []error) snapshot.Snapshot {
	f := p.facts
	in := snapshot.Input{
		Now:        time.Now(),
		Inventory:  d.shownInventory(p),
		Context:    f.context,
		Server:     f.serverURL,
		Records:    f.records,
		Options:    f.options,
		Problems:   problemsOf(slices.Concat(f.clusterErrors(), p.outcome.failures, failures)),
		Clock:      f.clock(),
		CSRs:       csrs,
		Objects:    f.objects.Input,
		Plans:      p.plans,
		Activities: d.guests.activities,
	}
	if f.hasCluster() {
		in.Cluster = &snapshot.Cluster{
			URL:          f.workload.url,
			Identity:     f.workload.identity,
			Nodes:        p.nodesForSnapshot(proofs),
			Decided:      decidedForSnapshot(f.workload.reader.Decisions()),
			OpenShift:    f.nodes.Cluster.OpenShift,
			ListsNoToken: d.guests.listsNoToken,
		}
	}
	if in.Cluster != nil && d.forScreen {
		in.Cluster.Certificates = knownCertificates(f.workload.reader.Decisions(), proofs)
	}
	return d.timeline.Add(snapshot.Build(in))
}

// shownInventory has the hosts to show, also while the cluster is away.
func (d *Daemon) shownInventory(p pass) *inventory.Inventory {
	if d.timeline == nil {
		d.timeline = d.publisher.Timeline()
	}
	f := p.facts
	if f.workload == nil {
		return snapshot.ListHosts(f.allRecords(), f.options, f.server, f.serverAddr, d.timeline.Networks(), time.Now())
	}
	return p.decision.inventory
}

func (f facts) clock() snapshot.Clock {
	return snapshot.Clock{Local: f.nodes.At, Server: f.nodes.Evidence.Now}
}

// csrsForSnapshot says what became of each CSR. It leaves out those that somebody else has decided.
func (p pass) csrsForSnapshot() (csrs []snapshot.JudgedCSR) {
	for _, csr := range p.decision.csrs {
		shown := csr.forSnapshot(&p.decision.evidence, p.cfg.Policy)
		result, wasSent := p.outcome.results[csr.UID]
		switch {
		case result == accepted && csr.verdict.Approves():
			shown.Outcome = snapshot.Approved
		case result == accepted && csr.verdict.Denies():
			shown.Outcome = snapshot.Denied
		case wasSent:
			continue
		case csr.verdict.Approves() && !p.writesApprovals():
			shown.Outcome = snapshot.WouldApprove
		}
		csrs = append(csrs, shown)
	}
	return csrs
}

func (c judgedCSR) forSnapshot(e *approver.Evidence, policy approver.Policy) snapshot.JudgedCSR {
	return snapshot.JudgedCSR{
		Name: c.Name, UID: c.UID, Created: c.Created, Request: c.request, Verdict: c.verdict,
		Provisional: c.provisional, Outcome: snapshot.Pending, Evidence: e, Policy: policy,
	}
}

func (p pass) nodesForSnapshot(proofs proof.Report) (nodes []snapshot.ClusterNode) {
	for _, n := range p.facts.nodes.States {
		found := proofs.Nodes[n.Name]
		nodes = append(nodes, snapshot.ClusterNode{
			Node: n.Node, Heartbeat: p.decision.heartbeats[n.Name], Renewed: p.facts.nodes.Renewals[n.Name], Machine: n.Machine,
			Ready: n.Ready, ReadyChanged: n.ReadyChanged, NotReady: n.NotReady,
			Proof: snapshot.Proof{
				ProofState: string(found.Status), Message: found.Message, Warning: found.Warning,
				Fix: found.Fix, Command: found.Command,
			},
		})
	}
	return nodes
}

var outcomeNames = map[cluster.Outcome]string{
	cluster.Unsigned:     snapshot.Approved,
	cluster.Signed:       snapshot.Approved,
	cluster.SignerFailed: snapshot.Failed,
	cluster.Denied:       snapshot.Denied,
}

func decidedForSnapshot(all []cluster.Decided) (decided []snapshot.Decision) {
	for _, csr := range all {
		if csr.Joining {
			decided = append(decided, snapshot.Decision{
				Name: csr.Name, Node: csr.Node, Kind: string(csr.Kind), Created: csr.Created, At: csr.At,
				Verdict: outcomeNames[csr.Outcome], Signed: csr.Outcome == cluster.Signed,
				Reason: csr.Reason, Message: csr.Message,
			})
		}
	}
	return decided
}
