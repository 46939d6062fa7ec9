package main

import (
	"errors"
	"fmt"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/daemon"
	"github.com/nodevouch/nodevouch/internal/doctor"
	"github.com/nodevouch/nodevouch/internal/screen"
)

func doctorCommand() *cobra.Command {
	cmd := configured(&cobra.Command{
		Use:   "doctor",
		Short: "Check the set-up, and give a fix for each fault",
		Long: `Check libvirt, the files, the hosts, the way to the API server, the credential,
the permissions and the cluster's signer. Give it the flags that you give to run.

It changes nothing and ends within 45 s. It exits 1 on any fault, but not on a warning.`,
		Example: "  nodevouch doctor --kubeconfig auth/kubeconfig\n  nodevouch doctor --config nodevouch.yaml -o json",
	}, true, runDoctor)
	// These are taken, so that run's command line serves here.
	for _, name := range []string{"once", "listen", "audit-log", "report-dir"} {
		cmd.Flags().Lookup(name).Hidden = true
	}
	cmd.Flags().Lookup("dry-run").Usage = "check only the permissions to read"
	return cmd
}

func runDoctor(cmd *cobra.Command, cfg config.Config, _ *logrus.Logger) (err error) {
	facts := daemon.Inspect(cmd.Context(), cfg)
	if cmd.Context().Err() != nil {
		return errors.New("the checks were interrupted")
	}
	result, out := doctor.Diagnose(facts), cmd.OutOrStdout()
	if cfg.JSON {
		err = result.WriteJSON(out)
	} else {
		err = result.Write(out, screen.StyleFor(out))
	}
	switch {
	case err != nil:
		return fmt.Errorf("write the result: %w", err)
	case result.Faults > 0:
		return errLogged
	}
	return nil
}
