package sidecar

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

const (
	// stopTimeout is above the time in which the daemon ends by itself.
	stopTimeout = 8 * time.Second
	// A daemon that ends is started again after a pause that doubles.
	firstPause, longestPause = time.Second, time.Minute
)

// process is one run of the daemon. Its standard input is a socket, on which it says
// that it has started. It ends when that closes, which happens even if this process is killed.
type process struct {
	cmd            *exec.Cmd
	started, ended chan struct{}
}

// startProcess starts a daemon that lasts until ctx ends.
func startProcess(ctx context.Context, args []string, stderr io.Writer) (*process, error) {
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC|syscall.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(ends[0]), "socket"), os.NewFile(uintptr(ends[1]), "socket")
	defer func() { _ = theirs.Close() }()
	cmd := exec.CommandContext(ctx, "/proc/self/exe", args...)
	cmd.Args[0], cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Args[0], theirs, os.Stdout, stderr
	cmd.Cancel, cmd.WaitDelay = ours.Close, stopTimeout
	// In a group of its own, it outlasts a Ctrl-C for as long as the command does.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	p := &process{cmd, make(chan struct{}), wait(cmd)}
	go func() {
		if n, _ := ours.Read(make([]byte, 1)); n > 0 {
			close(p.started)
		}
		<-p.ended
		_ = ours.Close()
	}()
	return p, nil
}

// Attach is the daemon's side. It says that the daemon has started, and returns
// a context that ends with the command.
func Attach(ctx context.Context) context.Context {
	// Approvals go on when nobody reads the log, and from the terminal's background.
	signal.Ignore(syscall.SIGPIPE, syscall.SIGTTOU)
	ctx, cancel := context.WithCancel(ctx)
	_, _ = os.Stdin.WriteString("\n")
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		cancel()
	}()
	return ctx
}

// restartUntilDone starts the daemon again whenever it ends, until ctx does.
func restartUntilDone(ctx context.Context, p *process, args []string, stderr io.Writer) {
	var err error
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		if err == nil {
			began := time.Now()
			<-p.ended
			err = errors.New(p.cmd.ProcessState.String())
			if time.Since(began) > longestPause {
				pause = firstPause
			}
		}
		if ctx.Err() != nil {
			return
		}
		const format = "nodevouch: its daemon has ended (%v), and starts again in %s; the command goes on\n"
		_, _ = fmt.Fprintf(stderr, format, err, pause)
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
		p, err = startProcess(ctx, args, stderr)
	}
}
