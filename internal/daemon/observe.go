package daemon

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/metal3"
)

// observation is everything that one pass knows. Making it writes nothing, and
// once the pass has ended, nothing that it points to changes.
type observation struct {
	options inventory.Options
	policy  approver.Policy
	// approving is set if what passes is written to the cluster.
	approving bool
	// patching is set if plans are made, and dryRun if they are only logged.
	patching, dryRun bool
	// probing is set if guests may be sent anything, and recording if Events may be written.
	probing, recording bool
	// session is nil while the cluster is away, and server is then where it should be.
	session session
	server  string
	// machines is the session that has the objects.
	machines session

	records []inventory.Records
	// found is what the resolver and the wire have said, and asking is set while more is due.
	found   inventory.Records
	asking  bool
	nodes   cluster.Nodes
	objects cluster.Objects
	// awayErr is why there is no session, and csrsErr why its CSRs cannot be read.
	awayErr, csrsErr error
	// expires is when no more approvals may be started. Cached Nodes back none.
	expires time.Time
	// named are the nodes that were asked for by name.
	named []string

	inventory *inventory.Inventory
	evidence  approver.Evidence
	// heard has each node's last heartbeat.
	heard map[string]time.Time
	csrs  []*judged
	// vouched are the nodes for which a CSR passes.
	vouched []string
	// plans is nil if none could be made.
	plans  []metal3.Plan
	proofs proofs
	// work is what the pass then did.
	work
}

func (o observation) allRecords() []inventory.Records { return append(slices.Clip(o.records), o.found) }

// hasCluster reports whether the CSRs, Nodes and Leases could all be read.
func (o observation) hasCluster() bool {
	e := o.nodes.Evidence
	return o.session != nil && cmp.Or(o.csrsErr, e.NodesErr, e.HeartbeatsErr) == nil
}

// troubles say why the cluster, or a part of it, cannot be read.
func (o observation) troubles() []error {
	e := o.nodes.Evidence
	errs := []error{o.awayErr, o.csrsErr, e.NodesErr, e.HeartbeatsErr, o.nodes.Cluster.FloatingErr, o.objects.Err}
	return slices.DeleteFunc(errs, func(err error) bool { return err == nil || errors.Is(err, cluster.ErrConnecting) })
}

// problems is everything that cannot be read, chosen or written.
func (o observation) problems() []string {
	var problems []string
	for _, err := range o.troubles() {
		problems = append(problems, err.Error())
	}
	if o.session == nil {
		return append(problems, o.inventory.Unread()...)
	}
	return slices.Concat(problems, o.inventory.Problems(), o.failures)
}

// observe gathers and decides.
func (d *Daemon) observe(ctx context.Context, s sessions) observation {
	if s.nodes == nil {
		records, _ := d.sources.Read(ctx)
		return d.away(records, s.nodesErr)
	}
	// The CSRs come first, so that the look is newer than each of them.
	csrs, csrsErr := s.nodes.CSRs()
	if d.OnlyNode != "" {
		csrs = lo.Filter(csrs, func(csr *cluster.CSR, _ int) bool { return csr.Request.Node() == d.OnlyNode })
	}
	gather := func(afresh bool, named []string) observation {
		o := observation{options: d.cfg.Hosts, policy: d.cfg.Policy, session: s.nodes, csrsErr: csrsErr}
		o.machines, o.approving, o.patching = s.machines, d.cfg.Approve && !d.cfg.DryRun, d.cfg.PatchAddresses
		o.dryRun = d.cfg.DryRun
		o.probing, o.recording = d.cfg.Probe.Probe, (d.cfg.Approve || d.cfg.PatchAddresses) && !d.cfg.DryRun
		if afresh {
			o.named = named
			d.readAfresh(ctx, &o)
		} else {
			o.records, _ = d.sources.Read(ctx)
			o.nodes = s.nodes.CachedNodes()
		}
		o.objects = s.objects()
		o.addStatements()
		o.found, o.nodes.Evidence.QueryStatuses = d.inquirer.Read()
		d.judge.decide(&o, csrs)
		return o
	}
	// A stalled watch would make a live node look absent or silent, so the caches can
	// only leave a CSR pending. A new one will most likely pass.
	expected := d.judge.expected(csrs)
	o := gather(d.cfg.Approve && len(expected) > 0, namedBy(expected, d.judge.evidence))
	for names, lacks := o.unread(); lacks && d.cfg.Approve; names, lacks = o.unread() {
		o = gather(true, names)
	}
	d.inquire(&o)

	if _, err := d.clusters.nodes.Session(); err != nil && !errors.Is(err, cluster.ErrConnecting) {
		// The session has ended meanwhile, and its link knows why.
		return d.away(o.records, err)
	}
	return o
}

// addStatements lets nothing pass while they cannot be read, since they outrank all other evidence.
func (o *observation) addStatements() {
	options, err := o.session.AddStatements(o.options, o.nodes)
	o.options, o.nodes.Evidence.NodesErr = options, cmp.Or(o.nodes.Evidence.NodesErr, err)
}

func (d *Daemon) away(records []inventory.Records, why error) observation {
	d.judge.watch.interrupted = true
	o := observation{options: d.cfg.Hosts, server: d.clusters.nodes.Server(), records: records, awayErr: why}
	d.inquirer.Want(nil)
	o.found, _ = d.inquirer.Read()
	o.inventory, _ = d.judge.now.of(facts{options: d.cfg.Hosts, records: o.allRecords()})
	return o
}
