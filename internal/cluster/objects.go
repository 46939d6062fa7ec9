package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/nodevouch/nodevouch/metal3"
)

var resources = map[string]schema.GroupVersionResource{
	metal3.KindMachine:       {Group: "machine.openshift.io", Version: "v1beta1", Resource: "machines"},
	metal3.KindBareMetalHost: {Group: "metal3.io", Version: "v1alpha1", Resource: "baremetalhosts"},
}

// Meta is what a write needs to know of a Machine or BareMetalHost.
type Meta struct {
	Identity
	// Writer is the other field manager that last wrote its status, if known.
	Writer string
}

type object[T any] struct {
	value T
	meta  Meta
}

// Objects are the Machines and BareMetalHosts.
type Objects struct {
	Machines       []metal3.Machine
	BareMetalHosts []metal3.BareMetalHost
	Meta           map[metal3.Ref]Meta
}

func objectSource[T any](s *Session, kind string, convert func(*unstructured.Unstructured) T) source[object[T]] {
	client := s.dynamic.Resource(resources[kind])
	return source[object[T]]{
		name:    kind + "s",
		example: &unstructured.Unstructured{},
		api: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
				return client.List(ctx, opts)
			},
			WatchFuncWithContext: client.Watch,
		},
		exists: func(ctx context.Context) (bool, error) { return s.serves(ctx, resources[kind]) },
		convert: func(obj runtime.Object) (object[T], bool) {
			u, ok := obj.(*unstructured.Unstructured)
			if !ok {
				return object[T]{}, false
			}
			return object[T]{convert(u), Meta{Identity{string(u.GetUID()), u.GetResourceVersion()}, statusWriter(u)}}, true
		},
		matters: func(before, after *object[T]) bool {
			return before == nil || after == nil || !reflect.DeepEqual(before.value, after.value)
		},
	}
}

// serves asks discovery, since a list of a resource that is absent may be
// refused as forbidden.
func (s *Session) serves(ctx context.Context, resource schema.GroupVersionResource) (bool, error) {
	body, err := s.getJSON(ctx, "/apis/"+resource.GroupVersion().String())
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	var list metav1.APIResourceList
	if err == nil {
		err = json.Unmarshal(body, &list)
	}
	return slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == resource.Resource }), err
}

// Objects returns the Machines and BareMetalHosts from the cache. If one kind
// cannot be read it returns neither, since a BareMetalHost may back a Machine.
func (s *Session) Objects() (Objects, error) {
	machines, machinesErr := s.machines.list()
	hosts, hostsErr := s.bareMetalHosts.list()
	if err := cmp.Or(machinesErr, hostsErr); err != nil {
		return Objects{}, err
	}
	objects := Objects{Meta: map[metal3.Ref]Meta{}}
	for _, m := range machines {
		objects.Machines = append(objects.Machines, m.value)
		objects.Meta[m.value.Ref()] = m.meta
	}
	for _, h := range hosts {
		objects.BareMetalHosts = append(objects.BareMetalHosts, h.value)
		objects.Meta[h.value.Ref()] = h.meta
	}
	return objects, nil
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
