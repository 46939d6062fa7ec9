package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/proof"
	"github.com/nodevouch/nodevouch/internal/rbac"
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
}

// isSameAs reports whether there has been no break in contact between the two.
func (c *connection) isSameAs(other *connection) bool {
	return other != nil && c.reader == other.reader
}

// clusterReader reads the cluster of the Nodes.
type clusterReader interface {
	CSRs() ([]*cluster.CSR, error)
	Decisions() []cluster.Decided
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

// connector keeps in contact with one cluster. [cluster.Connector] describes the methods.
type connector interface {
	Run(ctx context.Context)
	Connection() (*connection, error)
	Server() string
	Stalled() time.Duration
}

type realConnector struct{ *cluster.Connector }

func (r realConnector) Connection() (*connection, error) {
	c, err := r.Connector.Connection()
	if c == nil {
		return nil, err
	}
	return &connection{
		description: c.String(), url: c.URL(), name: c.ClusterName(), identity: c.Identity(),
		reader: c, objects: c, permissions: c, approver: c, events: c, patcher: c, proofs: c, entries: c,
	}, err
}

// connectors has one for the workload cluster, which has the Nodes and the CSRs, and one for the
// management cluster, which has the Machines and BareMetalHosts. Most labs have one cluster for both.
type connectors struct{ workload, management connector }

func realConnectors(cfg config.Config, changed func()) connectors {
	workload, management := newClusterConnectors(cfg, changed)
	return connectors{realConnector{workload}, realConnector{management}}
}

func newClusterConnectors(cfg config.Config, changed func()) (workload, management *cluster.Connector) {
	workloadJobs, managementJobs := Jobs(cfg)
	opts := cluster.Options{Kubeconfig: cfg.Kubeconfig, Context: cfg.Context, Jobs: workloadJobs, Changed: changed}
	workload = cluster.NewConnector(opts)
	if managementJobs == workloadJobs {
		return workload, workload
	}
	opts.Kubeconfig = cmp.Or(cfg.MachinesKubeconfig, cfg.Kubeconfig)
	opts.Context = cfg.MachinesContext
	opts.Jobs = managementJobs
	return workload, cluster.NewConnector(opts)
}

// Jobs returns what run does in the cluster of the Nodes and in that of the
// Machines. Where those are one, both results have all of it.
func Jobs(cfg config.Config) (workload, management rbac.Jobs) {
	all := rbac.Jobs{Nodes: true, Hardware: true, Patching: cfg.PatchAddresses, Approve: cfg.Approve, DryRun: cfg.DryRun}
	workload, management = all, all
	if cfg.MachinesKubeconfig != "" || cfg.MachinesContext != "" {
		workload.Hardware, workload.Patching = false, false
		management.Nodes = false
	}
	return workload, management
}

func (c connectors) all() []connector { return slices.Compact([]connector{c.workload, c.management}) }

// connections is what there is of the two clusters at one moment. Each is nil while it is away.
type connections struct {
	workload, management       *connection
	workloadErr, managementErr error
	managementIsApart          bool
	// server is the workload cluster's API server, as the kubeconfig names it even while it is away.
	server string
}

func (c connectors) connections() connections {
	conns := connections{managementIsApart: c.management != c.workload, server: c.workload.Server()}
	conns.workload, conns.workloadErr = c.workload.Connection()
	if !conns.managementIsApart {
		conns.management = conns.workload
		return conns
	}
	var err error
	if conns.management, err = c.management.Connection(); err != nil {
		conns.managementErr = fmt.Errorf("for Machines and BareMetalHosts, %w", err)
	}
	return conns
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
		return cluster.Objects{Err: c.managementErr, HardwareErr: c.managementErr, LinksErr: c.managementErr}
	}
	return c.management.objects.Objects(c.workload.name, c.workload.identity)
}

// open returns each connection that there is, once.
func (c connections) open() []*connection {
	return slices.DeleteFunc(slices.Compact([]*connection{c.workload, c.management}),
		func(conn *connection) bool { return conn == nil })
}
