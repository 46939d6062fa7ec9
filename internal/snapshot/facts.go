package snapshot

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// abandonedAge is when the cluster deletes a signed CSR. Any other that is
// older may only seem the newest: a kubelet that still waited would have filed anew.
const abandonedAge = time.Hour

// hostFacts is all that one snapshot has on a host, or on a Node that is no host's.
// The host's stage and steps follow from it alone.
type hostFacts struct {
	// host is zero for a Node that is no host's.
	host Host
	node *Node
	// possible is a Node that may be the host, if none is. liveRival is that Node, if it is alive.
	possible  PossibleNode
	liveRival *Node
	// client and serving are the newest CSRs that count.
	client, serving *kubeletCSR
	hasCluster      bool
	advice          inventory.EntryAdvice
	unownedNames    []unownedName
	// leftOver is a silent Node that reports the host's UUID, while a live one does too.
	leftOver *Node
	// awaitsServingCSR is set while its kubelet is about to file one.
	awaitsServingCSR bool
}

func (f hostFacts) nodeName() string {
	if f.node == nil {
		return ""
	}
	return f.node.Name
}

// kubeletCSR is a pending or a decided CSR. For a pending one, Message is what was found.
type kubeletCSR struct {
	Decision
	advice Advice
	// first is the CSR with which its node began to wait, since a kubelet files anew every 15 minutes.
	first Decision
}

func (c *kubeletCSR) isPending() bool { return c != nil && c.Verdict == Pending }

// passes reports whether only the approval itself is missing.
func (c *kubeletCSR) passes() bool { return c.isPending() && c.Reason == string(approver.Approved) }

func (c *kubeletCSR) isBeingChecked() bool { return c.isPending() && c.Reason == "" }

// index finds a snapshot's Nodes and CSRs.
type index struct {
	now        time.Time
	hasCluster bool
	advice     inventory.EntryAdvice
	// nodes and pending are by their own names, and csrs is by the node's name.
	nodes   map[string]*Node
	pending map[string]*CSR
	csrs    map[string][]*kubeletCSR
	// unmatched has the CSRs that match no host or several, by the node's short name.
	unmatched          map[string][]*kubeletCSR
	unownedNames       []unownedName
	expectsServingCSRs bool
}

func newIndex(s Snapshot) index {
	x := index{
		now: s.Time, hasCluster: s.Cluster != "", advice: s.entryAdvice(), expectsServingCSRs: s.ExpectsServingCSRs,
		nodes: map[string]*Node{}, pending: map[string]*CSR{},
		csrs: map[string][]*kubeletCSR{}, unmatched: map[string][]*kubeletCSR{},
	}
	for i, n := range s.Nodes {
		x.nodes[n.Name] = &s.Nodes[i]
	}
	for _, d := range s.Decided {
		x.csrs[d.Node] = append(x.csrs[d.Node], &kubeletCSR{Decision: d})
	}
	for i, c := range s.CSRs {
		x.pending[c.Name] = &s.CSRs[i]
		if c.isAwaited() {
			x.addJudged(c)
		}
	}
	x.unownedNames = x.findUnownedNames(s)
	return x
}

// isAwaited reports whether a kubelet may be waiting for the CSR. None waits for one
// whose verdict is final, unless it bootstraps as an unknown user.
func (c CSR) isAwaited() bool {
	verdict := approver.Verdict{Reason: approver.Reason(c.Reason)}
	isUnknownUser := verdict.Reason == approver.WrongRequester && c.Kind == string(approver.Client)
	return isUnknownUser || !verdict.Final()
}

func (x index) addJudged(c CSR) {
	csr := &kubeletCSR{advice: Advice{c.Fix, c.Command}, Decision: Decision{
		Name: c.Name, Node: c.Node, Kind: c.Kind, Verdict: Pending, Reason: c.Reason, Message: c.Found, Created: c.Created,
	}}
	if c.IsDecided() {
		csr.Verdict, csr.At = c.Verdict, x.now
	}
	x.csrs[c.Node] = append(x.csrs[c.Node], csr)
	switch approver.Reason(c.Reason) {
	case approver.UnknownHost, approver.AmbiguousName:
		short := inventory.ShortName(c.Node)
		x.unmatched[short] = append(x.unmatched[short], csr)
	}
}

