package progress

import (
	"cmp"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/report"
)

// abandonedAge is when the cluster deletes a signed CSR. Any other that is
// older may only seem the newest: a kubelet that still waited would have filed anew.
const abandonedAge = time.Hour

// subject is a host or a Node, and all that the snapshot has on it.
type subject struct {
	// host is zero for a Node that is no host's.
	host report.Host
	node *report.Node
	// client and serving are the newest CSRs that count.
	client, serving *csr
	connected       bool
	// strayName is the name in the CSRs that are no host's, if they all have the same.
	strayName string
}

// csr is a pending or a decided one.
type csr struct {
	report.Decision
	fix string
	// first is the CSR with which its node began to wait: a kubelet files anew
	// every 15 minutes.
	first report.Decision
}

func (c *csr) pending() bool { return c.Verdict == report.Pending }

// index finds a snapshot's Nodes and CSRs by node name.
type index struct {
	*report.Snapshot
	nodes map[string]*report.Node
	csrs  map[string][]*csr
	// strays are the CSRs that were matched to no one host, by short name.
	strays map[string][]*csr
}

func newIndex(s *report.Snapshot) index {
	x := index{s, map[string]*report.Node{}, map[string][]*csr{}, map[string][]*csr{}}
	for i, n := range s.Nodes {
		x.nodes[n.Name] = &s.Nodes[i]
	}
	for _, d := range s.Decided {
		x.csrs[d.Node] = append(x.csrs[d.Node], &csr{Decision: d})
	}
	for _, c := range s.CSRs {
		// No kubelet waits for these. One that bootstraps as an unknown user does.
		reason := approver.Reason(c.Reason)
		if (approver.Verdict{Reason: reason}).Final() && (reason != approver.WrongRequester || c.Kind != string(approver.Client)) {
			continue
		}
		entry := &csr{Decision: report.Decision{Name: c.Name, Node: c.Node, Kind: c.Kind, Verdict: report.Pending,
			Reason: c.Reason, Message: c.Found(), Created: c.Created}, fix: c.Fix}
		if c.Verdict == report.Approved {
			entry.Verdict, entry.At = report.Approved, s.Time
		}
		x.csrs[c.Node] = append(x.csrs[c.Node], entry)
		if short := inventory.ShortName(c.Node); reason == approver.UnknownHost || reason == approver.AmbiguousName {
			x.strays[short] = append(x.strays[short], entry)
		}
	}
	return x
}

func (x index) ofHost(h report.Host) subject {
	s := subject{host: h, connected: x.Cluster != ""}
	for _, name := range h.Nodes {
		if n := x.nodes[name]; n != nil && (s.node == nil || n.Alive && !s.node.Alive || n.Alive == s.node.Alive && n.Created.After(s.node.Created)) {
			s.node = n
		}
	}
	var csrs []*csr
	own, contested := h.NodeNames()
	for _, name := range own {
		csrs = append(csrs, x.csrs[name]...)
	}
	// Until it has a Node, a CSR under a near miss of its name is most likely its own.
	for _, name := range slices.Concat(own, contested) {
		if s.node == nil {
			csrs = append(csrs, x.strays[inventory.ShortName(name)]...)
		}
	}
	for _, strays := range x.strays {
		if len(x.strays) > 1 {
			break
		}
		s.strayName = strays[0].Node
	}
	return s.with(csrs, x.Time)
}

func (x index) ofNode(n *report.Node) subject {
	return subject{node: n, connected: true}.with(x.csrs[n.Name], x.Time)
}

func (s subject) with(csrs []*csr, now time.Time) subject {
	s.client, s.serving = newest(csrs, approver.Client), newest(slices.DeleteFunc(slices.Clone(csrs), func(c *csr) bool {
		return s.node == nil || c.Node != s.node.Name
	}), approver.Serving)
	if s.serving != nil && s.serving.Verdict != report.Approved && now.Sub(s.serving.Created) > abandonedAge {
		s.serving = nil
	}
	return s
}

// newest takes a decided CSR before a pending one of the same second.
func newest(csrs []*csr, kind approver.Kind) *csr {
	csrs = slices.DeleteFunc(slices.Clone(csrs), func(c *csr) bool { return c.Kind != string(kind) })
	if len(csrs) == 0 {
		return nil
	}
	slices.SortFunc(csrs, func(a, b *csr) int {
		return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(a.Verdict, b.Verdict), cmp.Compare(a.Name, b.Name))
	})
	found := *csrs[0]
	found.first = found.Decision
	for _, older := range csrs[1:] {
		if !found.pending() || !older.pending() {
			break
		}
		found.first = older.Decision
	}
	return &found
}
