package cluster

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"

	"github.com/samber/lo"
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
	mark := readMark(meta)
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
		Written:       mark.Entries,
		Removed:       mark.Removed,
	}
}

type bareMetalHost struct {
	Spec struct {
		BootMACAddress, InspectionMode string
		Online                         *bool
		BMC                            struct{ Address string }
		ConsumerRef                    metal3.Ref
	}
	Status struct {
		OperationalStatus, ErrorType string
		PoweredOn                    bool
		Provisioning                 struct{ State string }
		Hardware                     hardware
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
		Offline:      o.Spec.Online != nil && !*o.Spec.Online,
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
	found := o.Status.Hardware.convert()
	b.Hostname, b.NICs = found.Hostname, found.NICs
	mark := readMark(meta)
	b.Written, b.Removed = mark.Entries, mark.Removed
	isNamed := func(n metal3.NIC) bool { return n.Name != "" }
	b.Stub = found.Rest == "" && !slices.ContainsFunc(b.NICs, isNamed) && madeByUs(meta)
	return b
}

// hardware is a BareMetalHost's status.hardware, or a HardwareData's spec.hardware.
type hardware map[string]json.RawMessage

func (h hardware) convert() metal3.Inspection {
	found := metal3.Inspection{Hostname: decode[string](h["hostname"])}
	for _, text := range decode[[]json.RawMessage](h["nics"]) {
		nic := decode[metal3.NIC](text)
		nic.Rest = string(text)
		found.NICs = append(found.NICs, nic)
	}
	rest := lo.OmitBy(h, func(key string, value json.RawMessage) bool {
		return key == "hostname" || key == "nics" || isHollow(value)
	})
	if len(rest) > 0 {
		// This came from JSON, so it goes back into it.
		text, _ := json.Marshal(rest)
		found.Rest = string(text)
	}
	return found
}

// isHollow is true of a value with nothing in it. The operator adds such, as "cpu": {}, when it saves a status.
func isHollow(value json.RawMessage) bool {
	fields := decode[map[string]json.RawMessage](value)
	return string(value) == "null" || fields != nil && lo.EveryBy(lo.Values(fields), isHollow)
}

// madeByUs reports whether nodevouch brought status.hardware into being, and nobody else has
// changed its hostname or NICs.
func madeByUs(meta metav1.Object) (made bool) {
	for _, entry := range meta.GetManagedFields() {
		switch {
		case entry.Manager == component && entry.FieldsV1 != nil:
			made = made || bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:hardware":{".":`))
		case owns(entry, "hostname") || owns(entry, "nics"):
			return false
		}
	}
	return made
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

type hardwareDatum struct{ Spec struct{ Hardware hardware } }

// inspection is a HardwareData, and the BareMetalHost that it is for.
type inspection struct {
	metal3.Inspection
	of metal3.Ref
	// isEmpty is set if it has nothing that the operator would copy.
	isEmpty bool
}

func (o hardwareDatum) convert(meta metav1.Object) inspection {
	of := metal3.Ref{Kind: metal3.KindBareMetalHost, Namespace: meta.GetNamespace(), Name: meta.GetName()}
	return inspection{o.Spec.Hardware.convert(), of, o.Spec.Hardware == nil}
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
