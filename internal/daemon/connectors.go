package daemon

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/rbac"
)

// connector keeps in contact with one cluster. [cluster.Connector] describes the methods.
type connector interface {
	Run(ctx context.Context)
	Connection() (*connection, error)
	Server() string
	ServerURL() string
	ServerAddr() netip.Addr
	ContextName() string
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
		tokens: c,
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
	opts.CheckOwners = cfg.Hosts.IsOneOfSeveral()
	workload = cluster.NewConnector(opts)
	if managementJobs == workloadJobs {
		return workload, workload
	}
	opts.Kubeconfig = cmp.Or(cfg.MachinesKubeconfig, cfg.Kubeconfig)
	opts.CheckOwners = opts.CheckOwners && opts.Kubeconfig == cfg.Kubeconfig
	opts.Context = cfg.MachinesContext
	opts.Jobs = managementJobs
	return workload, cluster.NewConnector(opts)
}

// Jobs returns what run does in the cluster of the Nodes and in that of the
// Machines. Where those are one, both results have all of it.
func Jobs(cfg config.Config) (workload, management rbac.Jobs) {
	all := rbac.Jobs{Nodes: true, Machines: true, Patching: cfg.PatchAddresses, Approve: cfg.Approve, DryRun: cfg.DryRun}
	workload, management = all, all
	if cfg.MachinesKubeconfig != "" || cfg.MachinesContext != "" {
		workload.Machines, workload.Patching = false, false
		management.Nodes = false
	}
	return workload, management
}

func (c connectors) all() []connector { return slices.Compact([]connector{c.workload, c.management}) }

func (c connectors) connections() connections {
	conns := connections{server: c.workload.Server()}
	conns.serverURL, conns.serverAddr = c.workload.ServerURL(), c.workload.ServerAddr()
	conns.context = c.workload.ContextName()
	conns.workload, conns.workloadErr = c.workload.Connection()
	if c.management == c.workload {
		conns.management = conns.workload
		return conns
	}
	var err error
	if conns.management, err = c.management.Connection(); err != nil {
		conns.managementErr = fmt.Errorf("for Machines and BareMetalHosts, %w", err)
	}
	return conns
}
