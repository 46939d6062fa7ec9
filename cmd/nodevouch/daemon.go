package main

import (
	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/hypervisor"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/daemon"
	"github.com/nodevouch/nodevouch/internal/labs"
	"github.com/nodevouch/nodevouch/internal/publish"
)

// openDaemon is the wiring that all commands share. The daemon publishes nothing until openOutputs is called.
func openDaemon(cfg config.Config, log *logrus.Logger) *wiredDaemon {
	w := &wiredDaemon{log: log, publisher: &publish.Publisher{}}
	opts := daemon.Options{Log: log, Publisher: w.publisher}
	if cfg.Hosts.IsOneOfSeveral() && len(cfg.Clusters) > 0 {
		// It comes to the verdicts of `run --clusters` only if it knows the other clusters' Nodes too.
		opts.Sources, opts.Others, w.closeSources = labs.NewGroup(cfg, labs.Options{Log: silentLog()}).Beside()
		opts.Log = log.WithField("lab", cfg.Hosts.Lab)
		w.publisher.SetLab(cfg.Hosts.Lab)
	} else {
		sources := hypervisor.Open(cfg.Sources)
		opts.Sources, w.closeSources = sources, sources.Close
	}
	w.Daemon = daemon.New(cfg, opts)
	return w
}

// wiredDaemon is a daemon with what was opened for it.
type wiredDaemon struct {
	*daemon.Daemon
	log            *logrus.Logger
	closeSources   func()
	publisher      *publish.Publisher
	stopPublishing func()
}

// openOutputs takes the port, the audit log and the report directory.
func (w *wiredDaemon) openOutputs(outputs publish.Outputs) error {
	if err := w.publisher.Open(outputs, w.Stuck, w.log); err != nil {
		return err
	}
	w.stopPublishing = w.publisher.Start()
	return nil
}

// close writes what is left of the outputs, and then closes the sources.
func (w *wiredDaemon) close() {
	if w.stopPublishing != nil {
		w.stopPublishing()
	}
	w.closeSources()
}

func outputsOf(cfg config.Config) publish.Outputs {
	return publish.Outputs{AuditLog: cfg.AuditLog, ReportDir: cfg.ReportDir, Listen: cfg.Listen}
}
