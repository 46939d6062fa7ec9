package lab

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// MachineNamespace is where OpenShift keeps Machines and BareMetalHosts.
const MachineNamespace = "openshift-machine-api"

// Machine makes a Machine of the libvirt provider. Its status is YAML.
func (c *Cluster) Machine(t T, name, status string) Object {
	t.Helper()
	return c.Create(t, `
kind: Machine
metadata: {namespace: %s, name: %s}
spec: {providerSpec: {value: {kind: LibvirtMachineProviderConfig}}}
status: %s`, MachineNamespace, name, status)
}

// BareMetalHost makes a host that was never inspected, as OpenShift's masters are not.
// No string is empty, since some builds of 1.20 take that for null.
func (c *Cluster) BareMetalHost(t T, name, bootMAC, state string) Object {
	t.Helper()
	return c.Create(t, `
kind: BareMetalHost
metadata: {namespace: %s, name: %s}
spec: {online: true, bootMACAddress: %q}
status: {errorMessage: none, operationalStatus: OK, poweredOn: true, provisioning: {ID: id, state: %q}}`,
		MachineNamespace, name, bootMAC, state)
}

// Node registers a Node, as a kubelet on a machine with that UUID would.
func (c *Cluster) Node(t T, name, uuid string, ips ...string) Object {
	t.Helper()
	var addresses []string
	for _, ip := range ips {
		addresses = append(addresses, fmt.Sprintf("{type: InternalIP, address: %q}", ip))
	}
	return c.Create(t, `
kind: Node
metadata: {name: %s}
status: {nodeInfo: {systemUUID: %q}, addresses: [%s]}`, name, uuid, strings.Join(addresses, ", "))
}

// Heartbeat writes a node's Lease, as its kubelet does every 10 s.
func (c *Cluster) Heartbeat(t T, node string) Object {
	t.Helper()
	lease := c.Object("Lease", corev1.NamespaceNodeLease, node)
	body := fmt.Sprintf(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: %s}, spec: {renewTime: %q}}`,
		node, time.Now().UTC().Format(metav1.RFC3339Micro))
	_, err := lease.api().Patch(context.Background(), node, types.ApplyPatchType, []byte(body),
		metav1.PatchOptions{FieldManager: "kubelet"})
	check(t, err)
	t.Cleanup(lease.Delete)
	return lease
}

// LiveNode registers an old Node whose last heartbeat outlasts the test.
func (c *Cluster) LiveNode(t T, name, uuid string, ips ...string) Object {
	t.Helper()
	node := c.Node(t, name, uuid, ips...)
	node.Age(t, time.Hour)
	c.Heartbeat(t, name).Patch(t, "spec: {leaseDurationSeconds: 3600}")
	return node
}

// ReadyNode returns the Node with that name, if it is Ready.
func (c *Cluster) ReadyNode(t T, name string) (corev1.Node, bool) {
	t.Helper()
	for _, node := range all[corev1.Node](t, c, "Node") {
		if node.Name == name {
			return node, slices.ContainsFunc(node.Status.Conditions, func(condition corev1.NodeCondition) bool {
				return condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue
			})
		}
	}
	return corev1.Node{}, false
}
