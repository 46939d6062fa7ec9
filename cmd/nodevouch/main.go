// Command nodevouch approves the kubelet CSRs of a lab's own machines,
// and writes their addresses into Machines and BareMetalHosts.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/hypervisor/libvirt"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/screen"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

// errLogged is a failure whose cause has been told already.
const errLogged = exitStatus(exitFailed)

// usageError is bad usage that shows only once the settings are read.
type usageError struct{ error }

// exitStatus ends the program with that status, and says nothing more.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

func main() {
	libvirt.ExitIfAskpass()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := execute(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "nodevouch",
		Short:         "Approve the kubelet CSRs of a lab's own machines",
		Version:       thisBuild().String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(runCommand(), hostsCommand(), ipCommand(), statusCommand(), explainCommand(), waitCommand(),
		verifyCommand(), approveCommand(), doctorCommand(), rbacCommand(), serviceCommand(), versionCommand())
	addCompletions(root)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
	})
	return root
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := newRoot()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	// cobra would answer an unknown shell with its help, which is then saved as the script.
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}

	var status exitStatus
	err := root.ExecuteContext(ctx)
	if err == nil || errors.As(err, &status) {
		return int(status)
	}
	printError(stderr, err)
	return exitUsage
}

// printError escapes each line, since an error may quote a file or the journal.
func printError(w io.Writer, err error) {
	for line := range strings.Lines("nodevouch: " + err.Error()) {
		line = strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "  ")
		_, _ = fmt.Fprintln(w, inventory.Printable(line))
	}
}

// failed ends a command that has no log. A nil error stays nil.
func failed(cmd *cobra.Command, err error) error {
	if err == nil {
		return nil
	}
	printError(cmd.ErrOrStderr(), err)
	return errLogged
}

func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes no arguments, but got %q; %s", cmd.Name(), args[0], extraArgumentHint(cmd))
	}
	return nil
}

// extraArgumentHint names the likely cause of an argument too many.
func extraArgumentHint(cmd *cobra.Command) string {
	if cmd.Flags().Changed("clusters") {
		return "put the pattern of --clusters in quotes, so that the shell leaves it alone"
	}
	return "a switch is turned off as in --approve=false"
}

type workFunc func(*cobra.Command, config.Config, *logrus.Logger) error

// configured gives a command its settings and its log.
func configured(cmd *cobra.Command, withCluster bool, work workFunc) *cobra.Command {
	config.AddFlags(cmd.Flags(), withCluster)
	cmd.Flags().String(serviceFlag, "", "take the settings of the installed service with this `NAME`")
	if cmd.Args == nil {
		cmd.Args = noArguments
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := loadSettings(cmd, withCluster)
		if err != nil {
			return err
		}
		if cfg.Export != "" && cmd.Name() != "hosts" {
			return fmt.Errorf("only `nodevouch hosts` has the output %s; here it is table or json", cfg.Export)
		}
		log := newLogger(cfg, cmd.ErrOrStderr())
		for _, warning := range cfg.Warnings {
			log.Warn(warning)
		}
		err = work(cmd, cfg, log)
		if err == nil || errors.Is(err, errLogged) || errors.As(err, &usageError{}) {
			return err
		}
		log.Error(err)
		return errLogged
	}
	return cmd
}

// withRunFlags is configured for the other commands that read a cluster. It takes run's flags, so
// that one line serves both, but hides those about what run writes.
func withRunFlags(cmd *cobra.Command, work workFunc) *cobra.Command {
	configured(cmd, true, work)
	hide(cmd, "approve", "once", "dry-run", "listen", "audit-log", "report-dir")
	return cmd
}

func hide(cmd *cobra.Command, flags ...string) {
	for _, name := range flags {
		cmd.Flags().Lookup(name).Hidden = true
	}
}

// show prints a result in the chosen form. Unless all is ok, the command then fails.
func show[T any](cmd *cobra.Command, asJSON bool, value T, text string, ok bool) error {
	var err error
	if asJSON {
		err = snapshot.WriteJSON(cmd.OutOrStdout(), value)
	} else {
		_, err = io.WriteString(cmd.OutOrStdout(), text)
	}
	switch {
	case err != nil:
		return fmt.Errorf("write the result: %w", err)
	case !ok:
		return errLogged
	}
	return nil
}

func styleOf(cmd *cobra.Command) screen.Style { return screen.StyleFor(cmd.OutOrStdout()) }
