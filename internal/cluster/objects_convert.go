package cluster

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nodevouch/nodevouch/metal3"
)

// text returns "" for a field that is absent or no string. A provider's spec
// and status have no schema, so any shape may turn up there.
func text(fields map[string]any, path ...string) string {
	s, _, _ := unstructured.NestedString(fields, path...)
	return s
}

func items(fields map[string]any, path ...string) []map[string]any {
	list, _, _ := unstructured.NestedSlice(fields, path...)
	var found []map[string]any
	for _, item := range list {
		if m, ok := item.(map[string]any); ok {
			found = append(found, m)
		}
	}
	return found
}

func convertMachine(u *unstructured.Unstructured) metal3.Machine {
	m := metal3.Machine{
		Namespace:     u.GetNamespace(),
		Name:          u.GetName(),
		Deleting:      u.GetDeletionTimestamp() != nil,
		Phase:         text(u.Object, "status", "phase"),
		ProviderKind:  text(u.Object, "spec", "providerSpec", "value", "kind"),
		ProviderID:    text(u.Object, "spec", "providerID"),
		InstanceID:    text(u.Object, "status", "providerStatus", "instanceID"),
		BareMetalHost: u.GetAnnotations()["metal3.io/BareMetalHost"],
		Node:          text(u.Object, "status", "nodeRef", "name"),
	}
	m.Ours = slices.ContainsFunc(u.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == component && owns(e, "addresses") })
	for _, a := range items(u.Object, "status", "addresses") {
		m.Addresses = append(m.Addresses, metal3.MachineAddress{Type: text(a, "type"), Address: text(a, "address")})
	}
	return m
}

func convertBareMetalHost(u *unstructured.Unstructured) metal3.BareMetalHost {
	b := metal3.BareMetalHost{
		Namespace:  u.GetNamespace(),
		Name:       u.GetName(),
		Deleting:   u.GetDeletionTimestamp() != nil,
		State:      text(u.Object, "status", "provisioning", "state"),
		BootMAC:    text(u.Object, "spec", "bootMACAddress"),
		BMCAddress: text(u.Object, "spec", "bmc", "address"),
		Hostname:   text(u.Object, "status", "hardware", "hostname"),
	}
	_, hasHardware, _ := unstructured.NestedFieldNoCopy(u.Object, "status", "hardware")
	b.NoHardware, b.Cluster = !hasHardware, u.GetLabels()["cluster.x-k8s.io/cluster-name"]
	b.NoInspection = text(u.Object, "spec", "inspectionMode") == "disabled" || u.GetAnnotations()["inspect.metal3.io"] == "disabled"
	b.PoweredOn, _, _ = unstructured.NestedBool(u.Object, "status", "poweredOn")
	if name := text(u.Object, "spec", "consumerRef", "name"); name != "" {
		b.Consumer = metal3.Ref{
			Kind:      cmp.Or(text(u.Object, "spec", "consumerRef", "kind"), metal3.KindMachine),
			Namespace: cmp.Or(text(u.Object, "spec", "consumerRef", "namespace"), b.Namespace),
			Name:      name,
		}
	}
	for _, nic := range items(u.Object, "status", "hardware", "nics") {
		rest := maps.Clone(nic)
		delete(rest, "mac")
		delete(rest, "ip")
		// This came from JSON, so it goes back into it.
		encoded, _ := json.Marshal(rest)
		b.NICs = append(b.NICs, metal3.NIC{MAC: text(nic, "mac"), IP: text(nic, "ip"), Name: text(nic, "name"), Rest: string(encoded)})
	}
	return b
}

func convertClusterMachine(u *unstructured.Unstructured) metal3.ClusterMachine {
	return metal3.ClusterMachine{
		Infrastructure: metal3.Ref{
			Kind:      text(u.Object, "spec", "infrastructureRef", "kind"),
			Namespace: u.GetNamespace(),
			Name:      text(u.Object, "spec", "infrastructureRef", "name"),
		},
		Cluster: text(u.Object, "spec", "clusterName"),
		Node:    text(u.Object, "status", "nodeRef", "name"),
	}
}

// convertHardwareData names the BareMetalHost that the object is for.
func convertHardwareData(u *unstructured.Unstructured) metal3.Ref {
	return metal3.Ref{Kind: metal3.KindBareMetalHost, Namespace: u.GetNamespace(), Name: u.GetName()}
}

func owns(entry metav1.ManagedFieldsEntry, field string) bool {
	return entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+field+`"`))
}

// statusWriter prefers whoever owns the addresses. One who only removed them
// owns nothing, so the last to write any status is the next best guess.
func statusWriter(u *unstructured.Unstructured) string {
	var best metav1.ManagedFieldsEntry
	for _, entry := range u.GetManagedFields() {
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
			return nil, fmt.Errorf("keep the fields of NIC %s: %w", nic.MAC, err)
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
