// Package sidecar runs the daemon beside a command. The daemon has a process of
// its own, so that not even a crash or the OOM killer takes the command with it.
package sidecar

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// The statuses that a shell gives to a command that it cannot run.
const (
	notExecutable = 126
	notFound      = 127
)

// passed are the signals that go on to the command, less those that were ignored
// when this program began. Under nohup or &, the command ignores them too.
var ignored, passed = func() (ignored, passed []os.Signal) {
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM} {
		if signal.Ignored(sig) {
			ignored = append(ignored, sig)
		} else {
			passed = append(passed, sig)
		}
	}
	return ignored, passed
}()

// Run starts this program with daemonArgs, and then the command, which also gets the
// variables. It returns the command's exit status, or the daemon's if that does not start.
func Run(daemonArgs, command, variables []string, stderr io.Writer) int {
	signals := make(chan os.Signal, len(passed))
	signal.Notify(signals, passed...)
	// Otherwise a line on a closed standard error would end this process.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if len(ignored) > 0 {
		signal.Ignore(ignored...)
	}

	if _, err := exec.LookPath(command[0]); err != nil {
		return cannotRun(err, stderr)
	}
	var restarting sync.WaitGroup
	defer restarting.Wait()
	ctx, stopDaemon := context.WithCancel(context.Background())
	defer stopDaemon()
	daemon, err := startProcess(ctx, daemonArgs, stderr)
	if err != nil {
		_, _ = fmt.Fprintln(stderr, "nodevouch: cannot start its daemon:", err)
		return 1
	}
	select {
	case <-daemon.ended:
		return max(statusOf(daemon.cmd.ProcessState), 1)
	case sig := <-signals:
		stopDaemon()
		<-daemon.ended
		return killedBy(sig.(syscall.Signal))
	case <-daemon.started:
	}
	restarting.Go(func() { restartUntilDone(ctx, daemon, daemonArgs, stderr) })

	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(os.Environ(), variables...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return cannotRun(err, stderr)
	}
	for ended := wait(cmd); ; {
		select {
		case <-ended:
			return statusOf(cmd.ProcessState)
		case sig := <-signals:
			if !fromKeyboard(sig) {
				_ = cmd.Process.Signal(sig)
			}
		}
	}
}

func cannotRun(err error, stderr io.Writer) int {
	_, _ = fmt.Fprintln(stderr, "nodevouch: cannot run the command:", err)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return notFound
	}
	return notExecutable
}

func wait(cmd *exec.Cmd) chan struct{} {
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(ended)
	}()
	return ended
}

func statusOf(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return killedBy(status.Signal())
	}
	return state.ExitCode()
}

func killedBy(sig syscall.Signal) int { return 128 + int(sig) }

// fromKeyboard reports whether a terminal has sent sig to the command too. Many
// programs take a second Ctrl-C as an order to skip their clean-up.
func fromKeyboard(sig os.Signal) bool {
	if sig != syscall.SIGINT && sig != syscall.SIGQUIT {
		return false
	}
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer func() { _ = terminal.Close() }()
	foreground, err := unix.IoctlGetUint32(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && int(foreground) == syscall.Getpgrp()
}
