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

// process is one run of the daemon. It ends when its standard input closes, which
// happens even if this process is killed, and says on its output that it has started.
type process struct {
	cmd      *exec.Cmd
	lifeline io.Closer
	started  chan struct{}
	ended    <-chan struct{}
}

func startProcess(args []string, stderr io.Writer) (*process, error) {
	p := &process{cmd: exec.Command("/proc/self/exe", args...), started: make(chan struct{})}
	// In a group of its own, it outlasts a Ctrl-C for as long as the command does.
	p.cmd.Args[0], p.cmd.Stderr, p.cmd.SysProcAttr = os.Args[0], stderr, &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := p.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := p.cmd.StdoutPipe()
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, lifeline.Close())
	}
	go func() {
		if n, _ := out.Read(make([]byte, 1)); n > 0 {
			close(p.started)
		}
	}()
	p.lifeline, p.ended = lifeline, wait(p.cmd)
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
	_, _ = os.Stdout.WriteString("\n")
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
