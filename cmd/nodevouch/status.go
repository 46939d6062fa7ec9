package main

import (
	"errors"
	"fmt"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/daemon"
	"github.com/nodevouch/nodevouch/internal/screen"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

var errInterrupted = errors.New("interrupted")

func statusCommand() *cobra.Command {
	var watch bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show how far each host has come, and the CSRs that wait",
		Long: `Show how far each host has come on its way to being a linked node, and each CSR
that waits, with its reason and its fix. It writes nothing and needs no running
daemon. Give it the flags that run has, and it comes to the same verdicts.`,
		Example: `  nodevouch status
  nodevouch status --watch
  nodevouch status -o json >snapshot.json`,
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "keep the view up to date until Ctrl-C")
	return looking(cmd, func(cmd *cobra.Command, cfg config.Config, _ *logrus.Logger) error {
		if watch {
			return watchStatus(cmd, cfg)
		}
		s, err := takeSnapshot(cmd, cfg)
		if err != nil {
			return err
		}
		return show(cmd, cfg.JSON, s, screen.Status(s, styleOf(cmd)), len(s.Problems) == 0)
	})
}

func takeSnapshot(cmd *cobra.Command, cfg config.Config) (taken snapshot.Snapshot, err error) {
	err = daemon.View(cmd.Context(), cfg, func(s snapshot.Snapshot) bool {
		taken = s
		return false
	})
	if err != nil {
		return taken, errInterrupted
	}
	return taken, nil
}

func watchStatus(cmd *cobra.Command, cfg config.Config) (err error) {
	update := screen.Live(cmd.OutOrStdout(), cfg.JSON)
	// Ctrl-C is how a live view ends, so it is no failure.
	_ = daemon.View(cmd.Context(), cfg, func(s snapshot.Snapshot) bool {
		err = update(s)
		return err == nil
	})
	if err != nil {
		return fmt.Errorf("write the result: %w", err)
	}
	return nil
}
