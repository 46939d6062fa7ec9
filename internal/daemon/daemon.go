// Package daemon runs the loop: observe, then act on what was decided.
package daemon

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/report"
	"github.com/nodevouch/nodevouch/metal3"
)

// How long the loop rests between looks. libvirt announces no new lease.
const (
	// eagerPace holds while a CSR that is younger than eagerAge could still pass.
	eagerPace = 500 * time.Millisecond
	eagerAge  = 10 * time.Minute
	// patientPace holds while anything else is waited for.
	patientPace = 2 * time.Second
	idlePace    = 10 * time.Second
)

// maxOnce ends a single pass whose watch keeps being interrupted.
const maxOnce = time.Minute

// Daemon serves one cluster. Nothing that it remembers is needed for a right
// verdict, so it may be killed at any time.
type Daemon struct {
	cfg       config.Config
	sources   *sources
	clusters  clusters
	wake      chan struct{}
	narrator  *narrator
	approvals *approvals
	patches   *patches
	// watch holds only for the session watched.
	watch   watch
	watched *cluster.Session
}

// New returns a daemon on which either Run or Once may be called, once.
func New(cfg config.Config, log logrus.FieldLogger) *Daemon {
	d := &Daemon{
		cfg:       cfg,
		sources:   newSources(cfg),
		wake:      make(chan struct{}, 1),
		narrator:  &narrator{log: log},
		approvals: &approvals{log: log, dryRun: cfg.DryRun},
		patches:   &patches{log: log, dryRun: cfg.DryRun},
	}
	d.clusters = newClusters(cfg, func() {
		select {
		case d.wake <- struct{}{}:
		default:
		}
	})
	return d
}

// outcome is what a pass saw and did.
type outcome struct {
	observation
	progress
	results  []report.CSR
	problems []string
}

// Run makes passes until ctx ends. It waits for whatever is away.
func (d *Daemon) Run(ctx context.Context) {
	d.loop(ctx, func(outcome) bool { return true })
}

// Once makes one pass. It looks again only if the backlog outlasts the evidence,
// a write lost a race, or a silent node has to be watched. What is away becomes a
// problem in the snapshot.
func (d *Daemon) Once(ctx context.Context) (report.Snapshot, error) {
	var last outcome
	var lostRaces int
	started := time.Now()
	csrs := map[string]report.CSR{}
	d.loop(ctx, func(o outcome) bool {
		last = o
		for _, csr := range o.results {
			csrs[csr.Name] = csr
		}
		if o.overtaken {
			lostRaces++
		}
		watching := d.cfg.Approve && time.Since(started) < maxOnce && slices.ContainsFunc(o.csrs, func(j judged) bool { return j.Watching })
		return o.unfinished || watching || o.overtaken && lostRaces <= undoLimit
	})
	if ctx.Err() != nil {
		return report.Snapshot{}, errors.New("the pass was interrupted")
	}
	byName := func(a, b report.CSR) int { return strings.Compare(a.Name, b.Name) }
	return report.NewSnapshot(last.inventory, slices.SortedFunc(maps.Values(csrs), byName), last.problems), nil
}

func (d *Daemon) loop(ctx context.Context, again func(outcome) bool) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { d.clusters.run(ctx) })
	defer func() {
		cancel()
		running.Wait()
		d.sources.close()
	}()

	for ctx.Err() == nil {
		next := time.Now().Add(patientPace)
		if s, known := d.clusters.sessions(d.cfg.Once); known {
			started := time.Now()
			o := d.pass(ctx, s)
			if ctx.Err() != nil || !again(o) {
				return
			}
			next = started.Add(d.pace(o))
		}
		select {
		case <-ctx.Done():
		case <-d.wake:
		case <-time.After(time.Until(next)):
		}
	}
}

func (d *Daemon) pass(ctx context.Context, s sessions) outcome {
	o := outcome{observation: d.observe(ctx, s)}
	if ctx.Err() != nil {
		return o
	}
	o.problems = d.narrator.tell(s, o.observation, d.cfg.Once)
	if s.nodes == nil {
		return o
	}
	if d.cfg.Approve {
		if o.add(d.approvals.approve(ctx, s.nodes, o.observation)); len(o.failures) > 0 {
			// A server that takes no write takes no heartbeat either.
			d.watch.interrupt()
		}
	}
	o.add(d.patches.apply(ctx, s.machines, o.observation))
	if d.cfg.Approve {
		// Events come last, so that they never hold up an approval or a patch.
		o.add(d.approvals.explain(ctx, s.nodes, o.observation))
		o.results = d.approvals.results(o.observation)
	}
	o.problems = append(o.problems, o.failures...)
	return o
}

func (d *Daemon) pace(o outcome) time.Duration {
	if o.unfinished {
		return 0
	}
	pace := idlePace
	if len(o.problems) > 0 || slices.ContainsFunc(o.plans, func(p metal3.Plan) bool { return p.Outcome == metal3.Wait || p.Outcome == metal3.Write }) {
		pace = patientPace
	}
	for _, j := range o.csrs {
		switch {
		case !d.cfg.Approve || j.Final() || d.approvals.dealtWith(j):
		case o.now.Sub(j.Created) < eagerAge && !j.Approves():
			return eagerPace
		default:
			pace = patientPace
		}
	}
	return pace
}
