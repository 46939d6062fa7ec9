package daemon

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/proof"
)

// connection is an unbroken stretch of contact with one cluster. Each step takes only the part
// that it needs. In the product, one [cluster.Connection] is behind all the parts.
type connection struct {
	// description is for the log, and name is the cluster's own.
	description, url, name string
	// identity tells the cluster from one that replaces it.
	identity string

	reader      clusterReader
	objects     objectReader
	permissions permissionReader
	approver    csrApprover
	events      eventWriter
	patcher     objectPatcher
	proofs      proof.Cluster
	entries     entryStore
	tokens      tokenReader
}

// isSameAs reports whether there has been no break in contact between the two.
func (c *connection) isSameAs(other *connection) bool {
	return other != nil && c.reader == other.reader
}

// clusterReader reads the cluster of the Nodes.
type clusterReader interface {
	CSRs() ([]*cluster.CSR, error)
	Decisions() []cluster.Decided
	CachedClientCSRs() cluster.ClientCSRs
	ReadClientCSRs(ctx context.Context) cluster.ClientCSRs
	CachedNodes() cluster.Nodes
	ReadNodes(ctx context.Context) cluster.Nodes
	AddManualEntries(opts inventory.Options, nodes cluster.Nodes) (inventory.Options, error)
}

// objectReader reads the Machines and BareMetalHosts that belong to a cluster.
type objectReader interface {
	Objects(clusterName, identity string) cluster.Objects
}

// permissionReader says which optional permissions a cluster has refused so far.
type permissionReader interface {
	MissingPermissions() []inventory.Problem
}

// connections is what there is of the two clusters at one moment. Each is nil while it is away.
type connections struct {
	workload, management       *connection
	workloadErr, managementErr error
	// server is the workload cluster's API server, as the kubeconfig names it even while it is away.
	server string
	// serverAddr, serverURL and context are likewise for the screens.
	serverAddr         netip.Addr
	serverURL, context string
}

// connecting reports whether it is too early to tell. A pass waits for the management
// cluster too, since its objects may speak against a CSR.
func (c connections) connecting() bool {
	return errors.Is(c.workloadErr, cluster.ErrConnecting) || errors.Is(c.managementErr, cluster.ErrConnecting)
}

func (c connections) workloadIsAway() bool {
	return c.workload == nil && !errors.Is(c.workloadErr, cluster.ErrConnecting)
}

func (c connections) readObjects() cluster.Objects {
	if c.management == nil {
		return cluster.Objects{Err: c.managementErr, BareMetalHostsErr: c.managementErr, MachinesErr: c.managementErr}
	}
	return c.management.objects.Objects(c.workload.name, c.workload.identity)
}

// open returns each connection that there is, once.
func (c connections) open() []*connection {
	return slices.DeleteFunc(slices.Compact([]*connection{c.workload, c.management}),
		func(conn *connection) bool { return conn == nil })
}
