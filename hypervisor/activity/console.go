package activity

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// A guest decides what is in its console's log, so only this much of the end is read and kept.
const (
	maxBytes     = 64 << 10
	maxLines     = 100
	maxLineBytes = 1000
)

// readConsole has no lines if the log has not grown since the domain was started.
func readConsole(target Target) inventory.Console {
	console := inventory.Console{WasSought: true, Path: target.ConsoleLog, Remote: !target.Local}
	if console.Path == "" || console.Remote {
		return console
	}
	text, written, err := readEnd(console.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !target.Running:
	case err != nil:
		console.Problem = unreadable(console.Path, err)
	case !written.Before(target.Started):
		console.Written, console.Lines = written, lastLines(text)
	}
	return console
}

func readEnd(path string) (text string, written time.Time, err error) {
	// Just to open a device or a named pipe can disturb its user.
	info, err := os.Stat(path)
	if err != nil {
		return "", written, errors.Unwrap(err)
	}
	if !info.Mode().IsRegular() {
		return "", written, errors.New("it is not a regular file")
	}
	// With these flags, whatever may have replaced the file since then does not block.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return "", written, errors.Unwrap(err)
	}
	defer func() { _ = file.Close() }()
	end, err := io.ReadAll(io.NewSectionReader(file, max(info.Size()-maxBytes, 0), maxBytes))
	return string(end), info.ModTime(), err
}

// lastLines leaves out escape sequences and empty lines. Other control characters are for the screen to escape.
func lastLines(text string) (lines []string) {
	isBreak := func(r rune) bool { return r == '\n' || r == '\r' }
	// Each line is stripped by itself, so that a sequence which never ends hides no later line.
	for line := range strings.FieldsFuncSeq(strings.ToValidUTF8(text, "?"), isBreak) {
		line = strings.Join(strings.Fields(withoutErased(ansi.Strip(line))), " ")
		if line != "" {
			lines = append(lines, strings.ToValidUTF8(line[:min(len(line), maxLineBytes)], ""))
		}
	}
	return lines[max(len(lines)-maxLines, 0):]
}

// withoutErased carries out the backspaces, with which iPXE and many boot loaders take back a prompt.
func withoutErased(line string) string {
	var kept []rune
	for _, r := range line {
		if r == '\b' {
			kept = kept[:max(len(kept)-1, 0)]
		} else {
			kept = append(kept, r)
		}
	}
	return string(kept)
}

func unreadable(path string, err error) *inventory.Problem {
	p := &inventory.Problem{Found: fmt.Sprintf("the console's log %s cannot be read: %v", path, err)}
	if errors.Is(err, fs.ErrPermission) {
		dir, file := inventory.ShellWord(filepath.Dir(path)), inventory.ShellWord(path)
		p.Command = fmt.Sprintf("sudo setfacl -m u:%d:rX %s %s", os.Getuid(), dir, file)
		p.Fix = "use sudo or, to let this user read it until libvirt makes the file anew, run: " + p.Command
	}
	return p
}
