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

type reference struct{ Kind, Namespace, Name string }

type machine struct {
	Spec struct {
		ProviderID   string
		ProviderSpec struct{ Value struct{ Kind string } }
	}
	Status struct {
		Phase          string
		ProviderStatus struct{ InstanceID string }
		NodeRef        reference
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
		ConsumerRef                    reference
	}
	Status struct {
		OperationalStatus, ErrorType string
		PoweredOn                    bool
		Provisioning                 struct{ State string }
		Hardware                     *struct {
			Hostname string
			NICs     []map[string]json.RawMessage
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
		NoInspection: o.Spec.InspectionMode == "disabled" || annotations["inspect.metal3.io"] == "disabled",
		NoHardware:   o.Status.Hardware == nil,
		Detached:     detached || o.Status.OperationalStatus == "detached",
		Paused:       paused,
		ErrorType:    o.Status.ErrorType,
	}
	if consumer := o.Spec.ConsumerRef; consumer.Name != "" {
		b.Consumer = metal3.Ref{
			Kind:      cmp.Or(consumer.Kind, metal3.KindMachine),
			Namespace: cmp.Or(consumer.Namespace, b.Namespace),
			Name:      consumer.Name,
		}
	}
	if hardware := o.Status.Hardware; hardware != nil {
		b.Hostname = hardware.Hostname
		for _, fields := range hardware.NICs {
			b.NICs = append(b.NICs, convertNIC(fields))
		}
	}
	return b
}

func convertNIC(fields map[string]json.RawMessage) metal3.NIC {
	rest := map[string]json.RawMessage{}
	maps.Copy(rest, fields)
	delete(rest, "mac")
	delete(rest, "ip")
	// This came from JSON, so it goes back into it.
	encoded, _ := json.Marshal(rest)
	text := func(key string) string { return decode[string](fields[key]) }
	return metal3.NIC{MAC: text("mac"), IP: text("ip"), Name: text("name"), Rest: string(encoded)}
}

type clusterMachine struct {
	Spec struct {
		ClusterName       string
		InfrastructureRef reference
	}
	Status struct{ NodeRef reference }
}

func (o clusterMachine) convert(meta metav1.Object) metal3.ClusterMachine {
	ref := o.Spec.InfrastructureRef
	return metal3.ClusterMachine{
		Infrastructure: metal3.Ref{Kind: ref.Kind, Namespace: meta.GetNamespace(), Name: ref.Name},
		Cluster:        o.Spec.ClusterName,
		Node:           o.Status.NodeRef.Name,
	}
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

// mergePatch writes a plan as a JSON merge patch, which replaces whole lists.
func mergePatch(plan metal3.Plan, resourceVersion string) ([]byte, error) {
	type hardware struct {
		Hostname string                       `json:"hostname,omitempty"`
		NICs     []map[string]json.RawMessage `json:"nics"`
	}
	var patch struct {
		Metadata struct {
			ResourceVersion string `json:"resourceVersion"`
		} `json:"metadata"`
		Status struct {
			Addresses []metal3.MachineAddress `json:"addresses,omitzero"`
			Hardware  *hardware               `json:"hardware,omitzero"`
		} `json:"status"`
	}
	patch.Metadata.ResourceVersion = resourceVersion
	if plan.Ref.Kind == metal3.KindMachine {
		patch.Status.Addresses = append([]metal3.MachineAddress{}, plan.Addresses...)
		return json.Marshal(patch)
	}
	patch.Status.Hardware = &hardware{Hostname: plan.Hostname}
	for _, nic := range plan.NICs {
		fields := map[string]json.RawMessage{}
		if err := json.Unmarshal([]byte(cmp.Or(nic.Rest, "{}")), &fields); err != nil {
			return nil, problem(Failing, "keep the fields of NIC %s: %w", nic.MAC, err)
		}
		for key, value := range map[string]string{"mac": nic.MAC, "ip": nic.IP} {
			if value != "" {
				fields[key], _ = json.Marshal(value)
			}
		}
		patch.Status.Hardware.NICs = append(patch.Status.Hardware.NICs, fields)
	}
	return json.Marshal(patch)
}
