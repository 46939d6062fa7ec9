package lab

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// api says where a kind is served.
type api struct {
	Group, Version, Kind, Resource string
	ClusterWide                    bool
	// PlainStatus is set where the status is written with the object.
	PlainStatus bool
}

// apis has the kinds outside the core group. ClusterMachine is Cluster API's Machine.
var apis = map[string]api{
	"BareMetalHost":              {Group: "metal3.io", Version: "v1alpha1"},
	"CertificateSigningRequest":  {Group: "certificates.k8s.io"},
	"ClusterMachine":             {Group: "cluster.x-k8s.io", Version: "v1beta2", Kind: "Machine"},
	"ClusterRole":                {Group: "rbac.authorization.k8s.io"},
	"ClusterRoleBinding":         {Group: "rbac.authorization.k8s.io"},
	"CustomResourceDefinition":   {Group: "apiextensions.k8s.io", PlainStatus: true},
	"EgressIP":                   {Group: "k8s.ovn.org", ClusterWide: true, PlainStatus: true},
	"FlowSchema":                 {Group: "flowcontrol.apiserver.k8s.io"},
	"HardwareData":               {Group: "metal3.io", Version: "v1alpha1", Resource: "hardwaredata"},
	"HostSubnet":                 {Group: "network.openshift.io", ClusterWide: true},
	"Infrastructure":             {Group: "config.openshift.io", ClusterWide: true},
	"Lease":                      {Group: "coordination.k8s.io"},
	"Machine":                    {Group: "machine.openshift.io", Version: "v1beta1"},
	"PriorityLevelConfiguration": {Group: "flowcontrol.apiserver.k8s.io"},
	"Role":                       {Group: "rbac.authorization.k8s.io"},
	"RoleBinding":                {Group: "rbac.authorization.k8s.io"},
}

func apiOf(kind string) api {
	a := apis[kind]
	a.Version, a.Kind = cmp.Or(a.Version, "v1"), cmp.Or(a.Kind, kind)
	a.Resource = cmp.Or(a.Resource, strings.ToLower(a.Kind)+"s")
	return a
}

// Cluster is an API server and its administrator's client. That is the dynamic
// one, which builds in a fraction of the time of the full clientset.
type Cluster struct {
	APIServer *Server
	// Kubeconfig has only the permissions in configs/rbac.yaml.
	Kubeconfig string

	admin  *rest.Config
	client dynamic.Interface
	// pki is the folder of its CA, and etcdPrefix where its objects are kept.
	pki, etcdPrefix string
	// ownEtcd is the URL of its etcd, if that is not the lab's.
	ownEtcd string
	// storage is the format in etcd. Unless set, that is JSON, so that a test can age an object.
	storage string
	filed   atomic.Int32
	// minor is the Kubernetes version: 34 for 1.34.
	minor int
}

// TakesEmptyStrings reports whether a custom resource can be relied on to hold "". A server before
// 1.21 that was built with Go 1.16 refuses it as null (kubernetes/kubernetes#99804).
func (c *Cluster) TakesEmptyStrings() bool { return c.minor >= 21 }

// Object names an object in the cluster.
type Object struct {
	Kind      string
	Namespace string
	Name      string
	cluster   *Cluster
}

func resourceOf(kind string) schema.GroupVersionResource {
	a := apiOf(kind)
	return schema.GroupVersionResource{Group: a.Group, Version: a.Version, Resource: a.Resource}
}

func (c *Cluster) connect(t T) {
	t.Helper()
	var err error
	c.client, err = dynamic.NewForConfig(c.admin)
	check(t, err)
}

func (c *Cluster) resource(kind, namespace string) dynamic.ResourceInterface {
	return c.client.Resource(resourceOf(kind)).Namespace(namespace)
}

func (c *Cluster) list(t T, kind string) []unstructured.Unstructured {
	t.Helper()
	list, err := c.resource(kind, "").List(context.Background(), metav1.ListOptions{})
	check(t, err)
	return list.Items
}

// Object names an object that may or may not exist.
func (c *Cluster) Object(kind, namespace, name string) Object {
	return Object{kind, namespace, name, c}
}

