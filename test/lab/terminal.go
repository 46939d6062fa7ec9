package lab

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Output collects what a running command prints.
type Output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// Shows waits until text has been printed.
func (o *Output) Shows(t T, text string) {
	t.Helper()
	if !poll(func() bool { return strings.Contains(o.String(), text) }) {
		t.Fatalf("want %q in:\n%s", text, o)
	}
}

// StartInTerminal starts a command in the foreground of a terminal of 100 by 40.
func StartInTerminal(t T, cmd *exec.Cmd) (keyboard io.WriteCloser, screen *Output) {
	t.Helper()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	fd := int(master.Fd())
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	check(t, err)
	check(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	check(t, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 40, Col: 100}))
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = terminal, terminal, terminal,
		&syscall.SysProcAttr{Setsid: true, Setctty: true}
	check(t, cmd.Start())
	check(t, terminal.Close())
	// With this, closing the keyboard ends the read below, and so hangs the terminal up.
	check(t, unix.SetNonblock(fd, true))
	screen = &Output{}
	go func() { _, _ = io.Copy(screen, master) }()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = master.Close()
	})
	return master, screen
}
