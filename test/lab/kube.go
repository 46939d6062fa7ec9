package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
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

// groupVersions has the kinds that the lab uses outside the core group.
var groupVersions = map[string]schema.GroupVersion{
	"BareMetalHost":             {Group: "metal3.io", Version: "v1alpha1"},
	"CertificateSigningRequest": {Group: "certificates.k8s.io", Version: "v1"},
	"ClusterRole":               {Group: "rbac.authorization.k8s.io", Version: "v1"},
	"ClusterRoleBinding":        {Group: "rbac.authorization.k8s.io", Version: "v1"},
	"CustomResourceDefinition":  {Group: "apiextensions.k8s.io", Version: "v1"},
	"Lease":                     {Group: "coordination.k8s.io", Version: "v1"},
	"Machine":                   {Group: "machine.openshift.io", Version: "v1beta1"},
	"Role":                      {Group: "rbac.authorization.k8s.io", Version: "v1"},
	"RoleBinding":               {Group: "rbac.authorization.k8s.io", Version: "v1"},
}

// kube is the administrator's client. It is the dynamic one, which builds in a
// fraction of the time of the full clientset.
type kube struct {
	admin  *rest.Config
	client dynamic.Interface
}

// Object names an object in the cluster.
type Object struct {
	Kind      string
	Namespace string
	Name      string
	kube      *kube
}

func resourceOf(kind string) schema.GroupVersionResource {
	gv, ok := groupVersions[kind]
	if !ok {
		gv = corev1.SchemeGroupVersion
	}
	return gv.WithResource(strings.ToLower(kind) + "s")
}

func (k *kube) connect(t T) {
	t.Helper()
	var err error
	k.client, err = dynamic.NewForConfig(k.admin)
	check(t, err)
}

func (k *kube) resource(kind, namespace string) dynamic.ResourceInterface {
	return k.client.Resource(resourceOf(kind)).Namespace(namespace)
}

func (k *kube) list(t T, kind string) []unstructured.Unstructured {
	t.Helper()
	list, err := k.resource(kind, "").List(context.Background(), metav1.ListOptions{})
	check(t, err)
	return list.Items
}

// Object names an object that may or may not exist.
func (k *kube) Object(kind, namespace, name string) Object { return Object{kind, namespace, name, k} }

// Create makes the objects of a YAML text until the test ends, status and all,
// and returns the first.
func (k *kube) Create(t T, format string, args ...any) Object {
	t.Helper()
	objects := k.create(t, fmt.Sprintf(format, args...))
	for _, o := range objects {
		t.Cleanup(o.Delete)
	}
	return objects[0]
}

func (k *kube) create(t T, manifest string) []Object {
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
		u.SetAPIVersion(resourceOf(u.GetKind()).GroupVersion().String())
		_, err = k.resource(u.GetKind(), u.GetNamespace()).Create(context.Background(), &u, metav1.CreateOptions{})
		check(t, err)
		o := k.Object(u.GetKind(), u.GetNamespace(), u.GetName())
		if status, ok := u.Object["status"]; ok && o.Kind != "CustomResourceDefinition" {
			text, err := json.Marshal(status)
			check(t, err)
			o.PatchStatus(t, "lab", string(text))
		}
		objects = append(objects, o)
	}
}

// Token returns a token of a service account.
func (k *kube) Token(t T, namespace, account string) string {
	t.Helper()
	request := &unstructured.Unstructured{}
	request.SetGroupVersionKind(schema.GroupVersionKind{Group: "authentication.k8s.io", Version: "v1", Kind: "TokenRequest"})
	request.SetName(account)
	check(t, unstructured.SetNestedField(request.Object, int64(24*time.Hour/time.Second), "spec", "expirationSeconds"))
	reply, err := k.resource("ServiceAccount", namespace).Create(context.Background(), request, metav1.CreateOptions{}, "token")
	check(t, err)
	token, _, _ := unstructured.NestedString(reply.Object, "status", "token")
	return token
}

func (o Object) api() dynamic.ResourceInterface { return o.kube.resource(o.Kind, o.Namespace) }

// Delete removes the object, if it is there.
func (o Object) Delete() { _ = o.api().Delete(context.Background(), o.Name, metav1.DeleteOptions{}) }

// PatchStatus merges YAML or JSON into the status, as the named controller.
func (o Object) PatchStatus(t T, manager, status string) {
	t.Helper()
	patch, err := yaml.ToJSON([]byte("status: " + status))
	check(t, err)
	_, err = o.api().Patch(context.Background(), o.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: manager}, "status")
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
func all[K any](t T, k *kube, kind string) []K {
	t.Helper()
	items := k.list(t, kind)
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
	for _, e := range all[corev1.Event](t, o.kube, "Event") {
		if e.InvolvedObject.Kind == o.Kind && e.InvolvedObject.Name == o.Name {
			events = append(events, e)
		}
	}
	return events
}
