package service

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
)

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// checkOurs keeps us from replacing or removing what somebody else wrote.
func checkOurs(name Name) error {
	if target, _ := os.Readlink(name.unitPath()); target == os.DevNull {
		return fmt.Errorf("%s is masked; first run 'systemctl unmask %[1]s'", name.unit())
	}
	for _, path := range []string{name.unitPath(), name.secretsPath()} {
		content, err := os.ReadFile(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case !strings.HasPrefix(string(content), mark):
			return fmt.Errorf("%s was not written by nodevouch, and is left alone; "+
				"move it away, or choose another name", path)
		}
	}
	return nil
}

// file is a file that an install writes.
type file struct {
	path    string
	content []byte
	mode    fs.FileMode
}

func (f file) isInPlace() bool {
	content, err := os.ReadFile(f.path)
	return err == nil && bytes.Equal(content, f.content)
}

// stage writes the content to disk under a temporary name. That is in the
// final directory, so that the file gets the directory's SELinux label.
func (f file) stage() (*renameio.PendingFile, error) {
	dir := filepath.Dir(f.path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	pending, err := renameio.NewPendingFile(f.path, renameio.WithTempDir(dir), renameio.WithStaticPermissions(f.mode))
	if err != nil {
		return nil, err
	}
	_, err = pending.Write(f.content)
	if err := cmp.Or(err, pending.Sync()); err != nil {
		return nil, errors.Join(err, pending.Cleanup())
	}
	return pending, nil
}

// makeFor makes a directory and its parents for a user. A directory that exists
// keeps its owner. A parent that the user could not have made stays root's,
// since it may come to hold other users' directories.
func makeFor(account Account, dir string) error {
	refusal, err := account.command("mkdir", "-p", "--", dir).CombinedOutput()
	if err == nil || exists(dir) {
		return nil
	}
	base := dir
	for !exists(base) {
		base = filepath.Dir(base)
	}
	// Whoever can put a link on the way would choose what root makes and gives away.
	resolved, linkErr := filepath.EvalSymlinks(base)
	isSafe := linkErr == nil && onlyRootControls(base, account) && onlyRootControls(resolved, account)
	if !isSafe || account.may("-w", resolved) {
		return fmt.Errorf("%s cannot make %s (%s), and root makes none on a path that a user can change; "+
			"make it yourself, or choose another",
			account.Name, dir, cmp.Or(strings.TrimSpace(string(refusal)), err.Error()))
	}
	dir = filepath.Join(resolved, strings.TrimPrefix(dir, base))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.Lchown(dir, account.UID, account.GID)
}

// onlyRootControls reports whether root owns each step of a path, and the user can replace none.
func onlyRootControls(path string, account Account) bool {
	info, err := os.Lstat(path)
	if err != nil || ownerOf(info) != 0 {
		return false
	}
	// In a sticky directory, such as /tmp, a user can replace only their own files.
	isSticky := info.Mode()&fs.ModeSticky != 0
	if !isSticky && account.may("-w", path) {
		return false
	}
	return path == "/" || onlyRootControls(filepath.Dir(path), account)
}

func ownerOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }
