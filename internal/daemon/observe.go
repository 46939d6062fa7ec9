package daemon

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/metal3"
)

// observation is everything that one pass knows. Making it writes nothing.
type observation struct {
	records   []inventory.Records
	options   inventory.Options
	policy    approver.Policy
	inventory *inventory.Inventory
	// url is empty while the cluster is away, and server is then where it should be.
	url, server string
	// identity tells a cluster from its successor.
	identity  string
	decisions func() []cluster.Decided
	// hasCluster is set if the CSRs, Nodes and Leases could all be read, and
	// hasObjects if the Machines and BareMetalHosts could.
	hasCluster, hasObjects bool
	nodes                  cluster.Nodes
	objects                metal3.Input
	evidence               approver.Evidence
	// now is the API server's time.
	now   time.Time
	csrs  []judged
	plans []metal3.Plan
	// meta is nil if no plans could be made.
	meta map[metal3.Ref]cluster.Meta
	// expires is when no more approvals may be started. Cached Nodes back none.
	expires time.Time
	// troubles say why the cluster, or a part of it, cannot be read.
	troubles []trouble
}

type judged struct {
	*cluster.CSR
	approver.Verdict
}

// problems is everything that cannot be read or chosen.
func (o observation) problems() []string {
	var problems []string
	for _, t := range o.troubles {
		problems = append(problems, t.text)
	}
	if o.url == "" {
		return append(problems, o.inventory.Unread()...)
	}
	return append(problems, o.inventory.Problems()...)
}

func troublesOf(errs ...error) []trouble {
	var troubles []trouble
	for _, err := range errs {
		if err != nil && !errors.Is(err, cluster.ErrConnecting) {
			troubles = append(troubles, trouble{err.Error(), errors.As(err, &cluster.Fault{})})
		}
	}
	return troubles
}

// observe gathers and decides.
func (d *Daemon) observe(ctx context.Context, s sessions) observation {
	if s.nodes == nil || d.watched != nil && s.nodes != d.watched {
		d.watch.interrupt()
	}
	if d.watched = s.nodes; s.nodes == nil {
		records, _ := d.sources.Look(ctx)
		return d.away(records, s.nodesErr)
	}
	// The CSRs come first, so that the look is newer than each of them.
	csrs, csrsErr := s.nodes.CSRs()
	// The cache is good enough to leave a CSR pending. A new one will most likely pass.
	o, objects := d.gather(ctx, s, csrs, d.cfg.Approve && slices.ContainsFunc(csrs, d.approvals.expects))
	if d.cfg.Approve && o.expires.IsZero() && slices.ContainsFunc(o.csrs, func(j judged) bool { return j.Approves() && !d.approvals.dealtWith(j) }) {
		o, objects = d.gather(ctx, s, csrs, true)
	}

	if _, err := d.clusters.nodes.Session(); err != nil && !errors.Is(err, cluster.ErrConnecting) {
		// The session has ended meanwhile, and its link knows why.
		d.watch.interrupt()
		return d.away(o.records, err)
	}

	nodes := o.nodes
	if d.cfg.PatchAddresses && nodes.Evidence.NodesErr == nil && objects.Err == nil {
		o.plans, o.meta = o.plan(), objects.Meta
	}
	o.url, o.identity, o.decisions = s.nodes.URL(), s.nodes.Identity(), s.nodes.Decisions
	o.hasCluster, o.hasObjects = cmp.Or(csrsErr, nodes.Evidence.NodesErr, nodes.Evidence.HeartbeatsErr) == nil, objects.Err == nil
	o.troubles = troublesOf(csrsErr, nodes.Evidence.NodesErr, nodes.Evidence.HeartbeatsErr, nodes.Cluster.FloatingErr, objects.Err)
	return o
}

// gather looks and judges. Only if afresh is set can its verdicts back an approval.
func (d *Daemon) gather(ctx context.Context, s sessions, csrs []*cluster.CSR, afresh bool) (observation, cluster.Objects) {
	if !afresh {
		records, _ := d.sources.Look(ctx)
		objects := s.objects()
		return d.judge(csrs, records, s.nodes.CachedNodes(), objects), objects
	}
	records, nodes, expires := d.readAfresh(ctx, s.nodes, slices.ContainsFunc(csrs, isClient))
	began, objects := time.Now(), s.objects()
	o := d.judge(csrs, records, nodes, objects)
	o.expires = d.judging.allow(expires, time.Since(began))
	return o, objects
}

func (d *Daemon) away(records []inventory.Records, why error) observation {
	return observation{records: records, options: d.cfg.Hosts, server: d.clusters.nodes.Server(), troubles: troublesOf(why),
		inventory: inventory.Join(records, d.cfg.Hosts, inventory.Cluster{}, time.Now())}
}

func (o observation) plan() []metal3.Plan {
	in := o.objects
	in.Inventory = o.inventory
	for _, j := range o.csrs {
		if j.Approves() {
			in.Vouched = append(in.Vouched, j.Request.Node())
		}
	}
	return metal3.Plans(in)
}

func isClient(csr *cluster.CSR) bool { return csr.Request.Kind() == approver.Client }

// readAfresh looks at the hosts and reads the Nodes at the same time. If one has
// grown old while the other was waited for, it is made again.
func (d *Daemon) readAfresh(ctx context.Context, s *cluster.Session, withLeases bool) (records []inventory.Records, nodes cluster.Nodes, expires time.Time) {
	var looked, read reading
	look := func() {
		records, looked.asked = d.sources.Look(ctx)
		looked.done = time.Now()
	}
	readNodes := func() {
		read.asked = time.Now()
		nodes = s.ReadNodes(ctx, withLeases)
		read.done = time.Now()
	}
	var running sync.WaitGroup
	running.Go(readNodes)
	look()
	running.Wait()
	switch {
	case time.Until(expiry(looked, read)) > minTimeToAct/2:
	case looked.done.Before(read.done):
		look()
	default:
		readNodes()
	}
	return records, nodes, expiry(looked, read)
}

// judge puts the newest CSR first: it is the one that its kubelet waits for.
func (d *Daemon) judge(csrs []*cluster.CSR, records []inventory.Records, nodes cluster.Nodes, objects cluster.Objects) observation {
	nodes.Cluster.Hardware, nodes.Cluster.HardwareErr = objects.Hardware, objects.HardwareErr
	evidence := nodes.Evidence
	evidence.Inventory = inventory.Join(records, d.cfg.Hosts, nodes.Cluster, time.Now())
	evidence.Watched = d.watch.update(evidence, nodes.At)
	o := observation{records: records, policy: d.cfg.Policy, inventory: evidence.Inventory, now: evidence.Now,
		nodes: nodes, objects: objects.Input, evidence: evidence}
	for _, csr := range csrs {
		o.csrs = append(o.csrs, judged{csr, approver.Judge(csr.Request, evidence, d.cfg.Policy)})
	}
	slices.SortFunc(o.csrs, func(a, b judged) int { return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(a.Name, b.Name)) })
	return o
}
