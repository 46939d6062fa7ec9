package inventory

import (
	"cmp"
	"fmt"
	"slices"
)

// This file is rule 6 for queries: one that has failed, or has no fresh result, holds up what needs it.

// MendResolver is the fix for a resolver that fails.
const MendResolver = "mend the resolver or choose another with --dns-server"

// WhyAwaited says why nothing may be done yet that rests on these queries. It is empty if all may be acted on.
func (inv *Inventory) WhyAwaited(queries []Query, statuses QueryStatuses) string {
	if p, failed := inv.FailedQuery(queries, statuses); failed {
		return p.Found
	}
	for _, q := range queries {
		status, hasEnded := statuses[q]
		_, hasResult := inv.src.probes.byQuery[q]
		// That nobody answers on the wire grants nothing, so it need not be fresh.
		needsFresh := !status.Failed && (q.Kind != WhoAnswers || hasResult)
		switch {
		case hasEnded && (status.Fresh || !needsFresh):
		case q.Kind != WhoAnswers:
			return "the resolver is being asked for " + cmp.Or(q.Name, q.Addr.String())
		case inv.owner(q.Addr) != nil:
			return fmt.Sprintf("%s is being asked whether it still has the address %s", inv.owner(q.Addr), q.Addr)
		default:
			return "the guests are being asked for " + q.Addr.String()
		}
	}
	return ""
}

// FailedQuery returns the failure of a lookup that cannot be done without. A resolver that has never
// answered counts as none, so that labs with no DNS work. But a cluster called api.CLUSTER.BASE has
// an ingress, whose address no guest may get.
func (inv *Inventory) FailedQuery(queries []Query, statuses QueryStatuses) (Problem, bool) {
	for _, q := range queries {
		switch status := statuses[q]; {
		case !status.Failed || q.Kind == WhoAnswers:
		case !inv.src.probes.NoResolver:
			return Problem{Kind: Unread, Found: status.None, Fix: MendResolver}, true
		case q.Kind == ClusterAddresses && isUnderApps(q.Name) && !inv.knowsIngress():
			found := fmt.Sprintf("the address of %s is not known, since %s", q.Name, status.None)
			return Problem{Kind: Unread, Found: found, Fix: MendResolver + ", or put that name into /etc/hosts"}, true
		}
	}
	return Problem{}, false
}

// knowsIngress reports whether the cluster or a DNS entry has the ingress's address.
func (inv *Inventory) knowsIngress() bool {
	isIngress := func(e DNSEntry) bool { return isUnderApps(e.Name) }
	hasIngress := func(n *network) bool { return n.used && slices.ContainsFunc(n.DNS, isIngress) }
	return len(inv.cluster.VIPs) > 0 || slices.ContainsFunc(inv.src.networks, hasIngress)
}

// ClusterErr is why some of what the cluster's objects take is not known, or nil.
func (inv *Inventory) ClusterErr() error {
	return cmp.Or(inv.TakenAddressesErr(), inv.cluster.BareMetalHostsErr)
}

// ServicesErr is why it is not known which names are Services', or nil.
func (inv *Inventory) ServicesErr() error { return inv.cluster.ServicesErr }

// NeverReadErr is set until the BareMetalHosts have been read once, since any domain may be
// another cluster's, or not in service.
func (inv *Inventory) NeverReadErr() error {
	if !inv.cluster.BareMetalHostsNeverRead {
		return nil
	}
	return inv.cluster.BareMetalHostsErr
}
