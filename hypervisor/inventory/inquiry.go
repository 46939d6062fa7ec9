package inventory

import (
	"net/netip"
	"slices"
)

// HasAnswers reports whether anything in the inventory may rest on an answer.
func (inv *Inventory) HasAnswers() bool {
	return slices.ContainsFunc(inv.src.probes.Results, func(a Result) bool {
		return a.Kind == AddressesOf || a.Kind == WhoAnswers
	})
}

// HasResult reports whether a question has an answer, whatever came of that.
func (inv *Inventory) HasResult(q Query) bool {
	_, has := inv.src.probes.byQuery[q]
	return has && q.Kind != ClusterAddresses
}

// QueriesBehind returns the queries on whose results it rests that a host has these names and addresses.
func (inv *Inventory) QueriesBehind(h *Host, names []string, addrs []netip.Addr) (queries []Query) {
	for _, text := range names {
		if name, _ := h.Name(text); name.Origin == FromResolver {
			queries = append(queries, inv.Lookups(text)...)
		}
	}
	for _, addr := range addrs {
		if a, _ := h.Address(addr); a.Origin == FromWire {
			queries = append(queries, Query{Kind: WhoAnswers, Addr: addr})
		}
	}
	return queries
}

// WhyAwaited says which of the queries lacks a result that is fresh enough to act on. It is empty if none does.
func (inv *Inventory) WhyAwaited(queries []Query, statuses QueryStatuses) string {
	for _, q := range queries {
		switch status := statuses[q]; {
		case status.Failed:
			return status.None
		case !status.Fresh && q.Kind == WhoAnswers:
			return "the guests are being asked for " + q.Addr.String()
		case !status.Fresh:
			return "the resolver is being asked for " + q.Name
		}
	}
	return ""
}

// Taken says that a name or an address is something else's.
type Taken struct {
	// Why completes "it is ...".
	Why string
}

// AddressTaken reports whether h cannot have an address on a guest's word.
func (inv *Inventory) AddressTaken(addr netip.Addr, h *Host) (Taken, bool) {
	use, _ := inv.OtherUse(addr, h)
	return Taken{Why: use}, use != ""
}
