package inventory

import (
	"net/netip"
	"slices"
)

// This file tells other packages what matchNodes has found.

// Relation says how a Node relates to a host.
type Relation int

// The relations of a Node to a host.
const (
	IsNot Relation = iota
	// MayBe is enough to refuse something, and never to grant or write it.
	MayBe
	Is
)

// Relation is the one answer to whether the Node with that name is this host.
func (h *Host) Relation(node string) Relation {
	isIt := func(n Node) bool { return n.Name == node }
	switch {
	case slices.ContainsFunc(h.ownNodes, isIt):
		return Is
	case slices.ContainsFunc(h.Nodes, isIt):
		return MayBe
	}
	return IsNot
}

// WhyMayBe says why the Node with that name may be this host.
func (h *Host) WhyMayBe(node string) string {
	n := find(h.Nodes, func(n Node) bool { return n.Name == node })
	isRejected := func(value string) bool {
		return slices.ContainsFunc(h.Rejected, func(r Rejection) bool { return r.Origin != FromNode && r.Value == value })
	}
	isClaimed := func(addr netip.Addr) bool { return h.Holds(addr) || isRejected(addr.String()) }
	switch {
	case h.hasName(node):
		return "they have the same name"
	case h.HasUUID(n.UUID):
		return "it reports the host's UUID, under a name that is not the host's"
	case isRejected(node) || isRejected(ShortName(node)):
		return "they have the same name"
	case slices.ContainsFunc(n.Addrs, isClaimed):
		return "both have the address " + find(n.Addrs, isClaimed).String()
	}
	return "the host's Machine is linked to it"
}

// HasOtherUUIDThan reports whether the Node reports the firmware UUID of another machine.
func (h *Host) HasOtherUUIDThan(n Node) bool { return h.canCompareUUID(n) && !h.HasUUID(n.UUID) }

// HostOf returns the machine, in scope or not, that the Node with that name says it
// runs on. [Host.Relation] tells whether it counts as that machine.
func (inv *Inventory) HostOf(node string) (*Host, bool) {
	h := inv.matches.runsOn[node]
	return h, h != nil
}

// Untraceable returns the Nodes that only a link could show to be h, while the links cannot be read.
func (inv *Inventory) Untraceable(h *Host) (nodes []string, why error) {
	if inv.cluster.MachinesErr == nil {
		return nil, nil
	}
	for _, n := range inv.cluster.Nodes {
		if inv.matches.runsOn[n.Name] == nil && !h.canCompareUUID(n) {
			nodes = append(nodes, n.Name)
		}
	}
	return nodes, inv.cluster.MachinesErr
}
