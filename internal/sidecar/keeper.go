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
	stopTimeout = 5 * time.Second
	// A daemon that ends is started again after a pause that doubles.
	firstPause, longestPause = time.Second, time.Minute
)

// process is one run of the daemon. Its standard input is a socket, on which it says
// that it has started. It ends when that closes, which happens even if this process is killed.
type process struct {
	cmd      *exec.Cmd
	lifeline io.Closer
	started  chan struct{}
	ended    <-chan struct{}
}

func startProcess(args []string, stderr io.Writer) (*process, error) {
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC|syscall.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(ends[0]), "lifeline"), os.NewFile(uintptr(ends[1]), "lifeline")
	defer func() { _ = theirs.Close() }()
	p := &process{cmd: exec.Command("/proc/self/exe", args...), lifeline: ours, started: make(chan struct{})}
	p.cmd.Args[0], p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = os.Args[0], theirs, os.Stdout, stderr
	// In a group of its own, it outlasts a Ctrl-C for as long as the command does.
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := p.cmd.Start(); err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	go func() {
		if n, _ := ours.Read(make([]byte, 1)); n > 0 {
			close(p.started)
		}
	}()
	p.ended = wait(p.cmd)
	return p, nil
}

func (p *process) stop() {
	_ = p.lifeline.Close()
	select {
	case <-p.ended:
	case <-time.After(stopTimeout):
		_ = p.cmd.Process.Kill()
		<-p.ended
	}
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

// keeper keeps a daemon running.
type keeper struct {
	stopping, stopped chan struct{}
}

// startKeeper returns nil and an exit status if the daemon does not start.
func startKeeper(args []string, signals <-chan os.Signal, stderr io.Writer) (*keeper, int) {
	p, err := startProcess(args, stderr)
	if err != nil {
		_, _ = fmt.Fprintln(stderr, "nodevouch: cannot start its daemon:", err)
		return nil, 1
	}
	select {
	case <-p.ended:
		return nil, max(statusOf(p.cmd.ProcessState), 1)
	case sig := <-signals:
		p.stop()
		number, _ := sig.(syscall.Signal)
		return nil, killedBy(number)
	case <-p.started:
	}
	k := &keeper{make(chan struct{}), make(chan struct{})}
	go k.keep(p, args, stderr)
	return k, 0
}

func (k *keeper) keep(p *process, args []string, stderr io.Writer) {
	defer close(k.stopped)
	var err error
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		if began := time.Now(); err == nil {
			select {
			case <-k.stopping:
				p.stop()
				return
			case <-p.ended:
				_ = p.lifeline.Close()
			}
			if err = errors.New(p.cmd.ProcessState.String()); time.Since(began) > longestPause {
				pause = firstPause
			}
		}
		_, _ = fmt.Fprintf(stderr, "nodevouch: its daemon has ended (%v), and starts again in %s; the command goes on\n", err, pause)
		select {
		case <-k.stopping:
			return
		case <-time.After(pause):
		}
		p, err = startProcess(args, stderr)
	}
}

func (k *keeper) stop() {
	close(k.stopping)
	<-k.stopped
}
