package daemon

import (
	"cmp"
	"reflect"
	"slices"
	"time"
	"weak"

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
	// notes has the pending CSRs, by UID, and basis what their verdicts rest on.
	notes map[string]*csrNote
	basis basis
	// evidence is the last pass's.
	evidence approver.Evidence
}

// csrNote is what is remembered of a CSR for as long as it is pending. Only the
// loop that makes the passes may use it.
type csrNote struct {
	// superseded is the verdict that it must keep, if it ever had it.
	superseded approver.Verdict
	// verdict is its last. It stands, if that is set, for as long as the basis does.
	verdict approver.Verdict
	stands  bool
	// inquiry is what its verdict asks of the resolver and the wire.
	inquiry inquiry
	logged  told
	// announced is the verdict that the audit log has as about to be sent.
	announced approver.Verdict
	// tried is the version that was sent for approval. The cache shows it as
	// pending for a moment longer.
	tried    string
	approved bool
	failure  string
}

// judged is a CSR and its verdict in one pass. Request is the CSR's, and what it must keep.
type judged struct {
	*cluster.CSR
	approver.Verdict
	Request approver.Request
	// tried is set if this version has been sent for approval, and approved if that was taken.
	tried, approved bool
	// provisional is set if the verdict is about to change, and so not worth telling.
	provisional bool
	note        *csrNote
}

// isDue reports whether a CSR passes, and something is still to be done about it.
func (j *judged) isDue() bool { return j.Approves() && !j.tried && j.note.logged.Verdict != j.Verdict }

func (j *judged) showsAs(other *judged) bool {
	return j.CSR == other.CSR && j.Verdict == other.Verdict && j.tried == other.tried
}

// basis is all that a verdict can rest on, but for the time, the nodes' silence and its own replies.
type basis struct {
	inventory, earlier seen
	policy             approver.Policy
	leases             int
	rest               approver.Evidence
}

func basisOf(e approver.Evidence, earlier *inventory.Inventory, policy approver.Policy) basis {
	b := basis{weak.Make(e.Inventory), weak.Make(earlier), policy, len(e.Heartbeats), e}
	b.rest.Inventory, b.rest.QueryStatuses, b.rest.Now = nil, nil, time.Time{}
	b.rest.Heartbeats, b.rest.Durations, b.rest.Revisions = nil, nil, nil
	return b
}

func (b basis) equal(other basis) bool {
	return b.inventory == other.inventory && b.earlier == other.earlier && reflect.DeepEqual(b, other)
}

// decide completes an observation of the CSRs, the records, the Nodes and the objects.
func (j *judge) decide(o *observation, csrs []*cluster.CSR) {
	j.watch.listen(o.session, o.nodes)
	j.evidence = approver.Evidence{}
	earlier := j.join(o)
	e := o.nodes.Evidence
	e.Inventory = o.inventory
	basis := basisOf(e, earlier, o.policy)
	sameBasis := basis.equal(j.basis)

	notes := make(map[string]*csrNote, len(csrs))
	var open []*cluster.CSR
	for _, csr := range csrs {
		note := j.notes[csr.UID]
		if note == nil {
			note = &csrNote{}
		}
		note.stands = note.stands && sameBasis && note.inquiry.standsOn(e.QueryStatuses)
		if !note.stands {
			open = append(open, csr)
		}
		notes[csr.UID] = note
	}
	if o.csrsErr == nil {
		j.notes, j.basis = notes, basis
	}
	o.evidence = j.watch.complete(e, o.inventory, open)
	if earlier != nil {
		o.evidence.Earlier = new(j.watch.complete(e, earlier, open))
	}
	j.evidence = o.evidence
	for _, csr := range csrs {
		o.judge(csr, notes[csr.UID])
	}
	// The newest is the one that its kubelet waits for.
	slices.SortFunc(o.csrs, func(a, b *judged) int {
		return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(a.Name, b.Name))
	})
}

// join sets the inventory. It returns the one by the last answers of the sources that fail, or nil.
func (j *judge) join(o *observation) *inventory.Inventory {
	f := facts{
		options: o.options, records: o.allRecords(),
		identity: o.session.Identity(), cluster: j.clusterFacts(o), objectsErr: o.objects.Err,
	}
	inv, isNew := j.now.of(f)
	if isNew {
		j.watch.notePower(inv)
	}
	o.inventory = inv
	recalled, differs := f.recalling(j.last)
	j.last = recalled
	if !differs {
		j.earlier = joined{}
		return nil
	}
	earlier, _ := j.earlier.of(recalled)
	return earlier
}

// judge adds a CSR and its verdict. One that passes is always judged anew.
func (o *observation) judge(csr *cluster.CSR, note *csrNote) {
	request := csr.Request.After(note.superseded)
	if !note.stands {
		note.verdict = approver.Judge(request, o.evidence, o.policy)
		if note.verdict.Reason == approver.Superseded {
			note.superseded = note.verdict
		}
		questions := approver.Queries(request.After(note.verdict), o.evidence, o.policy)
		note.inquiry.renew(note.verdict, questions, o.evidence.QueryStatuses)
		note.stands = !note.verdict.Approves() && len(mustBeSilent(request, o.evidence)) == 0
	}
	tried, provisional := note.tried == csr.Version, note.inquiry.isUnderWay()
	o.csrs = append(o.csrs, &judged{csr, note.verdict, request, tried, note.approved, provisional, note})
	// A Node vouches for its own name, and a new name here has all the plans made anew.
	if note.verdict.Approves() && !o.hasJoined(request.Node()) {
		o.vouched = append(o.vouched, request.Node())
	}
}

func (o *observation) hasJoined(node string) bool {
	hosts := o.inventory.Lookup(node, true)
	return len(hosts) == 1 && hosts[0].Node != nil && hosts[0].Node.Name == node
}

// mustBeSilent returns the nodes whose silence bears on a request, by either inventory.
func mustBeSilent(r approver.Request, e approver.Evidence) []string {
	nodes := approver.MustBeSilent(r, e)
	if e.Earlier != nil {
		nodes = append(nodes, approver.MustBeSilent(r, *e.Earlier)...)
	}
	return nodes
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
