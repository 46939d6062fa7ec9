package cluster

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
)

// custom is a resource that a cluster may or may not have.
type custom struct {
	// name is the plural, for messages.
	name, group, resource string
	// versions are those that can be read, the best first.
	versions []string
}

var (
	machines        = custom{"Machines", "machine.openshift.io", "machines", []string{"v1beta1"}}
	bareMetalHosts  = custom{"BareMetalHosts", "metal3.io", "baremetalhosts", []string{"v1alpha1"}}
	hardwareData    = custom{"HardwareData", "metal3.io", "hardwaredata", []string{"v1alpha1"}}
	clusterMachines = custom{"Cluster API Machines", "cluster.x-k8s.io", "machines", []string{"v1beta2", "v1beta1"}}
	hostSubnets     = custom{"HostSubnets", "network.openshift.io", "hostsubnets", []string{"v1"}}
	egressIPs       = custom{"EgressIPs", "k8s.ovn.org", "egressips", []string{"v1"}}
	infrastructures = custom{"Infrastructures", "config.openshift.io", "infrastructures", []string{"v1"}}

	customs = []custom{machines, bareMetalHosts, hardwareData, clusterMachines, hostSubnets, egressIPs, infrastructures}
)

func (c custom) at(version string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: c.group, Version: version, Resource: c.resource}
}

type object[T any] struct {
	value T
	meta  Meta
}

func values[T any](f *feed[object[T]]) ([]T, error) {
	return pick(f, func(o object[T]) (T, bool) { return o.value, true })
}

// startCustom starts a feed of what convert makes of the fields in O. It returns
// nil if no job reads the resource.
func startCustom[O, T any](
	ctx context.Context, s *Connection, c custom, convert func(O, metav1.Object) T,
) *feed[object[T]] {
	permission := s.jobs.ToRead(c.group, c.resource)
	if permission.Resource == "" {
		return nil
	}
	return startFeed(ctx, s, source[object[T]]{
		name:       c.name,
		permission: permission,
		find:       func(ctx context.Context) (*cache.ListWatch, error) { return s.find(ctx, c) },
		convert: func(obj runtime.Object) (object[T], bool) {
			u := obj.(*unstructured.Unstructured)
			// This came from JSON, so it goes back into it.
			text, _ := u.MarshalJSON()
			meta := Meta{Identity{string(u.GetUID()), u.GetResourceVersion()}, statusWriter(u)}
			return object[T]{convert(decode[O](text), u), meta}, true
		},
		matters: func(before, after *object[T]) bool {
			return before == nil || after == nil || !reflect.DeepEqual(before.value, after.value)
		},
	})
}

// find returns nil if the cluster lacks the resource.
func (s *Connection) find(ctx context.Context, c custom) (*cache.ListWatch, error) {
	version, err := s.servedVersion(ctx, c)
	if version == "" {
		return nil, err
	}
	client := s.dynamic.Resource(c.at(version))
	list := func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		return client.List(ctx, opts)
	}
	return &cache.ListWatch{ListWithContextFunc: list, WatchFuncWithContext: client.Watch}, nil
}

// groupCache lets the feeds of absent resources share one request.
type groupCache struct {
	mu     sync.Mutex
	list   metav1.APIGroupList
	listed time.Time
}

// servedVersion is empty if the cluster lacks the resource. It asks discovery,
// since a list of a resource that is absent may be refused as forbidden.
func (s *Connection) servedVersion(ctx context.Context, c custom) (string, error) {
	if has, err := s.hasGroup(ctx, c.group); !has {
		return "", err
	}
	for _, version := range c.versions {
		list, err := getJSON[metav1.APIResourceList](ctx, s, "/apis/"+c.group+"/"+version)
		if err != nil && !apierrors.IsNotFound(err) {
			return "", err
		}
		if slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == c.resource }) {
			return version, nil
		}
	}
	return "", nil
}

func (s *Connection) hasGroup(ctx context.Context, name string) (bool, error) {
	c := &s.groups
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.listed) > retryInterval {
		list, err := getJSON[metav1.APIGroupList](ctx, s, "/apis")
		if err != nil {
			return false, err
		}
		c.list = list
		c.listed = time.Now()
	}
	return slices.ContainsFunc(c.list.Groups, func(g metav1.APIGroup) bool { return g.Name == name }), nil
}
