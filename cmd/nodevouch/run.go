package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/samber/lo"
	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/sidecar"
	"github.com/nodevouch/nodevouch/internal/userfile"
	"github.com/nodevouch/nodevouch/systemd"
)

const (
	// besideFlag marks the daemon's own process under `run -- COMMAND`.
	besideFlag = "beside-command"
	// stopTimeout ends a shutdown that hangs, as on a dead mount. It leaves room for one that is only slow,
	// since a hypervisor is at its busiest during an install.
	stopTimeout     = 5 * time.Second
	lastLineTimeout = 50 * time.Millisecond
)

func runCommand() *cobra.Command {
	cmd := configured(&cobra.Command{
		Use:   "run [flags] [-- COMMAND...]",
		Short: "Approve the CSRs that match a host, and write the hosts' addresses",
		Long: `Approve the kubelet CSRs that match a running host, and write the hosts'
addresses into their Machines and BareMetalHosts. Any other CSR is left pending,
with its reason in the log and in an Event.

A client CSR passes only while the host's own kubelet answers, and no other key
asks for its name. If several keys ask, all are denied once, so that the kubelet
asks again.

libvirt, the kubeconfig and the cluster may all appear later. With --clusters, it
serves every cluster whose kubeconfig matches, as they come and go.

With a command, nodevouch runs for as long as that does, passes on its input,
output and signals, and exits with its status. A nodevouch inside the command
finds the same cluster.

An edited config file is taken up once it has been closed and unchanged for 1 s.
SIGHUP has it read again even if it was not edited, after the same wait.

Each flag is also a key of the config file, and a variable such as
NODEVOUCH_DRY_RUN. A flag beats a variable, which beats the file.`,
		Example: `  nodevouch run --kubeconfig auth/kubeconfig
  nodevouch run --clusters '~/.kcli/clusters/*/auth/kubeconfig'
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
		return exitStatus(sidecar.Run(own, command, clusterVariables(cmd), cmd.ErrOrStderr()))
	}
	return cmd
}

// clusterVariables lead a nodevouch inside the command to the same cluster. KUBECONFIG is left alone, since
// the command may have its own use for it. Settings that cannot be read are for the daemon to report.
func clusterVariables(cmd *cobra.Command) []string {
	in := inputOf(cmd)
	if userfile.IsPipe(in.File()) {
		return nil
	}
	cfg, err := userfile.Await(cmd.Context(), in.Load)
	if err != nil {
		return nil
	}
	return cfg.ClusterVariables()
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
	beside := cmd.Flags().Changed(besideFlag)
	switch {
	case beside && cfg.Once:
		return usageError{errors.New("--once cannot be given along with a command")}
	case beside && slices.ContainsFunc(kubeconfigsOf(cfg), userfile.IsPipe):
		return usageError{errors.New("along with a command, a kubeconfig must be a regular file, and not a pipe")}
	case cmd.Flags().Changed(serviceFlag) && !cfg.Once:
		return usageError{errors.New("run takes --service only along with --once, since the service itself runs on")}
	case cfg.Once && cfg.HasManyClusters():
		return runOnceForClusters(cmd, cfg, log)
	case cfg.Once:
		return runOnce(cmd, cfg, log)
	}

	s, err := openServer(cfg, log)
	if err != nil {
		return err
	}
	defer holdReport(cfg.ReportDir)()
	logDryRun(cfg, log)

	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	hangups := notifyHangups(ctx, stop)
	go inputOf(cmd).Follow(ctx, cfg, hangups, log, func(next config.Config) {
		log.SetLevel(next.LogLevel)
		s.Reload(next)
	})
	if beside {
		ctx = sidecar.Attach(ctx)
	}
	return runUntilStopped(ctx, log, func() { s.serve(ctx) })
}

// server serves one cluster, or several.
type server interface {
	// serve returns when ctx has ended, and all is closed.
	serve(ctx context.Context)
	Reload(cfg config.Config)
}

func openServer(cfg config.Config, log *logrus.Logger) (server, error) {
	if cfg.HasManyClusters() {
		return openClustersServer(cfg, log)
	}
	d := openDaemon(cfg, log)
	if err := d.openOutputs(outputsOf(cfg)); err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

func logDryRun(cfg config.Config, log *logrus.Logger) {
	if cfg.DryRun {
		log.Info("dry run: nothing is written to the cluster")
	}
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

// serve runs the daemon, and keeps systemd informed if that has started it.
func (w *wiredDaemon) serve(ctx context.Context) {
	defer w.close()
	var running sync.WaitGroup
	defer running.Wait()
	if notifier := systemd.NewNotifier(); notifier != nil {
		w.OnHeadline = notifier.SetStatus
		notifier.SetStatus("taking the first look")
		running.Go(func() { notifier.Run(ctx, w.Stuck) })
	}
	w.Run(ctx)
}

// runUntilStopped waits for work, but only until stopTimeout after ctx has ended. The program then fails.
func runUntilStopped(ctx context.Context, log *logrus.Logger, work func()) error {
	ended := lo.Async0(work)
	<-ctx.Done()
	select {
	case <-ended:
		return nil
	case <-time.After(stopTimeout):
	}
	// The log may be the very thing that hangs.
	logged := lo.Async0(func() {
		log.Errorf("the shutdown has not ended after %s, so nodevouch exits without it; "+
			"the report and the audit log may lack their last lines", stopTimeout)
	})
	select {
	case <-logged:
	case <-time.After(lastLineTimeout):
	}
	return errLogged
}
