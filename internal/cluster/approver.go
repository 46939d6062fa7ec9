package cluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/nodevouch/nodevouch/internal/rbac"
)

// admitsNoNodes reads the config of OpenShift's cluster-machine-approver. It is false where that
// cannot be read. The approver too takes a config that it cannot parse for none.
func (c *Connection) admitsNoNodes(ctx context.Context) bool {
	const path = "/api/v1/namespaces/" + rbac.ApproverNamespace + "/configmaps/" + rbac.ApproverConfig
	configMap, _ := getJSON[corev1.ConfigMap](ctx, c, path)
	text, _ := yaml.ToJSON([]byte(configMap.Data["config.yaml"]))
	return decode[struct{ NodeClientCert struct{ Disabled bool } }](text).NodeClientCert.Disabled
}
