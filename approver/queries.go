package approver

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// Queries returns what the resolver and the wire are to be asked for a request: what could give it
// what it lacks, and what could take what it has. One that is malformed or wrongly filed causes none.
func Queries(request Request, e Evidence, p Policy) []inventory.Query {
	r := &review{Request: request, Evidence: e, Policy: p}
	queries := r.queries()
	if e.Earlier != nil {
		queries = append(queries, Queries(request, *e.Earlier, p)...)
	}
	slices.SortFunc(queries, inventory.Query.Compare)
	return slices.Compact(queries)
}

// isWorthQueries reports whether any answer could let the request pass.
func (r *review) isWorthQueries() bool {
	return r.Inventory != nil && r.superseded == nil && r.checkForm() == nil && r.checkRequester() == nil
}

func (r *review) queries() []inventory.Query {
	if !r.isWorthQueries() {
		return nil
	}
	hosts := r.Inventory.Lookup(r.node, true)
	if len(hosts) != 1 {
		return r.Inventory.QueriesForUnknownName(r.node)
	}
	h := hosts[0]
	if r.kind == Client {
		return append(r.Inventory.QueriesBehind(h, []string{r.node}, nil), r.Inventory.QueriesBehindJoin(h, r.node)...)
	}
	return r.Inventory.QueriesBehind(h, r.namesToCheck(h), r.addressesToCheck(h))
}

// namesToCheck has the node's name first. Of the names that the host lacks, only
// the first is looked up, so that a CSR cannot cause lookups without end.
func (r *review) namesToCheck(h *inventory.Host) []string {
	names, lacksOne := []string{r.node}, false
	for _, san := range r.names {
		name := inventory.CanonicalName(san)
		_, has := h.Name(name)
		if name != "" && !slices.Contains(names, name) && (has || !lacksOne) {
			names = append(names, name)
			lacksOne = lacksOne || !has
		}
	}
	return names
}

func (r *review) addressesToCheck(h *inventory.Host) []netip.Addr {
	addrs := slices.DeleteFunc(slices.Clone(r.addrs), r.isOwnEgressIP)
	// A Node's own name counts only if the Node reports one of the host's addresses.
	if name, _ := h.Name(r.node); name.Origin == inventory.FromNode && !slices.ContainsFunc(addrs, h.Holds) {
		addrs = append(addrs, h.Node.Addrs...)
	}
	return addrs
}

// awaitsFirstResult reports whether a query has yet to end that could change a verdict with this reason.
func (r *review) awaitsFirstResult(reason Reason) bool {
	if reason != UnknownHost && reason != ForeignName && reason != ForeignAddress {
		return false
	}
	return slices.ContainsFunc(r.queries(), func(q inventory.Query) bool {
		_, hasEnded := r.QueryStatuses[q]
		return !hasEnded
	})
}

// checkResults lets no approval rest on an old result, or on only some of the results.
func (r *review) checkResults() *Verdict {
	queries := r.queries()
	if p, failed := r.Inventory.FailedQuery(queries, r.QueryStatuses); failed {
		return pending(StaleEvidence, p.Found, fixOf(p))
	}
	why := r.Inventory.WhyAwaited(queries, r.QueryStatuses)
	if why == "" {
		return nil
	}
	v := pending(StaleEvidence, why, waitForResults)
	v.Asking = true
	return v
}

// describeWire says why the wire does not give an address to h, or to any host if h is nil.
func (r *review) describeWire(h *inventory.Host, addr netip.Addr) string {
	if r.QueryStatuses == nil {
		return ""
	}
	status := r.QueryStatuses[inventory.Query{Kind: inventory.WhoAnswers, Addr: addr}]
	return cmp.Or(r.Inventory.WhyNotAnswered(h, addr), status.None, "the guests are being asked for it")
}
