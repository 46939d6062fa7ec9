package daemon

import (
	"context"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/nodevouch/nodevouch/hypervisor"
	"github.com/nodevouch/nodevouch/hypervisor/probe"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/rbac"
)

// reloads is what the loop needs to change its settings between two passes.
type reloads struct {
	next       atomic.Pointer[config.Config]
	disconnect func()
	// relinking keeps Stuck from reading the links while they are replaced.
	relinking sync.Mutex
}

// Reload makes Run go on with other settings, but for its outputs. All that the daemon
// remembers stays: what holds a CSR up, the counters and the report.
func (d *Daemon) Reload(cfg config.Config) {
	d.reloads.next.Store(&cfg)
	d.rouse()
}

func (d *Daemon) takeUpSettings(ctx context.Context) {
	cfg := d.reloads.next.Swap(nil)
	if cfg == nil {
		return
	}
	old := d.cfg
	d.cfg = *cfg
	for _, note := range d.judge.notes {
		// A CSR that a dry run has said it would approve is due again.
		if old.DryRun && note.logged.Approves() {
			note.logged = told{}
		}
	}
	if !reflect.DeepEqual(contactsOf(old), contactsOf(d.cfg)) {
		d.reconnect(ctx, old)
	}
}

// contacts is what the sources, the inquirer and the links are opened with.
type contacts struct {
	sources         hypervisor.Settings
	inquiry         probe.Settings
	kubeconfigs     []string
	nodes, machines rbac.Jobs
}

func contactsOf(cfg config.Config) contacts {
	nodes, machines := Jobs(cfg)
	kubeconfigs := []string{cfg.Kubeconfig, cfg.Context, cfg.MachinesKubeconfig, cfg.MachinesContext}
	return contacts{cfg.Sources, cfg.Probe, kubeconfigs, nodes, machines}
}

// reconnect starts new sessions, so each node's silence is watched anew, as after an outage.
func (d *Daemon) reconnect(ctx context.Context, old config.Config) {
	d.reloads.disconnect()
	if closed, isReal := d.sources.(*hypervisor.Sources); isReal {
		d.sources = closed.Reopen(d.cfg.Sources)
	}
	if !reflect.DeepEqual(old.Probe, d.cfg.Probe) {
		d.inquirer = probe.New(d.cfg.Probe)
	}
	nodes, machines := newLinks(d.cfg, d.rouse)
	d.reloads.relinking.Lock()
	d.clusters = clusters{realLink{nodes}, realLink{machines}}
	d.reloads.relinking.Unlock()
	d.reloads.disconnect = d.connectAndWatch(ctx)
}

// connectAndWatch is connect, and also heeds the changes of the present sources' files.
func (d *Daemon) connectAndWatch(ctx context.Context) (disconnect func()) {
	unlink := d.connect(ctx)
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() { d.sources.Watch(ctx, func() { d.takeHint(ctx) }) })
	return func() {
		cancel()
		watching.Wait()
		unlink()
	}
}
