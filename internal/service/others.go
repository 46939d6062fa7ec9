package service

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/config"
)

// irrelevantSettings change no verdict, once the cluster is the same.
var irrelevantSettings = []string{
	"kubeconfig", "context", "clusters", "cluster", "approve", "once", "dry-run", "listen", "audit-log",
	"report-dir", "output", "log-level", "log-format",
}

// Disagreements has a line for each service that serves cfg's cluster with other settings.
func Disagreements(ctx context.Context, cfg config.Config) (lines []string) {
	for _, name := range Names() {
		s, theirs, err := settingsOf(name)
		differing := lo.Without(theirs.Differences(cfg), irrelevantSettings...)
		if cfg.MachinesKubeconfig != "" && cfg.MachinesContext == "" {
			// The install has pinned the current one.
			differing = lo.Without(differing, "machines-context")
		}
		if err != nil || len(differing) == 0 {
			continue
		}
		ours := serversOf(cfg, cluster.KubeconfigPaths(cfg.Kubeconfig))
		if !lo.Some(ours, serversOf(theirs, s.kubeconfigs(theirs))) {
			continue
		}
		if state, _ := name.State(ctx); !state.isDown() {
			lines = append(lines, fmt.Sprintf("the service %s serves this cluster with other settings (%s), "+
				"so it may judge differently; to use its settings, give --service %[1]s",
				name, strings.Join(differing, ", ")))
		}
	}
	return lines
}

// serverIn returns the API server's URL or, where that cannot be told, the paths themselves.
func serverIn(paths []string, context string) string {
	if raw, err := cluster.ReadKubeconfig(plainFiles(paths)); err == nil {
		chosen := raw.Contexts[cmp.Or(context, raw.CurrentContext)]
		if chosen != nil && raw.Clusters[chosen.Cluster] != nil {
			return raw.Clusters[chosen.Cluster].Server
		}
	}
	dir, _ := os.Getwd()
	return fmt.Sprint(lo.Map(paths, func(path string, _ int) string { return config.Input{}.Absolute(path, dir) }))
}

// KeepsReport reports whether a directory is some service's report directory.
func KeepsReport(dir string) bool {
	ours, err := os.Stat(dir)
	return err == nil && slices.ContainsFunc(Names(), func(name Name) bool {
		_, cfg, _ := settingsOf(name)
		theirs, err := os.Stat(cfg.ReportDir)
		return err == nil && os.SameFile(ours, theirs)
	})
}
