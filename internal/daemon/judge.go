package daemon

import (
	"cmp"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
)

// judge turns what was read into verdicts. What it remembers of one cluster only
// ever holds a CSR up.
type judge struct {
	watch watch
	// last has each source's last answer.
	last         facts
	now, earlier joined
	// notes has the pending CSRs, by UID.
	notes map[string]*csrNote
}

// judged is a CSR and its verdict. Request is the CSR's, and what it must keep.
type judged struct {
	*cluster.CSR
	approver.Verdict
	Request approver.Request
	note    *csrNote
}

// decide completes an observation of the CSRs, the records, the Nodes and the objects.
func (j *judge) decide(o *observation, csrs []*cluster.CSR) {
	j.watch.listen(o.session, o.nodes)
	f := facts{o.records, o.session.Identity(), j.clusterFacts(o), o.objects.Err}
	inv, isNew := j.now.of(f, o.options)
	if isNew {
		j.watch.notePower(inv)
	}
	o.inventory = inv
	o.evidence = j.watch.complete(o.nodes.Evidence, inv, csrs)
	recalled, differs := f.recalling(j.last)
	j.last = recalled
	if differs {
		earlier, _ := j.earlier.of(recalled, o.options)
		o.evidence.Earlier = new(j.watch.complete(o.nodes.Evidence, earlier, csrs))
	}

	notes := make(map[string]*csrNote, len(csrs))
	for _, csr := range csrs {
		note := cmp.Or(j.notes[csr.UID], &csrNote{request: csr.Request})
		verdict := approver.Judge(note.request, o.evidence, o.policy)
		o.csrs = append(o.csrs, judged{csr, verdict, note.request, note})
		note.request, note.passed = note.request.After(verdict), verdict.Approves()
		notes[csr.UID] = note
	}
	if o.csrsErr == nil {
		j.notes = notes
	}
	// The newest is the one that its kubelet waits for.
	slices.SortFunc(o.csrs, func(a, b judged) int {
		return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(a.Name, b.Name))
	})
}

func (j *judge) clusterFacts(o *observation) inventory.Cluster {
	c, e := o.objects.Complete(o.nodes.Cluster), o.nodes.Evidence
	c.Nodes = slices.Clone(c.Nodes)
	o.heard = make(map[string]time.Time, len(c.Nodes))
	for i, n := range c.Nodes {
		o.heard[n.Name] = j.watch.lastHeard(o.nodes, n.Name)
		c.Nodes[i].Alive = e.HeartbeatsErr != nil || e.Now.Sub(cmp.Or(o.heard[n.Name], n.Created)) < e.Life(n.Name)
	}
	return c
}

// expects reports whether a CSR is new, or was left over from the last pass.
func (j *judge) expects(csr *cluster.CSR) bool {
	note := j.notes[csr.UID]
	return note == nil || note.passed && note.tried != csr.Version && !note.logged.Approves()
}
