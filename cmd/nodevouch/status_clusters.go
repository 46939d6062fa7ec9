package main

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/daemon"
	"github.com/nodevouch/nodevouch/internal/labs"
	"github.com/nodevouch/nodevouch/internal/publish"
	"github.com/nodevouch/nodevouch/internal/screen"
	"github.com/nodevouch/nodevouch/internal/service"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// redrawInterval is how often a live overview is drawn.
const redrawInterval = time.Second

// silentLog is for the work whose result says all that its log would.
func silentLog() *logrus.Logger { return &logrus.Logger{Out: io.Discard} }

// clustersReader reads the clusters of one set of settings.
type clustersReader struct {
	cfg config.Config
	// group is nil if the settings name one cluster, which is then called after its service.
	group     *labs.Group
	snapshots resultsByLab[snapshot.Snapshot]
	// isLive makes it go on after each cluster's first snapshot.
	isLive bool
}

func newClustersReader(cfg config.Config, isLive bool) *clustersReader {
	r := &clustersReader{cfg: cfg, isLive: isLive}
	if cfg.HasManyClusters() {
		work := func(ctx context.Context, cfg config.Config, d *daemon.Daemon) { r.read(ctx, cfg.Cluster, d) }
		r.group = labs.NewGroup(cfg, labs.Options{
			Log: silentLog(), Publisher: &publish.Publisher{}, Work: work, ShowsAllAtOnce: !isLive,
		})
	}
	return r
}

func (r *clustersReader) read(ctx context.Context, name string, d *daemon.Daemon) {
	r.snapshots.remove(name)
	// It fails only if ctx ends, which the caller sees.
	_ = d.ShowWithProofs(ctx, func(s snapshot.Snapshot) bool {
		r.snapshots.set(name, s)
		return r.isLive
	})
}

func (r *clustersReader) run(ctx context.Context) {
	switch {
	case r.group == nil:
		d := openDaemon(r.cfg, silentLog())
		defer d.close()
		r.read(ctx, r.cfg.Hosts.Service, d.Daemon)
	case r.isLive:
		r.group.Run(ctx)
	default:
		r.group.Once(ctx)
	}
}

// results has what is known so far. A cluster that has yet to answer is a problem.
func (r *clustersReader) results() (clusters []snapshot.ClusterStatus, problems []string) {
	all := []labs.Lab{{Name: r.cfg.Hosts.Service, Kubeconfig: r.cfg.Kubeconfig}}
	if r.group != nil {
		all, problems = r.group.Labs(), r.group.Problems()
	}
	for _, lab := range all {
		if s, has := r.snapshots.get(lab.Name); has {
			clusters = append(clusters, snapshot.NewClusterStatus(lab.Name, r.cfg.Hosts.Service, lab.Kubeconfig, s))
		} else {
			problems = append(problems, "the cluster "+lab.Name+" has not answered yet")
		}
	}
	return clusters, problems
}

// overviewOptions are status's own flags.
type overviewOptions struct{ watch, all, check bool }

// showOverview is status for the clusters of the settings or, if any are given, for those of the services.
func showOverview(cmd *cobra.Command, cfg config.Config, services []service.Name, opts overviewOptions) error {
	settings, unread := []config.Config{cfg}, []string(nil)
	if len(services) > 0 {
		settings, unread = loadServices(cmd, services)
	}
	ctx, stop := context.WithCancel(cmd.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	var readers []*clustersReader
	for _, cfg := range settings {
		r := newClustersReader(cfg, opts.watch)
		readers = append(readers, r)
		running.Go(func() { r.run(ctx) })
	}
	if opts.watch {
		update := screen.LiveOverview(cmd.OutOrStdout(), cfg.JSON, opts.all)
		return redrawUntilDone(ctx, func() error { return update(overviewOf(readers, unread)) })
	}
	running.Wait()
	if ctx.Err() != nil {
		return errInterrupted
	}
	overview := overviewOf(readers, unread)
	ok := !overview.HasProblems() && (!opts.check || overview.InOrder())
	return show(cmd, cfg.JSON, overview, screen.Overview(overview, opts.all, styleOf(cmd)), ok)
}

func overviewOf(readers []*clustersReader, unread []string) snapshot.Overview {
	var clusters []snapshot.ClusterStatus
	problems := append([]string{}, unread...)
	for _, r := range readers {
		found, more := r.results()
		clusters, problems = append(clusters, found...), append(problems, more...)
	}
	return snapshot.NewOverview(clusters, problems, time.Now())
}

// redrawUntilDone takes Ctrl-C as no failure, since that is how a live view ends.
func redrawUntilDone(ctx context.Context, draw func() error) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(redrawInterval):
		}
		if err := draw(); err != nil {
			return fmt.Errorf("write the result: %w", err)
		}
	}
}

// loadServices returns the settings of each service that this process can stand in for, and a line for
// each other. A process has one set of the variables that libraries read, and it takes the first service's.
func loadServices(cmd *cobra.Command, names []service.Name) (settings []config.Config, unread []string) {
	var first service.Installed
	for _, name := range names {
		installed, cfg, err := readImpliedService(cmd, name)
		if err == nil && first.Name == "" {
			first, err = installed, installed.Export()
		}
		switch {
		case err != nil:
			unread = append(unread, err.Error())
		case !installed.CanShareProcess(cfg, first):
			unread = append(unread, fmt.Sprintf("the service %s has a proxy or a KUBECONFIG of its own; "+
				"run: nodevouch status --service %[1]s", name))
		default:
			settings = append(settings, cfg)
		}
	}
	return settings, unread
}
