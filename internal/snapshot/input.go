package snapshot

import (
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/metal3"
)

// Input is what one pass read and decided. [Build] turns it into a snapshot.
type Input struct {
	// Now is this machine's time at the end of the pass.
	Now time.Time
	// Context and Server are as the kubeconfig gives them.
	Context, Server string
	// Inventory is required. While there is no connection to the cluster, [ListHosts] makes it.
	Inventory *inventory.Inventory
	// Records and Options are what the inventory was joined from.
	Records []inventory.Records
	Options inventory.Options
	// Problems is what could not be read from the cluster, or written to it.
	// Build adds the inventory's own problems.
	Problems []inventory.Problem
	// Cluster is nil unless the cluster's CSRs, Nodes and Leases could all be read.
	Cluster *Cluster
	// Clock converts the times in Cluster and CSRs, which are the API server's.
	Clock Clock
	CSRs  []JudgedCSR
	// Objects are the Machines and BareMetalHosts, and Plans says what is to be written into them.
	Objects metal3.Input
	Plans   []metal3.Plan
	// Activities has what the domains that have no live Node are doing, by UUID.
	Activities map[string]inventory.Activity
}

// Cluster is what was read from a cluster, besides its pending CSRs.
type Cluster struct {
	// URL is the API server's.
	URL string
	// Certificates are all that the nodes are known to have been issued.
	Certificates []Certificate
	// Identity is any text that changes when the cluster is installed anew. Only its hash is shown.
	Identity string
	Nodes    []ClusterNode
	// Decided has the CSRs with which nodes join, once they are no longer pending.
	// A node's renewal of its client certificate does not belong here.
	Decided []Decision
	// OpenShift's kubelets always ask for a serving certificate.
	OpenShift bool
	// ListsNoToken is set if its cluster-info is public, and lists no valid bootstrap token.
	ListsNoToken bool
}

// ClusterNode is a Node as it was read from the cluster.
type ClusterNode struct {
	inventory.Node
	// Heartbeat is when its Lease was last renewed.
	Heartbeat time.Time
	// Renewed is the same instant, by the guest's clock.
	Renewed time.Time
	Ready   bool
	// ReadyChanged is by the guest's clock, which may be wrong.
	ReadyChanged time.Time
	// NotReady is the message of its Ready condition, if it is not Ready.
	NotReady string
	// Machine is the NAMESPACE/NAME in its machine.openshift.io/machine annotation.
	Machine string
	// Proof is zero if the node was not checked.
	Proof Proof
}

// JudgedCSR is a CSR that was pending when it was read, with its verdict.
type JudgedCSR struct {
	Name, UID string
	Created   time.Time
	Request   approver.Request
	Verdict   approver.Verdict
	// Provisional is set while a query that may change the verdict has not been under way for long.
	Provisional bool
	// Outcome is Approved, WouldApprove, Denied or Pending.
	Outcome string
	// Evidence and Policy are what it was judged by. Its list of checks is made from them
	// later and in another goroutine, so nothing that they point to may change.
	Evidence *approver.Evidence
	Policy   approver.Policy
}

// clockPrecision is how well the API server's time is known, since it gives whole seconds.
const clockPrecision = 2 * time.Second

// Clock is one instant, by this machine's clock and by the API server's. The zero value converts nothing.
type Clock struct{ Local, Server time.Time }

// ToLocal converts a time of the API server's to this machine's clock, in UTC.
func (c Clock) ToLocal(t time.Time) time.Time {
	if t.IsZero() || c.Server.IsZero() {
		return t.UTC()
	}
	skew := c.Local.Sub(c.Server).Truncate(time.Second)
	if skew.Abs() <= clockPrecision {
		return t.UTC()
	}
	return t.Add(skew).UTC()
}
