package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/labs"
	"github.com/nodevouch/nodevouch/internal/service"
)

// This file decides which cluster a command is about.

// defaultKubeconfig is ~/.kube/config. Tests replace it.
var defaultKubeconfig = clientcmd.RecommendedHomeFile

// isDaemon is true of the one command that waits for whatever cluster it is given.
func isDaemon(cmd *cobra.Command, cfg config.Config) bool { return cmd.Name() == "run" && !cfg.Once }

// needsNoCluster is true of a command that works without one, and so does not look for one that is not named.
func needsNoCluster(cmd *cobra.Command) bool {
	return slices.Contains([]string{"hosts", "ip", "rbac"}, cmd.Name())
}

// namesNoCluster reports whether nothing leads to a cluster: no setting, no variable, no file and no pod.
func namesNoCluster(cfg config.Config) bool {
	if cmp.Or(cfg.Kubeconfig, cfg.Context, os.Getenv("KUBECONFIG"), os.Getenv("KUBERNETES_SERVICE_HOST")) != "" {
		return false
	}
	_, err := os.Stat(defaultKubeconfig)
	return len(cfg.Clusters) == 0 && errors.Is(err, os.ErrNotExist)
}

// impliedServices returns the installed services that a command falls back on, or that have the cluster
// which it names.
func impliedServices(cmd *cobra.Command, cfg config.Config) []service.Name {
	switch {
	case isDaemon(cmd, cfg), cmd.Flags().Changed("from"), cmd.Flags().Changed(serviceFlag):
		return nil
	case len(cfg.Clusters) > 0, cfg.Kubeconfig != "":
		return nil
	case cfg.Cluster != "":
		return service.WithCluster(cfg.Cluster)
	case !needsNoCluster(cmd) && namesNoCluster(cfg):
		return service.Names()
	}
	return nil
}

// chooseService returns the one service that a command implies, or "". status takes several by itself.
func chooseService(cmd *cobra.Command, cfg config.Config) (service.Name, error) {
	names := impliedServices(cmd, cfg)
	switch {
	case len(names) == 1:
		return names[0], nil
	case len(names) == 0, cmd.Name() == "status" && cfg.Cluster == "":
		return "", nil
	}
	list := strings.Join(lo.Map(names, func(name service.Name, _ int) string { return string(name) }), ", ")
	return "", fmt.Errorf("several services could be meant; choose one of %s with --service NAME", list)
}

// chooseCluster returns the settings of one cluster, unless the command is to take all that --clusters finds.
func chooseCluster(cmd *cobra.Command, cfg config.Config) (config.Config, error) {
	takesAll := cfg.Cluster == "" && slices.Contains([]string{"run", "status", "doctor"}, cmd.Name())
	switch {
	case cmd.Flags().Changed("from"):
		return cfg, pickReport(cmd, cfg.Cluster)
	case needsNoCluster(cmd) && cfg.Cluster == "":
		cfg.Clusters = nil
		return cfg, nil
	case len(cfg.Clusters) == 0 && cfg.Cluster != "" && cfg.Cluster != cfg.Hosts.Service:
		return cfg, fmt.Errorf("--cluster %s picks one of the clusters of --clusters GLOB or of a service, "+
			"and these settings have neither", cfg.Cluster)
	case len(cfg.Clusters) == 0, takesAll, isDaemon(cmd, cfg):
		return cfg, nil
	}
	lab, err := labs.Pick(cfg.Clusters, cfg.Cluster)
	if expected, isKnown := labs.Expect(cfg.Clusters, cfg.Cluster); err != nil && isKnown && cmd.Name() == "wait" {
		// wait may be started along with the installer, which has yet to write the kubeconfig.
		lab, err = expected, nil
	}
	return cfg.ForLab(lab.Name, lab.Kubeconfig), err
}

// pickReport makes --from name one cluster's report, if it names the directory of several.
func pickReport(cmd *cobra.Command, name string) error {
	dir := filepath.Join(cmd.Flags().Lookup("from").Value.String(), name)
	if info, err := os.Stat(dir); name != "" && err == nil && info.IsDir() {
		return cmd.Flags().Set("from", dir)
	}
	return nil
}
