package doctor

import "github.com/nodevouch/nodevouch/internal/rbac"

// checkApprover finds nothing unless nodevouch would admit the nodes that the cluster's own approver may not.
func checkApprover(cf ClusterFacts) []Check {
	if !cf.AdmitsNoNodes || !cf.Jobs.Approve || cf.Jobs.DryRun {
		return nil
	}
	return warning("nodeClientCert.disabled tells the cluster's own approver to admit no new node, "+
		"but nodevouch still approves them").
		fix("if no node is to join, stop nodevouch or give it --approve=false. This shows the setting:").
		run("kubectl -n %s get configmap %s -o yaml"+sameCluster(cf), rbac.ApproverNamespace, rbac.ApproverConfig).
		asList()
}
