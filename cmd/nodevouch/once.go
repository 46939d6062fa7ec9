package main

import (
	"errors"
	"os"
	"syscall"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/publish"
	"github.com/nodevouch/nodevouch/internal/screen"
	"github.com/nodevouch/nodevouch/internal/service"
)

func runOnce(cmd *cobra.Command, cfg config.Config, log *logrus.Logger) error {
	d := openDaemon(cfg, log)
	defer d.close()
	if err := d.openOutputs(outputsBesideADaemon(cmd, cfg, log)); err != nil {
		return err
	}
	logDryRun(cfg, log)
	s, err := d.Once(cmd.Context())
	if err != nil {
		return err
	}
	return show(cmd, cfg.JSON, s, screen.CSRs(s), len(s.Problems) == 0)
}

// outputsBesideADaemon keeps a single pass off the port and the report of a daemon with the same settings.
func outputsBesideADaemon(cmd *cobra.Command, cfg config.Config, log *logrus.Logger) publish.Outputs {
	outputs := outputsOf(cfg)
	if isAnothersReport(cmd, cfg.ReportDir) {
		log.Infof("the report in %s is another nodevouch's, and is left alone", cfg.ReportDir)
		outputs = auditLogsOf(cmd, cfg)
	} else if cmd.Flags().Changed(serviceFlag) {
		outputs.AuditLog = auditLogsOf(cmd, cfg).AuditLog
	}
	outputs.Listen = ""
	if cmd.Flags().Changed("listen") {
		outputs.Listen = cfg.Listen
	}
	return outputs
}

func isAnothersReport(cmd *cobra.Command, dir string) bool {
	if dir == "" {
		return false
	}
	isFromService := cmd.Flags().Changed(serviceFlag) && !cmd.Flags().Changed("report-dir")
	return isFromService || isReportHeld(dir) || service.KeepsReport(dir)
}

// auditLogsOf returns the outputs of a daemon that another process may share. An audit log takes
// lines from any number of writers and must lack no approval, so only a dry run is kept out of it.
func auditLogsOf(cmd *cobra.Command, cfg config.Config) publish.Outputs {
	switch {
	case cfg.DryRun && !cmd.Flags().Changed("audit-log"):
		return publish.Outputs{}
	case cfg.AuditLog != "":
		return publish.Outputs{AuditLog: cfg.AuditLog}
	}
	return publish.Outputs{OtherReportDir: cfg.ReportDir}
}

// holdReport marks a report directory as in use. Where that cannot be done, it goes unmarked.
func holdReport(dir string) (release func()) {
	file, _ := os.Open(dir)
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_SH)
	return func() { _ = file.Close() }
}

func isReportHeld(dir string) bool {
	file, _ := os.Open(dir)
	defer func() { _ = file.Close() }()
	return errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}
