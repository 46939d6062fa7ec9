package daemon

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/doctor"
	"github.com/nodevouch/nodevouch/internal/rbac"
)

// inspectTimeout bounds a whole inspection, whose steps have shorter limits.
const inspectTimeout = 45 * time.Second

// Jobs returns what run does in the cluster of the Nodes and in that of the
// Machines. Where those are one, both results have all of it.
func Jobs(cfg config.Config) (nodes, machines rbac.Jobs) {
	j := rbac.Jobs{Nodes: true, Hardware: true, Patching: cfg.PatchAddresses, Approve: cfg.Approve, DryRun: cfg.DryRun}
	nodes, machines = j, j
	if cfg.MachinesKubeconfig != "" || cfg.MachinesContext != "" {
		nodes.Hardware, nodes.Patching, machines.Nodes = false, false, false
	}
	return nodes, machines
}

// Inspect takes one look at everything that run would use, and waits for nothing
// that is away.
func Inspect(ctx context.Context, cfg config.Config) doctor.Facts {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	f := doctor.Facts{Options: cfg.Hosts, Resolver: cfg.Probe.Resolver, Probe: cfg.Probe.Probe}
	var nodes, machines *cluster.Connection
	var running sync.WaitGroup
	nodesLink, machinesLink := newLinks(cfg, func() {})
	running.Go(func() { f.Cluster, nodes = doctor.Examine(ctx, nodesLink) })
	if machinesLink != nodesLink {
		f.Management = &doctor.Exam{}
		running.Go(func() { *f.Management, machines = doctor.Examine(ctx, machinesLink) })
	}
	sources := hypervisor.Open(cfg.Sources)
	defer sources.Close()
	f.Sources, _ = sources.Read(ctx)
	running.Wait()

	if f.Management == nil {
		machines = nodes
	}
	known := clusterFacts(&f, nodes, machines)
	if nodes != nil {
		var err error
		f.Options, err = nodes.AddManualEntries(f.Options, cluster.Nodes{})
		f.NodesErr = cmp.Or(f.NodesErr, err)
	}
	f.Now = time.Now()
	f.Inventory, f.Replies = joinOnce(ctx, cfg.Probe, func(found inventory.Records) *inventory.Inventory {
		return inventory.Join(append(slices.Clip(f.Sources), found), f.Options, known, f.Now)
	})
	return f
}

// clusterFacts returns what Join needs, and notes what could not be read.
func clusterFacts(f *doctor.Facts, nodes, machines *cluster.Connection) inventory.Cluster {
	var o observation
	known := &o.nodes.Cluster
	if route := f.Cluster.Route; nodes != nil {
		o.nodes = nodes.CachedNodes()
		f.NodesKnown = o.nodes.Evidence.NodesErr == nil
		f.NodesErr = cmp.Or(f.Cluster.DecidedErr, o.nodes.Evidence.NodesErr,
			o.nodes.Evidence.HeartbeatsErr, known.FloatingErr)
	} else if route.Server != nil {
		// The address alone picks the network that run will take once the server is up.
		known.APIName = route.Server.Hostname()
		for _, dial := range route.Dials {
			if route.Proxy == nil {
				known.APIAddrs = append(known.APIAddrs, dial.To.Addr())
			}
		}
	}
	if machines != nil {
		o.objects = machines.Objects(f.Cluster.Cluster, cmp.Or(nodes, machines).Identity())
		f.MachinesErr = o.objects.Err
	}
	return new(judge).clusterFacts(&o)
}
