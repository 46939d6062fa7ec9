package cluster

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/metal3"
)

// resources are the two that are written.
var resources = map[string]schema.GroupVersionResource{
	metal3.KindMachine:       machines.at(machines.versions[0]),
	metal3.KindBareMetalHost: bareMetalHosts.at(bareMetalHosts.versions[0]),
}

// Meta is what a write needs to know of a Machine or BareMetalHost.
type Meta struct {
	Identity
	// Writer is the other field manager that last wrote its status, if known.
	Writer string
}

// Objects are the Machines and BareMetalHosts, and what bears on them.
type Objects struct {
	// Input lacks what is known of the hosts and the CSRs.
	Input metal3.Input
	Meta  map[metal3.Ref]Meta
	// Err is why no plan can be made: any one of the kinds may forbid a write.
	Err error

	// BareMetalHostsErr is why the BareMetalHosts, or whose they are, could not be read.
	BareMetalHostsErr error
	// MachinesErr is why it is not known which Nodes the hosts are linked to.
	MachinesErr error

	bareMetalHosts []inventory.BareMetalHost
	machines       []inventory.Machine
}

// NewObjects sorts out which of the objects may belong to the named cluster.
func NewObjects(all metal3.Input, clusterName string) Objects {
	if all.Apart {
		// An OpenShift Machine is linked to a Node of its own cluster.
		all.Machines = slices.Clone(all.Machines)
		for i := range all.Machines {
			all.Machines[i].Node = ""
		}
	}
	o := Objects{Input: all, Meta: map[metal3.Ref]Meta{}}
	o.bareMetalHosts, o.machines = all.Evidence(clusterName)
	o.Input.BareMetalHosts = metal3.OfCluster(clusterName, all.BareMetalHosts, all.ClusterMachines)
	return o
}

// Complete adds to the facts of a cluster what the objects say of its hosts.
func (o Objects) Complete(c inventory.Cluster) inventory.Cluster {
	c.BareMetalHosts, c.BareMetalHostsErr, c.Machines = o.bareMetalHosts, o.BareMetalHostsErr, o.machines
	c.MachinesErr = o.MachinesErr
	return c
}

// Objects returns those in the cache, which must not be changed. The name and the
// identity are those of the Nodes' cluster.
func (c *Connection) Objects(clusterName, identity string) Objects {
	machines, machinesErr := c.machines.list()
	hosts, hostsErr := c.bareMetalHosts.list()
	clusterMachines, clusterMachinesErr := values(c.clusterMachines)
	data, dataErr := values(c.hardwareData)
	all := metal3.Input{ClusterMachines: clusterMachines, Inspections: map[metal3.Ref]metal3.Inspection{}}
	all.Apart = identity != c.identity
	for _, d := range data {
		if !d.isEmpty {
			all.HardwareData = append(all.HardwareData, d.of)
			all.Inspections[d.of] = d.Inspection
		}
	}
	meta := map[metal3.Ref]Meta{}
	for _, m := range machines {
		all.Machines = append(all.Machines, m.value)
		meta[m.value.Ref()] = m.meta
	}
	for _, h := range hosts {
		all.BareMetalHosts = append(all.BareMetalHosts, h.value)
		meta[h.value.Ref()] = h.meta
	}
	o := NewObjects(all, clusterName)
	o.Meta, o.BareMetalHostsErr = meta, cmp.Or(hostsErr, clusterMachinesErr)
	o.MachinesErr = cmp.Or(o.BareMetalHostsErr, machinesErr)
	o.Err = cmp.Or(o.MachinesErr, dataErr)
	return o
}

// Warn records an Event on a Machine or BareMetalHost.
func (c *Connection) Warn(ctx context.Context, ref metal3.Ref, meta Meta, reason, message string) error {
	return c.warn(ctx, corev1.ObjectReference{
		APIVersion: resources[ref.Kind].GroupVersion().String(),
		Kind:       ref.Kind,
		Namespace:  ref.Namespace,
		Name:       ref.Name,
		UID:        types.UID(meta.UID),
	}, reason, message)
}
