package cluster

import (
	"context"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// anonymousClient has no credential. kubeadm opens cluster-info only to a client that has none.
func anonymousClient(config *rest.Config) (*rest.RESTClient, error) {
	anonymous := rest.AnonymousClientConfig(config)
	client, err := rest.HTTPClientFor(anonymous)
	if err != nil {
		return nil, err
	}
	return typedClient(anonymous, corev1.SchemeGroupVersion, client)
}

// ListsNoToken reports whether the ConfigMap cluster-info is public and has no signature. It has
// one for each bootstrap token that `kubeadm join` could use. Where it cannot be read, the result is false.
func (c *Connection) ListsNoToken(ctx context.Context) bool {
	var info corev1.ConfigMap
	request := c.anonymous.Get().Namespace(metav1.NamespacePublic).Resource("configmaps").Name("cluster-info")
	if err := request.Do(ctx).Into(&info); err != nil {
		return false
	}
	isSignature := func(key string) bool { return strings.HasPrefix(key, "jws-kubeconfig-") }
	return !slices.ContainsFunc(lo.Keys(info.Data), isSignature)
}
