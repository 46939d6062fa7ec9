package daemon

import (
	"context"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/hypervisor/probe"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// This file serves `nodevouch hosts` and `nodevouch doctor`. They judge no CSR, and so make no pass.

// Hosts reads the hosts of every network once, with no cluster. It also returns the inventory's warnings.
func (d *Daemon) Hosts(ctx context.Context) (snapshot.Snapshot, []string) {
	d.cfg.Hosts.EveryNetwork = true
	d.cfg.Probe.Listing = true
	records := d.ReadSources(ctx)
	inv, _, lacksResults := probe.JoinOnce(ctx, d.cfg.Probe, func(results inventory.Records) *inventory.Inventory {
		return inventory.Join(append(slices.Clip(records), results), d.cfg.Hosts, inventory.Cluster{}, time.Now())
	})
	s := snapshot.Build(snapshot.Input{Now: time.Now(), Inventory: inv, Records: records, Options: d.cfg.Hosts})
	s.LacksResults = lacksResults
	return s, inv.Warnings()
}

// ReadSources reads libvirt and the files once.
func (d *Daemon) ReadSources(ctx context.Context) []inventory.Records {
	records, _ := d.sources.Read(ctx)
	return records
}

// OtherNodes returns the live and joining nodes of the other clusters, as a first pass would know them.
// It may be called beside any other method.
func (d *Daemon) OtherNodes(ctx context.Context) []inventory.OtherNode {
	if d.others == nil {
		return nil
	}
	d.others.AwaitFirstAnswers(ctx)
	return d.others.Nodes()
}

// Connectors returns new connectors like those that Run would use. They are one and the
// same, unless the Machines are in a cluster of their own.
func (d *Daemon) Connectors() (workload, management *cluster.Connector) {
	return newClusterConnectors(d.cfg, func() {})
}

// ClusterFacts returns what a first pass would tell the join of the cluster.
func (d *Daemon) ClusterFacts(nodes cluster.Nodes, objects cluster.Objects) inventory.Cluster {
	return clusterFacts(nodes, objects, new(silence).heartbeats(nodes))
}
