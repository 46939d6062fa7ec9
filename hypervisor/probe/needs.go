package probe

import (
	"slices"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// This file decides what to ask, and what comes first. Anyone with the bootstrap credential can
// file CSRs for made-up names, and those must not delay a real node.

// floodSize is the number of queries that would keep one more waiting.
const floodSize = 20

// Needs is what one pass needs to know from DNS and from guests.
type Needs struct {
	Inventory *inventory.Inventory
	// Statuses were read along with the results in the inventory.
	Statuses inventory.QueryStatuses
	// CSRs are the pending ones, newest first.
	CSRs []CSR
	// ForScreen also asks for the names and addresses of the hosts that have none.
	ForScreen bool
	// ForProofs also asks for the NameLookups of every Node.
	ForProofs bool
	// ForUnjoined also asks, at a slow pace, whether the hosts that have no Node run a kubelet.
	ForUnjoined bool
}

// CSR is what one pending CSR needs.
type CSR struct {
	Node    string
	Serving bool
	Queries []inventory.Query
	// WouldPass is set if the CSR lacks nothing but fresh results.
	WouldPass bool
	// KubeletQueries could find the kubelet of its host. NeedsHandshake has them kept fresh.
	KubeletQueries []inventory.Query
	NeedsHandshake bool
}

// priority says how much speaks for a query.
type priority int

const (
	// unlikely is for a CSR whose name nothing in the lab speaks for.
	unlikely priority = iota
	// likely is for what a real host probably needs.
	likely
	// urgent is for what an approval or a patch rests on. Its result is kept fresh. There are only
	// so many hosts that could pass, so it has no rate limit.
	urgent
)

// request is a query that somebody needs.
type request struct {
	inventory.Query
	priority priority
}

func withPriority(p priority, queries []inventory.Query) (requests []request) {
	for _, q := range queries {
		requests = append(requests, request{q, p})
	}
	return requests
}

// requests may list a query more than once. Its highest priority then counts.
func (n Needs) requests() []request {
	if n.Inventory == nil {
		return nil
	}
	queries := n.nodeQueries()
	if n.ForScreen || n.isFlood() {
		// There are only so many hosts, however many names are asked for. A name that this
		// finds makes its CSR a likely one.
		queries = append(queries, n.Inventory.ReverseLookups()...)
	}
	if n.ForScreen {
		queries = append(queries, n.Inventory.HeardProbes()...)
	}
	if n.ForProofs {
		queries = append(queries, n.nameLookups()...)
	}
	if n.ForUnjoined {
		queries = append(queries, n.Inventory.UnjoinedKubeletQueries()...)
	}
	return slices.Concat(n.csrRequests(), n.kubeletRequests(), withPriority(likely, queries))
}

// kubeletRequests are bounded by the hosts, however many CSRs there are.
func (n Needs) kubeletRequests() (requests []request) {
	for _, csr := range n.CSRs {
		for _, q := range csr.KubeletQueries {
			if csr.NeedsHandshake && q.Kind == inventory.KubeletAt {
				requests = append(requests, request{q, urgent})
			} else {
				requests = append(requests, request{q, likely})
			}
		}
	}
	return requests
}

func (n Needs) csrRequests() (requests []request) {
	// Only a node's newest CSR of each kind is a likely one, so that no one node can flood.
	type requester struct {
		node    string
		serving bool
	}
	hasLikely := map[requester]bool{}
	for _, csr := range n.CSRs {
		from := requester{csr.Node, csr.Serving}
		switch {
		case len(csr.Queries) == 0:
		case csr.WouldPass:
			requests = append(requests, withPriority(urgent, csr.Queries)...)
		case !hasLikely[from] && n.isLikely(csr):
			hasLikely[from] = true
			requests = append(requests, withPriority(likely, csr.Queries)...)
		default:
			requests = append(requests, withPriority(unlikely, csr.Queries)...)
		}
	}
	return requests
}

// isLikely reports whether something in the lab speaks for the name in a CSR.
func (n Needs) isLikely(csr CSR) bool {
	if _, isNode := n.Inventory.Node(csr.Node); isNode {
		return true
	}
	if n.Inventory.Expects(csr.Node) || len(n.Inventory.Lookup(csr.Node, true)) > 0 {
		return true
	}
	return slices.ContainsFunc(csr.Queries, n.Inventory.HasResult)
}

// isFlood reports whether the CSRs that do not pass have enough queries to keep one waiting.
func (n Needs) isFlood() bool {
	count := 0
	for _, csr := range n.CSRs {
		if !csr.WouldPass {
			count += len(csr.Queries)
		}
	}
	return count > floodSize
}

// nodeQueries asks who has the addresses that Nodes report. It first asks for the cluster's own
// addresses, so that none of those is ever taken for a guest's.
func (n Needs) nodeQueries() []inventory.Query {
	probes, lookups := n.Inventory.NodeProbes(), n.Inventory.ClusterLookups()
	switch {
	case len(probes) == 0:
		return nil
	case !HaveEnded(lookups, n.Statuses):
		return lookups
	}
	return slices.Concat(lookups, probes)
}

func (n Needs) nameLookups() (queries []inventory.Query) {
	for _, h := range n.Inventory.Hosts() {
		for _, node := range h.Nodes {
			queries = append(queries, NameLookups(n.Inventory, node.Name)...)
		}
	}
	return queries
}

// NameLookups returns the queries that must have ended before a node can be proven. They ask
// whose name it is, where a guest has that name only from its Node or from DNS.
func NameLookups(inv *inventory.Inventory, node string) []inventory.Query {
	h, isKnown := inv.HostOf(node)
	if !isKnown || !inv.InScope(h) || len(inv.Ports(h)) == 0 {
		return nil
	}
	// A name that DNS has taken is not among the host's names, and must still be asked for.
	name, hasName := h.Name(node)
	if hasName && name.Origin != inventory.FromNode && name.Origin != inventory.FromResolver {
		return nil
	}
	return inv.QueriesBehind(h, []string{node}, nil)
}

// HaveEnded reports whether each of the queries has ended at least once, in whatever way.
func HaveEnded(queries []inventory.Query, statuses inventory.QueryStatuses) bool {
	for _, q := range queries {
		if _, hasEnded := statuses[q]; !hasEnded {
			return false
		}
	}
	return true
}
