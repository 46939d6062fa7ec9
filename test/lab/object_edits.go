package lab

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Exists reports whether the cluster has the object.
func (o Object) Exists(t T) bool {
	t.Helper()
	_, err := o.api().Get(context.Background(), o.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false
	}
	check(t, err)
	return true
}

// JSONPatchStatus applies a list of JSON Patch operations through the status subresource.
func (o Object) JSONPatchStatus(t T, manager, operations string) {
	t.Helper()
	_, err := o.api().Patch(context.Background(), o.Name, types.JSONPatchType, []byte(operations),
		metav1.PatchOptions{FieldManager: manager}, "status")
	check(t, err)
}

// ConsumedBy gives a BareMetalHost to the Machine with that name, which need not exist.
func (o Object) ConsumedBy(t T, machine string) Object {
	t.Helper()
	o.Patch(t, fmt.Sprintf("spec: {consumerRef: {kind: Machine, namespace: %s, name: %s}}", o.Namespace, machine))
	return o
}
