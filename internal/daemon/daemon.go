// Package daemon runs the loops: one observes, decides and approves, and one follows it up.
package daemon

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/hypervisor/probe"

	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/publish"
)

// sources looks at the hypervisors and the files.
type sources interface {
	Read(ctx context.Context) (records []inventory.Records, asked time.Time)
	Watch(ctx context.Context, changed func())
	Close()
}

// Daemon serves one cluster. It keeps no state, so it may be killed at any time.
type Daemon struct {
	// OnHeadline, if set, is told after each pass how things stand.
	OnHeadline func(string)
	// OnlyNode, if set, leaves every other node's CSRs alone.
	OnlyNode string

	cfg      config.Config
	log      logrus.FieldLogger
	sources  sources
	inquirer inquirer
	clusters clusters
	prover   *prover
	wake     chan struct{}
	// passes owes the end of a pass, and starved the start of an approval that is due.
	passes, starved pulse
	// hintRest is how long a changed file is not heeded after another.
	hintRest atomic.Int64
	reloads  reloads

	// forScreen is set if it only shows, and does not act.
	forScreen bool

	// These belong to the loop that makes the passes.
	judge     judge
	narrator  *narrator
	approvals *approvals

	// These belong to the loop that follows them up.
	followUps followUps
	planner   planner
	patches   *patches
	events    *events
	viewer    viewer
	shown     shown

	publisher *publish.Publisher
}

// New returns a daemon on which either Run or Once may be called, once.
func New(cfg config.Config, log logrus.FieldLogger) *Daemon {
	publisher, events := &publish.Publisher{}, newEvents(log)
	d := &Daemon{
		cfg:       cfg,
		log:       log,
		sources:   hypervisor.Open(cfg.Sources),
		inquirer:  probe.New(cfg.Probe),
		wake:      make(chan struct{}, 1),
		narrator:  newNarrator(log, cfg.Once),
		approvals: &approvals{log: log, publisher: publisher},
		patches:   &patches{log: log, publisher: publisher, events: events.limit},
		events:    events,
		followUps: followUps{waiting: make(chan observation, 1)},
		publisher: publisher,
	}
	d.prover = newProver(log, d.rouse, events.limit)
	d.passes.begin()
	nodes, machines := newLinks(cfg, d.rouse)
	d.clusters = clusters{realLink{nodes}, realLink{machines}}
	return d
}

// rouse starts a pass at once, or as soon as the present one has ended.
func (d *Daemon) rouse() { signal(d.wake) }

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// OpenOutputs takes the port, the audit log and the report directory that are
// asked for. Only here can they fail the daemon.
func (d *Daemon) OpenOutputs() error {
	to := publish.Outputs{AuditLog: d.cfg.AuditLog, ReportDir: d.cfg.ReportDir, Listen: d.cfg.Listen}
	return d.publisher.Open(to, d.Stuck, d.log)
}

// Run makes passes until ctx ends. It waits for whatever is away.
func (d *Daemon) Run(ctx context.Context) {
	d.reloads.disconnect = d.connectAndWatch(ctx)
	defer func() { d.reloads.disconnect() }()
	defer d.publisher.Start()()
	var running sync.WaitGroup
	running.Go(func() { d.followUpUntil(ctx) })
	running.Go(func() { d.prover.run(ctx) })
	d.loop(ctx, func(s sessions) (time.Duration, bool) {
		o := d.pass(ctx, s)
		d.followUps.hand(o)
		return d.pace(o), true
	})
	running.Wait()
	if d.publisher.HasReport() {
		d.lookLast(context.WithoutCancel(ctx))
	}
}

// connect keeps the clusters linked until the function that it returns is called.
// That may be after ctx has ended, so that the last writes and the last look end well.
func (d *Daemon) connect(ctx context.Context) (disconnect func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { d.inquirer.Run(ctx, d.rouse) })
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
		d.takeUpSettings(ctx)
		started, pace := time.Now(), patientPace
		if s, known := d.clusters.sessions(); known {
			asked, again := step(s)
			if !again {
				return
			}
			pace = asked
		}
		d.passes.beat()
		d.hintRest.Store(int64(hintRest(time.Since(started), pace)))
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
	if o.unfinished && o.started == 0 {
		d.starved.begin()
	} else {
		d.starved.end()
	}
	return o
}
