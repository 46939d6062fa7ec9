package inventory

import (
	"maps"
	"slices"
)

// OtherNode is a node of another cluster that is served from the same sources.
type OtherNode struct {
	Cluster, Node string
	JoinState
	// UUID is that of its domain in libvirt. A physical machine has only MACs.
	UUID string
	MACs []string
}

// NodeStage says how far a node has come in its cluster.
type NodeStage int

// The lower the stage, the stronger is that cluster's claim to the host.
const (
	// NodeIsLive has a Node that sends heartbeats.
	NodeIsLive NodeStage = iota
	// NodeIsAsking has a client CSR that a kubelet may be waiting for.
	NodeIsAsking
	// NodeMayAskAgain has a client CSR that has only just been denied or deleted.
	NodeMayAskAgain
)

// JoinState is a node's stage, and what shows it.
type JoinState struct {
	Stage NodeStage
	// CSR is the UID of the client CSR that gives it that stage. It is empty for a live Node.
	CSR string
}

// NodesForOthers returns this cluster's part of the other clusters' [Options.OtherNodes]. joining has
// each name with a client CSR. A problem may hide a node's host, and then the last answer has it.
func (inv *Inventory) NodesForOthers(joining map[string]JoinState, last []OtherNode) (nodes []OtherNode) {
	add := func(h *Host, name string, state JoinState) {
		nodes = append(nodes, OtherNode{Cluster: inv.opts.Lab, Node: name, JoinState: state, UUID: h.UUID, MACs: h.MACs})
	}
	for _, h := range filter(inv.Hosts(), (*Host).hasLiveNode) {
		add(h, h.Node.Name, JoinState{Stage: NodeIsLive})
	}
	for _, name := range slices.Sorted(maps.Keys(joining)) {
		if hosts := inv.Lookup(name, true); len(hosts) == 1 {
			add(hosts[0], name, joining[name])
		}
	}
	if len(inv.problems) == 0 {
		return nodes
	}
	return append(nodes, inv.hiddenNodes(last, nodes, joining)...)
}

// IsOneOfSeveral reports whether the cluster is one of --clusters. Any flag that advice offers then holds for them all.
func (inv *Inventory) IsOneOfSeveral() bool { return inv.opts.IsOneOfSeveral() }

// hiddenNodes returns those of the last answer that are still live or joining, but whose hosts were not found.
func (inv *Inventory) hiddenNodes(last, found []OtherNode, joining map[string]JoinState) (hidden []OtherNode) {
	isListed := map[string]bool{}
	for _, n := range found {
		isListed[n.Node] = true
	}
	for _, n := range last {
		state, isThere := inv.stateOf(n.Node, joining)
		if isThere && !isListed[n.Node] {
			n.JoinState, isListed[n.Node] = state, true
			hidden = append(hidden, n)
		}
	}
	return hidden
}

func (inv *Inventory) stateOf(name string, joining map[string]JoinState) (JoinState, bool) {
	if node, _ := inv.Node(name); node.Alive {
		return JoinState{Stage: NodeIsLive}, true
	}
	if state, isJoining := joining[name]; isJoining {
		return state, true
	}
	// A CSR counts for its short name while no host has the full one.
	state, isJoining := joining[ShortName(name)]
	return state, isJoining
}

// JoiningElsewhere returns the strongest claim of a cluster in which a client CSR asks for the host's name.
// With no such claim, it is zero.
func (inv *Inventory) JoiningElsewhere(h *Host) (strongest OtherNode) {
	for _, other := range inv.opts.OtherNodes {
		isStronger := !other.isLive() && (strongest.Cluster == "" || other.Stage < strongest.Stage)
		if isStronger && slices.Contains(inv.hosts.ofOtherNode(other), h) && !h.staysDespite(other) {
			strongest = other
		}
	}
	return strongest
}

// OtherClustersHosts returns those that would be in scope, if they were no other cluster's live Nodes.
func (inv *Inventory) OtherClustersHosts() []*Host { return inv.otherClustersHosts }

func (h *Host) hasLiveNode() bool { return h.Node != nil && h.Node.Alive }

// excludeOtherClustersNodes is the last phase of Join. Any Node can report any UUID, so another cluster's
// word must not help a CSR here. Every claim has therefore been weighed already: a host that is
// excluded now gets nothing, and still ties with any other guest that claims its name.
func (inv *Inventory) excludeOtherClustersNodes() {
	for _, other := range filter(inv.opts.OtherNodes, OtherNode.isLive) {
		for _, h := range inv.hosts.ofOtherNode(other) {
			if !h.inScope() || !h.staysDespite(other) {
				h.Excluded = other.exclusion()
			}
		}
	}
	inv.otherClustersHosts = filter(inv.hosts.inScope, func(h *Host) bool { return !h.inScope() })
	inv.hosts.inScope = filter(inv.hosts.inScope, (*Host).inScope)
}

func (other OtherNode) isLive() bool { return other.Stage == NodeIsLive }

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
