package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/nodevouch/nodevouch/test/lab"
)

func (s *scene) beside(script string, flags ...string) *exec.Cmd {
	return shared.Command(append(append([]string{"run", "--network", s.net.Name}, flags...), "--", "sh", "-c", script)...)
}

// daemonOf waits for the daemon's process under a `run -- COMMAND`.
func (s *scene) daemonOf(cmd *exec.Cmd) (pid int) {
	s.Helper()
	lab.Eventually(s, "the daemon's process", func() bool {
		procs, _ := filepath.Glob("/proc/[0-9]*")
		for _, proc := range procs {
			if strings.Contains(textOf(proc+"/status"), fmt.Sprintf("\nPPid:\t%d\n", cmd.Process.Pid)) &&
				strings.Contains(textOf(proc+"/cmdline"), "--beside-command") {
				pid, _ = strconv.Atoi(filepath.Base(proc))
			}
		}
		return pid != 0
	})
	return pid
}

func TestACommandKeepsItsInputOutputAndStatus(t *testing.T) {
	s := parallelScene(t)
	dir := t.TempDir()
	cmd := s.beside("cat; echo aside >&2; exit 7", "--report-dir", dir)
	cmd.Stdin = strings.NewReader("typed\n")
	stdout, stderr := s.finish(7, cmd)
	lab.Equal(s, stdout, "typed\n")
	lab.Contains(s, stderr, "aside\n")
	lab.Contains(s, textOf(dir+"/snapshot.json")+textOf(dir+"/summary.txt"), `"version": 1`, "nodevouch at ")
	s.finish(128+int(syscall.SIGKILL), s.beside("kill -KILL $$"))
	s.command(127, "run", "--", "no-such-program")
	s.command(126, "run", "--", lab.WriteFile(s, dir+"/plain", ""))

	for flags, status := range map[string]int{"--audit-log " + dir: 1, "--once": 2, "--config /dev/stdin": 2} {
		stdout, _ = s.finish(status, s.beside("echo started", strings.Fields(flags)...))
		lab.Equal(s, stdout, "")
	}
}

func TestAProblemInTheDaemonNeverKillsTheCommand(t *testing.T) {
	s := parallelScene(t)
	_, name := s.reserved("worker", 2)
	dir := t.TempDir()
	cmd := s.beside(`trap 'echo got USR1' USR1; trap 'exit 3' TERM; echo started; while :; do sleep 0.1; done`,
		"--report-dir", dir)
	out := &lab.Output{}
	log, logEnd, _ := os.Pipe()
	if cmd.Stdout, cmd.Stderr = out, logEnd; cmd.Start() != nil {
		t.Fatal("cannot start")
	}
	t.Cleanup(func() { _ = cmd.Process.Signal(syscall.SIGTERM) })
	out.Shows(s, "started")

	// Nobody reads the log any more, and the OOM killer picks the daemon.
	_, _ = log.Close(), logEnd.Close()
	_ = syscall.Kill(s.daemonOf(cmd), syscall.SIGKILL)
	csr := shared.File(s, lab.Client(name))
	lab.Equal(s, s.entries(dir+"/audit.jsonl", csr.Name, 2)[1].Event, "approved")

	_ = cmd.Process.Signal(syscall.SIGUSR1)
	out.Shows(s, "got USR1")
	daemon := s.daemonOf(cmd)
	_ = cmd.Process.Signal(syscall.SIGTERM)
	s.exits(cmd, 3, out)
	lab.Equal(s, textOf(fmt.Sprint("/proc/", daemon, "/cmdline")), "")
	lab.Contains(s, textOf(dir+"/summary.txt"), "Timeline of "+name)
}

func TestCtrlCReachesTheCommandOnceAndTheDaemonLast(t *testing.T) {
	s := parallelScene(t)
	_, name := s.reserved("worker", 2)
	cmd := s.beside(
		`n=0; trap 'n=$((n+1)); echo cleaning up' INT; echo started; until read -r line; do :; done; exit $((10+n))`)
	keyboard, screen := lab.StartInTerminal(s, cmd)
	screen.Shows(s, "started")
	_, _ = io.WriteString(keyboard, "\x03")
	screen.Shows(s, "cleaning up")
	csr := shared.File(s, lab.Client(name))
	lab.Eventually(s, "an approval during the clean-up", func() bool {
		return csr.Approval(s).Reason == "NodeVouchApproved"
	})
	_, _ = io.WriteString(keyboard, "done\n")
	s.exits(cmd, 11, screen)
}
