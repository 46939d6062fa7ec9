package cluster

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/rbac"
)

// resource describes one kind of object to watch, and the plain value to keep of each.
type resource[T any] struct {
	// name is the plural, for messages.
	name string
	// permission is the one to read it. If that is optional, a refusal is no error.
	permission rbac.Permission
	// find returns the way to list and watch it, or nil if the cluster lacks the resource.
	find func(context.Context) (*cache.ListWatch, error)
	// convert returns false for an object of no interest.
	convert func(runtime.Object) (T, bool)
	// matters, if set, says whether a change calls for a new pass. Either
	// value is nil where the object is absent or of no interest.
	matters func(before, after *T) bool
}

// resourceCache holds the plain values of one resource, and is the store that a
// reflector fills. An informer would go on serving old values through an outage.
// This returns the error in their place.
type resourceCache[T any] struct {
	resource[T]
	// changed wakes the daemon.
	changed func()

	mu      sync.Mutex
	state   cacheState
	entries map[types.NamespacedName]cacheEntry[T]
	// revision is that of the last list or event.
	revision uint64
}

type cacheEntry[T any] struct {
	identity Identity
	value    *T
}

// cacheState says whether a cache may be read. With neither serving nor err set, the
// cache is rightly empty: the cluster lacks the resource, or refuses an optional permission.
type cacheState struct {
	// known is false until the first attempt to read the resource has ended.
	known   bool
	serving bool
	err     error
	// missing is set if an optional permission is refused.
	missing *inventory.Problem
	// watchEnded is set from the end of one watch until the next has begun.
	watchEnded time.Time
}

func newCache[T any](r resource[T], changed func()) *resourceCache[T] {
	notListed := cannotRead(r.name, problem(Silent, "the API server has yet to list them"))
	return &resourceCache[T]{resource: r, changed: changed, state: cacheState{err: notListed}}
}

// currentState allows a cache one checkInterval to be listed and watched again.
func (rc *resourceCache[T]) currentState() cacheState {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	ended := rc.state.watchEnded
	if !ended.IsZero() && time.Since(ended) > checkInterval {
		notListed := problem(Silent, "their watch has ended, and the API server has yet to list them again")
		return cacheState{known: true, err: cannotRead(rc.name, notListed)}
	}
	return rc.state
}

func (rc *resourceCache[T]) setState(now cacheState) {
	now.known = true
	rc.mu.Lock()
	before := rc.state
	rc.state = now
	rc.mu.Unlock()
	// A new failure wakes nobody, since the connector's probe describes an outage better.
	recovered := before.err != nil && now.err == nil
	if !before.known || now.serving || recovered {
		rc.changed()
	}
}

func (rc *resourceCache[T]) fail(err error) { rc.setState(cacheState{err: cannotRead(rc.name, err)}) }

func (rc *resourceCache[T]) noteWatchEnded() {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	if rc.state.serving && rc.state.watchEnded.IsZero() {
		rc.state.watchEnded = time.Now()
	}
}

func (rc *resourceCache[T]) lastRevision() uint64 {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	return rc.revision
}

// list returns the values, sorted by namespace and name. A nil cache is one that no job needs.
func (rc *resourceCache[T]) list() ([]T, error) {
	if rc == nil {
		return nil, nil
	}
	if state := rc.currentState(); !state.serving {
		return nil, state.err
	}
	rc.mu.Lock()
	defer rc.mu.Unlock()
	values := slices.Grow([]T(nil), len(rc.entries))
	for _, key := range slices.SortedFunc(maps.Keys(rc.entries), compareKeys) {
		values = append(values, *rc.entries[key].value)
	}
	return values, nil
}

// valuesAt returns the values of these objects, if the cache has each in just that version.
func (rc *resourceCache[T]) valuesAt(objects []metav1.PartialObjectMetadata) (values []T, hasAll bool) {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	for i := range objects {
		entry, found := rc.entries[keyOf(&objects[i])]
		if !found || entry.identity != identityOf(&objects[i]) {
			return nil, false
		}
		values = append(values, *entry.value)
	}
	return values, true
}

// valueAt returns the value of one object, if the cache has it in just that version.
func (rc *resourceCache[T]) valueAt(object metav1.Object) (value T, has bool) {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	entry, found := rc.entries[keyOf(object)]
	if !found || entry.identity != identityOf(object) {
		return value, false
	}
	return *entry.value, true
}

func keyOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

func compareKeys(a, b types.NamespacedName) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func identityOf(object metav1.Object) Identity {
	return Identity{UID: string(object.GetUID()), Version: object.GetResourceVersion()}
}

// The methods below are those of a cache.ReflectorStore.

func (rc *resourceCache[T]) Add(object any) error { return rc.Update(object) }

func (rc *resourceCache[T]) Update(object any) error {
	rc.put(object.(metav1.Object), rc.valueOf(object.(runtime.Object)))
	return nil
}

func (rc *resourceCache[T]) Delete(object any) error {
	rc.put(object.(metav1.Object), nil)
	return nil
}

func (rc *resourceCache[T]) Replace(objects []any, resourceVersion string) error {
	entries := make(map[types.NamespacedName]cacheEntry[T], len(objects))
	for _, object := range objects {
		if value := rc.valueOf(object.(runtime.Object)); value != nil {
			meta := object.(metav1.Object)
			entries[keyOf(meta)] = cacheEntry[T]{identityOf(meta), value}
		}
	}
	rc.mu.Lock()
	defer rc.mu.Unlock()
	rc.entries, rc.revision = entries, revision(resourceVersion)
	return nil
}

func (rc *resourceCache[T]) Resync() error { return nil }

// valueOf returns nil for an object of no interest.
func (rc *resourceCache[T]) valueOf(object runtime.Object) *T {
	if value, wanted := rc.convert(object); wanted {
		return &value
	}
	return nil
}

// put stores an object's value, or removes the object if that is nil.
func (rc *resourceCache[T]) put(object metav1.Object, value *T) {
	key := keyOf(object)
	rc.mu.Lock()
	before := rc.entries[key].value
	if value == nil {
		delete(rc.entries, key)
	} else {
		rc.entries[key] = cacheEntry[T]{identityOf(object), value}
	}
	rc.revision = revision(object.GetResourceVersion())
	rc.mu.Unlock()
	if rc.matters != nil && rc.matters(before, value) {
		rc.changed()
	}
}
