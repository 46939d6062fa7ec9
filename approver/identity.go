package approver

import (
	"fmt"
	"slices"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// checkIdentity keeps one machine's evidence from serving another machine's Node.
func (r *review) checkIdentity() *Verdict {
	if _, has := r.host.Name(r.node); !has {
		// Any guest can send a dead node's name to DHCP.
		taken, _ := r.Inventory.NameTaken(r.node, r.host)
		found := fmt.Sprintf("%s chose the name %s itself, and %s", r.host, r.node, taken.Why)
		return pending(IdentityMismatch, found, r.adviseOnTakenName(taken))
	}
	for _, node := range r.nodes() {
		if other := r.otherMachineOf(node); other != nil {
			return pending(IdentityMismatch, r.describeOtherMachine(node, other), r.adviseOnNamesake(node.Name))
		}
	}
	return nil
}

// otherMachineOf returns the other machine that runs a Node with one of the host's names,
// or nil. One that is off may have been replaced, but not if its Node is asking.
func (r *review) otherMachineOf(node inventory.Node) *inventory.Host {
	other, isLocated := r.Inventory.HostOf(node.Name)
	if _, isNamed := r.host.Name(node.Name); !isNamed || !isLocated || other == r.host {
		return nil
	}
	isAsking := r.kind == Serving && node.Name == r.node
	if isAsking || other.State == inventory.Running || other.Paused {
		return other
	}
	return nil
}

func (r *review) describeOtherMachine(node inventory.Node, other *inventory.Host) string {
	how := "is linked to the Machine of"
	if other.HasUUID(node.UUID) {
		how = "reports the UUID of"
	}
	state := string(other.State)
	switch {
	case other.Paused:
		state = "paused"
	case other.State == inventory.Unknown:
		state = "another machine"
	}
	return fmt.Sprintf("Node %s %s %s, which is %s, but the name belongs to %s", node.Name, how, other, state, r.host)
}

// nodes returns the Nodes that are or may be the host, and those whose name is
// asked for, wherever they run.
func (r *review) nodes() []inventory.Node {
	nodes := slices.Clone(r.host.Nodes)
	for _, name := range r.namesOfHost() {
		node, exists := r.Inventory.Node(name)
		if exists && r.isOwnName(name) && r.host.Relation(name) == inventory.IsNot {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// namesOfHost has the name that is asked for. It has the host's addresses too, since a node may be named by one.
func (r *review) namesOfHost() []string {
	names := []string{r.node}
	for _, name := range r.host.Names {
		names = append(names, name.Name)
	}
	for _, a := range slices.Concat(r.host.Addresses, r.host.Replaced) {
		names = append(names, a.Addr.String())
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// isOwnName reports whether name is the requested one, short or full.
func (r *review) isOwnName(name string) bool {
	return inventory.ShortName(name) == inventory.ShortName(r.node)
}
