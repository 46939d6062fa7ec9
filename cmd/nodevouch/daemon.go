package main

import (
	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/hypervisor"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/daemon"
	"github.com/nodevouch/nodevouch/internal/publish"
)

// openDaemon is the wiring that all commands share. The daemon publishes nothing until openOutputs is called.
func openDaemon(cfg config.Config, log *logrus.Logger) *wiredDaemon {
	w := &wiredDaemon{log: log, sources: hypervisor.Open(cfg.Sources), publisher: &publish.Publisher{}}
	w.Daemon = daemon.New(cfg, daemon.Options{Sources: w.sources, Log: log, Publisher: w.publisher})
	return w
}

// wiredDaemon is a daemon with what was opened for it.
type wiredDaemon struct {
	*daemon.Daemon
	log            *logrus.Logger
	sources        *hypervisor.Sources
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
	w.sources.Close()
}

func outputsOf(cfg config.Config) publish.Outputs {
	return publish.Outputs{AuditLog: cfg.AuditLog, ReportDir: cfg.ReportDir, Listen: cfg.Listen}
}