// Create makes the objects of a YAML text until the test ends, status and all,
// and returns the first.
func (c *Cluster) Create(t T, format string, args ...any) Object {
	t.Helper()
	objects := c.create(t, fmt.Sprintf(format, args...))
	for _, o := range objects {
		t.Cleanup(o.Delete)
	}
	return objects[0]
}

func (c *Cluster) create(t T, manifest string) []Object {
	t.Helper()
	var objects []Object
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest)); ; {
		var u unstructured.Unstructured
		err := decoder.Decode(&u.Object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		if check(t, err); len(u.Object) == 0 {
			continue
		}
		o := c.Object(u.GetKind(), u.GetNamespace(), u.GetName())
		u.SetGroupVersionKind(resourceOf(o.Kind).GroupVersion().WithKind(apiOf(o.Kind).Kind))
		_, err = o.api().Create(context.Background(), &u, metav1.CreateOptions{})
		check(t, err)
		if status, ok := u.Object["status"]; ok && !apiOf(o.Kind).PlainStatus {
			text, err := json.Marshal(status)
			check(t, err)
			o.PatchStatus(t, "lab", string(text))
		}
		objects = append(objects, o)
	}
}

// Token returns a token of a service account.
func (c *Cluster) Token(t T, namespace, account string) string {
	t.Helper()
	request := &unstructured.Unstructured{}
	request.SetGroupVersionKind(schema.GroupVersionKind{Group: "authentication.k8s.io", Version: "v1",
		Kind: "TokenRequest"})
	request.SetName(account)
	check(t, unstructured.SetNestedField(request.Object, int64(24*time.Hour/time.Second), "spec", "expirationSeconds"))
	reply, err := c.resource("ServiceAccount", namespace).
		Create(context.Background(), request, metav1.CreateOptions{}, "token")
	check(t, err)
	token, _, _ := unstructured.NestedString(reply.Object, "status", "token")
	return token
}

func (o Object) api() dynamic.ResourceInterface { return o.cluster.resource(o.Kind, o.Namespace) }

// Delete removes the object, if it is there.
func (o Object) Delete() { _ = o.api().Delete(context.Background(), o.Name, metav1.DeleteOptions{}) }

// PatchStatus merges YAML or JSON into the status, as the named controller.
func (o Object) PatchStatus(t T, manager, status string) {
	t.Helper()
	o.patch(t, manager, "status: "+status, "status")
}

// Patch merges one line of YAML, such as "spec: {a: b}", into the object.
func (o Object) Patch(t T, fields string) {
	t.Helper()
	o.patch(t, "lab", fields)
}

func (o Object) patch(t T, manager, fields string, subresource ...string) {
	t.Helper()
	patch, err := yaml.ToJSON([]byte(fields))
	check(t, err)
	_, err = o.api().Patch(context.Background(), o.Name, types.MergePatchType, patch,
		metav1.PatchOptions{FieldManager: manager}, subresource...)
	check(t, err)
}

// Field returns a field as JSON with sorted keys: "null" if it is absent.
func (o Object) Field(t T, path ...string) string {
	t.Helper()
	u, err := o.api().Get(context.Background(), o.Name, metav1.GetOptions{})
	check(t, err)
	field, _, _ := unstructured.NestedFieldNoCopy(u.Object, path...)
	text, err := json.Marshal(field)
	check(t, err)
	return string(text)
}

// all returns every object of a kind, as its Go type.
func all[K any](t T, c *Cluster, kind string) []K {
	t.Helper()
	items := c.list(t, kind)
	typed := make([]K, len(items))
	for i, u := range items {
		check(t, runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, &typed[i]))
	}
	return typed
}

// Events returns the Events about the object.
func (o Object) Events(t T) []corev1.Event {
	t.Helper()
	var events []corev1.Event
	for _, e := range all[corev1.Event](t, o.cluster, "Event") {
		if e.InvolvedObject.Kind == o.Kind && e.InvolvedObject.Name == o.Name {
			events = append(events, e)
		}
	}
	return events
}
