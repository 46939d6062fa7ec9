package libvirt

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

const (
	// sshExitTime is how long an ssh whose connection has ended gets to say why.
	sshExitTime = time.Second
	// maxSSHMessage is how many bytes are kept of the end of what ssh prints.
	maxSSHMessage = 1000
	// sshOwnFailure is the exit status that ssh keeps for itself. Any other is the remote command's.
	sshOwnFailure = 255
)

// sshProcess is a running ssh, as a connection to its input and output.
type sshProcess struct {
	net.Conn
	kill context.CancelFunc
	// exited is closed once the process has ended. Only then may status and stderr be read.
	exited chan struct{}
	status int
	stderr tail
}

// start does not wait for the login. If that fails, so does the first call.
func (c sshCommand) start(context.Context) (net.Conn, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer func() { _ = theirs.Close() }()
	// The process outlasts the read that starts it.
	lifetime, kill := context.WithCancel(context.Background())
	p := &sshProcess{Conn: ours, kill: kill, exited: make(chan struct{})}
	cmd := exec.CommandContext(lifetime, "ssh", c.args...)
	cmd.Env = append(os.Environ(), promptEnvironment(c.password)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = theirs, theirs, &p.stderr
	started := make(chan error)
	go p.run(cmd, started)
	if err := <-started; err != nil {
		_ = p.Close()
		if errors.Is(err, exec.ErrNotFound) {
			return nil, as(noSSH, errors.New("this URI needs the program ssh, which is not on PATH"))
		}
		return nil, fmt.Errorf("run ssh: %w", err)
	}
	return p, nil
}

// run starts ssh, sends the result of that, and stays until ssh and what it has started have ended.
func (p *sshProcess) run(cmd *exec.Cmd, started chan<- error) {
	defer close(p.exited)
	// The kernel sends Pdeathsig when the thread that started the child ends, so this thread must stay.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// In a session of its own, neither ssh nor its jump host's ssh has a terminal to prompt on.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	killGroup := func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.Cancel = killGroup
	// A ProxyCommand can keep stderr open after ssh has ended.
	cmd.WaitDelay = sshExitTime / 4
	err := cmd.Start()
	started <- err
	if err != nil {
		return
	}
	_ = cmd.Wait()
	_ = killGroup()
	p.status = cmd.ProcessState.ExitCode()
}

// Close does not ask the other side, which may hang.
func (p *sshProcess) Close() error {
	p.kill()
	<-p.exited
	return p.Conn.Close()
}

// explain returns ssh's own words for a call that has failed with err, or err if ssh has none.
func (p *sshProcess) explain(err error) error {
	select {
	case <-p.exited:
	case <-time.After(sshExitTime):
		return err
	}
	// ssh draws a frame of these around its warnings.
	words := strings.Fields(strings.NewReplacer("@@", "", "\n@", " ", "@\r", " ").Replace(string(p.stderr)))
	if len(words) == 0 {
		return err
	}
	// The remote host chooses a part of this text.
	message := inventory.Printable(strings.Join(words, " "))
	return as(kindOfSSHFailure(p.status, message), errors.New("ssh says: "+message))
}

// kindOfSSHFailure goes by OpenSSH's messages, which it never translates.
func kindOfSSHFailure(status int, message string) inventory.ProblemKind {
	says := func(text string) bool { return strings.Contains(message, text) }
	switch {
	case status != sshOwnFailure:
		return down
	case says("No user exists for uid"):
		return noPasswdEntry
	case says("Host key verification failed"):
		return untrusted
	case says("Permission denied ("):
		return badCredentials
	case says("timed out"), says("No route to host"), says("Network is unreachable"):
		return unreachable
	case says("Connection refused"), says("closed by"), says("Connection reset"):
		return down
	}
	return unusable
}

// socketPair returns two connected sockets: one for this process, and one for a child.
func socketPair() (net.Conn, *os.File, error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("make a socket for ssh: %w", err)
	}
	ours, theirs := os.NewFile(uintptr(fds[0]), "ssh"), os.NewFile(uintptr(fds[1]), "ssh")
	defer func() { _ = ours.Close() }()
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return conn, theirs, nil
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(text []byte) (int, error) {
	all := append(*t, text...)
	*t = all[max(0, len(all)-maxSSHMessage):]
	return len(text), nil
}
