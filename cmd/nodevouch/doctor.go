package main

import (
	"errors"
	"time"

	"github.com/samber/lo"
	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/daemon"
	"github.com/nodevouch/nodevouch/internal/doctor"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// guestsTimeout is how long doctor waits for what status would show.
const guestsTimeout = 20 * time.Second

func doctorCommand() *cobra.Command {
	cmd := configured(&cobra.Command{
		Use:   "doctor",
		Short: "Check the set-up, and give a fix for each fault",
		Long: `Check libvirt, the files, the hosts, the guests that have not joined, the way to
the API server, the credential, the permissions and the cluster's signer. Give it
the flags that you give to run, or --service NAME.

It changes nothing and ends within 45 s. It exits 1 on any fault, but not on a warning.`,
		Example: `  nodevouch doctor --kubeconfig auth/kubeconfig
  nodevouch doctor --service lab -o json`,
	}, true, runDoctor)
	// These are taken, so that run's command line serves here.
	hide(cmd, "once", "listen", "audit-log", "report-dir")
	cmd.Flags().Lookup("dry-run").Usage = "check only the permissions to read"
	return cmd
}

func runDoctor(cmd *cobra.Command, cfg config.Config, log *logrus.Logger) error {
	if cfg.HasManyClusters() {
		return runDoctorForClusters(cmd, cfg)
	}
	guests := lo.Async(func() snapshot.Snapshot {
		s, _ := snapshotWithin(cmd.Context(), guestsTimeout, cfg, log, (*daemon.Daemon).Show)
		return s
	})
	d := openDaemon(cfg, log)
	defer d.close()
	facts := doctor.Gather(cmd.Context(), cfg, d)
	facts.Guests = <-guests
	if cmd.Context().Err() != nil {
		return errors.New("the checks were interrupted")
	}
	result := doctor.Diagnose(facts)
	return show(cmd, cfg.JSON, result, result.Text(styleOf(cmd)), result.Faults == 0)
}
