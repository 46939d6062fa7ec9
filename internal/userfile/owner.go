package userfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// maxLinks is how many symbolic links Linux follows in one path.
const maxLinks = 40

// UnsafeError is a file, directory or link through which another user could choose what a path leads to.
type UnsafeError struct {
	Path string
	// Owner is set if it belongs to another user. Otherwise others may write to it.
	Owner string
}

func (e UnsafeError) Error() string {
	if e.Owner != "" {
		return e.Path + " belongs to the user " + e.Owner
	}
	return "other users may write to " + e.Path
}

// CheckOwners returns nil if an absolute path leads to a regular file that only this user and root can
// change or replace. That takes every directory and link on the way, so the answer still holds when
// the file is opened. Under sudo, the user who called sudo counts as this user too.
//
// For a missing file that another user could make, the error is both [fs.ErrNotExist] and an [UnsafeError].
func CheckOwners(path string) error {
	current, rest := "/", strings.Split(path, "/")
	for links := 0; len(rest) > 0; {
		// current has no link in it, so .. means here what it does to the kernel.
		next := filepath.Join(current, rest[0])
		rest = rest[1:]
		info, err := os.Lstat(next)
		if errors.Is(err, fs.ErrNotExist) && othersMayAddTo(current) {
			return errors.Join(err, UnsafeError{Path: current})
		}
		if err != nil {
			return err
		}
		if err := checkStep(next, info); err != nil {
			return err
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			if len(rest) == 0 && !info.Mode().IsRegular() {
				return errors.New("it is not a regular file")
			}
			current = next
			continue
		}
		if links++; links > maxLinks {
			return syscall.ELOOP
		}
		target, err := os.Readlink(next)
		if err != nil {
			return err
		}
		if filepath.IsAbs(target) {
			current = "/"
		}
		rest = slices.Concat(strings.Split(target, "/"), rest)
	}
	return nil
}

func checkStep(path string, info fs.FileInfo) error {
	const groupMayWrite, allMayWrite = 0o020, 0o002
	stat, mode := info.Sys().(*syscall.Stat_t), info.Mode()
	// In a sticky directory, such as /tmp, a user can replace only their own entries.
	isSticky := mode.IsDir() && mode&fs.ModeSticky != 0
	switch {
	case !isTrusted(int(stat.Uid)):
		return UnsafeError{Path: path, Owner: userName(stat.Uid)}
	case isSticky, mode&fs.ModeSymlink != 0:
		return nil
	case mode&allMayWrite != 0:
		return UnsafeError{Path: path}
	case mode&groupMayWrite != 0 && (hasACL(path) || !isPrivateGroup(stat.Gid, stat.Uid)):
		return UnsafeError{Path: path}
	}
	return nil
}

// othersMayAddTo is for a directory that has passed checkStep. Only a sticky one can be open to others.
func othersMayAddTo(dir string) bool {
	info, err := os.Stat(dir)
	return err != nil || info.Mode()&fs.ModeSticky != 0
}

func isTrusted(uid int) bool {
	isSudoCaller := os.Geteuid() == 0 && os.Getenv("SUDO_UID") == strconv.Itoa(uid)
	return uid == 0 || uid == os.Geteuid() || isSudoCaller
}

func userName(uid uint32) string {
	if account, err := user.LookupId(fmt.Sprint(uid)); err == nil {
		return account.Username
	}
	return fmt.Sprint(uid)
}

// hasACL reports whether a file's group bits may stand for further users and groups.
func hasACL(path string) bool {
	_, err := syscall.Getxattr(path, "system.posix_acl_access", nil)
	return err == nil
}

// isPrivateGroup reports whether a group has only that user. Many systems give each user such
// a group, and the umask 002, so that all their files may be written by it.
func isPrivateGroup(gid, uid uint32) bool {
	passwd, _ := os.ReadFile("/etc/passwd")
	groups, _ := os.ReadFile("/etc/group")
	return isPrivateIn(string(passwd), string(groups), fmt.Sprint(gid), fmt.Sprint(uid))
}

func isPrivateIn(passwd, groups, gid, uid string) bool {
	const nameField, idField, primaryGroupField, membersField = 0, 2, 3, 3
	users := entriesWith(passwd, primaryGroupField, gid)
	group := entriesWith(groups, idField, gid)
	if len(users) != 1 || len(group) != 1 || users[0][idField] != uid {
		return false
	}
	name, members := users[0][nameField], group[0][membersField]
	return group[0][nameField] == name && (members == "" || members == name)
}

// entriesWith returns the fields of each line of /etc/passwd or /etc/group that has a value in one of them.
func entriesWith(text string, field int, value string) (entries [][]string) {
	const leastFields = 4
	for line := range strings.Lines(text) {
		if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) >= leastFields && fields[field] == value {
			entries = append(entries, fields)
		}
	}
	return entries
}
