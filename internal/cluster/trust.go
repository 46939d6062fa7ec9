package cluster

import (
	"context"
	"crypto/x509"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodevouch/nodevouch/internal/rbac"
)

// KubeletCAs returns the CAs that sign kubelets' serving certificates. OpenShift has
// some for that alone. Elsewhere they are the cluster's own. Without leave to look for
// OpenShift's, there is no telling which.
func (c *Connection) KubeletCAs(ctx context.Context) (*x509.CertPool, error) {
	bundle, err := c.configMap(ctx, "openshift-config-managed", rbac.OpenShiftKubeletCA, "ca-bundle.crt")
	if apierrors.IsNotFound(err) {
		bundle, err = c.configMap(ctx, metav1.NamespaceSystem, rbac.ClusterCA, "ca.crt")
		bundle += "\n" + string(c.caData)
	}
	roots := x509.NewCertPool()
	switch {
	case apierrors.IsForbidden(err):
		const format = "nodevouch may not read the CA of kubelets' serving certificates: %w"
		return nil, withFix(problem(OptionalForbidden, format, err),
			"for the command that grants it, run: nodevouch doctor")
	case err != nil && !apierrors.IsNotFound(err):
		return nil, cannotRead("the CA of kubelets' serving certificates", err)
	case !roots.AppendCertsFromPEM([]byte(bundle)):
		return nil, problem(Failing, "the CA of kubelets' serving certificates is not known: it is not in the "+
			"ConfigMap %s or, outside OpenShift, in %s or the kubeconfig", rbac.OpenShiftKubeletCA, rbac.ClusterCA)
	}
	return roots, nil
}

func (c *Connection) configMap(ctx context.Context, namespace, name, key string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var found corev1.ConfigMap
	err := c.core.Get().Namespace(namespace).Resource("configmaps").Name(name).Do(ctx).Into(&found)
	return found.Data[key], err
}
