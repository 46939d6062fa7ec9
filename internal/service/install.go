package service

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// systemctlTimeout outlasts systemd's own limits on a stop or a start.
const systemctlTimeout = 3 * time.Minute

// Install makes the service run as planned, now and after a reboot, and says
// what it did. A service that runs so already is not disturbed.
func (p *Plan) Install(ctx context.Context) (string, error) {
	if err := checkMachine(p.name); err != nil {
		return "", err
	}
	// The service's user must get through what root makes, whatever root's mask is.
	defer syscall.Umask(syscall.Umask(0o022))
	if err := p.prepareDirectories(); err != nil {
		return "", err
	}
	unit := p.name.unit()
	wasActive := systemctl(ctx, "is-active", unit) == nil
	changed, err := p.replaceFiles(ctx)
	if err != nil {
		return "", err
	}
	needsStart := changed || !wasActive
	if needsStart || systemctl(ctx, "is-enabled", unit) != nil {
		// This reloads the units too. Force replaces a link to the packages' template.
		if err := systemctl(ctx, "enable", "--force", unit); err != nil {
			return "", err
		}
	}
	if needsStart {
		if err := start(ctx, p.name); err != nil {
			return "", err
		}
	}
	outcome := "is installed and running"
	switch {
	case wasActive && changed:
		outcome = "has changed, and is restarted"
	case wasActive:
		return unit + " is unchanged, and running\n", nil
	}
	return fmt.Sprintf("%s %s as %s:\n  %s\nSee 'systemctl status %[1]s' and 'journalctl -u %[1]s'.\n",
		unit, outcome, p.unit.Account.Name, inventory.Printable(strings.Join(p.unit.Command, " "))), nil
}

// checkMachine puts systemd first, since root would not help without it.
func checkMachine(name Name) error {
	if !exists("/run/systemd/system") {
		return errors.New("this machine does not run systemd; start 'nodevouch run' some other way, " +
			"or see what would be done with --dry-run")
	}
	if os.Geteuid() != 0 {
		return errors.New("this needs root; run it with sudo, or see what would be done with --dry-run")
	}
	return checkOurs(name)
}

func (p *Plan) prepareDirectories() error {
	account := p.unit.Account
	for _, dir := range p.unit.Writable {
		if err := makeFor(account, dir); err != nil {
			return fmt.Errorf("make a directory for the audit log or the report: %w", err)
		}
		if !account.may("-d", dir) || !account.may("-w", dir) {
			return fmt.Errorf("%s is not a directory that %s can write in; give the audit log and the report "+
				"a new one, such as /var/log/nodevouch/%s", dir, account.Name, p.name)
		}
	}
	return nil
}

// replaceFiles stops the service if its files have to change, and reports whether they did.
func (p *Plan) replaceFiles(ctx context.Context) (bool, error) {
	differing := slices.DeleteFunc(slices.Clone(p.files), file.isInPlace)
	unused := slices.DeleteFunc(p.name.Files(), func(path string) bool {
		return slices.ContainsFunc(p.files, func(f file) bool { return f.path == path })
	})
	if len(differing)+len(unused) == 0 {
		return false, nil
	}
	// A full disk fails an install before it has disturbed the service.
	var staged []*renameio.PendingFile
	for _, f := range differing {
		pending, err := f.stage()
		if err != nil {
			return false, fmt.Errorf("write %s: %w", f.path, err)
		}
		defer func() { _ = pending.Cleanup() }()
		staged = append(staged, pending)
	}
	// With the stop first, an install that is cut short never leaves the old
	// process running under new files, where the next would see no change.
	if err := stop(ctx, p.name); err != nil {
		return false, err
	}
	for _, pending := range staged {
		if err := pending.CloseAtomicallyReplace(); err != nil {
			return false, err
		}
	}
	return true, remove(unused)
}

// Files lists the service's files that exist.
func (n Name) Files() []string {
	all := []string{n.copyPath(), n.secretsPath(), n.unitPath()}
	return slices.DeleteFunc(all, func(path string) bool { return !exists(path) })
}

// Removal is what an uninstall does. It also turns off a service that runs from
// the packages' template.
type Removal struct {
	name  Name
	state State
	files []string
}

// NewRemoval reads the state and the files of the service, and changes nothing.
func NewRemoval(ctx context.Context, name Name) (Removal, error) {
	// Unlike `systemctl disable`, this finds a link whose unit was removed by hand.
	links, _ := filepath.Glob(unitDirs()[0] + "/*.wants/" + name.unit())
	state, _ := name.State(ctx)
	return Removal{name, state, append(links, name.Files()...)}, checkOurs(name)
}

func (r Removal) isNeeded() bool { return r.state.isUp() || len(r.files) > 0 }

// kept names the user's drop-ins, if there are any.
func (r Removal) kept() string {
	if dropIns := r.name.unitPath() + ".d"; exists(dropIns) {
		return "your own settings in " + dropIns
	}
	return ""
}

// String says what Uninstall would do.
func (r Removal) String() string {
	if !r.isNeeded() {
		return r.name.unit() + " is not installed\n"
	}
	var text string
	switch {
	case r.state == unknown:
		text = "Would stop " + r.name.unit() + ", if it is running\n"
	case r.state.isUp():
		text = "Would stop " + r.name.unit() + "\n"
	}
	for _, path := range r.files {
		text += "Would remove " + path + "\n"
	}
	if r.kept() != "" {
		text += "Would keep " + r.kept() + "\n"
	}
	return text
}

// Uninstall stops the service and removes its files, and says what it did.
func (r Removal) Uninstall(ctx context.Context) (string, error) {
	if err := checkMachine(r.name); err != nil {
		return "", err
	}
	if !r.isNeeded() {
		return r.String(), nil
	}
	if err := stop(ctx, r.name); err != nil {
		return "", err
	}
	if err := errors.Join(remove(r.files), systemctl(ctx, "daemon-reload")); err != nil {
		return "", err
	}
	// A unit that failed to stop cleanly would stay in systemd's lists. For any other, this fails.
	_ = systemctl(ctx, "reset-failed", r.name.unit())
	if r.kept() != "" {
		return r.name.unit() + " is removed; " + r.kept() + " are kept\n", nil
	}
	return r.name.unit() + " is removed\n", nil
}

func remove(paths []string) error {
	for _, path := range paths {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	return nil
}

// stop takes a unit that systemd does not know as stopped.
func stop(ctx context.Context, name Name) error {
	const notLoaded = 5
	err := systemctl(ctx, "stop", name.unit())
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == notLoaded {
		return nil
	}
	return err
}

// start returns once the service has said that it is ready.
func start(ctx context.Context, name Name) error {
	since := fmt.Sprintf("--since=@%d", time.Now().Unix())
	err := systemctl(ctx, "start", name.unit())
	if _, failed := errors.AsType[*exec.ExitError](err); !failed {
		return err
	}
	log, _ := exec.CommandContext(ctx, "journalctl", "--unit", name.unit(), since,
		"--lines=10", "--output=cat", "--quiet").Output()
	return fmt.Errorf("%s is installed but did not start, and systemd keeps trying; its journal says:\n%s",
		name.unit(), strings.TrimSpace(string(log)))
}

func systemctl(ctx context.Context, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, systemctlTimeout)
	defer cancel()
	out, err := exec.CommandContext(ctx, "systemctl", args...).CombinedOutput()
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("systemctl %s: %w: %s", strings.Join(args, " "), err, strings.TrimSpace(string(out)))
	}
	return nil
}
