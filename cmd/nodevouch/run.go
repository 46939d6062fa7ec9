package main

import (
	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/daemon"
)

func runCommand() *cobra.Command {
	return configured(&cobra.Command{
		Use:   "run",
		Short: "Approve the CSRs that match a host, and write the hosts' addresses",
		Long: `Approve the kubelet CSRs that match a running host, and write the hosts'
addresses into their Machines and BareMetalHosts. Any other CSR is left pending,
with its reason in the log and in an Event. Nothing is ever denied.

libvirt, the kubeconfig and the cluster may all appear later.

Each flag is also a key of the config file, and a variable such as
NODEVOUCH_DRY_RUN. A flag beats a variable, which beats the file.`,
		Example: "  nodevouch run --kubeconfig auth/kubeconfig\n  nodevouch run --once --dry-run",
	}, true, run)
}

func run(cmd *cobra.Command, cfg config.Config, log *logrus.Logger) error {
	d := daemon.New(cfg, log)
	if cfg.DryRun {
		log.Info("dry run: nothing is written")
	}
	if !cfg.Once {
		d.Run(cmd.Context())
		return nil
	}
	snapshot, err := d.Once(cmd.Context())
	if err != nil {
		return err
	}
	return show(cmd, cfg, snapshot, snapshot.WriteCSRs, snapshot.WriteJSON)
}
