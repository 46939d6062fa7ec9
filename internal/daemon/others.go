package daemon

import (
	"context"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/config"
)

// OtherClusters are those that are served from the same sources. A live Node of one is no host of
// another, and a kubelet that may be asking in one vouches for no CSR in another.
type OtherClusters interface {
	// Nodes returns each other cluster's last answer.
	Nodes() []inventory.OtherNode
	// Announce gives this cluster's answer. If that is not known, its last one holds.
	Announce(nodes []inventory.OtherNode, isKnown bool)
	// AwaitFirstAnswers waits, for a few seconds after the start at most, until the others have announced theirs.
	AwaitFirstAnswers(ctx context.Context)
}

// hostOptions returns the configured options, with the other clusters' Nodes.
func (d *Daemon) hostOptions() inventory.Options {
	options := d.cfg.Hosts
	if d.others != nil {
		options.OtherNodes = d.others.Nodes()
	}
	return options
}

// withoutOwnCSRs drops the nodes that rest on a CSR of this very cluster. Two kubeconfigs may lead
// to it, and a kubelet's one key must not count as two.
func (d *Daemon) withoutOwnCSRs(nodes []inventory.OtherNode, listed cluster.ClientCSRs) []inventory.OtherNode {
	return lo.Reject(nodes, func(n inventory.OtherNode, _ int) bool {
		isKnownHere := lo.HasKey(listed.ByUID, n.CSR) || lo.HasKey(d.decider.kubelets.csrs, n.CSR)
		return n.Stage != inventory.NodeIsLive && isKnownHere
	})
}

// readAndDecideAmongOthers is readAndDecide, and tells the other clusters of this one's Nodes.
// The first pass is decided again once they have told of theirs.
func (d *Daemon) readAndDecideAmongOthers(ctx context.Context, conns connections) (facts, decision) {
	f, dec := d.readAndDecide(ctx, conns)
	if d.others == nil {
		return f, dec
	}
	if f.hasCluster() {
		d.announced = dec.inventory.NodesForOthers(approver.JoiningNodes(dec.evidence), d.announced)
	}
	d.others.Announce(d.announced, f.hasCluster())
	if d.hasHeardOthers {
		return f, dec
	}
	d.others.AwaitFirstAnswers(ctx)
	d.hasHeardOthers = true
	return d.readAndDecide(ctx, conns)
}

// Observe makes passes only to tell the other clusters of this one's Nodes, until ctx ends. It writes nothing.
// It may follow another method, and then goes on with all that the daemon remembers.
func (d *Daemon) Observe(ctx context.Context) {
	d.cfg = withoutWrites(d.cfg)
	d.forScreen, d.withoutGuests = false, true
	d.connect(ctx)
	defer func() { d.disconnect() }()
	d.loop(ctx, func(pass) (time.Duration, bool) { return idleInterval, true })
}

// ForObserving returns settings with which a daemon asks no guest and writes nothing.
func ForObserving(cfg config.Config) config.Config {
	cfg.Probe.Resolver, cfg.Probe.Probe = false, false
	return withoutWrites(cfg)
}

func withoutWrites(cfg config.Config) config.Config {
	cfg.Approve, cfg.PatchAddresses, cfg.DryRun = false, false, true
	return cfg
}
