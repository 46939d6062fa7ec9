package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Server is a process that can be stopped and started again.
type Server struct {
	log    string
	args   []string
	ready  func() bool
	cmd    *exec.Cmd
	exited chan struct{}
}

func launch(t T, ready func() bool, args ...string) *Server {
	t.Helper()
	s := &Server{log: filepath.Join(dir, "log-"+NewUUID()), args: args, ready: ready}
	s.launch(t)
	return s
}

func (s *Server) launch(t T) {
	t.Helper()
	log, err := os.OpenFile(s.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	check(t, err)
	cmd, exited := exec.Command(s.args[0], s.args[1:]...), make(chan struct{})
	cmd.Stdout, cmd.Stderr = log, log
	check(t, cmd.Start())
	check(t, log.Close())
	s.cmd, s.exited = cmd, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
}

func (s *Server) running() bool {
	select {
	case <-s.exited:
		return false
	default:
		return true
	}
}

func (s *Server) await(t T) {
	t.Helper()
	if !poll(func() bool { return !s.running() || s.ready() }) || !s.running() {
		t.Fatalf("%s did not come up:\n%s", strings.Join(s.args, " "), tail(s.log))
	}
}

// serve runs a server until the test ends.
func serve(t T, ready func(*Server) bool, args ...string) *Server {
	t.Helper()
	s := launch(t, nil, args...)
	s.ready = func() bool { return ready(s) }
	t.Cleanup(s.stop)
	s.await(t)
	return s
}

// logs makes a server count as ready once it has printed text.
func logs(text string) func(*Server) bool {
	return func(s *Server) bool {
		log, _ := os.ReadFile(s.log)
		return strings.Contains(string(log), text)
	}
}

func (s *Server) stop() {
	_ = s.cmd.Process.Kill()
	<-s.exited
}

// Kill ends the server until Start is called, or the test ends.
func (s *Server) Kill(t T) {
	t.Helper()
	s.stop()
	t.Cleanup(func() { s.Start(t) })
}

// Freeze makes the server hang until Start is called, or the test ends.
func (s *Server) Freeze(t T) {
	t.Helper()
	check(t, freeze(s.cmd.Process))
	t.Cleanup(func() { s.Start(t) })
}

// freeze returns once every thread has stopped. On a busy machine, some go on
// answering for a while after the signal.
func freeze(p *os.Process) error {
	if err := p.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	runs := func(stat string) bool {
		content, err := os.ReadFile(stat)
		return err == nil && !strings.Contains(string(content), ") T ") && !strings.Contains(string(content), ") Z ")
	}
	if !poll(func() bool {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", p.Pid))
		return !slices.ContainsFunc(threads, runs)
	}) {
		return fmt.Errorf("process %d does not stop", p.Pid)
	}
	return nil
}

// Start undoes Kill or Freeze, and waits until the server answers.
func (s *Server) Start(t T) {
	t.Helper()
	if s.running() {
		check(t, s.cmd.Process.Signal(syscall.SIGCONT))
	} else {
		s.launch(t)
	}
	s.await(t)
}
