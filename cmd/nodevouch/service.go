package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/service"
)

func serviceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "service",
		Short: "Install or remove the systemd service for a cluster",
		// Cobra takes an unknown subcommand as a call for help, unless there is something to run.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(serviceInstallCommand(), serviceUninstallCommand())
	return cmd
}

func serviceInstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install NAME [flags]",
		Short: "Run nodevouch as the service nodevouch@NAME, now and after each boot",
		Long: `Write, enable and start the hardened unit nodevouch@NAME, which runs
'nodevouch run' with these flags as the user who called sudo. Paths are made
absolute, and the kubeconfig's current context is pinned.

Run it again to change the flags. It restarts the service only if they, the
config file or the binary have changed.

sudo drops KUBECONFIG and the other variables, so give them as flags, or use sudo -E.`,
		Example: "  sudo nodevouch service install lab --kubeconfig auth/kubeconfig\n  nodevouch service install lab --kubeconfig auth/kubeconfig --dry-run",
		RunE:    withServiceName(installService),
	}
	config.AddFlags(cmd.Flags(), true)
	cmd.Flags().Lookup("dry-run").Usage = "print what would be written, which needs no root"
	cmd.Flags().Lookup("once").Hidden = true
	cmd.Flags().Lookup("output").Hidden = true
	return cmd
}

func serviceUninstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "uninstall NAME",
		Short:   "Stop the service nodevouch@NAME and remove its files",
		Long:    "Stop the service nodevouch@NAME, and remove its unit and its copy of the binary.\nIts config file, audit log and report are kept.",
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
			return fmt.Errorf("%s takes one name, but also got %q; a switch is turned off as in --approve=false", cmd.Name(), args[1])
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
		return tellOutcome(cmd, "", err)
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

func serviceRequest(cmd *cobra.Command, name service.Name) (r service.Request, err error) {
	r = service.Request{Name: name, Flags: cmd.Flags(), Environ: os.Environ()}
	if r.Account, err = service.Caller(); err != nil {
		return r, err
	}
	if r.Binary, err = os.Executable(); err != nil {
		return r, fmt.Errorf("find this program: %w", err)
	}
	// Unlike $PWD, this has no symbolic links, so .. means what it does to the kernel.
	if r.Dir, err = syscall.Getwd(); err != nil {
		return r, fmt.Errorf("find the working directory: %w", err)
	}
	// sudo has set root's.
	return r, os.Setenv("HOME", r.Account.Home)
}

func uninstallService(cmd *cobra.Command, name service.Name) error {
	if dryRun, _ := cmd.Flags().GetBool("dry-run"); dryRun {
		lines := slices.Insert(name.Files(), 0, "Would stop and disable nodevouch@"+string(name)+".service")
		return tellOutcome(cmd, strings.Join(lines, "\nWould remove ")+"\n", nil)
	}
	outcome, err := service.Uninstall(cmd.Context(), name)
	return tellOutcome(cmd, outcome, err)
}

// tellOutcome prints the result of a command that has no log.
func tellOutcome(cmd *cobra.Command, outcome string, err error) error {
	if err == nil {
		_, err = fmt.Fprint(cmd.OutOrStdout(), outcome)
	}
	if err != nil {
		// It may quote the journal, to which a credential plugin writes too.
		lines := strings.Split(err.Error(), "\n")
		for i := range lines {
			lines[i] = inventory.Printable(lines[i])
		}
		cmd.PrintErrln("nodevouch:", strings.Join(lines, "\n"))
		return failure{err}
	}
	return nil
}
