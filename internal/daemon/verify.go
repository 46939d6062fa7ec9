package daemon

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/proof"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// Verify ends within 15 s. It waits for proofs until verifyWait, and for a pass until verifyTimeout.
const verifyWait, verifyTimeout = 12 * time.Second, 14 * time.Second

// Verify checks the Nodes with those names or on those domains, or all if none is named.
// It writes nothing. Only the Nodes that it has checked have a proof in the snapshot.
// It also returns the names that match no Node.
func (d *Daemon) Verify(ctx context.Context, names []string) (last snapshot.Snapshot, unknown []string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, verifyTimeout)
	defer cancel()

	d.withoutGuests = true
	unknown = slices.Clone(names)
	namedNodes := func(p pass) proof.Input {
		var picked []cluster.NodeState
		for _, node := range p.facts.nodes.States {
			isThisNode := func(name string) bool { return isCalled(p.decision.inventory, node.Name, name) }
			if len(names) == 0 || slices.ContainsFunc(names, isThisNode) {
				picked = append(picked, node)
				unknown = slices.DeleteFunc(unknown, isThisNode)
			}
		}
		return p.proofInputFor(picked)
	}
	err := d.showPasses(ctx, namedNodes, verifyWait, func(s snapshot.Snapshot) bool {
		last = s
		return false
	})
	switch {
	case !last.Time.IsZero():
		return last, unknown, nil
	case errors.Is(err, context.DeadlineExceeded):
		return last, nil, errors.New("the cluster or a hypervisor did not answer in time; `nodevouch doctor` says which")
	}
	return last, nil, errors.New("interrupted")
}

// isCalled reports whether a name that the user typed is the node's, its first labels, or its domain's.
func isCalled(inv *inventory.Inventory, node, name string) bool {
	canonical := inventory.CanonicalName(name)
	if node == canonical || strings.HasPrefix(node, canonical+".") {
		return true
	}
	if h, isKnown := inv.HostOf(node); isKnown && h.Domain == name {
		return true
	}
	return slices.ContainsFunc(inv.Lookup(node, true), func(h *inventory.Host) bool { return h.Domain == name })
}
