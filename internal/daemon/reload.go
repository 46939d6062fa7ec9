package daemon

import (
	"context"
	"reflect"

	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/rbac"
)

// Reload makes Run go on with other settings, but for its outputs. All that the daemon
// remembers stays: what holds a CSR up, the counters and the report.
func (d *Daemon) Reload(cfg config.Config) {
	d.reloaded.Store(&cfg)
	d.wakeUp()
}

// applyReload runs between two passes, so that no pass sees a part of the new settings.
func (d *Daemon) applyReload(ctx context.Context) {
	next := d.reloaded.Swap(nil)
	if next == nil {
		return
	}
	old := d.cfg
	d.cfg = *next
	if !reflect.DeepEqual(old.Sources, next.Sources) {
		d.sources.Configure(next.Sources)
	}

	if contextsOf(old) != contextsOf(*next) {
		// The BareMetalHosts that were read may be another cluster's.
		d.decider.joiner.awaitBareMetalHosts()
	}

	probeChanged := !reflect.DeepEqual(old.Probe, next.Probe)
	if !probeChanged && clusterSettingsOf(old) == clusterSettingsOf(*next) {
		return
	}
	// With a new connection, each node's silence is watched anew, as after an outage.
	d.disconnect()
	if probeChanged {
		d.prober = nil
	}
	d.connect(ctx)
}

// contexts say which two clusters are served.
type contexts struct {
	kubeconfig, context                     string
	managementKubeconfig, managementContext string
}

func contextsOf(cfg config.Config) contexts {
	return contexts{cfg.Kubeconfig, cfg.Context, cfg.MachinesKubeconfig, cfg.MachinesContext}
}

// clusterSettings is what the connectors are made from.
type clusterSettings struct {
	contexts
	workloadJobs, managementJobs rbac.Jobs
}

func clusterSettingsOf(cfg config.Config) clusterSettings {
	workloadJobs, managementJobs := Jobs(cfg)
	return clusterSettings{contextsOf(cfg), workloadJobs, managementJobs}
}
