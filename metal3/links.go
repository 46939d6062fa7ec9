package metal3

import (
	"fmt"
	"strings"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// LinkedMachines returns the NAMESPACE/NAME of each Node's Machine, by the Node's name.
// annotated has the one that each Node's annotation gives. On OpenShift, a Node is linked only if a
// Machine names it in its nodeRef, since the annotation outlasts both the nodeRef and the Machine.
func LinkedMachines(in Input, annotated map[string]string) map[string]string {
	if in.Apart {
		// The Machines of the Nodes' own cluster are not read.
		return annotated
	}
	linked := map[string]string{}
	for node, machine := range annotated {
		// Cluster API's annotation has no namespace. Its Machines are often in a cluster that is not read.
		if !strings.Contains(machine, "/") {
			linked[node] = machine
		}
	}
	for _, m := range in.Machines {
		isBest := linked[m.Node] == "" || annotated[m.Node] == m.Ref().key()
		if m.Node != "" && isBest {
			linked[m.Node] = m.Ref().key()
		}
	}
	return linked
}

// WrongLink is the kind of problem that WrongLinks finds.
const WrongLink inventory.ProblemKind = "a Node is linked to another host's Machine"

// WrongLinks returns a problem for each Node that is linked to the OpenShift Machine of another
// host, by the Node's name. annotated has the NAMESPACE/NAME that each Node gives as its Machine.
func WrongLinks(in Input, annotated map[string]string) map[string]inventory.Problem {
	if len(in.Machines) == 0 {
		return nil
	}
	nodes := map[string][]string{}
	for node, machine := range annotated {
		nodes[machine] = append(nodes[machine], node)
	}
	x, wrong := newIndex(in), map[string]inventory.Problem{}
	for _, m := range in.Machines {
		for _, node := range append(nodes[m.Namespace+"/"+m.Name], m.Node) {
			host, located := in.Inventory.HostOf(node)
			if !located || host.Relation(node) != inventory.Is || !x.isAnothers(m, host) {
				continue
			}
			wrong[node] = m.wrongLink(node, host, annotated[node] == m.Namespace+"/"+m.Name)
		}
	}
	return wrong
}

// isAnothers is true only if m is surely not the Machine of that host.
func (x *index) isAnothers(m Machine, host *inventory.Host) bool {
	if m.isLibvirt() {
		// Its domain may be gone, or have been made anew under the same name.
		return host.Domain != "" && host.Domain != m.Name && !host.HasUUID(m.InstanceID)
	}
	own := x.hostOf(m.Ref())
	if metal, backed := x.backing[m.Ref()]; backed {
		own = x.hostOf(metal)
	}
	return own != nil && x.areTwo(own, host)
}

func (m Machine) wrongLink(node string, host *inventory.Host, isAnnotated bool) inventory.Problem {
	var commands []string
	if m.Node == node {
		commands = append(commands, fmt.Sprintf(
			`kubectl -n %s patch machines.machine.openshift.io %s --subresource=status --type=merge `+
				`-p '{"status":{"nodeRef":null}}'`, inventory.ShellWord(m.Namespace), inventory.ShellWord(m.Name)))
	}
	if isAnnotated {
		commands = append(commands, "kubectl annotate node "+inventory.ShellWord(node)+" machine.openshift.io/machine-")
	}
	// A Node that registers again any sooner is linked to the same Machine.
	fix := "keep that Machine for now, since deleting it deletes the Node. " +
		"Wait until it no longer lists the Node's address. "
	if m.ProviderID != "" {
		fix += "If the Node has got its providerID, which cannot be changed, " +
			"then drain and delete the Node and restart its kubelet. "
	}
	return inventory.Problem{
		Kind:    WrongLink,
		Found:   fmt.Sprintf("Node %s is %s, but is linked to another host's %s", node, host, m.Ref()),
		Fix:     fix + "Last, unlink the two",
		Command: strings.Join(commands, " && "),
	}
}
