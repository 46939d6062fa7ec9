package service

import (
	"cmp"
	"errors"
	"fmt"
	"io"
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

func holds(path, text string) bool {
	content, err := os.ReadFile(path)
	return err == nil && string(content) == text
}

// checkOurs keeps us from replacing or removing what somebody else wrote.
func checkOurs(name Name) error {
	if target, _ := os.Readlink(name.unitPath()); target == os.DevNull {
		return fmt.Errorf("%s is masked; first run 'systemctl unmask %[1]s'", name.unit())
	}
	for _, path := range []string{name.unitPath(), name.secretsPath()} {
		switch content, err := os.ReadFile(path); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case !strings.HasPrefix(string(content), mark):
			return fmt.Errorf("%s was not written by nodevouch, and is left alone; move it away, or choose another name", path)
		}
	}
	return nil
}

// staging holds files that are written but not yet in place. So a full disk
// fails an install before it has disturbed the service.
type staging []stagedFile

type stagedFile struct{ temporary, final string }

func (s *staging) add(path string, content io.Reader, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	// In its final directory, it also gets that directory's SELinux label.
	file, err := os.CreateTemp(filepath.Dir(path), ".nodevouch")
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	*s = append(*s, stagedFile{file.Name(), path})
	_, err = io.Copy(file, content)
	if err = cmp.Or(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}

func (s *staging) commit() error {
	for _, file := range *s {
		if err := os.Rename(file.temporary, file.final); err != nil {
			return err
		}
	}
	return nil
}

func (s *staging) discard() {
	for _, file := range *s {
		_ = os.Remove(file.temporary)
	}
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
	if linkErr != nil || account.may("-w", resolved) || !isRootsAlone(base, account) || !isRootsAlone(resolved, account) {
		return fmt.Errorf("%s cannot make %s (%s), and root makes none on a path that a user can change; make it yourself, or choose another",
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
