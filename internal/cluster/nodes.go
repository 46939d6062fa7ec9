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

	"github.com/samber/lo"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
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
	// CachedAt is set by a read that named only some. The others are as of then or later.
	CachedAt time.Time
	// Renewals has each Lease's spec.renewTime, which is by its guest's clock.
	Renewals map[string]time.Time
	// statements is set if those were read along with the Nodes.
	statements *fresh[[]inventory.StoredEntry]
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

// revision reads a resourceVersion as what it is in practice: a count of all
// writes to etcd, whatever the kind of object.
func revision(resourceVersion string) uint64 {
	n, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return n
}

// askOnce makes no retry, which would only let the other evidence age.
func askOnce(client *rest.RESTClient, namespace, resource string) cache.ListWithContextFunc {
	return func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		return client.Get().Namespace(namespace).Resource(resource).VersionedParams(&opts, metav1.ParameterCodec).
			MaxRetries(0).Do(ctx).Get()
	}
}

func (s *Connection) nodeSource() source[NodeState] {
	return source[NodeState]{
		name:      "Nodes",
		api:       cache.NewListWatchFromClient(s.core, "nodes", "", fields.Everything()),
		confirmed: true,
		ask:       askOnce(s.core, "", "nodes"),
		convert:   convertNode,
		matters:   func(before, after *NodeState) bool { return !reflect.DeepEqual(before, after) },
	}
}

func (s *Connection) leaseSource() source[heartbeat] {
	leasesBy := func(client *rest.RESTClient) *cache.ListWatch {
		return cache.NewListWatchFromClient(client, "leases", corev1.NamespaceNodeLease, fields.Everything())
	}
	api := leasesBy(s.coordination)
	api.WatchFuncWithContext = leasesBy(s.heartbeats).WatchFuncWithContext
	return source[heartbeat]{
		name:      "node Leases",
		api:       api,
		confirmed: true,
		small:     true,
		ask:       askOnce(s.coordination, corev1.NamespaceNodeLease, "leases"),
		convert:   convertLease,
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

func (s *Connection) newNodes(states []NodeState, beats []heartbeat) Nodes {
	n := Nodes{
		At:       time.Now(),
		States:   states,
		Renewals: make(map[string]time.Time, len(beats)),
		Cluster:  inventory.Cluster{APIName: s.server.Hostname(), APIAddrs: s.addrs, APICertAddrs: s.witness.addrs()},
		Evidence: approver.Evidence{
			Now: s.witness.now(), FrozenTimes: s.frozenTimes,
			Heartbeats: make(map[string]time.Time, len(beats)),
			Durations:  make(map[string]time.Duration, len(beats)),
			Revisions:  make(map[string]uint64, len(beats)),
		},
	}
	n.Cluster.Nodes = lo.Map(states, func(state NodeState, _ int) inventory.Node { return state.Node })
	for _, beat := range beats {
		n.Evidence.Heartbeats[beat.node] = beat.at
		n.Evidence.Durations[beat.node] = beat.duration
		n.Evidence.Revisions[beat.node] = beat.revision
		n.Renewals[beat.node] = beat.renewed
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
func (s *Connection) CachedNodes() Nodes {
	states, statesErr := s.nodes.list()
	beats, beatsErr := s.leases.list()
	n := s.newNodes(states, beats)
	n.Evidence.NodesErr, n.Evidence.HeartbeatsErr = statesErr, beatsErr
	return n
}

// ReadNodes asks the API server for the Nodes and their Leases.
func (s *Connection) ReadNodes(ctx context.Context) Nodes {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var leases fresh[heartbeat]
	var statements *fresh[[]inventory.StoredEntry]
	var running sync.WaitGroup
	asked := time.Now()
	running.Go(func() { statements = s.readStatements(ctx) })
	running.Go(func() { leases = s.leases.read(ctx, make([]string, MaxNamed+1)) })
	nodes := s.nodes.read(ctx, make([]string, MaxNamed+1))
	running.Wait()

	n := s.newNodes(nodes.values, leases.values)
	n.statements = statements
	n.CachedAt = lo.Earliest(lo.Compact([]time.Time{nodes.cachedAt, leases.cachedAt})...)
	if !n.Evidence.Now.IsZero() {
		// The time is that of the asking, so that no silence seems longer than it is.
		n.At, n.Evidence.Now = asked, n.Evidence.Now.Add(-n.At.Sub(asked))
	}
	if nodes.err != nil {
		n.Evidence.NodesErr = fmt.Errorf("cannot read Nodes: %w", classify(nodes.err))
	}
	if leases.err != nil {
		n.Evidence.HeartbeatsErr = fmt.Errorf("cannot read node Leases: %w", classify(leases.err))
	}
	return n
}
