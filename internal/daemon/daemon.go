// Package daemon runs the loop: observe, then act on what was decided.
package daemon

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"

	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/publish"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// maxStall is above what the deadlines of one turn of a loop add up to in any outage.
const maxStall = 90 * time.Second

// sources looks at the hypervisors and the files.
type sources interface {
	Look(ctx context.Context) (records []inventory.Records, asked time.Time)
	Close()
}

// Daemon serves one cluster. It keeps no state, so it may be killed at any time.
type Daemon struct {
	// OnHeadline, if set, is told after each pass how things stand.
	OnHeadline func(string)

	cfg      config.Config
	log      logrus.FieldLogger
	sources  sources
	clusters clusters
	wake     chan struct{}
	// turned is when the loop last came round.
	turned atomic.Pointer[time.Time]

	judge  judge
	viewer viewer

	narrator  *narrator
	approvals *approvals
	patches   *patches
	publisher *publish.Publisher
}

// New returns a daemon on which either Run or Once may be called, once.
func New(cfg config.Config, log logrus.FieldLogger) *Daemon {
	publisher := &publish.Publisher{}
	d := &Daemon{
		cfg:       cfg,
		log:       log,
		sources:   hypervisor.Open(cfg.Sources),
		wake:      make(chan struct{}, 1),
		narrator:  newNarrator(log, cfg.Once),
		approvals: &approvals{log: log, publisher: publisher},
		patches:   &patches{log: log, publisher: publisher, dryRun: cfg.DryRun},
		publisher: publisher,
	}
	d.turned.Store(new(time.Now()))
	nodes, machines := newLinks(cfg, d.rouse)
	d.clusters = clusters{realLink{nodes}, realLink{machines}}
	return d
}

// rouse starts a pass at once, or as soon as the present one has ended.
func (d *Daemon) rouse() {
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

// OpenOutputs takes the port, the audit log and the report directory that are
// asked for. Only here can they fail the daemon.
func (d *Daemon) OpenOutputs() error {
	to := publish.Outputs{AuditLog: d.cfg.AuditLog, ReportDir: d.cfg.ReportDir, Listen: d.cfg.Listen}
	return d.publisher.Open(to, d.Stuck, d.log)
}

// Stuck says which loop has stopped coming round, or nothing. No outage stops one.
func (d *Daemon) Stuck() string {
	switch {
	case time.Since(*d.turned.Load()) > maxStall:
		return "stuck: a pass has not ended for over " + snapshot.Span(maxStall)
	case max(d.clusters.nodes.Stalled(), d.clusters.machines.Stalled()) > maxStall:
		return "stuck: the kubeconfig and its cluster have not been checked for over " + snapshot.Span(maxStall)
	}
	return ""
}

// Run makes passes until ctx ends. It waits for whatever is away.
func (d *Daemon) Run(ctx context.Context) {
	defer d.connect(ctx)()
	defer d.publisher.Start()()
	d.loop(ctx, func(s sessions) (time.Duration, bool) {
		o := d.pass(ctx, s)
		if ctx.Err() == nil && (d.OnHeadline != nil || d.publisher.WantsState()) {
			d.publish(o, o.verdicts(), o.problems())
		}
		return d.pace(o), true
	})
	if d.publisher.HasReport() {
		d.lookLast(context.WithoutCancel(ctx))
	}
}

// connect keeps the clusters linked until the function that it returns is called.
// That may be after ctx has ended, so that the last writes and the last look end well.
func (d *Daemon) connect(ctx context.Context) (disconnect func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	for _, l := range slices.Compact([]link{d.clusters.nodes, d.clusters.machines}) {
		running.Go(func() { l.Run(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
		d.sources.Close()
	}
}

// loop calls step at the pace that it asks for, or sooner if something changes.
func (d *Daemon) loop(ctx context.Context, step func(sessions) (pace time.Duration, again bool)) {
	for ctx.Err() == nil {
		started, pace := time.Now(), patientPace
		d.turned.Store(&started)
		if s, known := d.clusters.sessions(); known {
			asked, again := step(s)
			if !again {
				return
			}
			pace = asked
		}
		select {
		case <-ctx.Done():
		case <-d.wake:
		case <-time.After(pace - time.Since(started)):
		}
	}
}

func (d *Daemon) pass(ctx context.Context, s sessions) observation {
	o := d.observe(ctx, s)
	if ctx.Err() != nil {
		return o
	}
	s.nodes = o.session
	d.narrator.tell(s, o)
	if d.cfg.Approve {
		o.add(d.approvals.approve(ctx, o))
		// A server that takes no approval may take no heartbeat either.
		d.judge.watch.restart(o.unheard)
	}
	o.add(d.patches.apply(ctx, s.machines, o))
	// Events come last, so that they never hold up an approval or a patch.
	o.add(d.approvals.explain(ctx, o))
	return o
}
