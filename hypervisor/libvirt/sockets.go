package libvirt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// daemonDirs are searched besides PATH, which for most users lacks sbin.
var daemonDirs = []string{"/usr/sbin", "/usr/bin", "/usr/local/sbin"}

// isInstalled reports whether this machine has a daemon that can run domains.
func isInstalled() bool {
	for _, dir := range append(filepath.SplitList(os.Getenv("PATH")), daemonDirs...) {
		for _, daemon := range []string{"libvirtd", "virtqemud"} {
			if info, err := os.Stat(filepath.Join(dir, daemon)); err == nil && !info.IsDir() {
				return true
			}
		}
	}
	return false
}

// socketsOf lists the sockets to try, the read-only ones first.
func socketsOf(driver string, u *url.URL) []string {
	if socket := u.Query().Get("socket"); socket != "" {
		if strings.HasSuffix(socket, "-ro") {
			return []string{socket}
		}
		return []string{socket + "-ro", socket}
	}
	dir := "/run/libvirt"
	if u.Path == "/session" {
		dir = filepath.Join(cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), filepath.Join(os.Getenv("HOME"), ".cache")), "libvirt")
	}
	monolithic, modular := filepath.Join(dir, "libvirt-sock"), filepath.Join(dir, "virt"+driver+"d-sock")
	return []string{monolithic + "-ro", modular + "-ro", monolithic, modular}
}

// socketsError says why none of the local sockets opened.
type socketsError struct {
	refusals, absent []string
	// denied is the first socket that this user may not open, and group one whose members may.
	denied, group string
	// stale is set if a socket has outlived its daemon.
	stale bool
}

func (e *socketsError) Error() string {
	causes := slices.Clip(e.refusals)
	if len(e.absent) > 0 {
		causes = append(causes, "no socket at "+strings.Join(e.absent, ", "))
	}
	return strings.Join(causes, "; ")
}

func (e *socketsError) kind() inventory.ProblemKind {
	switch {
	case e.denied != "":
		return socketClosed
	case e.stale || len(e.absent) > 0:
		return down
	}
	return unusable
}

func dialSockets(ctx context.Context, sockets []string) (net.Conn, error) {
	failure := &socketsError{}
	for _, socket := range sockets {
		conn, err := (&net.Dialer{}).DialContext(ctx, "unix", socket)
		switch {
		case err == nil:
			return conn, nil
		case errors.Is(err, fs.ErrNotExist):
			failure.absent = append(failure.absent, socket)
		case errors.Is(err, fs.ErrPermission):
			why, group := missingPermission(socket)
			failure.refusals = append(failure.refusals, socket+": permission denied ("+why+")")
			failure.denied = cmp.Or(failure.denied, socket)
			// That group opens far more than libvirt.
			if group != "root" {
				failure.group = cmp.Or(failure.group, group)
			}
		default:
			failure.refusals = append(failure.refusals, err.Error())
			failure.stale = failure.stale || errors.Is(err, syscall.ECONNREFUSED)
		}
	}
	return nil, failure
}

// missingPermission says what would let this user connect to a socket, and which group has that, if any.
func missingPermission(socket string) (why, group string) {
	info, err := os.Stat(socket)
	if err != nil {
		return "this user may not enter its directory", ""
	}
	const groupMayWrite = 0o020
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || info.Mode()&groupMayWrite == 0 {
		return fmt.Sprintf("it needs write permission, and its mode is %04o", info.Mode().Perm()), ""
	}
	group = strconv.Itoa(int(stat.Gid))
	if found, err := user.LookupGroupId(group); err == nil {
		group = found.Name
	}
	return "it needs write permission, which members of the group " + group + " have", group
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
