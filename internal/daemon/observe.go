package daemon

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/metal3"
)

// observation is everything that one pass knows. Making it writes nothing.
type observation struct {
	options inventory.Options
	policy  approver.Policy
	// session is nil while the cluster is away, and server is then where it should be.
	session session
	server  string

	records []inventory.Records
	nodes   cluster.Nodes
	objects cluster.Objects
	// awayErr is why there is no session, and csrsErr why its CSRs cannot be read.
	awayErr, csrsErr error
	// expires is when no more approvals may be started. Cached Nodes back none.
	expires time.Time

	inventory *inventory.Inventory
	evidence  approver.Evidence
	heard     map[string]heard
	csrs      []judged
	// plans is nil if none could be made.
	plans []metal3.Plan
}

// heard is a node's last heartbeat, and whether that holds.
type heard struct {
	at    time.Time
	alive bool
}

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

// problems is everything that cannot be read or chosen.
func (o observation) problems() []string {
	var problems []string
	for _, err := range o.troubles() {
		problems = append(problems, err.Error())
	}
	if o.session == nil {
		return append(problems, o.inventory.Unread()...)
	}
	return append(problems, o.inventory.Problems()...)
}

// observe gathers and decides.
func (d *Daemon) observe(ctx context.Context, s sessions) observation {
	d.follow(s.nodes)
	if s.nodes == nil {
		records, _ := d.sources.Look(ctx)
		return d.away(records, s.nodesErr)
	}
	// The CSRs come first, so that the look is newer than each of them.
	csrs, csrsErr := s.nodes.CSRs()
	gather := func(how depth) observation {
		o := observation{options: d.cfg.Hosts, policy: d.cfg.Policy, session: s.nodes, csrsErr: csrsErr}
		d.read(ctx, &o, how)
		o.objects = s.objects()
		d.judge.decide(&o, csrs)
		return o
	}
	how := d.likelyNeeded(csrs)
	o := gather(how)
	for d.needed(o) > how {
		how = d.needed(o)
		o = gather(how)
	}

	if _, err := d.clusters.nodes.Session(); err != nil && !errors.Is(err, cluster.ErrConnecting) {
		// The session has ended meanwhile, and its link knows why.
		d.follow(nil)
		return d.away(o.records, err)
	}
	if d.cfg.PatchAddresses && o.nodes.Evidence.NodesErr == nil && o.objects.Err == nil {
		o.plans = o.plan()
	}
	return o
}

// follow notes a break in the contact with the cluster, and forgets one that was replaced.
func (d *Daemon) follow(s session) {
	if s != nil && d.judge.identity != s.Identity() {
		d.judge.identity = s.Identity()
		d.judge.answers.forgetCluster()
	}
	if s == nil || d.session != nil && s != d.session {
		d.judge.watch.interrupt()
	}
	d.session = s
}

func (d *Daemon) away(records []inventory.Records, why error) observation {
	o := observation{options: d.cfg.Hosts, server: d.clusters.nodes.Server(), records: records, awayErr: why}
	o.inventory, _ = d.withoutCluster.of(facts{records: records}, d.cfg.Hosts)
	return o
}

func (o observation) plan() []metal3.Plan {
	in := o.objects.Input
	in.Inventory = o.inventory
	for _, j := range o.csrs {
		if j.Approves() {
			in.Vouched = append(in.Vouched, j.Request.Node())
		}
	}
	return append([]metal3.Plan{}, metal3.Plans(in)...)
}
