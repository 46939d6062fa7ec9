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

// subject is a host or a Node, and all that the snapshot has on it.
type subject struct {
	// host is zero for a Node that is no host's.
	host Host
	node *Node
	// doubt is a Node that may be the host, if none is.
	doubt Doubt
	// rival is that Node, if it is alive.
	rival *Node
	// client and serving are the newest CSRs that count.
	client, serving *csr
	connected       bool
	vouching        inventory.EntryAdvice
	// strayName is the name in the CSRs that are no host's, if they all have the same.
	strayName string
}

// csr is a pending or a decided one.
type csr struct {
	Decision
	fix string
	// first is the CSR with which its node began to wait: a kubelet files anew
	// every 15 minutes.
	first Decision
}

func (c *csr) pending() bool { return c.Verdict == Pending }

// index finds a snapshot's Nodes and CSRs by node name.
type index struct {
	*Snapshot
	nodes map[string]*Node
	csrs  map[string][]*csr
	// strays are the CSRs that were matched to no one host, by short name.
	strays map[string][]*csr
}

func newIndex(s *Snapshot) index {
	x := index{s, map[string]*Node{}, map[string][]*csr{}, map[string][]*csr{}}
	for i, n := range s.Nodes {
		x.nodes[n.Name] = &s.Nodes[i]
	}
	for _, d := range s.Decided {
		x.csrs[d.Node] = append(x.csrs[d.Node], &csr{Decision: d})
	}
	for _, c := range s.CSRs {
		// No kubelet waits for these. One that bootstraps as an unknown user does.
		reason := approver.Reason(c.Reason)
		unknownUser := reason == approver.WrongRequester && c.Kind == string(approver.Client)
		if (approver.Verdict{Reason: reason}).Final() && !unknownUser {
			continue
		}
		entry := &csr{Decision: Decision{Name: c.Name, Node: c.Node, Kind: c.Kind, Verdict: Pending,
			Reason: c.Reason, Message: c.FoundText(), Created: c.Created}, fix: c.Fix}
		if c.Verdict == Approved {
			entry.Verdict, entry.At = Approved, s.Time
		}
		x.csrs[c.Node] = append(x.csrs[c.Node], entry)
		if reason == approver.UnknownHost || reason == approver.AmbiguousName {
			short := inventory.ShortName(c.Node)
			x.strays[short] = append(x.strays[short], entry)
		}
	}
	return x
}

func (x index) ofHost(h Host) subject {
	s := subject{host: h, connected: x.Cluster != "", vouching: x.vouching()}
	s.node = x.nodes[h.Node]
	for _, doubt := range h.MayBe {
		if n := x.nodes[doubt.Node]; h.Node == "" && n != nil && (s.doubt.Node == "" || n.Alive) {
			s.doubt = doubt
			s.rival = lo.Ternary(n.Alive, n, nil)
		}
	}
	// One with the host's name is followed, but does not count as joined.
	if slices.Contains(h.Nodes, s.doubt.Node) {
		s.node = x.nodes[s.doubt.Node]
	}
	var csrs []*csr
	own, contested := h.NodeNames()
	for _, name := range own {
		csrs = append(csrs, x.csrs[name]...)
	}
	// Until it has a Node, a CSR under a near miss of its name is most likely its own.
	if s.node == nil {
		for _, name := range slices.Concat(own, contested) {
			csrs = append(csrs, x.strays[inventory.ShortName(name)]...)
		}
	}
	if len(x.strays) == 1 {
		s.strayName = lo.Values(x.strays)[0][0].Node
	}
	return s.with(csrs, x.Time)
}

func (x index) ofNode(n *Node) subject {
	return subject{node: n, connected: true}.with(x.csrs[n.Name], x.Time)
}

func (s subject) with(csrs []*csr, now time.Time) subject {
	ofItsNode := keep(csrs, func(c *csr) bool { return s.node != nil && c.Node == s.node.Name })
	s.client = newest(csrs, approver.Client)
	s.serving = newest(ofItsNode, approver.Serving)
	if s.serving != nil && s.serving.Verdict != Approved && now.Sub(s.serving.Created) > abandonedAge {
		s.serving = nil
	}
	return s
}

// newest takes a decided CSR before a pending one of the same second.
func newest(csrs []*csr, kind approver.Kind) *csr {
	csrs = keep(csrs, func(c *csr) bool { return c.Kind == string(kind) })
	if len(csrs) == 0 {
		return nil
	}
	slices.SortFunc(csrs, func(a, b *csr) int {
		return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(a.Verdict, b.Verdict), cmp.Compare(a.Name, b.Name))
	})
	found := *csrs[0]
	found.first = lo.LastOr(lo.TakeWhile(csrs, (*csr).pending), csrs[0]).Decision
	return &found
}
