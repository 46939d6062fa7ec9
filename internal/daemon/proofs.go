package daemon

import (
	"cmp"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/proof"
)

// newProver returns what checks in the background that each node is its guest. No verdict rests on that.
func (d *Daemon) newProver() *proof.Prover {
	return proof.New(proof.Options{
		Log: d.log, Changed: d.wakeUp, ForScreen: d.forScreen, Events: d.events.limit, Handshake: d.handshake,
	})
}

// proofInput is what package proof needs of a pass. It is zero, which stops all
// checks, if the cluster cannot be read or nothing may be sent to guests.
func (p pass) proofInput() proof.Input {
	if !p.cfg.Probe.Probe {
		return proof.Input{}
	}
	return p.proofInputFor(p.facts.nodes.States)
}

// proofInputFor has only these Nodes checked. With --probe=false, each gets that as its result.
func (p pass) proofInputFor(nodes []cluster.NodeState) proof.Input {
	f := p.facts
	if !f.hasCluster() {
		return proof.Input{}
	}
	in := proof.Input{
		Cluster:   f.workload.proofs,
		ClusterID: f.workload.identity,
		Inventory: p.decision.inventory,
		Statuses:  f.queries,
		ReadAt:    f.began,
		Skew:      f.began.Sub(f.clock().ToLocal(f.began)),
		Record:    (p.cfg.Approve || p.cfg.PatchAddresses) && !p.cfg.DryRun,
		NoProbe:   !p.cfg.Probe.Probe,
	}
	certificates := newestCertificates(f.workload.reader.Decisions())
	for _, n := range nodes {
		joined, _ := p.decision.inventory.Node(n.Name)
		node := proof.Node{
			Node: n.Node, Ready: n.Ready, BootID: n.BootID, KubeletPort: n.KubeletPort,
			Certificate: certificates[n.Name].Name,
		}
		node.Alive = joined.Alive
		in.Nodes = append(in.Nodes, node)
	}
	for _, csr := range p.decision.csrs {
		if reason := csr.verdict.Reason; reason == approver.NodeAlive || reason == approver.Superseded {
			in.Waiting = append(in.Waiting, proof.WaitingCSR{
				Name: csr.Name, Node: csr.request.Node(), Reason: string(reason), Created: csr.Created,
			})
		}
	}
	return in
}

// newestCertificates has the last serving CSR that was signed for each node.
func newestCertificates(decided []cluster.Decided) map[string]cluster.Decided {
	newest := map[string]cluster.Decided{}
	for _, csr := range decided {
		if csr.Kind != approver.Serving || csr.Outcome != cluster.Signed {
			continue
		}
		last := newest[csr.Node]
		if cmp.Or(csr.Created.Compare(last.Created), cmp.Compare(csr.Name, last.Name)) > 0 {
			newest[csr.Node] = csr
		}
	}
	return newest
}
