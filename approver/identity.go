package approver

import (
	"fmt"
	"slices"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// checkIdentity keeps one machine's evidence from serving another machine's Node.
func (t *trial) checkIdentity() *Verdict {
	asked, _ := t.host.Name(t.node)
	for _, node := range t.nodes() {
		fix := "if that Node is left over, run: kubectl delete node " + node.Name
		if other := t.rivalBehind(node); other != nil {
			return pending(IdentityMismatch, t.describeRival(node, other), fix)
		}
		// Any guest can send a dead node's name to DHCP.
		chosen := t.kind == Client && !asked.Origin.IsGiven()
		_, named := t.host.Name(node.Name)
		if chosen && named && t.isOwnName(node.Name) && t.host.Relation(node.Name) != inventory.Is {
			const format = "%s chose the name %s itself, and the Node %s is another machine's (UUID %q)"
			return pending(IdentityMismatch, fmt.Sprintf(format, t.host, t.node, node.Name, node.UUID), fix)
		}
	}
	return nil
}

// rivalBehind returns the other machine that runs a Node with one of the host's
// names. One that is off may have been replaced, but not if its Node is asking.
func (t *trial) rivalBehind(node inventory.Node) *inventory.Host {
	other, located := t.Inventory.HostOf(node.Name)
	if _, named := t.host.Name(node.Name); !named || !located || other == t.host {
		return nil
	}
	asks := t.kind == Serving && node.Name == t.node
	if asks || other.State == inventory.Running || other.Paused {
		return other
	}
	return nil
}

func (t *trial) describeRival(node inventory.Node, other *inventory.Host) string {
	tie := "is linked to the Machine of"
	if other.HasUUID(node.UUID) {
		tie = "reports the UUID of"
	}
	state := string(other.State)
	switch {
	case other.Paused:
		state = "paused"
	case other.State == inventory.Unknown:
		state = "another machine"
	}
	return fmt.Sprintf("Node %s %s %s, which is %s, but the name belongs to %s", node.Name, tie, other, state, t.host)
}

// nodes returns the Nodes that are or may be the host, and those whose name is
// asked for, wherever they run.
func (t *trial) nodes() []inventory.Node {
	nodes := slices.Clone(t.host.Nodes)
	for _, name := range t.namesOfHost() {
		node, exists := t.Inventory.Node(name)
		if exists && t.isOwnName(name) && t.host.Relation(name) == inventory.IsNot {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// isOwnName reports whether name is the requested one, short or full.
func (t *trial) isOwnName(name string) bool {
	return inventory.ShortName(name) == inventory.ShortName(t.node)
}
