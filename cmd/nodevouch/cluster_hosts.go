package main

import (
	"context"
	"slices"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/daemon"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// clusterTimeout is how long hosts and ip wait for a cluster, which they can do without.
const clusterTimeout = 8 * time.Second

// clusterHosts returns a cluster's hosts, with the names and addresses that its Nodes and `approve` add.
// If the cluster cannot be read, it warns and reports false.
func clusterHosts(ctx context.Context, cfg config.Config, log *logrus.Logger) (snapshot.Snapshot, bool) {
	s, answered := snapshotWithin(ctx, clusterTimeout, cfg, log, (*daemon.Daemon).ShowHosts)
	const without = "going by libvirt and the files alone, since "
	switch {
	case ctx.Err() != nil:
	case !answered:
		log.Warn(without + "the cluster did not answer in time")
	case s.Cluster == "" && len(s.Problems) > 0:
		log.Warn(without + s.Problems[0].Found)
	case s.Cluster != "":
		s.Problems = warnOfOtherProblems(s.Problems, log)
	}
	s.Hosts = slices.Clone(s.Hosts)
	for i := range s.Hosts {
		// How far a host has come is for status to say.
		s.Hosts[i].Progress = nil
	}
	return s, s.Cluster != ""
}

// warnOfOtherProblems returns the problems that may keep a host from being listed. The rest fail no listing.
func warnOfOtherProblems(problems []snapshot.Problem, log logrus.FieldLogger) (hiding []snapshot.Problem) {
	for _, p := range problems {
		if p.Kind == inventory.Unread || p.Kind == inventory.NoNetwork {
			hiding = append(hiding, p)
		} else {
			log.Warn(p)
		}
	}
	return hiding
}

// snapshotWithin takes one snapshot with a daemon of its own, and reports whether it came in time.
func snapshotWithin(
	ctx context.Context, limit time.Duration, cfg config.Config, log *logrus.Logger, passes showFunc,
) (taken snapshot.Snapshot, answered bool) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	d := openDaemon(cfg, log)
	defer d.close()
	// Its only error is that ctx has ended.
	_ = passes(d.Daemon, ctx, func(s snapshot.Snapshot) bool {
		taken, answered = s, true
		return false
	})
	return taken, answered
}