// hasApprovedServingCSR reports whether the node has one that it filed at that time or later.
func (x index) hasApprovedServingCSR(node string, since time.Time) bool {
	return slices.ContainsFunc(x.csrs[node], func(c *kubeletCSR) bool {
		return c.Kind == string(approver.Serving) && c.Verdict == Approved && !c.Created.Before(since)
	})
}

func (x index) factsOfHost(h Host) hostFacts {
	f := hostFacts{host: h, node: x.nodes[h.Node], hasCluster: x.hasCluster, advice: x.advice}
	if h.Node == "" {
		f.possible, f.liveRival = x.possibleNode(h)
	}
	// A possible Node that has the host's name is followed, but does not count as joined.
	if slices.Contains(h.Nodes, f.possible.Node) {
		f.node = x.nodes[f.possible.Node]
	}
	var csrs []*kubeletCSR
	own, contested := h.NodeNames()
	for _, name := range own {
		csrs = append(csrs, x.csrs[name]...)
	}
	// Until it has a Node, a CSR under a near miss of its name is most likely its own.
	if f.node == nil {
		for _, name := range slices.Concat(own, contested) {
			csrs = append(csrs, x.unmatched[inventory.ShortName(name)]...)
		}
	}
	f.unownedNames, f.leftOver = x.unownedNames, x.leftOverNode(h)
	return x.withCSRs(f, csrs)
}

// servingCSRTime is longer than a kubelet takes to file its serving CSR, once it has its client certificate.
const servingCSRTime = 2 * time.Minute

// withCSRs picks the CSRs that count. A node that files no serving CSR in time is taken to need none.
func (x index) withCSRs(f hostFacts, csrs []*kubeletCSR) hostFacts {
	f.client, f.serving = newest(csrs, approver.Client), x.newestServing(f.node, csrs)
	if f.node == nil || !x.expectsServingCSRs || f.node.ProofState == Proven {
		return f
	}
	began := f.node.Created
	if f.client != nil && f.client.Signed {
		began = lo.Latest(began, f.client.At)
	}
	// One that is older than its client CSR is from before a reinstall.
	hasFiled := f.serving != nil && (f.client == nil || !f.client.Signed || !f.serving.Created.Before(f.client.Created))
	f.awaitsServingCSR = !hasFiled && x.now.Sub(began) < servingCSRTime
	return f
}

// leftOverNode returns the old Node of a guest that was renamed, or nil.
func (x index) leftOverNode(h Host) *Node {
	runsThere := func(n *Node) bool { return n != nil && slices.Contains(h.nodesByUUID, n.Name) }
	nodes := keep(each(h.Nodes, func(name string) *Node { return x.nodes[name] }), runsThere)
	alive, silent := lo.FilterReject(nodes, func(n *Node, _ int) bool { return n.Alive })
	if len(alive) == 0 {
		return nil
	}
	return lo.FirstOrEmpty(silent)
}

// possibleNode picks one of the Nodes that may be the host, and prefers a live one.
func (x index) possibleNode(h Host) (picked PossibleNode, alive *Node) {
	for _, possible := range h.MayBe {
		switch n := x.nodes[possible.Node]; {
		case n == nil:
		case n.Alive:
			picked, alive = possible, n
		case picked.Node == "":
			picked = possible
		}
	}
	return picked, alive
}

func (x index) factsOfNode(n Node) hostFacts {
	return x.withCSRs(hostFacts{node: &n, hasCluster: true}, x.csrs[n.Name])
}

func (x index) newestServing(n *Node, csrs []*kubeletCSR) *kubeletCSR {
	if n == nil {
		return nil
	}
	csr := newest(keep(csrs, func(c *kubeletCSR) bool { return c.Node == n.Name }), approver.Serving)
	if csr == nil || csr.Verdict == Approved {
		return csr
	}
	if x.now.Sub(csr.Created) > abandonedAge {
		return nil
	}
	return csr
}

// newest takes a decided CSR before a pending one of the same second.
func newest(csrs []*kubeletCSR, kind approver.Kind) *kubeletCSR {
	csrs = keep(csrs, func(c *kubeletCSR) bool { return c.Kind == string(kind) })
	if len(csrs) == 0 {
		return nil
	}
	slices.SortFunc(csrs, func(a, b *kubeletCSR) int {
		return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(a.Verdict, b.Verdict), cmp.Compare(a.Name, b.Name))
	})
	found := *csrs[0]
	found.first = lo.LastOr(lo.TakeWhile(csrs, (*kubeletCSR).isPending), csrs[0]).Decision
	return &found
}
