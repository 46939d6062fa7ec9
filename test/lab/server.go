package lab

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// Server is a process that can be stopped and started again.
type Server struct {
	args   []string
	ready  func() bool
	cmd    *exec.Cmd
	exited chan struct{}
}

func (s *Server) logPath() string { return filepath.Join(dir, s.args[0]+".log") }

func launch(t T, ready func() bool, args ...string) *Server {
	t.Helper()
	s := &Server{args: args, ready: ready}
	s.launch(t)
	return s
}

func (s *Server) launch(t T) {
	t.Helper()
	log, err := os.OpenFile(s.logPath(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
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
		t.Fatalf("%s did not come up:\n%s", s.args[0], tail(s.logPath()))
	}
}

// Kill ends the server until Start is called, or the test ends.
func (s *Server) Kill(t T) {
	t.Helper()
	check(t, s.cmd.Process.Kill())
	<-s.exited
	t.Cleanup(func() { s.Start(t) })
}

// Freeze makes the server hang until Start is called, or the test ends.
func (s *Server) Freeze(t T) {
	t.Helper()
	check(t, s.cmd.Process.Signal(syscall.SIGSTOP))
	t.Cleanup(func() { s.Start(t) })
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
