package main

import (
	"context"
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
	var watch, all, check bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show how far each node has come, and what holds it up",
		Long: `Show how far each machine has come on its way to being a node, and each pending
certificate request (CSR) with its reason and its fix. What needs attention comes
first. It changes nothing and needs no running daemon. Give it the flags that run
has, and it comes to the same verdicts.

With --clusters it has a line for each cluster, and --cluster NAME shows one. If no
kubeconfig is named or found, it shows the clusters of the installed services.`,
		Example: `  nodevouch status
  nodevouch status --cluster mylab
  nodevouch status --watch
  nodevouch status --check && echo all is well
  nodevouch status -o json >snapshot.json`,
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "keep the view up to date until Ctrl-C")
	cmd.Flags().BoolVar(&all, "all", false, "list every machine and CSR, however many there are")
	cmd.Flags().BoolVar(&check, "check", false, "exit 1 while a node or CSR is held up, or there is a problem")
	return withRunFlags(cmd, func(cmd *cobra.Command, cfg config.Config, log *logrus.Logger) error {
		services := impliedServices(cmd, cfg)
		switch {
		case watch && check:
			return usageError{errors.New("--check looks once, so it cannot go with --watch; try nodevouch wait")}
		case cfg.HasManyClusters() || len(services) > 0:
			return showOverview(cmd, cfg, services, overviewOptions{watch, all, check})
		case watch:
			return watchStatus(cmd, cfg, log, all)
		}
		s, err := takeSnapshot(cmd, cfg, log, (*daemon.Daemon).ShowWithProofs)
		if err != nil {
			return err
		}
		ok := len(s.Problems) == 0 && (!check || s.InOrder())
		return show(cmd, cfg.JSON, s, screen.Status(s, all, styleOf(cmd)), ok)
	})
}

type showFunc func(*daemon.Daemon, context.Context, func(snapshot.Snapshot) bool) error

func takeSnapshot(
	cmd *cobra.Command, cfg config.Config, log *logrus.Logger, passes showFunc,
) (snapshot.Snapshot, error) {
	d := openDaemon(cfg, log)
	defer d.close()
	var taken snapshot.Snapshot
	err := passes(d.Daemon, cmd.Context(), func(s snapshot.Snapshot) bool {
		taken = s
		return false
	})
	if err != nil {
		return taken, errInterrupted
	}
	return taken, nil
}

func watchStatus(cmd *cobra.Command, cfg config.Config, log *logrus.Logger, all bool) (err error) {
	d := openDaemon(cfg, log)
	defer d.close()
	update := screen.Live(cmd.OutOrStdout(), cfg.JSON, all)
	// Ctrl-C is how a live view ends, so it is no failure.
	_ = d.ShowWithProofs(cmd.Context(), func(s snapshot.Snapshot) bool {
		err = update(s)
		return err == nil
	})
	if err != nil {
		return fmt.Errorf("write the result: %w", err)
	}
	return nil
}
