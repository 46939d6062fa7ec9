package lab

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const shiftedBinary = "nodevouch-shifted"

// EnterWithClock is Enter for tests, and also builds what RunWithClock needs.
// The first time, that compiles everything that imports the time package again.
func EnterWithClock() { enter(true, buildShifted) }

// buildShifted builds nodevouch unchanged, against a time package whose wall
// clock can be moved. Linux has no namespace for that clock.
func buildShifted(module, work string) error {
	goRoot, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return fmt.Errorf("find Go's source: %w", err)
	}
	pkg := filepath.Join(strings.TrimSpace(string(goRoot)), "src", "time")
	original, err := os.ReadFile(filepath.Join(pkg, "time.go"))
	if err != nil {
		return err
	}
	before, after, found := strings.Cut(string(original), "sec, nsec, mono := runtimeNow()")
	if !found {
		return errors.New("this Go's time.Now is not the one that test/lab/clock.go knows")
	}
	overlay := struct{ Replace map[string]string }{map[string]string{
		filepath.Join(pkg, "time.go"):    filepath.Join(work, "time.go"),
		filepath.Join(pkg, "shifted.go"): filepath.Join(module, "test", "lab", "files", "shifted-clock.go.txt"),
	}}
	text, err := json.Marshal(overlay)
	if err := errors.Join(err,
		os.WriteFile(filepath.Join(work, "overlay.json"), text, 0o644),
		os.WriteFile(filepath.Join(work, "time.go"), []byte(before+"sec, nsec, mono := shiftedNow()"+after), 0o644),
	); err != nil {
		return err
	}
	build := exec.Command("go", "build", "-overlay", filepath.Join(work, "overlay.json"), "-o",
		filepath.Join(work, shiftedBinary), "./cmd/nodevouch")
	build.Dir, build.Env = module, append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build nodevouch with a clock that can be set: %w\n%s", err, out)
	}
	return nil
}

// Clock is the wall clock of one nodevouch process.
type Clock struct{ file *os.File }

// RunWithClock is Run, for a daemon whose clock can be set.
func (l *Lab) RunWithClock(t T, flags ...string) (*Nodevouch, Clock) {
	t.Helper()
	file, err := os.CreateTemp(dir, "clock")
	check(t, err)
	t.Cleanup(func() { _ = file.Close() })
	cmd := l.runCommand(flags)
	cmd.Path, cmd.Env = filepath.Join(filepath.Dir(cmd.Path), shiftedBinary),
		append(cmd.Env, "NODEVOUCH_TEST_CLOCK="+file.Name())
	return startDaemon(t, cmd, nil), Clock{file}
}

// Set puts the clock that far ahead of the true time.
func (c Clock) Set(t T, ahead time.Duration) {
	t.Helper()
	_, err := c.file.WriteAt(binary.NativeEndian.AppendUint64(nil, uint64(ahead/time.Second)), 0)
	check(t, err)
}
