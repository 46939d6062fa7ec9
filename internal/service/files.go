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

// file is one that an install writes.
type file struct {
	path    string
	content []byte
	mode    fs.FileMode
}

func (f file) isInPlace() bool {
	content, err := os.ReadFile(f.path)
	return err == nil && bytes.Equal(content, f.content)
}

// staged is in the final directory, and so gets its SELinux label.
func (f file) staged() string { return filepath.Join(filepath.Dir(f.path), "."+filepath.Base(f.path)) }

func (f file) stage() error {
	if err := os.MkdirAll(filepath.Dir(f.path), 0o755); err != nil {
		return err
	}
	out, err := os.OpenFile(f.staged(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|syscall.O_NOFOLLOW, f.mode)
	if err != nil {
		return err
	}
	_, err = out.Write(f.content)
	return cmp.Or(err, out.Sync(), out.Close())
}

// makeFor makes what is missing of a directory, for a user. One that is there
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
	isSafe := linkErr == nil && isRootsAlone(base, account) && isRootsAlone(resolved, account)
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

// isRootsAlone reports whether root owns each step of a path, and the user can replace none.
func isRootsAlone(path string, account Account) bool {
	info, err := os.Lstat(path)
	if err != nil || ownerOf(info) != 0 || info.Mode()&fs.ModeSticky == 0 && account.may("-w", path) {
		return false
	}
	return path == "/" || isRootsAlone(filepath.Dir(path), account)
}

func ownerOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }
