package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/daemon"
	"github.com/nodevouch/nodevouch/internal/rbac"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// rbacSettings are the settings that bear on permissions.
var rbacSettings = []string{
	"approve", "patch-addresses", "dry-run", "machines-kubeconfig", "machines-context", "output", "config",
	serviceFlag,
}

func rbacCommand() *cobra.Command {
	var account, user, side string
	var subject rbac.Subject
	cmd := configured(&cobra.Command{
		Use:   "rbac",
		Short: "Print the least permissions for the jobs that are turned on",
		Long: `Print a service account and its roles, ready for kubectl apply. They allow what
"nodevouch run" does with the same flags, variables or config file, and no more.
This needs no cluster.`,
		Example: `  nodevouch rbac | kubectl apply -f -
  nodevouch rbac --dry-run --service-account ci:observer | kubectl apply -f -
  nodevouch rbac --for management | kubectl --kubeconfig management.kubeconfig apply -f -`,
	}, true, func(cmd *cobra.Command, cfg config.Config, log *logrus.Logger) error {
		if err := printRBAC(cmd.OutOrStdout(), cfg, log, subject, side); err != nil {
			return fmt.Errorf("write the result: %w", err)
		}
		return nil
	})
	flags := cmd.Flags()
	// The rest are taken too, so that run's command line serves here.
	flags.VisitAll(func(f *pflag.Flag) { f.Hidden = !slices.Contains(rbacSettings, f.Name) })
	flags.Lookup("output").Usage = "print in this `FORMAT`: table, which is YAML here, or json"
	flags.Lookup("dry-run").Usage = "allow only reading"
	flags.StringVar(&side, "for", "",
		"where BareMetalHosts live apart from Nodes, the `CLUSTER` to print for: workload or management")
	flags.StringVar(&account, "service-account", rbac.DefaultAccount,
		"make this `NAMESPACE:NAME`, and bind the roles to it")
	flags.StringVar(&user, "user", "", "bind the roles to the user with this `NAME` instead")
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		switch {
		case flags.Changed("for") && side != "workload" && side != "management":
			return fmt.Errorf("--for: %q is not one of workload, management", side)
		case !flags.Changed("user"):
			subject, err = rbac.ParseServiceAccount(account)
			if err != nil {
				return fmt.Errorf("--service-account: %w", err)
			}
		case flags.Changed("service-account"):
			return errors.New("give --user or --service-account, but not both")
		case strings.TrimSpace(user) == "":
			return errors.New("--user: the value is empty")
		case !utf8.ValidString(user):
			// YAML would read its bytes as another name's letters.
			return fmt.Errorf("--user: %q is not UTF-8", user)
		default:
			subject.Name = user
		}
		return nil
	}
	return cmd
}

func printRBAC(w io.Writer, cfg config.Config, log *logrus.Logger, subject rbac.Subject, side string) error {
	if side != "" {
		// Any name puts the Machines into a cluster of their own.
		cfg.MachinesContext = side
	}
	jobs, managementJobs := daemon.Jobs(cfg)
	switch {
	case side == "management":
		jobs = managementJobs
	case side == "" && jobs != managementJobs:
		log.Info("these roles are for the workload cluster; add --for management for the other's")
	}
	manifest := jobs.Manifest(subject)
	if cfg.JSON {
		return snapshot.WriteJSON(w, manifest)
	}
	text, err := manifest.YAML()
	if err != nil {
		return err
	}
	// YAML's quoted strings take the same escapes.
	_, err = w.Write(snapshot.PrintableJSON(text))
	return err
}
