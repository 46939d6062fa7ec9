// Package rbac has the one table of the permissions that nodevouch needs, and
// makes roles of it.
package rbac

import (
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
)

// Jobs is what nodevouch does in one cluster.
type Jobs struct {
	// Nodes is set where the CSRs and Nodes are, and Machines where the Machines
	// and BareMetalHosts are. Patching writes into those.
	Nodes, Machines, Patching bool
	Approve, DryRun           bool
}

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
	// Optional is set if nodevouch works on without it. A permission that the
	// roles of an earlier release lack must be so.
	Optional bool
}

// KubeletSigners are the signers of the CSRs that nodevouch judges.
var KubeletSigners = []string{
	certificatesv1.KubeAPIServerClientKubeletSignerName,
	certificatesv1.KubeletServingSignerName,
}

// ManualEntries is the ConfigMap in kube-system that `nodevouch approve` writes.
const ManualEntries = "nodevouch-hosts"

// ReadManualEntries lets a running nodevouch take those up.
var ReadManualEntries = Permission{
	Purpose: "know the nodes that were approved by hand", Optional: true,
	Resource: "configmaps", Namespace: "kube-system", Names: []string{ManualEntries}, Verbs: []string{"list", "watch"},
}

// The ConfigMap of OpenShift's own approver.
const (
	ApproverNamespace = "openshift-cluster-machine-approver"
	ApproverConfig    = "machine-approver-config"
)

// The ConfigMaps that may hold the CA of kubelets' serving certificates.
const (
	OpenShiftKubeletCA = "csr-controller-ca"
	ClusterCA          = "kube-root-ca.crt"
)

func allow(group, resource string, verbs ...string) Permission {
	return Permission{Group: group, Resource: resource, Verbs: verbs}
}

func read(group, resource string) Permission { return allow(group, resource, "list", "watch") }

func (p Permission) in(namespace string) Permission {
	p.Namespace = namespace
	return p
}

// Permissions is the table of what the jobs need.
func (j Jobs) Permissions() []Permission {
	const certificates, csrs = certificatesv1.GroupName, "certificatesigningrequests"
	const metal3, openShift, clusterAPI = "metal3.io", "machine.openshift.io", "cluster.x-k8s.io"
	approves := j.Nodes && j.Approve && !j.DryRun
	patches := j.Patching && !j.DryRun
	machines := []Permission{read(openShift, "machines"), read(clusterAPI, "machines")}
	signers := Permission{Group: certificates, Resource: "signers", Names: KubeletSigners, Verbs: []string{"approve"}}
	events := allow("", "events", "create")

	var all []Permission
	add := func(wanted, optional bool, purpose string, permissions ...Permission) {
		for _, p := range permissions {
			p.Purpose, p.Optional = purpose, optional
			if wanted {
				all = append(all, p)
			}
		}
	}
	const needed, optional = false, true
	add(j.Nodes, needed, "see CSRs and nodes", read(certificates, csrs), read("", "nodes"))
	add(j.Nodes, needed, "tell which nodes are alive",
		read("coordination.k8s.io", "leases").in(corev1.NamespaceNodeLease))
	add(j.Nodes, needed, "know the addresses that move between nodes",
		read("k8s.ovn.org", "egressips"),
		read("network.openshift.io", "hostsubnets"),
		read("config.openshift.io", "infrastructures"))
	add(j.Nodes, optional, "keep the names and addresses of Services from guests", read("", "services"))
	// A Role could not be applied where OpenShift's namespace is absent.
	add(j.Nodes, optional, "prove that nodes are their guests",
		Permission{Resource: "configmaps", Names: []string{OpenShiftKubeletCA, ClusterCA}, Verbs: []string{"get"}})
	add(j.Machines, needed, "know physical hosts and their power", read(metal3, "baremetalhosts"))
	add(j.Machines && !j.Patching, optional, "know which Node a host's Machine is linked to", machines...)
	add(j.Patching, needed, "find where addresses are missing", append(machines, read(metal3, "hardwaredata"))...)
	add(approves, needed, "approve CSRs", allow(certificates, csrs+"/approval", "update"), signers)
	add(j.Nodes, optional, ReadManualEntries.Purpose, ReadManualEntries)
	writeManualEntries := ReadManualEntries
	writeManualEntries.Verbs = []string{"create", "patch"}
	add(approves, optional, "store what `nodevouch approve` is told", writeManualEntries)
	// A Role cannot be applied where its namespace is absent.
	add(approves, optional, "let doctor see what else admits new nodes",
		Permission{Resource: "configmaps", Names: []string{ApproverConfig}, Verbs: []string{"get"}},
		allow("rbac.authorization.k8s.io", "clusterrolebindings", "list"))
	add(patches, needed, "write addresses",
		allow(openShift, "machines/status", "patch"), allow(metal3, "baremetalhosts/status", "patch"))
	add(patches, optional, "mark the addresses that nodevouch wrote",
		allow(openShift, "machines", "patch"), allow(metal3, "baremetalhosts", "patch"))
	// A Machine's Events are in its own namespace, which may be any.
	add(patches, needed, "record Events", events)
	add(approves && !patches, needed, "record Events on CSRs", events.in(corev1.NamespaceDefault))
	return all
}

// ToRead returns the permission to list and watch a resource. It is zero if no job reads that.
func (j Jobs) ToRead(group, resource string) Permission {
	for _, p := range j.Permissions() {
		if p.Group == group && p.Resource == resource && slices.Contains(p.Verbs, "watch") {
			return p
		}
	}
	return Permission{}
}

// Singles parts a rule into those with one verb and at most one name.
func (p Permission) Singles() []Permission {
	var singles []Permission
	for _, verb := range p.Verbs {
		one := p
		one.Verbs = []string{verb}
		if len(p.Names) == 0 {
			singles = append(singles, one)
		}
		for _, name := range p.Names {
			one.Names = []string{name}
			singles = append(singles, one)
		}
	}
	return singles
}

// Command is the one that prints the roles for these jobs.
func (j Jobs) Command() string {
	command := "nodevouch rbac"
	add := func(needed bool, flag string) {
		if needed {
			command += " " + flag
		}
	}
	add(!j.Nodes, "--for=management")
	add(!j.Machines, "--for=workload")
	add(j.Nodes && !j.Approve, "--approve=false")
	add(j.Machines && !j.Patching, "--patch-addresses=false")
	add(j.DryRun, "--dry-run")
	return command
}
