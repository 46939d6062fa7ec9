package main

import (
	"fmt"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/service"
)

func serviceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "service",
		Short: "Install, list or remove the systemd services",
		// Cobra takes an unknown subcommand as a call for help, unless there is something to run.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(serviceInstallCommand(), serviceListCommand(), serviceUninstallCommand())
	return cmd
}

func serviceInstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install NAME [flags]",
		Short: "Run nodevouch as the service nodevouch@NAME, now and after each boot",
		Long: `Write, enable and start the hardened unit nodevouch@NAME, which runs
'nodevouch run' with these flags as the user who called sudo. Paths are made
absolute, and the kubeconfig's current context is pinned. With --clusters, the
one service takes every cluster whose kubeconfig matches, now or later.

Run it again to change the flags or the binary. With --config, you can instead
edit that file: the service takes it up within seconds.

sudo drops KUBECONFIG and the other variables, so give them as flags, or use sudo -E.`,
		Example: `  sudo nodevouch service install lab --kubeconfig auth/kubeconfig
  sudo nodevouch service install kcli --clusters '~/.kcli/clusters/*/auth/kubeconfig'
  nodevouch service install lab --kubeconfig auth/kubeconfig --dry-run`,
		RunE: withServiceName(installService),
	}
	config.AddFlags(cmd.Flags(), true)
	cmd.Flags().Lookup("dry-run").Usage = "print what would be written, which needs no root"
	hide(cmd, "once", "output")
	return cmd
}

func serviceUninstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "uninstall NAME",
		Short: "Stop the service nodevouch@NAME and remove its files",
		Long: `Stop the service nodevouch@NAME, and remove its unit and its copy of the binary.
Its config file, audit log and report are kept.`,
		Example: "  sudo nodevouch service uninstall lab",
		RunE:    withServiceName(uninstallService),
	}
	cmd.Flags().Bool("dry-run", false, "print what would be removed, which needs no root")
	return cmd
}

func withServiceName(work func(*cobra.Command, service.Name) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) == 0:
			return fmt.Errorf("give the cluster a name, as in '%s lab'", cmd.CommandPath())
		case len(args) > 1:
			return fmt.Errorf("%s takes one name, but also got %q; %s", cmd.Name(), args[1], extraArgumentHint(cmd))
		}
		name, err := service.ParseName(args[0])
		if err != nil {
			return err
		}
		return work(cmd, name)
	}
}

func installService(cmd *cobra.Command, name service.Name) error {
	request, err := serviceRequest(cmd, name)
	if err != nil {
		return failed(cmd, err)
	}
	plan, err := service.NewPlan(request)
	if err != nil {
		return err
	}
	for _, warning := range plan.Warnings {
		cmd.PrintErrln("nodevouch: warning:", inventory.Printable(warning))
	}
	if plan.DryRun {
		return tellOutcome(cmd, plan.String(), nil)
	}
	outcome, err := plan.Install(cmd.Context())
	return tellOutcome(cmd, outcome, err)
}

func serviceRequest(cmd *cobra.Command, name service.Name) (service.Request, error) {
	account, err := service.Caller()
	if err != nil {
		return service.Request{}, err
	}
	binary, err := os.Executable()
	if err != nil {
		return service.Request{}, fmt.Errorf("find this program: %w", err)
	}
	// Unlike $PWD, this has no symbolic links, so .. means what it does to the kernel.
	dir, err := syscall.Getwd()
	if err != nil {
		return service.Request{}, fmt.Errorf("find the working directory: %w", err)
	}
	// sudo has set root's.
	err = os.Setenv("HOME", account.Home)
	return service.Request{Name: name, Input: inputOf(cmd), Account: account, Binary: binary, Dir: dir}, err
}

func uninstallService(cmd *cobra.Command, name service.Name) error {
	removal, err := service.NewRemoval(cmd.Context(), name)
	if dryRun, _ := cmd.Flags().GetBool("dry-run"); dryRun || err != nil {
		return tellOutcome(cmd, removal.String(), err)
	}
	outcome, err := removal.Uninstall(cmd.Context())
	return tellOutcome(cmd, outcome, err)
}

func serviceListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List this machine's services, with their states and kubeconfigs",
		Long: `List each nodevouch service on this machine, with its state, its kubeconfig and
how its cluster stands. Give a name from here to any command as --service NAME.`,
		Args: cobra.NoArgs,
	}
	return withOutput(cmd, func(asJSON bool) error {
		list := service.List(cmd.Context())
		return show(cmd, asJSON, list, list.String(), true)
	})
}

// withOutput is for a command whose only setting is its format.
func withOutput(cmd *cobra.Command, work func(asJSON bool) error) *cobra.Command {
	format := cmd.Flags().StringP("output", "o", "table", "print the result in this `FORMAT`: table or json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *format != "table" && *format != "json" {
			return fmt.Errorf("--output: %q is not one of table, json", *format)
		}
		return failed(cmd, work(*format == "json"))
	}
	return cmd
}

// tellOutcome prints the result of a command that has no log.
func tellOutcome(cmd *cobra.Command, outcome string, err error) error {
	if err == nil {
		_, err = fmt.Fprint(cmd.OutOrStdout(), outcome)
	}
	return failed(cmd, err)
}
