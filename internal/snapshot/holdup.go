package snapshot

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/approver"
)

// This file records, from the progress in one snapshot, who has joined and what holds the others up.

const (
	// maxHoldups bounds the holdups of one host. The first and the last ones are kept.
	maxHoldups = 20
	// maxUnmatched bounds the entries for CSRs that are no host's, which anyone may file.
	maxUnmatched = 100
	// maxNames bounds the names and addresses that an entry answers to.
	maxNames = 60
)

// recorder adds one snapshot to a timeline's history.
type recorder struct {
	timeline *Timeline
	index    index
	now      time.Time
	// clusterIsAway is set if an earlier snapshot had the cluster, and this one does not.
	clusterIsAway bool
	// byName has the hosts and Nodes in the history, and unmatched the CSRs that are no host's.
	byName, unmatched map[string]*entry
}

// recordHistory takes the entry of each of the snapshot's hosts and Nodes, in their order.
func (t *Timeline) recordHistory(s Snapshot, x index, hostEntries, nodeEntries []*entry) {
	r := recorder{timeline: t, index: x, now: s.Time, byName: map[string]*entry{}, unmatched: map[string]*entry{}}
	for _, e := range t.entries {
		if e.inHistory {
			e.closeHoldup(s.Time)
			r.addNames(e)
			r.clusterIsAway = r.clusterIsAway || e.InCluster && s.Cluster == ""
		}
	}
	shown, leftOut := s.WithoutOtherMachines()
	for i, h := range s.Hosts {
		if h.Progress == nil || leftOut > 0 && h.isOnlyInLeaseFile() {
			continue
		}
		if status := h.Status(); !status.isBootstrap() {
			h.Progress, h.signs = nil, signs{}
			r.recordHost(hostEntries[i], status, &h)
		}
	}
	for i, n := range s.Nodes {
		if n.Progress != nil && nodeEntries[i] != nil {
			r.recordNode(nodeEntries[i], n.Status())
		}
	}
	for _, batch := range shown.UnmatchedCSRs() {
		r.recordUnmatched(batch.CSR)
	}
}

func (r recorder) addNames(e *entry) {
	if e.Key == "" {
		r.unmatched[e.Name] = e
		return
	}
	for _, name := range e.Names {
		r.byName[name] = e
	}
}

// recordHost is also for a Node that is no host's. Then host is nil.
func (r recorder) recordHost(e *entry, status HostStatus, host *Host) {
	seenBefore := e.LastSeen
	e.LastSeen = r.now
	if status.Joined {
		e.Left = time.Time{}
	} else if e.HasJoined() {
		e.Left = cmp.Or(e.Left, r.now)
	}
	if r.clusterIsAway {
		// A node only seems to fall back then, and other labs' hosts are listed.
		return
	}
	e.inHistory, e.InCluster = true, r.index.hasCluster
	e.Name, e.Domain, e.Address = cmp.Or(status.Name, e.Name), status.Domain, cmp.Or(status.Address, e.Address)
	e.Names = lo.Take(lo.Compact(lo.Union(status.Names, e.Names)), maxNames)
	for _, name := range status.Names {
		r.takeOverUnmatched(e, name)
	}
	r.recordJoining(e, status)
	nodes := append([]string{status.Node}, lo.FromPtr(host).Nodes...)
	e.recordProof(each(nodes, func(name string) Proof { return lo.FromPtr(r.index.nodes[name]).Proof }))

	isWaiting := !status.Joined || status.Lacks != ""
	isRetired := status.Stage == StageOff && e.HasJoined() && !status.Cause.IsFault()
	isBeingChecked := lo.FromPtr(r.index.pending[status.CSR]).IsBeingChecked()
	if isWaiting && !isRetired && !isBeingChecked {
		e.addHoldup(r.holdupOf(status, host), seenBefore)
	}
}

// recordNode starts no second history for a Node whose host has gone, or cannot be read.
func (r recorder) recordNode(e *entry, status HostStatus) {
	if hostEntry := r.byName[status.Name]; hostEntry != nil && hostEntry != e {
		r.recordJoining(hostEntry, status)
		return
	}
	r.recordHost(e, status, nil)
}

// recordUnmatched leaves out the CSRs that a host has left behind.
func (r recorder) recordUnmatched(csr CSR) {
	name := cmp.Or(csr.Node, "CSR "+csr.Name)
	if r.byName[name] != nil || csr.IsBeingChecked() {
		return
	}
	e := r.unmatched[name]
	if e == nil {
		if len(r.unmatched) >= maxUnmatched {
			return
		}
		e = r.timeline.newEntry()
		e.Name, e.Names, e.InCluster, e.inHistory = name, []string{name}, true, true
		r.unmatched[name] = e
	}
	e.LastSeen = r.now
	e.addHoldup(Holdup{
		Stage: lo.Ternary(csr.Kind == string(approver.Serving), StageServingCSR, StageClientCSR),
		Lacks: csr.Reason, Why: csr.whyPending(), Fix: csr.Fix, Command: csr.Command, CSR: &csr,
		From: cmp.Or(csr.Created, r.now), Until: r.now, Seen: r.now, Open: true,
	}, time.Time{})
}

