package cluster

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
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

func (cr custom) at(version string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: cr.group, Version: version, Resource: cr.resource}
}

type object[T any] struct {
	value T
	meta  Meta
}

func values[T any](rc *resourceCache[object[T]]) ([]T, error) {
	objects, err := rc.list()
	var values []T
	for _, o := range objects {
		values = append(values, o.value)
	}
	return values, err
}

// startCustom starts a cache of what convert makes of the fields in O. It returns
// nil if no job reads the resource.
func startCustom[O, T any](
	ctx context.Context, c *Connection, cr custom, convert func(O, metav1.Object) T,
) *resourceCache[object[T]] {
	permission := c.jobs.ToRead(cr.group, cr.resource)
	if permission.Resource == "" {
		return nil
	}
	return startCache(ctx, c, resource[object[T]]{
		name:       cr.name,
		permission: permission,
		find:       func(ctx context.Context) (*cache.ListWatch, error) { return c.find(ctx, cr) },
		convert: func(obj runtime.Object) (object[T], bool) {
			u := obj.(*unstructured.Unstructured)
			// This came from JSON, so it goes back into it.
			text, _ := u.MarshalJSON()
			meta := Meta{identityOf(u), statusWriter(u)}
			return object[T]{convert(decode[O](text), u), meta}, true
		},
		matters: func(before, after *object[T]) bool {
			return before == nil || after == nil || !reflect.DeepEqual(before.value, after.value)
		},
	})
}

// find returns nil if the cluster lacks the resource.
func (c *Connection) find(ctx context.Context, cr custom) (*cache.ListWatch, error) {
	version, err := c.servedVersion(ctx, cr)
	if version == "" {
		return nil, err
	}
	client := c.dynamic.Resource(cr.at(version))
	list := func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		return client.List(ctx, opts)
	}
	return &cache.ListWatch{ListWithContextFunc: list, WatchFuncWithContext: client.Watch}, nil
}

// apiGroups lets the caches of absent resources share one request.
type apiGroups struct {
	mu     sync.Mutex
	list   metav1.APIGroupList
	listed time.Time
	// notOpenShift is set while the last request shows that the cluster lacks OpenShift's group.
	notOpenShift atomic.Bool
}

func (g *apiGroups) has(name string) bool {
	return slices.ContainsFunc(g.list.Groups, func(group metav1.APIGroup) bool { return group.Name == name })
}

// servedVersion is empty if the cluster lacks the resource. It asks discovery,
// since a list of a resource that is absent may be refused as forbidden.
func (c *Connection) servedVersion(ctx context.Context, cr custom) (string, error) {
	if has, err := c.hasGroup(ctx, cr.group); !has {
		return "", err
	}
	for _, version := range cr.versions {
		list, err := getJSON[metav1.APIResourceList](ctx, c, "/apis/"+cr.group+"/"+version)
		if err != nil && !apierrors.IsNotFound(err) {
			return "", err
		}
		if slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == cr.resource }) {
			return version, nil
		}
	}
	return "", nil
}

func (c *Connection) hasGroup(ctx context.Context, name string) (bool, error) {
	g := &c.groups
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.listed) > retryInterval {
		list, err := getJSON[metav1.APIGroupList](ctx, c, "/apis")
		if err != nil {
			g.notOpenShift.Store(false)
			return false, err
		}
		g.list, g.listed = list, time.Now()
		g.notOpenShift.Store(!g.has(infrastructures.group))
	}
	return g.has(name), nil
}
