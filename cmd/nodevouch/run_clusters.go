package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/daemon"
	"github.com/nodevouch/nodevouch/internal/labs"
	"github.com/nodevouch/nodevouch/internal/publish"
	"github.com/nodevouch/nodevouch/internal/screen"
	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/systemd"
)

// headlineInterval is how often systemd is told how the clusters stand.
const headlineInterval = 2 * time.Second

// clustersServer serves every cluster that --clusters finds.
type clustersServer struct {
	*labs.Group
	// notifier is nil unless systemd has started the process.
	notifier       *systemd.Notifier
	headlines      resultsByLab[string]
	stopPublishing func()
}

func openClustersServer(cfg config.Config, log *logrus.Logger) (*clustersServer, error) {
	s := &clustersServer{notifier: systemd.NewNotifier()}
	publisher := &publish.Publisher{}
	work := func(ctx context.Context, cfg config.Config, d *daemon.Daemon) {
		log.WithField("lab", cfg.Cluster).Info("serving the cluster of the kubeconfig " + cfg.Kubeconfig)
		defer holdReport(cfg.ReportDir)()
		if s.notifier != nil {
			d.OnHeadline = func(headline string) { s.headlines.set(cfg.Cluster, headline) }
			defer s.headlines.remove(cfg.Cluster)
		}
		d.Run(ctx)
	}
	s.Group = labs.NewGroup(cfg, labs.Options{Log: log, Publisher: publisher, Work: work})
	if err := publisher.OpenForLabs(outputsOf(cfg), s.Group, log); err != nil {
		return nil, err
	}
	s.stopPublishing = publisher.Start()
	return s, nil
}

func (s *clustersServer) serve(ctx context.Context) {
	defer s.stopPublishing()
	var running sync.WaitGroup
	defer running.Wait()
	if s.notifier != nil {
		running.Go(func() { s.notifier.Run(ctx, s.Stuck) })
		running.Go(func() { s.reportHeadlines(ctx) })
	}
	s.Run(ctx)
}

func (s *clustersServer) reportHeadlines(ctx context.Context) {
	for ctx.Err() == nil {
		var lines []string
		for _, lab := range s.Labs() {
			if headline, has := s.headlines.get(lab.Name); has {
				lines = append(lines, lab.Name+": "+headline)
			}
		}
		s.notifier.SetStatus(inventory.Printable(strings.Join(append(lines, s.Problems()...), " | ")))
		select {
		case <-ctx.Done():
		case <-time.After(headlineInterval):
		}
	}
}

// runOnceForClusters is `run --once` for each cluster that is there.
func runOnceForClusters(cmd *cobra.Command, cfg config.Config, log *logrus.Logger) error {
	var snapshots resultsByLab[snapshot.Snapshot]
	publisher := &publish.Publisher{}
	work := func(ctx context.Context, cfg config.Config, d *daemon.Daemon) {
		if s, err := d.Once(ctx); err == nil {
			snapshots.set(cfg.Cluster, s)
		}
	}
	group := labs.NewGroup(cfg, labs.Options{Log: log, Publisher: publisher, Work: work})
	if err := publisher.OpenForLabs(outputsBesideADaemon(cmd, cfg, log), group, log); err != nil {
		return err
	}
	defer publisher.Start()()
	logDryRun(cfg, log)
	group.Once(cmd.Context())
	if cmd.Context().Err() != nil {
		return errors.New("the pass was interrupted")
	}

	var clusters []snapshot.ClusterStatus
	var texts []string
	for _, lab := range group.Labs() {
		s, _ := snapshots.get(lab.Name)
		clusters = append(clusters, snapshot.NewClusterStatus(lab.Name, cfg.Hosts.Service, lab.Kubeconfig, s))
		texts = append(texts, fmt.Sprintf("Cluster %s\n%s", lab.Name, screen.CSRs(s)))
	}
	overview := snapshot.NewOverview(clusters, group.Problems(), time.Now())
	return show(cmd, cfg.JSON, overview, strings.Join(texts, "\n"), !overview.HasProblems())
}

// resultsByLab collects what the clusters' goroutines find.
type resultsByLab[T any] struct{ byName sync.Map }

func (r *resultsByLab[T]) set(lab string, value T) { r.byName.Store(lab, value) }
func (r *resultsByLab[T]) remove(lab string)       { r.byName.Delete(lab) }

func (r *resultsByLab[T]) get(lab string) (value T, has bool) {
	stored, _ := r.byName.Load(lab)
	value, has = stored.(T)
	return value, has
}
