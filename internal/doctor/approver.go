package doctor

import "github.com/nodevouch/nodevouch/internal/rbac"

// checkOtherApprovers says what else admits nodes, since a thief then needs no approval of ours.
// That is how most clusters are meant to work, so it is never a fault.
func checkOtherApprovers(cf ClusterFacts) (found []Check) {
	others := cf.OtherApprovers
	for _, binding := range others.Bindings {
		const format = "the controller manager approves any node name for those in the ClusterRoleBinding %s, " +
			"so a stolen bootstrap credential needs no approval from nodevouch"
		found = append(found, ok(format, binding).
			fix("to leave new nodes to nodevouch alone, %s, run:", asAdministrator(cf)).
			run("kubectl delete %s", "clusterrolebinding/"+binding))
	}
	if others.MachineApprover {
		const command = "kubectl -n %[1]s create configmap %[2]s --from-literal=%[3]s --dry-run=client -o yaml | " +
			"kubectl apply -f - && kubectl -n %[1]s delete pods --all"
		found = append(found, ok("OpenShift's own approver admits a node under the name of a new Machine, "+
			"without checking who asks").
			fix("to leave new nodes to nodevouch alone, %s, run:", asAdministrator(cf)).
			run(command, rbac.ApproverNamespace, rbac.ApproverConfig, `config.yaml={"nodeClientCert":{"disabled":true}}`))
	}
	for _, err := range []error{others.BindingsErr, others.MachineApproverErr} {
		if err != nil {
			found = append(found, ok("it is not known whether something else admits nodes: %v", err))
		}
	}
	return orElse(found, ok("neither the controller manager nor OpenShift's own approver admits new nodes"))
}
