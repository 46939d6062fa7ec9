package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/daemon"
	"github.com/nodevouch/nodevouch/internal/screen"
	"github.com/nodevouch/nodevouch/internal/sidecar"
	"github.com/nodevouch/nodevouch/internal/userfile"
	"github.com/nodevouch/nodevouch/systemd"
)

const (
	// besideFlag marks the daemon's own process under `run -- COMMAND`.
	besideFlag = "beside-command"
	// stopTimeout ends a daemon that is blocked in the kernel, as on a dead mount.
	stopTimeout = 1900 * time.Millisecond
)

func runCommand() *cobra.Command {
	cmd := configured(&cobra.Command{
		Use:   "run [flags] [-- COMMAND...]",
		Short: "Approve the CSRs that match a host, and write the hosts' addresses",
		Long: `Approve the kubelet CSRs that match a running host, and write the hosts'
addresses into their Machines and BareMetalHosts. Any other CSR is left pending,
with its reason in the log and in an Event. Nothing is ever denied.

libvirt, the kubeconfig and the cluster may all appear later.

With a command, nodevouch runs for as long as that does, passes on its input,
output and signals, and exits with its status.

An edited config file is taken up within seconds, and at once on SIGHUP.

Each flag is also a key of the config file, and a variable such as
NODEVOUCH_DRY_RUN. A flag beats a variable, which beats the file.`,
		Example: `  nodevouch run --kubeconfig auth/kubeconfig
  nodevouch run --once --dry-run --service lab
  nodevouch run --kubeconfig auth/kubeconfig --report-dir report -- openshift-install create cluster`,
		Args: commandArguments,
	}, true, run)
	cmd.Flags().Bool(besideFlag, false, "")
	hide(cmd, besideFlag)

	alone := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, command []string) error {
		switch {
		case cmd.Flags().Changed(besideFlag) && userfile.IsPipe(inputOf(cmd).File()):
			// A daemon that is started again would find it empty, and run on the defaults.
			return errors.New("along with a command, --config must be a regular file")
		case len(command) == 0:
			return alone(cmd, nil)
		}
		own := slices.Concat(os.Args[1:len(os.Args)-len(command)-1], []string{"--" + besideFlag})
		return exitStatus(sidecar.Run(own, command, cmd.ErrOrStderr()))
	}
	return cmd
}

func commandArguments(cmd *cobra.Command, args []string) error {
	switch dash := cmd.ArgsLenAtDash(); {
	case dash == 0 && len(args) == 0:
		return errors.New("there is no command after --")
	case dash != 0 && len(args) > 0:
		return errors.Join(noArguments(cmd, args), errors.New("a command to run goes after --"))
	}
	return nil
}

func run(cmd *cobra.Command, cfg config.Config, log *logrus.Logger) error {
	ctx := cmd.Context()
	beside := cmd.Flags().Changed(besideFlag)
	switch {
	case beside && cfg.Once:
		return usageError{errors.New("--once cannot be given along with a command")}
	case beside && slices.ContainsFunc(kubeconfigsOf(cfg), userfile.IsPipe):
		return usageError{errors.New("along with a command, a kubeconfig must be a regular file, and not a pipe")}
	case cmd.Flags().Changed(serviceFlag) && !cfg.Once:
		return usageError{errors.New("run takes --service only along with --once, since the service itself runs on")}
	case cfg.Once:
		cfg = besideADaemon(cmd, cfg, log)
	}
	d := daemon.New(cfg, log)
	if err := d.OpenOutputs(); err != nil {
		return err
	}
	if cfg.DryRun {
		log.Info("dry run: nothing is written to the cluster")
	}
	if cfg.Once {
		s, err := d.Once(ctx)
		if err != nil {
			return err
		}
		return show(cmd, cfg.JSON, s, screen.CSRs(s), len(s.Problems) == 0)
	}
	defer holdReport(cfg.ReportDir)()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	hangups := notifyHangups(ctx, stop)
	go inputOf(cmd).Follow(ctx, cfg, hangups, log, func(next config.Config) {
		log.SetLevel(next.LogLevel)
		d.Reload(next)
	})
	if beside {
		ctx = sidecar.Attach(ctx)
	}
	serve(ctx, d)
	return nil
}

func kubeconfigsOf(cfg config.Config) []string {
	return append(cluster.KubeconfigPaths(cfg.Kubeconfig), cfg.MachinesKubeconfig)
}

// notifyHangups delivers each SIGHUP that asks for a reload. One that comes from
// closing the terminal stops the daemon, as it does any other program.
func notifyHangups(ctx context.Context, stop func()) <-chan struct{} {
	endsWithTerminal := hasTerminal() && !signal.Ignored(syscall.SIGHUP)
	signals, reloads := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(signals, syscall.SIGHUP)
	go func() {
		for range signals {
			if endsWithTerminal && !hasTerminal() {
				stop()
			}
			select {
			case reloads <- struct{}{}:
			case <-ctx.Done():
			}
		}
	}()
	return reloads
}

func hasTerminal() bool {
	terminal, err := os.Open("/dev/tty")
	return err == nil && terminal.Close() == nil
}

func serve(ctx context.Context, d *daemon.Daemon) {
	if os.Getenv("GOGC") == "" {
		// A large lab's heap is mostly its inventory, and little is gained by room for as much again.
		debug.SetGCPercent(75)
	}
	var running sync.WaitGroup
	if notifier := systemd.NewNotifier(); notifier != nil {
		d.OnHeadline = notifier.SetStatus
		notifier.SetStatus("taking the first look")
		running.Go(func() { notifier.Run(ctx, d.Stuck) })
	}
	running.Go(func() { d.Run(ctx) })
	<-ctx.Done()
	defer time.AfterFunc(stopTimeout, func() { os.Exit(0) }).Stop()
	running.Wait()
}
