package cluster

import (
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Jobs is what nodevouch does in one cluster.
type Jobs struct {
	// These three are as in Options.
	Nodes, Hardware, Patching bool
	Approve, DryRun           bool
}

// Jobs returns what is done over this link.
func (l *Link) Jobs(approve, dryRun bool) Jobs {
	return Jobs{l.opts.Nodes, l.opts.Hardware, l.opts.Patching, approve, dryRun}
}

func (j Jobs) approves() bool { return j.Nodes && j.Approve && !j.DryRun }
func (j Jobs) patches() bool  { return j.Patching && !j.DryRun }

// Permission is one rule of a role.
type Permission struct {
	// Purpose completes "needed to ...".
	Purpose string
	// Resource may have a subresource after a slash.
	Group, Resource string
	// Namespace is empty for the whole cluster, and Names for every object.
	Namespace string
	Names     []string
	Verbs     []string

	// custom is set if a cluster may lack the resource.
	custom *custom
}

var kubeletSigners = []string{certificatesv1.KubeAPIServerClientKubeletSignerName, certificatesv1.KubeletServingSignerName}

func (c custom) permission(subresource string, verbs ...string) Permission {
	return Permission{Group: c.group, Resource: c.resource + subresource, Verbs: verbs, custom: &c}
}

// Permissions is the one table of what the jobs need.
func (j Jobs) Permissions() []Permission {
	const csrGroup = certificatesv1.GroupName
	read, create := []string{"list", "watch"}, []string{"create"}
	var all []Permission
	need := func(needed bool, purpose string, permissions ...Permission) {
		for _, p := range permissions {
			if p.Purpose = purpose; needed {
				all = append(all, p)
			}
		}
	}
	need(j.Nodes, "see CSRs and nodes",
		Permission{Group: csrGroup, Resource: csrResource, Verbs: read},
		Permission{Resource: "nodes", Verbs: read})
	need(j.Nodes, "tell which nodes are alive",
		Permission{Group: coordinationv1.GroupName, Resource: "leases", Namespace: corev1.NamespaceNodeLease, Verbs: read})
	need(j.Nodes, "know the addresses that move between nodes",
		egressIPs.permission("", read...), hostSubnets.permission("", read...), infrastructures.permission("", read...))
	need(j.Hardware, "know physical hosts and their power", bareMetalHosts.permission("", read...))
	need(j.Patching, "find where addresses are missing",
		machines.permission("", read...), clusterMachines.permission("", read...), hardwareData.permission("", read...))
	need(j.approves(), "approve CSRs",
		Permission{Group: csrGroup, Resource: csrResource + "/approval", Verbs: []string{"update"}},
		Permission{Group: csrGroup, Resource: "signers", Names: slices.Clone(kubeletSigners), Verbs: []string{"approve"}})
	need(j.patches(), "write addresses", machines.permission("/status", "patch"), bareMetalHosts.permission("/status", "patch"))
	// A Machine's Events are in its own namespace, which may be any.
	need(j.patches(), "record Events", Permission{Resource: "events", Verbs: create})
	need(j.approves() && !j.patches(), "record Events on CSRs", Permission{Resource: "events", Namespace: metav1.NamespaceDefault, Verbs: create})
	return all
}

// Singles parts a rule into those with one verb and at most one name.
func (p Permission) Singles() []Permission {
	var singles []Permission
	for _, verb := range p.Verbs {
		one := p
		if one.Verbs = []string{verb}; len(p.Names) == 0 {
			singles = append(singles, one)
		}
		for _, name := range p.Names {
			one.Names = []string{name}
			singles = append(singles, one)
		}
	}
	return singles
}
