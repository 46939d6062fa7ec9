package inventory

import (
	"slices"
)

// OtherNode is a live Node of another cluster that is served from the same sources.
type OtherNode struct {
	Cluster, Node string
	// UUID is that of its domain in libvirt. A physical machine has only MACs.
	UUID string
	MACs []string
}

// LiveNodes returns the hosts that are live Nodes, for the other clusters' [Options.OtherNodes].
func (inv *Inventory) LiveNodes() (nodes []OtherNode) {
	for _, h := range inv.Hosts() {
		if h.hasLiveNode() {
			nodes = append(nodes, OtherNode{Cluster: inv.opts.Lab, Node: h.Node.Name, UUID: h.UUID, MACs: h.MACs})
		}
	}
	return nodes
}

// IsOneOfSeveral reports whether the cluster is one of --clusters. Any flag that advice offers then holds for them all.
func (inv *Inventory) IsOneOfSeveral() bool { return inv.opts.Lab != "" }

func (h *Host) hasLiveNode() bool { return h.Node != nil && h.Node.Alive }

// excludeOtherClustersNodes is the last phase of Join. Any Node can report any UUID, so another cluster's
// word must not help a CSR here. Every claim has therefore been weighed already: a host that is
// excluded now gets nothing, and still ties with any other guest that claims its name.
func (inv *Inventory) excludeOtherClustersNodes() {
	for _, other := range inv.opts.OtherNodes {
		for _, h := range inv.hosts.ofOtherNode(other) {
			if !h.inScope() || !h.staysDespite(other) {
				h.Excluded = other.exclusion()
			}
		}
	}
	inv.hosts.inScope = filter(inv.hosts.inScope, (*Host).inScope)
}

func (set *hostSet) ofOtherNode(other OtherNode) (hosts []*Host) {
	if other.UUID != "" {
		if h := set.byUUID[uuidKey(other.UUID)]; h != nil {
			hosts = append(hosts, h)
		}
		return hosts
	}
	for _, mac := range other.MACs {
		hosts = append(hosts, filter(set.byMAC[mac], func(h *Host) bool { return !h.isDomain() })...)
	}
	return hosts
}

// staysDespite reports whether this cluster has a better claim to a host than another cluster's Node has.
// That is a live Node of its own, `nodevouch approve`, or a name for the host that is not that Node's.
func (h *Host) staysDespite(other OtherNode) bool {
	hasNameFrom := func(origins ...Origin) bool {
		return slices.ContainsFunc(h.Names, func(n Name) bool { return slices.Contains(origins, n.Origin) })
	}
	if h.hasLiveNode() || hasNameFrom(FromApprove) {
		return true
	}
	hasItsName := h.hasName(other.Node) ||
		slices.ContainsFunc(h.Names, func(n Name) bool { return ShortName(n.Name) == ShortName(other.Node) })
	return hasNameFrom(FromFlag, FromReservation) && !hasItsName
}

func (other OtherNode) exclusion() Exclusion {
	return Exclusion{
		Why: "it belongs to the cluster " + other.Cluster + ", as its Node " + other.Node,
		Fix: "if it has left that cluster, delete that Node there or, if the cluster is gone, its kubeconfig",
	}
}

// unlessExcluded returns no host where only another cluster's Node would have a name.
func unlessExcluded(hosts []*Host) []*Host {
	if !slices.ContainsFunc(hosts, (*Host).inScope) {
		return nil
	}
	return hosts
}
