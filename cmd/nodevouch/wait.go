package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/screen"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

const (
	never = 100 * 365 * 24 * time.Hour
	// lastPassGrace is how long a pass that is under way may outlast the timeout.
	lastPassGrace = 1200 * time.Millisecond
)

func waitCommand() *cobra.Command {
	var goal snapshot.Goal
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "wait (--nodes N | --node NAME...)",
		Short: "Wait until nodes have joined, or say where each is stuck",
		Long: `Wait until each node is Ready, has a live heartbeat, and has its serving
certificate if it asks for one. On a timeout or a signal, say where each missing
node is stuck, and exit 1. It approves nothing itself: that is for run.`,
		Example: `  nodevouch wait --nodes 5 --timeout 90m
  nodevouch wait --node worker-0 --node worker-1 --proven`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) > 0:
				return fmt.Errorf("wait takes no arguments; for a node, give --node %s", inventory.ShellWord(args[0]))
			case goal.Nodes < 0 || goal.Nodes == 0 && (len(goal.Names) == 0 || cmd.Flags().Changed("nodes")):
				return errors.New("say what to wait for: --nodes N, with N from 1 up, or --node NAME")
			case slices.Contains(goal.Names, ""):
				return errors.New("--node: the value is empty")
			case timeout < 0:
				return errors.New("--timeout cannot be negative")
			}
			return nil
		},
	}
	cmd.Flags().IntVar(&goal.Nodes, "nodes", 0, "wait for `N` nodes, the control plane's included")
	cmd.Flags().StringSliceVar(&goal.Names, "node", nil, "wait for the node or domain with this `NAME` (repeatable)")
	cmd.Flags().BoolVar(&goal.Proven, "proven", false, "count a node only once it is proven, as by verify")
	cmd.Flags().DurationVar(&timeout, "timeout", 0,
		"give up after this `DURATION`, such as 90m; 0 looks once (default: never)")
	return withRunFlags(cmd, func(cmd *cobra.Command, cfg config.Config, log *logrus.Logger) error {
		if !cmd.Flags().Changed("timeout") {
			timeout = never
		}
		if goal.Proven && !cfg.Probe.Probe {
			return usageError{errors.New("--proven needs a handshake with each kubelet, which --probe=false forbids")}
		}
		return wait(cmd, cfg, log, goal, timeout)
	})
}

func wait(cmd *cobra.Command, cfg config.Config, log *logrus.Logger, goal snapshot.Goal, timeout time.Duration) error {
	var last, counted snapshot.Snapshot
	var printed map[string]bool
	started := time.Now()
	ctx := cmd.Context()
	if timeout > 0 && timeout < never {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout+lastPassGrace)
		defer cancel()
	}
	d := openDaemon(cfg, log)
	defer d.close()
	passes := lo.Ternary(goal.Proven, d.ShowWithProofs, d.Show)
	_ = passes(ctx, func(s snapshot.Snapshot) bool {
		last, counted = s, s
		if goal.Proven {
			counted = s.OnlyProven()
		}
		keys := map[string]bool{}
		for _, update := range goal.Updates(counted) {
			keys[update.Key] = true
			if !printed[update.Key] {
				stamp := fmt.Sprintf("%8s  ", time.Since(started).Truncate(time.Second))
				cmd.PrintErrln(screen.Wrap(update.Text, stamp, "            "))
			}
		}
		printed = keys
		return !goal.Met(counted) && time.Since(started) < timeout
	})
	interrupted := cmd.Context().Err() != nil
	switch {
	case last.Time.IsZero() && interrupted:
		return errInterrupted
	case last.Time.IsZero():
		last = unanswered(timeout)
		counted = last
	}
	// What else cannot be read does not matter once the nodes have joined.
	return show(cmd, cfg.JSON, last, screen.Outcome(counted, goal, interrupted, styleOf(cmd)), goal.Met(counted))
}

// unanswered is the snapshot of a wait in which no pass has ended.
func unanswered(timeout time.Duration) snapshot.Snapshot {
	now := time.Now()
	return snapshot.Build(snapshot.Input{
		Now:       now,
		Inventory: inventory.Join(nil, inventory.Options{EveryNetwork: true}, inventory.Cluster{}, now),
		Problems: []inventory.Problem{{
			Found: "the API server or libvirt gave no answer within " + timeout.String(),
			Fix:   "`nodevouch doctor` with the same settings says which",
		}},
	})
}
