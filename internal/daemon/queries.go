package daemon

import (
	"slices"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/hypervisor/probe"
	"github.com/nodevouch/nodevouch/metal3"
)

// askQueries tells the prober what the verdicts and the plans need from DNS and the guests.
// It waits for none of it: each result starts a new pass. It returns the two fields of [pass] that say what is due.
func (d *Daemon) askQueries(f facts, dec decision, plans []metal3.Plan) (lacksResults, awaitsResults bool) {
	if f.workload == nil {
		d.prober.AskForPatches(nil)
		lacksResults = d.prober.Ask(probe.Needs{})
		return lacksResults, lacksResults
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
	lacksResults = d.prober.Ask(needs)

	csrIsAsking := slices.ContainsFunc(dec.csrs, func(csr judgedCSR) bool {
		return csr.verdict.Asking || csr.verdict.AwaitsHandshakes()
	})
	planIsAsking := slices.ContainsFunc(forPatches, func(q inventory.Query) bool { return !f.queries[q].Fresh })
	return lacksResults, lacksResults || csrIsAsking || planIsAsking
}
