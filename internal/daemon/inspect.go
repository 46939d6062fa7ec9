package daemon

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/doctor"
	"github.com/nodevouch/nodevouch/internal/rbac"
)

// inspectTimeout bounds a whole inspection, whose steps have shorter limits.
const inspectTimeout = 45 * time.Second

// Jobs returns what run does in the cluster of the Nodes and in that of the
// Machines. Where those are one, both results have all of it.
func Jobs(cfg config.Config) (nodes, machines rbac.Jobs) {
	links := newClusters(cfg, func() {})
	return links.nodes.Jobs(cfg.Approve, cfg.DryRun), links.machines.Jobs(cfg.Approve, cfg.DryRun)
}

// Inspect takes one look at everything that run would use, and waits for nothing
// that is away.
func Inspect(ctx context.Context, cfg config.Config) doctor.Facts {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	f := doctor.Facts{Options: cfg.Hosts}
	var s sessions
	var running sync.WaitGroup
	links := newClusters(cfg, func() {})
	nodesJobs, machinesJobs := Jobs(cfg)
	running.Go(func() { f.Cluster, s.nodes = doctor.Examine(ctx, links.nodes, nodesJobs) })
	if links.machines != links.nodes {
		f.Management = &doctor.Exam{}
		running.Go(func() { *f.Management, s.machines = doctor.Examine(ctx, links.machines, machinesJobs) })
	}
	sources := hypervisor.Open(cfg.Sources)
	defer sources.Close()
	f.Sources, _ = sources.Look(ctx)
	running.Wait()

	if f.Management == nil {
		s.machines = s.nodes
	}
	known := clusterFacts(&f, s)
	f.Now = time.Now()
	f.Inventory = inventory.Join(f.Sources, cfg.Hosts, known, f.Now)
	return f
}

// clusterFacts returns what Join needs, and notes what could not be read.
func clusterFacts(f *doctor.Facts, s sessions) inventory.Cluster {
	var known inventory.Cluster
	if route := f.Cluster.Route; s.nodes != nil {
		nodes := s.nodes.CachedNodes()
		known, f.NodesKnown = nodes.Cluster, nodes.Evidence.NodesErr == nil
		f.NodesErr = cmp.Or(f.Cluster.DecidedErr, nodes.Evidence.NodesErr,
			nodes.Evidence.HeartbeatsErr, known.FloatingErr)
	} else if route.Server != nil {
		// The address alone picks the network that run will take once the server is up.
		known.APIName = route.Server.Hostname()
		for _, dial := range route.Dials {
			if route.Proxy == nil {
				known.APIAddrs = append(known.APIAddrs, dial.To.Addr())
			}
		}
	}
	if s.machines != nil {
		objects := s.machines.Objects(f.Cluster.Cluster)
		known.Hardware, known.HardwareErr, f.MachinesErr = objects.Hardware, objects.HardwareErr, objects.Err
	}
	return known
}
