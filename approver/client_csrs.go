package approver

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// Key tells one public key from another.
type Key [sha256.Size]byte

// ClientCSR is a well-formed client CSR, whatever has become of it. Its times are the API server's.
type ClientCSR struct {
	Name, Node string
	// UID is the API server's, so no CSR of another cluster has it.
	UID     string
	Key     Key
	Created time.Time
	// Revision is its resourceVersion as a number.
	Revision uint64
	Approved bool
	// Ended is when it was denied, failed or was seen to be deleted, or zero.
	Ended time.Time
	// AskedAgain is set if it was denied with the reason AskAgain.
	AskedAgain bool
	// Superseded is set if it was ever seen to be so, since the Node that showed it may be gone.
	Superseded bool
}

// ClientCSRIndex has the client CSRs that can bear on a verdict, by the short name of their node.
type ClientCSRIndex map[string][]ClientCSR

// IndexClientCSRs keeps only a few for each name, so that a flood for one name does not make each
// verdict slow. A newer CSR counts wherever an older one does, and two keys are as bad as many.
// Each has its countedName as its Node.
func IndexClientCSRs(csrs []ClientCSR, inv *inventory.Inventory, now time.Time) ClientCSRIndex {
	byNode := map[string][]ClientCSR{}
	for _, csr := range csrs {
		csr.Node = countedName(inv, csr.Node)
		byNode[csr.Node] = append(byNode[csr.Node], csr)
	}
	index := ClientCSRIndex{}
	for node, csrs := range byNode {
		slices.SortFunc(csrs, func(a, b ClientCSR) int {
			return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(b.Revision, a.Revision), cmp.Compare(a.Name, b.Name))
		})
		short := inventory.ShortName(node)
		index[short] = slices.Concat(index[short],
			newestKeys(csrs, func(csr ClientCSR) bool { return csr.Ended.IsZero() && !csr.Approved }),
			newestKeys(csrs, func(csr ClientCSR) bool { return csr.Ended.IsZero() && csr.Approved }),
			newestKeys(csrs, func(csr ClientCSR) bool { return now.Sub(csr.Ended) <= AskAgainTime }),
			firstDenial(csrs, now))
	}
	return index
}

// countedName is the name for which a CSR counts. A full name that no host has counts as its short name,
// since a guest may well add a DNS domain of which no source knows.
func countedName(inv *inventory.Inventory, node string) string {
	if len(inv.Lookup(node, true)) == 0 {
		return inventory.ShortName(node)
	}
	return node
}

// newestKeys returns the first CSRs that fit and are not superseded, each with another key.
func newestKeys(newestFirst []ClientCSR, fits func(ClientCSR) bool) (kept []ClientCSR) {
	const enough = 2
	for _, csr := range newestFirst {
		hasSameKey := func(other ClientCSR) bool { return other.Key == csr.Key }
		if len(kept) < enough && fits(csr) && !csr.Superseded && !slices.ContainsFunc(kept, hasSameKey) {
			kept = append(kept, csr)
		}
	}
	return kept
}

// firstDenial returns the CSR with which the denial began, if there was one lately.
func firstDenial(csrs []ClientCSR, now time.Time) (first []ClientCSR) {
	for _, csr := range csrs {
		if csr.wasAskedAgainLately(now) && (first == nil || csr.Revision < first[0].Revision) {
			first = []ClientCSR{csr}
		}
	}
	return first
}

func (c ClientCSR) wasAskedAgainLately(now time.Time) bool {
	return c.AskedAgain && now.Sub(c.Ended) < CountedTime
}

// Supersedes reports whether the node that a CSR names has sent a heartbeat since the CSR was last written.
func (e Evidence) Supersedes(csr ClientCSR) bool {
	return e.wasHeardSince(csr.Node, csr.Created, csr.Revision)
}

// JoiningNodes has the state of each name for which a kubelet may be asking, to tell the other clusters.
func JoiningNodes(e Evidence) map[string]inventory.JoinState {
	states := map[string]inventory.JoinState{}
	for _, csr := range slices.Concat(slices.Collect(maps.Values(e.Kubelets.CSRs))...) {
		r := &review{Evidence: e}
		if hosts := e.Inventory.Lookup(csr.Node, true); len(hosts) == 1 {
			r.host = hosts[0]
		}
		_, hasState := states[csr.Node]
		switch {
		case csr.Ended.IsZero() && r.counts(csr.Created, e.Now):
			states[csr.Node] = inventory.JoinState{Stage: inventory.NodeIsAsking, CSR: csr.UID}
		case !hasState && e.Now.Sub(csr.Ended) <= AskAgainTime && r.counts(csr.Created, csr.Ended):
			states[csr.Node] = inventory.JoinState{Stage: inventory.NodeMayAskAgain, CSR: csr.UID}
		}
	}
	return states
}
