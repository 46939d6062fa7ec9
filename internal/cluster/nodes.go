package cluster

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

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
}

// NodeState is how far a Node has come.
type NodeState struct {
	inventory.Node
	Ready bool
	// ReadyChanged is by the guest's clock.
	ReadyChanged time.Time
	// NotReady is the kubelet's or the node controller's account of why not.
	NotReady string
	// Machine is the Machine that the node linker has tied it to, if any.
	Machine string
}

type heartbeat struct {
	node     string
	at       time.Time
	renewed  time.Time
	duration time.Duration
	revision uint64
}

// revision reads a resourceVersion as what it is in practice: a count of all
// writes to etcd, whatever the kind of object.
func revision(resourceVersion string) uint64 {
	n, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return n
}

func (n *Nodes) add(beat heartbeat) {
	n.Evidence.Heartbeats[beat.node] = beat.at
	n.Evidence.Durations[beat.node] = beat.duration
	n.Evidence.Revisions[beat.node] = beat.revision
	n.Renewals[beat.node] = beat.renewed
}

func (n *Nodes) addNode(state NodeState) {
	n.States = append(n.States, state)
	n.Cluster.Nodes = append(n.Cluster.Nodes, state.Node)
}

func (s *Session) nodeSource() source[NodeState] {
	return source[NodeState]{
		name:    "Nodes",
		example: &corev1.Node{},
		api:     cache.NewListWatchFromClient(s.core, "nodes", "", fields.Everything()),
		convert: convertNode,
		matters: func(before, after *NodeState) bool { return !reflect.DeepEqual(before, after) },
	}
}

func (s *Session) leaseSource() source[heartbeat] {
	return source[heartbeat]{
		name:    "node Leases",
		example: &coordinationv1.Lease{},
		api:     cache.NewListWatchFromClient(s.coordination, "leases", corev1.NamespaceNodeLease, fields.Everything()),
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
	state := NodeState{Node: n, Machine: machine}
	for _, c := range node.Status.Conditions {
		if c.Type != corev1.NodeReady {
			continue
		}
		state.Ready = c.Status == corev1.ConditionTrue
		state.ReadyChanged = c.LastTransitionTime.Time
		if !state.Ready {
			state.NotReady = cmp.Or(c.Message, c.Reason)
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

func (s *Session) newNodes() Nodes {
	n := Nodes{
		At:       time.Now(),
		Renewals: map[string]time.Time{},
		Cluster:  inventory.Cluster{APIName: s.server.Hostname(), APIAddrs: s.addrs, APICertAddrs: s.witness.addrs()},
		Evidence: approver.Evidence{Now: s.witness.now(), FrozenTimes: s.frozenTimes,
			Heartbeats: map[string]time.Time{}, Durations: map[string]time.Duration{}, Revisions: map[string]uint64{}},
	}
	sdn, sdnErr := values(s.hostSubnets)
	ovn, ovnErr := values(s.egressIPs)
	vips, vipsErr := values(s.infrastructures)
	n.Cluster.Egress, n.Cluster.VIPs = slices.Concat(append(sdn, ovn...)...), slices.Concat(vips...)
	n.Cluster.FloatingErr = cmp.Or(sdnErr, ovnErr, vipsErr)
	return n
}

// CachedNodes is good enough to leave a CSR pending, but not to approve one: a
// stalled watch looks like silence.
func (s *Session) CachedNodes() Nodes {
	n := s.newNodes()
	states, err := s.nodes.list()
	n.Evidence.NodesErr = err
	for _, state := range states {
		n.addNode(state)
	}
	beats, err := s.leases.list()
	n.Evidence.HeartbeatsErr = err
	for _, beat := range beats {
		n.add(beat)
	}
	return n
}

// ReadNodes asks the API server for the Nodes and their Leases.
func (s *Session) ReadNodes(ctx context.Context) Nodes {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var nodes corev1.NodeList
	var leases coordinationv1.LeaseList
	var leasesErr error
	var running sync.WaitGroup
	asked := time.Now()
	// A retry inside client-go would only let the other evidence age.
	running.Go(func() {
		leasesErr = s.coordination.Get().Namespace(corev1.NamespaceNodeLease).Resource("leases").
			MaxRetries(0).Do(ctx).Into(&leases)
	})
	nodesErr := s.core.Get().Resource("nodes").MaxRetries(0).Do(ctx).Into(&nodes)
	running.Wait()

	n := s.newNodes()
	if !n.Evidence.Now.IsZero() {
		// The time is that of the asking, so that no silence seems longer than it is.
		n.At, n.Evidence.Now = asked, n.Evidence.Now.Add(-n.At.Sub(asked))
	}
	if nodesErr != nil {
		n.Evidence.NodesErr = fmt.Errorf("cannot read Nodes: %w", classify(nodesErr))
	}
	if leasesErr != nil {
		n.Evidence.HeartbeatsErr = fmt.Errorf("cannot read node Leases: %w", classify(leasesErr))
	}
	for i := range nodes.Items {
		node, _ := convertNode(&nodes.Items[i])
		n.addNode(node)
	}
	for i := range leases.Items {
		beat, _ := convertLease(&leases.Items[i])
		n.add(beat)
	}
	return n
}
