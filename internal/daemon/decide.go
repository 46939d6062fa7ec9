package daemon

import (
	"cmp"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/hypervisor/probe"
	"github.com/nodevouch/nodevouch/internal/cluster"
)

// decision is what the decide step made of the facts.
type decision struct {
	inventory *inventory.Inventory
	// evidence is what each CSR was judged by.
	evidence approver.Evidence
	// csrs has every pending CSR, newest first.
	csrs []judgedCSR
	// vouched are the nodes for which a CSR passes. Their names may be written before their Nodes exist.
	vouched []string
	// heartbeats has the last heartbeat of each Node, by the API server's clock.
	heartbeats map[string]time.Time
}

// judgedCSR is a pending CSR with its verdict.
type judgedCSR struct {
	*cluster.CSR
	// request is the CSR's Request, marked as superseded if it ever was.
	request approver.Request
	verdict approver.Verdict
	// queries are what the verdict needs from DNS and the guests.
	queries []inventory.Query
	// kubeletQueries could find its host's kubelet.
	kubeletQueries []inventory.Query
	// provisional is set while a query is under way that may change the verdict, but for at most
	// probe.MaxWait. Such a verdict gets no log line and no Event.
	provisional bool
}

// decider turns facts into verdicts. It does no input or output, and what it remembers
// of earlier passes can only hold a CSR up.
type decider struct {
	joiner   joiner
	silence  silence
	kubelets kubeletMemory
	// memory has the pending CSRs, by UID.
	memory map[string]csrMemory
}

// csrMemory is what the decider remembers of a CSR for as long as it is pending.
type csrMemory struct {
	// superseded is kept for good, even if the Node that showed it is deleted.
	superseded approver.Verdict
	// last only helps to guess how deep the next read must be.
	last approver.Verdict
	// askingSince is when the verdict began to wait for a query, or zero if it waits for none.
	askingSince time.Time
}

// decide judges every pending CSR, since one new lease can change any verdict.
func (d *decider) decide(f facts, policy approver.Policy) decision {
	d.silence.recordLeases(f.workload, f.nodes)
	heartbeats := d.silence.heartbeats(f.nodes)
	inv, earlier := d.joiner.join(f, clusterFacts(f.nodes, f.objects, heartbeats))
	d.silence.recordHosts(inv)
	if policy.RequireKubelet {
		d.recordKubelets(f, inv)
	}

	evidence := d.evidence(f, inv)
	if earlier != nil {
		evidence.Earlier = new(d.evidence(f, earlier))
	}

	dec := decision{inventory: inv, evidence: evidence, heartbeats: heartbeats}
	memory := make(map[string]csrMemory, len(f.csrs))
	for _, csr := range f.csrs {
		judged, remembered := judge(csr, d.memory[csr.UID], evidence, policy)
		memory[csr.UID] = remembered
		dec.csrs = append(dec.csrs, judged)
		if judged.verdict.Approves() {
			dec.vouched = append(dec.vouched, csr.Request.Node())
		}
	}
	if f.csrsErr == nil {
		d.memory = memory
	}
	return dec
}

// decideWithoutCluster only joins the hosts. No node can be heard meanwhile, so its silence does not count.
func (d *decider) decideWithoutCluster(f facts) decision {
	d.silence.interrupt()
	return decision{inventory: d.joiner.joinWithoutCluster(f)}
}

// evidence adds what this process knows to what the cluster says.
func (d *decider) evidence(f facts, inv *inventory.Inventory) approver.Evidence {
	e := f.nodes.Evidence
	e.Inventory = inv
	e.QueryStatuses = f.queries
	e.Unwatched = d.silence.unwatchedNodes(e)
	e.Watched = d.silence.watchedHosts(inv, f.csrs)
	e.Kubelets = d.kubeletEvidence(f, inv)
	return e
}

// judge returns the verdict on one CSR, and what to remember of it.
func judge(csr *cluster.CSR, memory csrMemory, e approver.Evidence, policy approver.Policy) (judgedCSR, csrMemory) {
	if memory.superseded.Reason != approver.Superseded {
		memory.superseded = supersededVerdict(csr.Request, e)
	}
	request := csr.Request.After(memory.superseded)
	verdict := approver.Judge(request, e, policy)

	memory.last = verdict
	if verdict.Asking {
		memory.askingSince = cmp.Or(memory.askingSince, time.Now())
	} else {
		memory.askingSince = time.Time{}
	}
	return judgedCSR{
		CSR: csr, request: request, verdict: verdict,
		queries:        approver.Queries(request, e, policy),
		kubeletQueries: approver.KubeletQueries(request, e, policy),
		provisional:    time.Since(memory.askingSince) < probe.MaxWait,
	}, memory
}

// supersededVerdict is zero unless the request's node has sent a heartbeat since it was filed.
// That counts whatever else holds the request up just now.
func supersededVerdict(r approver.Request, e approver.Evidence) approver.Verdict {
	verdict, isSuperseded := approver.IsSuperseded(r, e)
	if !isSuperseded && e.Earlier != nil {
		verdict, _ = approver.IsSuperseded(r, *e.Earlier)
	}
	return verdict
}

// expect guesses a CSR's next verdict. Most new CSRs pass, and so do those that only lacked a result.
func (d *decider) expect(csr *cluster.CSR) approver.Verdict {
	memory, known := d.memory[csr.UID]
	if !known || memory.last.Asking && memory.last.WouldPass() {
		return approver.Verdict{Reason: approver.Approved}
	}
	return memory.last
}

// distrustSilence starts the watch anew of each node on whose silence one of these CSRs rests.
func (d *decider) distrustSilence(csrs []judgedCSR, e approver.Evidence) {
	for _, csr := range csrs {
		d.silence.restart(approver.MustBeSilent(csr.request, e))
		if e.Earlier != nil {
			d.silence.restart(approver.MustBeSilent(csr.request, *e.Earlier))
		}
	}
}

// clusterFacts is the cluster's part of what an inventory is joined from.
func clusterFacts(nodes cluster.Nodes, objects cluster.Objects, heartbeats map[string]time.Time) inventory.Cluster {
	c, e := objects.Complete(nodes.Cluster), nodes.Evidence
	c.Nodes = slices.Clone(c.Nodes)
	for i, n := range c.Nodes {
		silentFor := e.Now.Sub(cmp.Or(heartbeats[n.Name], n.Created))
		// While the Leases cannot be read, no node counts as silent.
		c.Nodes[i].Alive = e.HeartbeatsErr != nil || silentFor < e.Life(n.Name)
	}
	return c
}
