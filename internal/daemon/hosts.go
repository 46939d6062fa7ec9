package daemon

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/hypervisor/probe"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/doctor"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// This file has the two commands that judge no CSR, and so make no pass.

// inspectTimeout bounds a whole inspection, whose steps have shorter limits.
const inspectTimeout = 45 * time.Second

// Hosts reads the hosts of every network once, with no cluster. It also returns the inventory's warnings.
func (d *Daemon) Hosts(ctx context.Context) (snapshot.Snapshot, []string) {
	d.cfg.Hosts.EveryNetwork = true
	d.cfg.Probe.Listing = true
	records, _ := d.sources.Read(ctx)
	inv, _ := d.joinOnce(ctx, records, d.cfg.Hosts, inventory.Cluster{})
	return snapshot.Build(snapshot.Input{Now: time.Now(), Inventory: inv, Records: records}), inv.Warnings()
}

// Inspect reads everything that Run would use, once, and waits for nothing that is away.
func (d *Daemon) Inspect(ctx context.Context) doctor.Facts {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	f := doctor.Facts{Options: d.cfg.Hosts, Resolver: d.cfg.Probe.Resolver, Probe: d.cfg.Probe.Probe}

	var workload, management *cluster.Connection
	var running sync.WaitGroup
	toWorkload, toManagement := newClusterConnectors(d.cfg, func() {})
	running.Go(func() { f.Cluster, workload = doctor.Examine(ctx, toWorkload) })
	if toManagement != toWorkload {
		f.Management = &doctor.Exam{}
		running.Go(func() { *f.Management, management = doctor.Examine(ctx, toManagement) })
	}
	f.Sources, _ = d.sources.Read(ctx)
	running.Wait()
	if toManagement == toWorkload {
		management = workload
	}

	nodes := cluster.Nodes{Cluster: apiServerOf(f.Cluster)}
	if workload != nil {
		nodes = workload.CachedNodes()
		var entriesErr error
		f.Options, entriesErr = workload.AddManualEntries(f.Options, nodes)
		e := nodes.Evidence
		f.NodesKnown = e.NodesErr == nil
		f.NodesErr = cmp.Or(f.Cluster.DecidedErr, e.NodesErr, e.HeartbeatsErr, nodes.Cluster.FloatingErr, entriesErr)
	}
	var objects cluster.Objects
	if management != nil {
		objects = management.Objects(f.Cluster.Cluster, cmp.Or(workload, management).Identity())
		f.MachinesErr = objects.Err
	}

	f.Now = time.Now()
	known := clusterFacts(nodes, objects, new(silence).heartbeats(nodes))
	f.Inventory, f.Replies = d.joinOnce(ctx, f.Sources, f.Options, known)
	return f
}

// apiServerOf is what is known of a cluster that is away. Its address alone
// picks the network that Run will take once the server is up.
func apiServerOf(checks doctor.Exam) (known inventory.Cluster) {
	route := checks.Route
	if route.Server == nil {
		return known
	}
	known.APIName = route.Server.Hostname()
	if route.Proxy == nil {
		for _, dial := range route.Dials {
			known.APIAddrs = append(known.APIAddrs, dial.To.Addr())
		}
	}
	return known
}

// joinOnce waits for the results of the queries that would show more of the hosts.
func (d *Daemon) joinOnce(ctx context.Context, records []inventory.Records, opts inventory.Options, c inventory.Cluster,
) (*inventory.Inventory, inventory.QueryStatuses) {
	return probe.JoinOnce(ctx, d.cfg.Probe, func(results inventory.Records) *inventory.Inventory {
		return inventory.Join(append(slices.Clip(records), results), opts, c, time.Now())
	})
}
