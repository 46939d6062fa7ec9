package approver

import (
	"fmt"
	"slices"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// findHost sets t.host to the one host that has the node's name.
func (t *trial) findHost() *Verdict {
	hosts, unread := t.Inventory.Lookup(t.node, true), t.Inventory.Unread()
	switch {
	case len(hosts) == 1 && hosts[0].Unread != "":
		return stale(hosts[0].Unread)
	case len(unread) > 0 && (len(hosts) != 1 || hosts[0].State == inventory.Off):
		// The right host may be among what could not be read.
		return stale(unread[0])
	case len(hosts) == 0:
		return t.unknownHost()
	case len(hosts) > 1:
		return t.ambiguousName(hosts)
	}
	t.host = hosts[0]
	if name, _ := t.host.Name(t.node); name.Origin == inventory.FromNode {
		return t.checkNodesName()
	}
	return nil
}

// checkNodesName says whether a name will do that the host has only from its Node.
func (t *trial) checkNodesName() *Verdict {
	found := fmt.Sprintf("%s has the name %s only from its Node, which ", t.host, t.node)
	switch {
	case t.kind == Client && t.host.Domain == "":
		found += "counts for a physical machine's serving CSRs alone"
		return pending(UnknownHost, found, "if it is that node, "+t.Inventory.HowToAddEntry(t.host, t.node))
	case t.kind == Serving && !slices.ContainsFunc(t.host.Node.Addrs, t.host.Holds):
		return t.lacksAddress(UnknownHost, found+"reports none of its addresses", t.addrs...)
	}
	return nil
}

func (t *trial) checkPower() *Verdict {
	if t.host.State != inventory.Off {
		return nil
	}
	return pending(HostOff, fmt.Sprintf("%s has the name %s, but is not running", t.host, t.node), t.host.HowToStart())
}
