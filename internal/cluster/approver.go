package cluster

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/nodevouch/nodevouch/internal/rbac"
)

// nodeClientRole makes the controller manager approve every client CSR of whoever has it.
const nodeClientRole = "system:certificates.k8s.io:certificatesigningrequests:nodeclient"

// OtherApprovers is what else admits new nodes to a cluster.
type OtherApprovers struct {
	// Bindings are the ClusterRoleBindings that give somebody the controller manager's approval.
	Bindings    []string
	BindingsErr error
	// MachineApprover is set if OpenShift's cluster-machine-approver approves the client CSRs of Machines.
	MachineApprover    bool
	MachineApproverErr error
}

func (c *Connection) readOtherApprovers(ctx context.Context) (found OtherApprovers) {
	found.Bindings, found.BindingsErr = c.nodeClientBindings(ctx)
	found.MachineApprover, found.MachineApproverErr = c.machineApproverAdmitsNodes(ctx)
	return found
}

func (c *Connection) nodeClientBindings(ctx context.Context) (names []string, _ error) {
	list, err := getJSON[rbacv1.ClusterRoleBindingList](ctx, c, "/apis/"+rbacv1.GroupName+"/v1/clusterrolebindings")
	if err != nil {
		return nil, cannotRead("ClusterRoleBindings", err)
	}
	for _, binding := range list.Items {
		if binding.RoleRef.Name == nodeClientRole && len(binding.Subjects) > 0 {
			names = append(names, clip(binding.Name, maxName))
		}
	}
	slices.Sort(names)
	return names, nil
}

// machineApproverAdmitsNodes takes a config that cannot be parsed for none, as that approver does.
func (c *Connection) machineApproverAdmitsNodes(ctx context.Context) (bool, error) {
	// A cluster without OpenShift's Machines has no approver for them either.
	if version, err := c.servedVersion(ctx, machines); version == "" {
		return false, err
	}
	const path = "/api/v1/namespaces/" + rbac.ApproverNamespace + "/configmaps/" + rbac.ApproverConfig
	configMap, err := getJSON[corev1.ConfigMap](ctx, c, path)
	if err != nil && !apierrors.IsNotFound(err) {
		return false, cannotRead("the ConfigMap "+rbac.ApproverConfig, err)
	}
	text, _ := yaml.ToJSON([]byte(configMap.Data["config.yaml"]))
	return !decode[struct{ NodeClientCert struct{ Disabled bool } }](text).NodeClientCert.Disabled, nil
}
