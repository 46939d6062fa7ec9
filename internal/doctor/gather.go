package doctor

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/hypervisor/probe"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/config"
)

// gatherTimeout bounds all the reading, whose steps have shorter limits.
const gatherTimeout = 45 * time.Second

// Wiring gives the doctor what `nodevouch run` would use with the same settings.
type Wiring interface {
	// Connectors returns one connector twice, unless the Machines are in a cluster of their own.
	Connectors() (workload, management *cluster.Connector)
	// ReadSources reads libvirt and the files.
	ReadSources(context.Context) []inventory.Records
	// OtherNodes returns the live and joining nodes of the other clusters of --clusters.
	OtherNodes(context.Context) []inventory.OtherNode
	// ClusterFacts returns what the join needs to know of the cluster.
	ClusterFacts(cluster.Nodes, cluster.Objects) inventory.Cluster
}

// Gather reads everything once, and waits for nothing that is away.
func Gather(ctx context.Context, cfg config.Config, wiring Wiring) Facts {
	ctx, cancel := context.WithTimeout(ctx, gatherTimeout)
	defer cancel()
	f := Facts{Options: cfg.Hosts, Resolver: cfg.Probe.Resolver, Probe: cfg.Probe.Probe}

	var workload, management *cluster.Connection
	var running sync.WaitGroup
	toWorkload, toManagement := wiring.Connectors()
	running.Go(func() { f.Cluster, workload = probeCluster(ctx, toWorkload) })
	if toManagement != toWorkload {
		f.Management = &ClusterFacts{}
		running.Go(func() { *f.Management, management = probeCluster(ctx, toManagement) })
	}
	f.Sources = wiring.ReadSources(ctx)
	running.Wait()
	f.Options.OtherNodes = wiring.OtherNodes(ctx)
	if toManagement == toWorkload {
		management = workload
	}

	nodes := f.readNodes(workload)
	var objects cluster.Objects
	if management != nil {
		objects = management.Objects(f.Cluster.Cluster, cmp.Or(workload, management).Identity())
		f.MachinesErr = objects.Err
	}

	f.Now = time.Now()
	known := wiring.ClusterFacts(nodes, objects)
	join := func(results inventory.Records) *inventory.Inventory {
		return inventory.Join(append(slices.Clip(f.Sources), results), f.Options, known, f.Now)
	}
	f.Inventory, f.QueryStatuses, _ = probe.JoinOnce(ctx, cfg.Probe, join)
	return f
}

// readNodes also adds the stored manual entries to the options, and notes what could not be read.
func (f *Facts) readNodes(workload *cluster.Connection) cluster.Nodes {
	if workload == nil {
		return cluster.Nodes{Cluster: f.Cluster.Route.apiServer()}
	}
	nodes := workload.CachedNodes()
	var entriesErr error
	f.Options, entriesErr = workload.AddManualEntries(f.Options, nodes)
	e := nodes.Evidence
	f.NodesKnown = e.NodesErr == nil
	f.NodesErr = cmp.Or(f.Cluster.DecidedErr, e.NodesErr, e.HeartbeatsErr, nodes.Cluster.FloatingErr, entriesErr)
	return nodes
}

// apiServer is what is known of a cluster that is away. Its address alone picks
// the network that run will take once the server is up.
func (r Route) apiServer() inventory.Cluster {
	if r.Server == nil {
		return inventory.Cluster{}
	}
	known := inventory.Cluster{APIName: r.Server.Hostname()}
	if r.Proxy == nil {
		for _, dial := range r.Dials {
			known.APIAddrs = append(known.APIAddrs, dial.To.Addr())
		}
	}
	return known
}
