package main

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/publish"
	"github.com/nodevouch/nodevouch/internal/service"
)

// besideADaemon keeps a single pass off the port and the report of a daemon with the same settings.
func besideADaemon(cmd *cobra.Command, cfg config.Config, log *logrus.Logger) config.Config {
	if !cmd.Flags().Changed("listen") {
		cfg.Listen = ""
	}
	hasService := cmd.Flags().Changed(serviceFlag)
	isTheServices := hasService && !cmd.Flags().Changed("report-dir")
	if dir := cfg.ReportDir; dir != "" && (isTheServices || isReportHeld(dir) || service.KeepsReport(dir)) {
		log.Infof("the report in %s is another nodevouch's, and is left alone", dir)
		return onlyAuditing(cmd, cfg)
	}
	if hasService {
		cfg.AuditLog = sharedAuditLog(cmd, cfg)
	}
	return cfg
}

// onlyAuditing leaves a daemon its report.
func onlyAuditing(cmd *cobra.Command, cfg config.Config) config.Config {
	if cfg.ReportDir != "" {
		cfg.AuditLog = cmp.Or(cfg.AuditLog, filepath.Join(cfg.ReportDir, publish.AuditFile))
	}
	cfg.ReportDir, cfg.AuditLog = "", sharedAuditLog(cmd, cfg)
	return cfg
}

// sharedAuditLog keeps only a dry run out of a daemon's log. That takes lines from any
// number of writers, and must lack no approval.
func sharedAuditLog(cmd *cobra.Command, cfg config.Config) string {
	if cfg.DryRun && !cmd.Flags().Changed("audit-log") {
		return ""
	}
	return cfg.AuditLog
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