// takeOverUnmatched gives a host the holdups of CSRs that have turned out to be its own.
func (r recorder) takeOverUnmatched(e *entry, name string) {
	unmatched, found := r.unmatched[name]
	if !found {
		return
	}
	e.Holdups = append(e.Holdups, unmatched.Holdups...)
	slices.SortStableFunc(e.Holdups, func(a, b Holdup) int { return a.Until.Compare(b.Until) })
	e.Holdups = bothEnds(e.Holdups, maxHoldups)
	unmatched.inHistory = false
	delete(r.unmatched, name)
}

func (r recorder) recordJoining(e *entry, status HostStatus) {
	if !status.Joined || e.HasJoined() {
		return
	}
	// A node whose pending serving CSR was only deleted seems to have joined, until it files anew.
	awaitsRefiling := func(h Holdup) bool {
		if h.Stage != StageServingCSR || h.CSR == nil {
			return false
		}
		return r.now.Sub(h.Until) < refileTime && !r.index.hasApprovedServingCSR(status.Node, h.CSR.Created)
	}
	if !slices.ContainsFunc(e.Holdups, awaitsRefiling) {
		e.Joined = lo.Latest(cmp.Or(status.At, r.now), lo.LastOrEmpty(e.Holdups).Until)
	}
}

func (r recorder) holdupOf(status HostStatus, host *Host) Holdup {
	h := Holdup{
		Stage: status.Stage, Lacks: status.Lacks, Cause: status.Cause, Why: status.Why,
		Fix: status.Fix, Command: status.Command,
		From: cmp.Or(status.At, r.now), Until: r.now, Seen: r.now, Open: true,
		Host: host, CSR: r.index.pending[status.CSR],
	}
	if node := r.index.nodes[status.Node]; node != nil {
		h.Node = new(*node)
		h.Node.Progress = nil
	}
	switch {
	case status.Cause != "":
		h.Lacks = cmp.Or(h.Lacks, string(status.Stage))
	case status.Stage == StageOff && h.CSR != nil:
		h.Lacks, h.Why = h.CSR.Reason, h.CSR.whyPending()
	case status.Stage == StageOff:
		h.Lacks, h.Why = string(StageOff), "it is not running"
	case status.Lacks == "":
		h.Lacks, h.Why = "no cluster", "it is "+status.stagePhrase()+", but the cluster cannot be read"
		h.Command = "nodevouch doctor"
		h.Fix = "if this lasts, run: " + h.Command
	}
	return h
}

// closeHoldup ends the open holdup at that time or, if that is zero, when it was last seen.
func (h *HostHistory) closeHoldup(at time.Time) {
	if len(h.Holdups) == 0 {
		return
	}
	if last := &h.Holdups[len(h.Holdups)-1]; last.Open {
		last.Open, last.Until = false, cmp.Or(at, last.Until)
	}
}

// addHoldup adds a holdup, or lets the last one go on if it has the same reason. A stage may be
// much older than what holds it up now, so a new one begins no earlier than the pass that last saw the host.
func (h *HostHistory) addHoldup(next Holdup, seenBefore time.Time) {
	last := lo.LastOrEmpty(h.Holdups)
	if last.hasReasonOf(next) && next.From.Before(last.Until.Add(timeTolerance)) {
		last.Until, last.Open, last.Stage = next.Until, true, next.Stage
		h.Holdups[len(h.Holdups)-1] = last
		return
	}
	next.From = lo.Latest(next.From, last.Until, seenBefore)
	if next.CSR == nil || next.CSR.Passes() {
		// In a backlog, every CSR passes and waits briefly. Its checks would explain nothing.
		next.CSR = nil
	} else {
		next.CSR = new(next.CSR.withChecks())
	}
	h.Holdups = bothEnds(append(h.Holdups, next), maxHoldups)
}

// hasReasonOf ignores the name of the CSR, since a kubelet files anew every 15 minutes.
func (h Holdup) hasReasonOf(other Holdup) bool {
	if h.HeldUpBy() != other.HeldUpBy() || h.Fix != other.Fix {
		return false
	}
	if h.CSR != nil && other.CSR != nil && h.CSR.Message == other.CSR.Message {
		return true
	}
	return h.Why == other.Why
}

// recordProof takes the worst of the proofs of a host's Nodes. It keeps a conclusive
// one when the node is later only unproven, as at a teardown.
func (h *HostHistory) recordProof(proofs []Proof) {
	worst := lo.MaxBy(proofs, func(a, b Proof) bool {
		return slices.Index(ProofStates, a.ProofState) > slices.Index(ProofStates, b.ProofState)
	})
	switch {
	case worst.isConclusive(),
		worst.Warning != "" && h.ProofState != Contradicted,
		worst.ProofState != "" && !h.isConclusive():
		h.Proof, h.Checked = worst, h.LastSeen
	}
}
