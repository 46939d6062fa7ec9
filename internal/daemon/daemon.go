// Package daemon makes the passes that every command is built on.
//
// A pass has three steps, and each returns its own value: read returns facts, decide returns
// a decision, and act returns an outcome. Start with pass.go. A second loop, in followup.go,
// makes the writes that no node waits for.
package daemon

import (
	"context"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/time/rate"

	"github.com/nodevouch/nodevouch/hypervisor"
	"github.com/nodevouch/nodevouch/hypervisor/activity"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/hypervisor/probe"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/proof"
	"github.com/nodevouch/nodevouch/internal/publish"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// Sources are libvirt and the files. [hypervisor.Sources] describes the methods.
type Sources interface {
	Read(ctx context.Context) (records []inventory.Records, asked time.Time)
	ReadAfresh(ctx context.Context) (records []inventory.Records, asked time.Time)
	ReadRecent(ctx context.Context) (records []inventory.Records, asked time.Time)
	Watch(ctx context.Context, changed func())
	Configure(settings hypervisor.Settings)
}

// prober queries DNS and the guests in the background. [probe.Prober] describes the methods.
type prober interface {
	Run(ctx context.Context, changed func())
	Ask(needs probe.Needs) (waiting bool)
	AskForPatches(queries []inventory.Query)
	Read() (inventory.Records, inventory.QueryStatuses)
	ReadAfresh() (inventory.Records, inventory.QueryStatuses)
}

// Options are what a Daemon takes from its caller, who also opens and closes them.
type Options struct {
	Sources Sources
	Log     logrus.FieldLogger
	// Publisher gets the audit log's lines, the metrics and the report. Its zero value drops them.
	Publisher *publish.Publisher
	// Others is nil unless other clusters are served from the same sources.
	Others OtherClusters
}

// Daemon serves one cluster. It stores nothing, so it may be killed at any time.
// Of its methods that take a context, only one may be called, and only once, but Observe may follow it.
type Daemon struct {
	// OnHeadline, if set, is told after each pass how things stand.
	OnHeadline func(string)
	// OnSettling, if set, is told once of each thing that Once waits out.
	OnSettling func(string)

	sources   Sources
	log       logrus.FieldLogger
	publisher *publish.Publisher
	others    OtherClusters

	// These reach outside the process. Tests replace them.
	newProber     func(probe.Settings) prober
	newConnectors func(cfg config.Config, changed func()) connectors
	handshake     func(context.Context, netip.AddrPort) inventory.Handshake

	// wake starts a pass at once, and fileChanged after a short rest.
	wake, fileChanged chan struct{}
	reloaded          atomic.Pointer[config.Config]
	connectors        atomic.Pointer[connectors]
	health            health
	monitor           *activity.Monitor

	// These belong to the loop that makes the passes.
	cfg        config.Config
	prober     prober
	disconnect func()
	decider    decider
	cas        kubeletCAs
	approvals  *approvals
	statusLog  *statusLog
	// hasHeardOthers is set once the other clusters' first answers have been waited for.
	hasHeardOthers bool
	// announced is this cluster's last answer to them.
	announced []inventory.OtherNode
	// onlyNode, if set, leaves every other node's CSRs alone.
	onlyNode string
	// forScreen makes the passes also ask for what only a screen shows.
	forScreen bool
	// withoutGuests leaves out the samples of what the guests are doing.
	withoutGuests bool

	// These belong to the loop that follows the passes up.
	patches  *patches
	events   *events
	proofs   *proof.Prover
	timeline *snapshot.Timeline
	guests   guests
}

// New returns a daemon that has not yet read or connected to anything.
func New(cfg config.Config, opts Options) *Daemon {
	eventLimit := rate.NewLimiter(eventRate, eventBurst)
	return &Daemon{
		sources:       opts.Sources,
		log:           opts.Log,
		publisher:     opts.Publisher,
		others:        opts.Others,
		newProber:     func(settings probe.Settings) prober { return probe.New(settings) },
		newConnectors: realConnectors,
		handshake:     probe.Handshake,
		wake:          make(chan struct{}, 1),
		fileChanged:   make(chan struct{}, 1),
		cfg:           cfg,
		monitor:       activity.New(),
		approvals:     newApprovals(opts.Log, opts.Publisher),
		statusLog:     newStatusLog(opts.Log),
		patches:       newPatches(opts.Log, opts.Publisher, eventLimit),
		events:        newEvents(opts.Log, eventLimit),
	}
}

// Run makes passes until ctx ends. It waits for whatever is away.
func (d *Daemon) Run(ctx context.Context) {
	d.connect(ctx)
	defer func() { d.disconnect() }()

	d.proofs = d.newProver()
	latest := make(chan pass, 1)
	var running sync.WaitGroup
	running.Go(func() { d.sources.Watch(ctx, func() { notify(d.fileChanged) }) })
	running.Go(func() { d.followUpUntilDone(ctx, latest) })
	running.Go(func() { d.events.run(ctx) })
	running.Go(func() { d.proofs.Run(ctx) })

	d.loop(ctx, func(p pass) (time.Duration, bool) {
		d.statusLog.logOutages(p.facts, p.decision.inventory)
		d.statusLog.logChanges(p.facts, p.decision.inventory)
		handOver(latest, p)
		return p.interval(), true
	})
	running.Wait()

	if d.publisher.HasReport() {
		d.publishLastPass(context.WithoutCancel(ctx))
	}
}

// connect starts the prober and the connectors, and sets d.disconnect. They outlast ctx,
// so that the last writes and the last report can end well.
func (d *Daemon) connect(ctx context.Context) {
	// Nothing that comes after ctx needs a new sample of the guests.
	sampling, stopSampling := context.WithCancel(ctx)
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	if d.prober == nil {
		d.prober = d.newProber(d.cfg.Probe)
	}
	prober := d.prober
	connectors := d.newConnectors(d.cfg, d.wakeUp)
	d.connectors.Store(&connectors)

	var running sync.WaitGroup
	running.Go(func() { prober.Run(ctx, d.wakeUp) })
	if !d.withoutGuests {
		running.Go(func() { d.monitor.Run(sampling, d.wakeUpScreen) })
	}
	for _, c := range connectors.all() {
		running.Go(func() { c.Run(ctx) })
	}
	d.disconnect = func() {
		stopSampling()
		cancel()
		running.Wait()
	}
}

// wakeUp starts a pass at once, or as soon as the present one has ended.
func (d *Daemon) wakeUp() { notify(d.wake) }

// notify leaves one signal waiting, however often it is called.
func notify(signals chan<- struct{}) {
	select {
	case signals <- struct{}{}:
	default:
	}
}
