package cluster

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

	Hardware    []inventory.Hardware
	HardwareErr error
}

// Objects returns, from the cache, those that may belong to the named cluster.
func (s *Session) Objects(clusterName string) Objects {
	machines, machinesErr := s.machines.list()
	hosts, hostsErr := s.bareMetalHosts.list()
	clusterMachines, clusterMachinesErr := values(s.clusterMachines)
	data, dataErr := values(s.hardwareData)
	o := Objects{
		Input: metal3.Input{ClusterMachines: clusterMachines, HardwareData: data},
		Meta:  map[metal3.Ref]Meta{},
		Err:   cmp.Or(hostsErr, machinesErr, clusterMachinesErr, dataErr), HardwareErr: hostsErr,
	}
	for _, m := range machines {
		o.Input.Machines, o.Meta[m.value.Ref()] = append(o.Input.Machines, m.value), m.meta
	}
	for _, h := range hosts {
		o.Input.BareMetalHosts, o.Meta[h.value.Ref()] = append(o.Input.BareMetalHosts, h.value), h.meta
	}
	o.Input.BareMetalHosts = metal3.OfCluster(clusterName, o.Input.BareMetalHosts, clusterMachines)
	for _, b := range o.Input.BareMetalHosts {
		o.Hardware = append(o.Hardware, b.Hardware())
	}
	return o
}

// Patch carries out a plan, if the object is still the version that was read.
func (s *Session) Patch(ctx context.Context, plan metal3.Plan, meta Meta) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	patch, err := mergePatch(plan, meta.Version)
	if err != nil {
		return err
	}
	_, err = s.dynamic.Resource(resources[plan.Ref.Kind]).Namespace(plan.Ref.Namespace).
		Patch(ctx, plan.Ref.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: component}, "status")
	return writeError(err)
}

// Warn records an Event on a Machine or BareMetalHost.
func (s *Session) Warn(ctx context.Context, ref metal3.Ref, meta Meta, reason, message string) error {
	return s.warn(ctx, corev1.ObjectReference{
		APIVersion: resources[ref.Kind].GroupVersion().String(),
		Kind:       ref.Kind,
		Namespace:  ref.Namespace,
		Name:       ref.Name,
		UID:        types.UID(meta.UID),
	}, reason, message)
}
