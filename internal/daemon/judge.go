package daemon

import (
	"cmp"
	"slices"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
)

// judge turns what was read into verdicts. What it remembers of one cluster only
// ever holds a CSR up.
type judge struct {
	// identity tells its cluster from a successor.
	identity     string
	watch        watch
	answers      lastAnswers
	now, earlier joined
	// superseded has the requests that stay so, by UID.
	superseded map[string]approver.Request
}

// judged is a CSR and its verdict. Request is the CSR's, and what it must keep.
type judged struct {
	*cluster.CSR
	approver.Verdict
	Request approver.Request
}

// decide completes an observation of the CSRs, the records, the Nodes and the objects.
func (j *judge) decide(o *observation, csrs []*cluster.CSR) {
	j.watch.listen(o.nodes)
	f := facts{o.records, j.clusterFacts(o), o.objects.Err}
	inv, isNew := j.now.of(f, o.options)
	if isNew {
		j.watch.notePower(inv)
	}
	o.inventory = inv
	o.evidence = j.evidence(o, inv, csrs)
	if recalled, differs := j.answers.recall(f); differs {
		earlier, _ := j.earlier.of(recalled, o.options)
		o.evidence.Earlier = new(j.evidence(o, earlier, csrs))
	}

	superseded := map[string]approver.Request{}
	for _, csr := range csrs {
		request, stays := j.superseded[csr.UID]
		if !stays {
			request = csr.Request
		}
		verdict := approver.Judge(request, o.evidence, o.policy)
		if stays || verdict.Reason == approver.Superseded {
			superseded[csr.UID] = request.After(verdict)
		}
		o.csrs = append(o.csrs, judged{csr, verdict, request})
	}
	if o.csrsErr == nil {
		j.superseded = superseded
	}
	// The newest is the one that its kubelet waits for.
	slices.SortFunc(o.csrs, func(a, b judged) int {
		return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(a.Name, b.Name))
	})
}

func (j *judge) clusterFacts(o *observation) inventory.Cluster {
	c, e := o.objects.Complete(o.nodes.Cluster), o.nodes.Evidence
	c.Nodes = slices.Clone(c.Nodes)
	o.heard = make(map[string]heard, len(c.Nodes))
	for i, n := range c.Nodes {
		at := j.watch.lastHeard(o.nodes, n.Name)
		alive := e.Now.Sub(cmp.Or(at, n.Created)) < e.Life(n.Name)
		o.heard[n.Name] = heard{at, alive}
		c.Nodes[i].Alive = alive || e.HeartbeatsErr != nil
	}
	return c
}

func (j *judge) evidence(o *observation, inv *inventory.Inventory, csrs []*cluster.CSR) approver.Evidence {
	e := o.nodes.Evidence
	e.Inventory = inv
	return j.watch.complete(e, csrs)
}
