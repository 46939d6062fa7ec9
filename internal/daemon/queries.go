package daemon

import (
	"slices"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/hypervisor/probe"
	"github.com/nodevouch/nodevouch/metal3"
)

// askQueries tells the prober what the verdicts and the plans need from DNS and the guests.
// It waits for none of it: each result starts a new pass. It reports whether a query has never ended.
func (d *Daemon) askQueries(f facts, dec decision, plans []metal3.Plan) (lacksResults bool) {
	if f.workload == nil {
		d.prober.AskForPatches(nil)
		return d.prober.Ask(probe.Needs{})
	}

	// A patch must not rest on an old result, any more than an approval.
	var forPatches []inventory.Query
	for _, plan := range plans {
		forPatches = append(forPatches, plan.Queries...)
	}
	d.prober.AskForPatches(forPatches)

	needs := probe.Needs{
		Inventory:   dec.inventory,
		Statuses:    f.queries,
		ForScreen:   d.forScreen,
		ForProofs:   d.cfg.Probe.Probe && (d.forScreen || !d.cfg.Once),
		ForUnjoined: d.forScreen || !d.cfg.Once,
	}
	for _, csr := range dec.csrs {
		needs.CSRs = append(needs.CSRs, probe.CSR{
			Node:           csr.request.Node(),
			Serving:        csr.request.Kind() == approver.Serving,
			Queries:        csr.queries,
			WouldPass:      csr.verdict.WouldPass(),
			KubeletQueries: csr.kubeletQueries,
			NeedsHandshake: csr.verdict.NeedsHandshake,
		})
	}
	return d.prober.Ask(needs)
}

// awaitsResults reports whether a result is lacking, or a verdict or a plan waits for a newer one.
func (p pass) awaitsResults() bool {
	csrIsAsking := func(csr judgedCSR) bool { return csr.verdict.Asking || csr.verdict.AwaitsHandshakes() }
	isOld := func(q inventory.Query) bool { return !p.facts.queries[q].Fresh }
	planIsAsking := func(plan metal3.Plan) bool { return slices.ContainsFunc(plan.Queries, isOld) }
	return p.lacksResults ||
		slices.ContainsFunc(p.decision.csrs, csrIsAsking) || slices.ContainsFunc(p.plans, planIsAsking)
}
