package lab

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Line is a line of nodevouch's log.
type Line struct {
	Time                            time.Time
	Level, Msg                      string
	CSR, Node, Kind, Reason, Object string
	// Host is the one that a line calls stuck.
	Host string
}

// Nodevouch is a running `nodevouch run`.
type Nodevouch struct {
	cmd    *exec.Cmd
	exited chan struct{}
	mu     sync.Mutex
	lines  []Line
	killed atomic.Bool
}

// WithoutKubelets is in the environment of all the lab's commands, since most tests file client CSRs
// for domains that boot nothing. [AsShipped] takes it out.
const WithoutKubelets = "NODEVOUCH_REQUIRE_KUBELET=false"

// AsShipped makes a command require a kubelet behind each client CSR, as a user's does.
func AsShipped(cmd *exec.Cmd) *exec.Cmd {
	cmd.Env = slices.DeleteFunc(cmd.Env, func(entry string) bool { return entry == WithoutKubelets })
	return cmd
}

// Command returns a nodevouch command that has not been started.
func (l *Lab) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(os.Getenv(binaryVar), args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+l.Kubeconfig, "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	return cmd
}

// Unprivileged makes a command run as the user nobody.
func Unprivileged(t T, cmd *exec.Cmd) {
	t.Helper()
	reachable := filepath.Join(dir, "nodevouch-"+NewUUID())
	run(t, "install", cmd.Path, reachable)
	t.Cleanup(func() { _ = os.Remove(reachable) })
	cmd.Path, cmd.Dir = reachable, dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
}

// Run starts the daemon. When the test ends, it must exit 0 on SIGTERM.
// onLine may be nil.
func (l *Lab) Run(t T, onLine func(Line), flags ...string) *Nodevouch {
	t.Helper()
	return startDaemon(t, l.runCommand(flags), onLine)
}

// RunAsShipped is Run with [AsShipped].
func (l *Lab) RunAsShipped(t T, onLine func(Line), flags ...string) *Nodevouch {
	t.Helper()
	return startDaemon(t, AsShipped(l.runCommand(flags)), onLine)
}

// RunWithHostsFile starts the daemon with an /etc/hosts of its own.
func (l *Lab) RunWithHostsFile(t T, hosts string, flags ...string) *Nodevouch {
	t.Helper()
	path := WriteFile(t, filepath.Join(dir, "hosts-"+NewUUID()), hosts)
	inner := l.runCommand(flags)
	args := []string{"--mount", "sh", "-ec", `mount --bind "$0" /etc/hosts; exec "$@"`, path}
	cmd := exec.Command("unshare", append(args, inner.Args...)...)
	cmd.Env = inner.Env
	return startDaemon(t, cmd, nil)
}

func (l *Lab) runCommand(flags []string) *exec.Cmd {
	return l.Command(append([]string{"run", "--log-format", "json"}, flags...)...)
}

func startDaemon(t T, cmd *exec.Cmd, onLine func(Line)) *Nodevouch {
	t.Helper()
	n := &Nodevouch{cmd: cmd, exited: make(chan struct{})}
	stderr, err := n.cmd.StderrPipe()
	check(t, err)
	check(t, n.cmd.Start())
	go func() {
		defer close(n.exited)
		for scanner := bufio.NewScanner(stderr); scanner.Scan(); {
			var line Line
			if json.Unmarshal(scanner.Bytes(), &line) != nil {
				line = Line{Level: "raw", Msg: scanner.Text()}
			}
			if onLine != nil {
				onLine(line)
			}
			n.mu.Lock()
			n.lines = append(n.lines, line)
			n.mu.Unlock()
		}
		_ = n.cmd.Wait()
	}()
	t.Cleanup(func() { n.Stop(t) })
	return n
}

// Stop ends the daemon with SIGTERM.
func (n *Nodevouch) Stop(t T) {
	t.Helper()
	_ = n.cmd.Process.Signal(syscall.SIGTERM)
	n.Thaw()
	Eventually(t, "nodevouch to exit", n.hasExited)
	if !n.cmd.ProcessState.Success() && !n.killed.Load() {
		t.Fatalf("nodevouch: %s\n%s", n.cmd.ProcessState, n)
	}
}

// Kill ends the daemon with SIGKILL.
func (n *Nodevouch) Kill() {
	n.killed.Store(!n.hasExited())
	_ = n.cmd.Process.Kill()
	<-n.exited
}

// Signal sends the daemon a signal.
func (n *Nodevouch) Signal(sig os.Signal) { _ = n.cmd.Process.Signal(sig) }

// Freeze holds the daemon back with SIGSTOP, until Thaw is called.
func (n *Nodevouch) Freeze() { _ = freeze(n.cmd.Process) }

// Thaw undoes Freeze.
func (n *Nodevouch) Thaw() { _ = n.cmd.Process.Signal(syscall.SIGCONT) }

func (n *Nodevouch) hasExited() bool {
	select {
	case <-n.exited:
		return true
	default:
		return false
	}
}

// Lines returns the lines so far that match.
func (n *Nodevouch) Lines(match func(Line) bool) []Line {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(n.lines), func(l Line) bool { return !match(l) })
}

// Await waits for a line that matches, and returns the first.
func (n *Nodevouch) Await(t T, what string, match func(Line) bool) Line {
	t.Helper()
	poll(func() bool { return n.hasExited() || len(n.Lines(match)) > 0 })
	lines := n.Lines(match)
	if len(lines) == 0 {
		t.Fatalf("nodevouch did not log %s. Its log:\n%s", what, n)
	}
	return lines[0]
}

// String returns the log.
func (n *Nodevouch) String() string {
	var log strings.Builder
	for _, l := range n.Lines(func(Line) bool { return true }) {
		log.WriteString(strings.Join(strings.Fields(l.Level+" "+l.CSR+" "+l.Object+" "+l.Reason), " ") + ": " + l.Msg + "\n")
	}
	return log.String()
}
