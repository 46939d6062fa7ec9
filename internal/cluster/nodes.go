package cluster

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/samber/lo"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// Nodes is what the cluster says of its nodes.
type Nodes struct {
	Cluster inventory.Cluster
	// Evidence lacks what is known of the hosts.
	Evidence approver.Evidence
	// At is our own time at Evidence.Now.
	At time.Time
	// States has what no verdict needs, in the order of Cluster.Nodes.
	States []NodeState
	// Renewals has each Lease's spec.renewTime, which is by its guest's clock.
	Renewals map[string]time.Time
	// manualEntries is set if those were read along with the Nodes.
	manualEntries *manualEntriesRead
}

// NodeState is how far a Node has come.
type NodeState struct {
	inventory.Node
	Ready bool
	// ReadyChanged is by the guest's clock.
	ReadyChanged time.Time
	// NotReady is the kubelet's or the node controller's account of why not.
	NotReady string
	// Machine is the Machine that the node linker has linked it to, if any.
	Machine string
	// BootID and KubeletPort are the Node's own word.
	BootID      string
	KubeletPort int
}

type heartbeat struct {
	node     string
	at       time.Time
	renewed  time.Time
	duration time.Duration
	revision uint64
}

func (c *Connection) nodeResource() resource[NodeState] {
	return resource[NodeState]{
		name:    "Nodes",
		find:    builtIn(c.core, "", "nodes", fields.Everything()),
		convert: convertNode,
		matters: differs[NodeState],
	}
}

func (c *Connection) leaseResource() resource[heartbeat] {
	return resource[heartbeat]{
		name:    "node Leases",
		find:    builtIn(c.coordination, corev1.NamespaceNodeLease, "leases", fields.Everything()),
		convert: convertLease,
	}
}

func convertNode(obj runtime.Object) (NodeState, bool) {
	node, ok := obj.(*corev1.Node)
	if !ok {
		return NodeState{}, false
	}
	_, controlPlane := node.Labels["node-role.kubernetes.io/control-plane"]
	_, master := node.Labels["node-role.kubernetes.io/master"]
	n := inventory.Node{
		Name:         node.Name,
		UUID:         node.Status.NodeInfo.SystemUUID,
		ProviderID:   node.Spec.ProviderID,
		ControlPlane: controlPlane || master,
		Created:      node.CreationTimestamp.Time,
	}
	for _, kind := range []corev1.NodeAddressType{corev1.NodeInternalIP, corev1.NodeExternalIP} {
		for _, a := range node.Status.Addresses {
			if addr, err := netip.ParseAddr(a.Address); err == nil && a.Type == kind {
				n.Addrs = append(n.Addrs, addr.Unmap())
			}
		}
	}
	machine := cmp.Or(node.Annotations["machine.openshift.io/machine"], node.Annotations["cluster.x-k8s.io/machine"])
	state := NodeState{
		Node: n, Machine: machine,
		BootID: node.Status.NodeInfo.BootID, KubeletPort: int(node.Status.DaemonEndpoints.KubeletEndpoint.Port),
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type != corev1.NodeReady {
			continue
		}
		state.Ready = condition.Status == corev1.ConditionTrue
		state.ReadyChanged = condition.LastTransitionTime.Time
		if !state.Ready {
			state.NotReady = clip(cmp.Or(condition.Message, condition.Reason), maxMessage)
		}
	}
	return state, true
}

// convertLease takes the times that the API server wrote. spec.renewTime is by
// the guest's clock, so it serves only if the managed fields have been stripped.
func convertLease(obj runtime.Object) (heartbeat, bool) {
	lease, ok := obj.(*coordinationv1.Lease)
	if !ok {
		return heartbeat{}, false
	}
	beat := heartbeat{node: lease.Name, revision: revision(lease.ResourceVersion)}
	if lease.Spec.RenewTime != nil {
		beat.renewed = lease.Spec.RenewTime.Time
	}
	if seconds := lease.Spec.LeaseDurationSeconds; seconds != nil {
		beat.duration = time.Duration(*seconds) * time.Second
	}
	for _, field := range lease.ManagedFields {
		if field.Time != nil && field.Time.After(beat.at) {
			beat.at = field.Time.Time
		}
	}
	if beat.at.IsZero() {
		beat.at = lease.CreationTimestamp.Time
		if beat.renewed.After(beat.at) {
			beat.at = beat.renewed
		}
	}
	return beat, true
}

// newNodes adds what the other caches say to Nodes and Leases that are as of that time or later.
func (c *Connection) newNodes(states []NodeState, beats []heartbeat, at time.Time) Nodes {
	n := Nodes{
		At:       at,
		States:   states,
		Renewals: make(map[string]time.Time, len(beats)),
		Cluster:  c.serverFacts.cluster(),
		Evidence: approver.Evidence{
			Now: c.clock.timeAt(at), FrozenTimes: c.frozenTimes,
			Heartbeats: make(map[string]time.Time, len(beats)),
			Durations:  make(map[string]time.Duration, len(beats)),
			Revisions:  make(map[string]uint64, len(beats)),
		},
	}
	n.Cluster.APIName = c.server.Hostname()
	// The rules trust a Node's labels less on OpenShift, so in doubt the cluster counts as that.
	n.Cluster.OpenShift = !c.groups.notOpenShift.Load()
	n.Cluster.Services, n.Cluster.ServicesErr = c.services.list()
	n.Cluster.Nodes = lo.Map(states, func(state NodeState, _ int) inventory.Node { return state.Node })
	for _, beat := range beats {
		n.Evidence.Heartbeats[beat.node] = beat.at
		n.Evidence.Durations[beat.node] = beat.duration
		n.Evidence.Revisions[beat.node] = beat.revision
		n.Renewals[beat.node] = beat.renewed
	}
	sdn, sdnErr := values(c.hostSubnets)
	ovn, ovnErr := values(c.egressIPs)
	vips, vipsErr := values(c.infrastructures)
	n.Cluster.Egress, n.Cluster.VIPs = slices.Concat(append(sdn, ovn...)...), slices.Concat(vips...)
	n.Cluster.FloatingErr = cmp.Or(sdnErr, ovnErr, vipsErr)
	return n
}

// CachedNodes is good enough to leave a CSR pending, but not to approve one: a
// stalled watch looks like silence.
func (c *Connection) CachedNodes() Nodes {
	states, statesErr := c.nodes.list()
	beats, beatsErr := c.leases.list()
	n := c.newNodes(states, beats, time.Now())
	n.Evidence.NodesErr, n.Evidence.HeartbeatsErr = statesErr, beatsErr
	return n
}
