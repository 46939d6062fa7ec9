package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"maps"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/metal3"
)

const (
	// markKey is the annotation that lists the entries which nodevouch wrote, and those which it removed.
	markKey     = "nodevouch/written"
	markVersion = 1
)

// mark is that annotation's value. Removed was added within version 1, since a reader
// that does not know it must still find its entries.
type mark struct {
	Version int                     `json:"version"`
	Entries []metal3.MachineAddress `json:"entries"`
	Removed []metal3.Removal        `json:"removed,omitempty"`
}

func newMark(entries []metal3.MachineAddress, removed []metal3.Removal) mark {
	return mark{markVersion, append([]metal3.MachineAddress{}, entries...), removed}
}

// readMark finds nothing in a mark that it cannot read, so every entry is then someone else's.
func readMark(meta metav1.Object) mark {
	m := decode[mark]([]byte(meta.GetAnnotations()[markKey]))
	if m.Version != markVersion {
		return mark{}
	}
	return m
}

// Patch carries out a plan, if the object is still the version that was read.
//
// The mark and the status cannot be written at once. So the mark grows before the status changes,
// and shrinks after it. Wherever this is cut off, it has each entry of ours that the object has,
// and each that the object has lost.
func (c *Connection) Patch(ctx context.Context, plan metal3.Plan, meta Meta) error {
	version, marked := meta.Version, plan.WasWritten
	added, removed := lo.Without(plan.Written, plan.WasWritten...), lo.Without(plan.Removed, plan.WasRemoved...)
	if len(added)+len(removed) > 0 {
		both := lo.Union(plan.WasWritten, plan.Written)
		next, err := c.writeMark(ctx, plan.Ref, version, newMark(both, plan.Removed))
		if err == nil {
			version, marked = next, both
		} else if !mayWriteUnmarked(err, removed) {
			return err
		}
	}
	version, err := c.patch(ctx, plan.Ref, version, jsonObject{}, statusPatch(plan))
	if err != nil || len(lo.Without(marked, plan.Written...)) == 0 {
		return err
	}
	// If this fails, the mark lists an entry that is not there, until the next write.
	_, _ = c.writeMark(ctx, plan.Ref, version, newMark(plan.Written, plan.Removed))
	return nil
}

// mayWriteUnmarked reports whether the status is to be written though the mark could not be. The node
// needs its addresses even behind a webhook that is down, but someone else's entry stays until it can be
// kept. A role that may never write the mark goes ahead, and only the log has what was removed.
func mayWriteUnmarked(err error, removed []metal3.Removal) bool {
	if errors.Is(err, ErrConflict) {
		return false
	}
	p, _ := errors.AsType[inventory.Problem](err)
	return p.Kind == Forbidden || lo.EveryBy(removed, func(r metal3.Removal) bool { return r.Ours })
}

// writeMark returns the object's new version.
func (c *Connection) writeMark(ctx context.Context, ref metal3.Ref, version string, m mark) (string, error) {
	annotations := jsonObject{markKey: nil}
	if len(m.Entries)+len(m.Removed) > 0 {
		annotations[markKey] = string(encode(m))
	}
	version, err := c.patch(ctx, ref, version, jsonObject{"annotations": annotations}, nil)
	if !errors.Is(err, ErrConflict) {
		c.unmarked.Store(whyUnmarked(err))
	}
	return version, err
}

func whyUnmarked(err error) *inventory.Problem {
	const effect = "what it writes will count as someone else's, and be corrected less readily"
	p, _ := errors.AsType[inventory.Problem](err)
	switch {
	case err == nil:
		return nil
	case p.Kind == Forbidden:
		const format = "nodevouch may not patch machines and baremetalhosts, which it needs only to mark its entries: %s"
		return new(withFix(problem(OptionalForbidden, format, effect), fixMissingPermission))
	}
	return new(withFix(problem(Failing, "nodevouch cannot mark its entries with an annotation: %s", effect),
		"see to the cause: "+err.Error()))
}

// patch writes the status if there is one, and else the metadata. It returns the object's new version.
func (c *Connection) patch(
	ctx context.Context, ref metal3.Ref, version string, metadata, status jsonObject,
) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	metadata["resourceVersion"] = version
	body := jsonObject{"metadata": metadata}
	var subresources []string
	if status != nil {
		body["status"], subresources = status, []string{"status"}
	}
	object, err := c.dynamic.Resource(resources[ref.Kind]).Namespace(ref.Namespace).Patch(
		ctx, ref.Name, types.MergePatchType, encode(body), metav1.PatchOptions{FieldManager: component}, subresources...)
	if err != nil {
		return "", writeError(err)
	}
	return object.GetResourceVersion(), nil
}

// jsonObject is a part of a JSON merge patch, in which a list replaces a list and nil removes a field.
type jsonObject map[string]any

// encode is for values that came from JSON, or are plain text.
func encode[T any](value T) []byte {
	text, _ := json.Marshal(value)
	return text
}

// fieldsOf returns the fields in a NIC's or a plan's Rest.
func fieldsOf(rest string) jsonObject {
	fields := jsonObject{}
	// Raw values keep a disk's size exact.
	for key, value := range decode[map[string]json.RawMessage]([]byte(rest)) {
		fields[key] = value
	}
	return fields
}

func statusPatch(plan metal3.Plan) jsonObject {
	if plan.Ref.Kind == metal3.KindMachine {
		return jsonObject{"addresses": append([]metal3.MachineAddress{}, plan.Addresses...)}
	}
	var nics []jsonObject
	for _, nic := range plan.NICs {
		fields := fieldsOf(nic.Rest)
		fields["mac"], fields["ip"] = nic.MAC, nic.IP
		maps.DeleteFunc(fields, func(_ string, value any) bool { return value == "" })
		nics = append(nics, fields)
	}
	hardware := fieldsOf(plan.Rest)
	hardware["hostname"], hardware["nics"] = lo.EmptyableToPtr(plan.Hostname), nics
	return jsonObject{"hardware": hardware}
}
