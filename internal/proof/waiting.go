package proof

import (
	"fmt"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// WaitingCSR is a client CSR that waits because its node is alive, or has been since it was filed.
type WaitingCSR struct {
	Name, Node, Reason string
	Created            time.Time
}

// waitingBesideLiveNodes returns, for each live Node, the newest client CSR that it holds up.
// One from before the Node does not count, since it is most likely left over from its own joining.
func waitingBesideLiveNodes(inv *inventory.Inventory, newestFirst []WaitingCSR) map[string]*WaitingCSR {
	byNode, seen := map[string]*WaitingCSR{}, map[string]bool{}
	for _, csr := range newestFirst {
		if seen[csr.Node] {
			continue
		}
		seen[csr.Node] = true
		for _, name := range nodeNamesLike(inv, csr.Node) {
			node, _ := inv.Node(name)
			isHeldUp := node.Alive && !csr.Created.Before(node.Created)
			if isHeldUp && byNode[name] == nil {
				byNode[name] = &csr
			}
		}
	}
	return byNode
}

// nodeNamesLike returns a name and those of its host's Nodes. A thief may have taken another form
// of the host's name.
func nodeNamesLike(inv *inventory.Inventory, name string) []string {
	names := []string{name}
	for _, h := range inv.Lookup(name, true) {
		for _, node := range h.Nodes {
			names = append(names, node.Name)
		}
	}
	return names
}

// waitingWarning says what it may mean that a client CSR waits beside a node that is not proven.
func waitingWarning(csr, reason string) string {
	return fmt.Sprintf("client CSR %s waits as %s beside this live node, which is not proven. Another machine may "+
		"have taken the name, and the real host be asking in vain. A node that was just reinstalled looks the same "+
		"for under a minute, and so does a CSR that someone else has filed", csr, reason)
}
