package metal3

import "strings"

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
