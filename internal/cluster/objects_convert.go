package cluster

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodevouch/nodevouch/metal3"
)

// decode reads the fields that O has. A provider's spec and status have no schema,
// so any shape may turn up there. A field of another type than O's stays zero.
func decode[O any](text []byte) (fields O) {
	_ = json.Unmarshal(text, &fields)
	return fields
}

type machine struct {
	Spec struct {
		ProviderID   string
		ProviderSpec struct{ Value struct{ Kind string } }
	}
	Status struct {
		Phase          string
		ProviderStatus struct{ InstanceID string }
		NodeRef        metal3.Ref
		Addresses      []metal3.MachineAddress
	}
}

func (o machine) convert(meta metav1.Object) metal3.Machine {
	isOurs := func(e metav1.ManagedFieldsEntry) bool { return e.Manager == component && owns(e, "addresses") }
	return metal3.Machine{
		Namespace:     meta.GetNamespace(),
		Name:          meta.GetName(),
		Deleting:      meta.GetDeletionTimestamp() != nil,
		Phase:         o.Status.Phase,
		ProviderKind:  o.Spec.ProviderSpec.Value.Kind,
		ProviderID:    o.Spec.ProviderID,
		InstanceID:    o.Status.ProviderStatus.InstanceID,
		BareMetalHost: meta.GetAnnotations()["metal3.io/BareMetalHost"],
		Node:          o.Status.NodeRef.Name,
		Addresses:     o.Status.Addresses,
		Ours:          slices.ContainsFunc(meta.GetManagedFields(), isOurs),
	}
}

type bareMetalHost struct {
	Spec struct {
		BootMACAddress, InspectionMode string
		BMC                            struct{ Address string }
		ConsumerRef                    metal3.Ref
	}
	Status struct {
		OperationalStatus, ErrorType string
		PoweredOn                    bool
		Provisioning                 struct{ State string }
		Hardware                     *struct {
			Hostname string
			NICs     []json.RawMessage
		}
	}
}

func (o bareMetalHost) convert(meta metav1.Object) metal3.BareMetalHost {
	annotations := meta.GetAnnotations()
	_, detached := annotations["baremetalhost.metal3.io/detached"]
	_, paused := annotations["baremetalhost.metal3.io/paused"]
	b := metal3.BareMetalHost{
		Namespace:    meta.GetNamespace(),
		Name:         meta.GetName(),
		Deleting:     meta.GetDeletionTimestamp() != nil,
		Cluster:      meta.GetLabels()["cluster.x-k8s.io/cluster-name"],
		State:        o.Status.Provisioning.State,
		PoweredOn:    o.Status.PoweredOn,
		BootMAC:      o.Spec.BootMACAddress,
		BMCAddress:   o.Spec.BMC.Address,
		Consumer:     o.Spec.ConsumerRef,
		NoInspection: o.Spec.InspectionMode == "disabled" || annotations["inspect.metal3.io"] == "disabled",
		NoHardware:   o.Status.Hardware == nil,
		Detached:     detached || o.Status.OperationalStatus == "detached",
		Paused:       paused,
		ErrorType:    o.Status.ErrorType,
	}
	if b.Consumer.Name != "" {
		b.Consumer.Kind = cmp.Or(b.Consumer.Kind, metal3.KindMachine)
		b.Consumer.Namespace = cmp.Or(b.Consumer.Namespace, b.Namespace)
	}
	if hardware := o.Status.Hardware; hardware != nil {
		b.Hostname = hardware.Hostname
		for _, text := range hardware.NICs {
			nic := decode[metal3.NIC](text)
			nic.Rest = string(text)
			b.NICs = append(b.NICs, nic)
		}
	}
	return b
}

type clusterMachine struct {
	Spec struct {
		ClusterName       string
		InfrastructureRef metal3.Ref
	}
	Status struct{ NodeRef metal3.Ref }
}

func (o clusterMachine) convert(meta metav1.Object) metal3.ClusterMachine {
	ref := o.Spec.InfrastructureRef
	ref.Namespace = meta.GetNamespace()
	return metal3.ClusterMachine{Infrastructure: ref, Cluster: o.Spec.ClusterName, Node: o.Status.NodeRef.Name}
}

// convertHardwareData names the BareMetalHost that the object is for.
func convertHardwareData(_ struct{}, meta metav1.Object) metal3.Ref {
	return metal3.Ref{Kind: metal3.KindBareMetalHost, Namespace: meta.GetNamespace(), Name: meta.GetName()}
}

func owns(entry metav1.ManagedFieldsEntry, field string) bool {
	return entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+field+`"`))
}

// statusWriter prefers whoever owns the addresses. One who only removed them
// owns nothing, so the last to write any status is the next best guess.
func statusWriter(meta metav1.Object) string {
	var best metav1.ManagedFieldsEntry
	for _, entry := range meta.GetManagedFields() {
		if entry.Manager == component {
			continue
		}
		if owns(entry, "addresses") || owns(entry, "nics") {
			return entry.Manager
		}
		if owns(entry, "status") && !entry.Time.Before(best.Time) {
			best = entry
		}
	}
	return best.Manager
}

// jsonObject is a part of a patch.
type jsonObject map[string]any

// setText leaves out a field that would be empty.
func (o jsonObject) setText(key, value string) {
	o[key] = value
	if value == "" {
		delete(o, key)
	}
}

// mergePatch writes a plan as a JSON merge patch, which replaces whole lists.
func mergePatch(plan metal3.Plan, resourceVersion string) []byte {
	status := jsonObject{"addresses": append([]metal3.MachineAddress{}, plan.Addresses...)}
	if plan.Ref.Kind == metal3.KindBareMetalHost {
		var nics []jsonObject
		for _, nic := range plan.NICs {
			fields := jsonObject{}
			maps.Copy(fields, decode[jsonObject]([]byte(nic.Rest)))
			fields.setText("mac", nic.MAC)
			fields.setText("ip", nic.IP)
			nics = append(nics, fields)
		}
		hardware := jsonObject{"nics": nics}
		hardware.setText("hostname", plan.Hostname)
		status = jsonObject{"hardware": hardware}
	}
	// This came from JSON, so it goes back into it.
	patch, _ := json.Marshal(jsonObject{"metadata": jsonObject{"resourceVersion": resourceVersion}, "status": status})
	return patch
}
