package service

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/labs"
	"github.com/nodevouch/nodevouch/internal/userfile"
)

// clusterNames has the names of the clusters that a service finds with --clusters. A
// service for one cluster gives that its own name.
func clusterNames(name Name) (names []string) {
	_, cfg, _ := settingsOf(name)
	if len(cfg.Clusters) == 0 {
		return []string{string(name)}
	}
	for _, lab := range labs.Find(cfg.Clusters) {
		names = append(names, lab.Name)
	}
	return names
}

// ClusterNames lists the clusters of all services.
func ClusterNames() (names []string) {
	for _, name := range Names() {
		names = append(names, clusterNames(name)...)
	}
	return names
}

// WithCluster returns the services that have a cluster of that name. If none has, it returns
// those with --clusters, where it may yet appear.
func WithCluster(cluster string) []Name {
	having := slices.DeleteFunc(Names(), func(name Name) bool { return !slices.Contains(clusterNames(name), cluster) })
	if len(having) > 0 {
		return having
	}
	return slices.DeleteFunc(Names(), func(name Name) bool {
		_, cfg, _ := settingsOf(name)
		return len(cfg.Clusters) == 0
	})
}

// CheckOwners returns an error if another user could choose what a command runs with the service's
// settings, which are cfg. Both a config file and a kubeconfig can name a program.
func (s Installed) CheckOwners(cfg config.Config) error {
	paths := []string{s.File(), cfg.MachinesKubeconfig}
	if len(cfg.Clusters) == 0 {
		// What --clusters finds is checked whenever it is read.
		paths = append(paths, s.kubeconfigs(cfg)...)
	}
	for _, path := range lo.Compact(paths) {
		absolute, err := filepath.Abs(path)
		if err != nil {
			return err
		}
		if unsafe, isUnsafe := errors.AsType[userfile.UnsafeError](userfile.CheckOwners(absolute)); isUnsafe {
			return fmt.Errorf("the service %s is not used, since its file %s can run a program and %w; "+
				"if you trust that file, add --service %[1]s", s.Name, path, unsafe)
		}
	}
	return nil
}

// CanShareProcess reports whether the service, whose settings are cfg, works as usual
// in a process to which another service has exported its variables.
func (s Installed) CanShareProcess(cfg config.Config, other Installed) bool {
	needed := slices.Clone(proxyVariables)
	if cfg.Kubeconfig == "" && len(cfg.Clusters) == 0 {
		needed = append(needed, "KUBECONFIG")
	}
	return !slices.ContainsFunc(needed, func(name string) bool { return s.Env[name] != other.Env[name] })
}

// checkClusters warns of each kubeconfig that the service will skip. It pins no context, since
// each kubeconfig has its own.
func (p *Plan) checkClusters(c config.Config) {
	for _, lab := range labs.Find(c.Clusters) {
		if lab.Skipped != nil {
			p.warn("%s", lab.Problem().WithFix())
		} else if !p.unit.Account.may("-r", lab.Kubeconfig) {
			p.warn("the service runs as %s, who cannot read the kubeconfig %s", p.unit.Account.Name, lab.Kubeconfig)
		}
	}
	if c.MachinesKubeconfig != "" {
		p.pinContext("machines-context", c.MachinesContext, []string{c.MachinesKubeconfig})
	}
}

// serversOf returns what serverIn does for each cluster of the settings. paths are those of their one kubeconfig.
func serversOf(cfg config.Config, paths []string) (servers []string) {
	if !cfg.HasManyClusters() {
		return []string{serverIn(paths, cfg.Context)}
	}
	for _, lab := range labs.Find(cfg.Clusters) {
		if lab.Skipped == nil {
			servers = append(servers, serverIn([]string{lab.Kubeconfig}, cfg.Context))
		}
	}
	return servers
}
