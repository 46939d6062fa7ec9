package lab

import (
	"os/exec"
	"path/filepath"
	"syscall"
)

// WithHome gives a command of root's another home directory. ssh takes that from /etc/passwd, and not from HOME.
func WithHome(t T, cmd *exec.Cmd, home string) *exec.Cmd {
	t.Helper()
	passwd := WriteFile(t, filepath.Join(home, "passwd"), "root:x:0:0::"+home+":/bin/sh\n")
	args := []string{"--mount", "sh", "-ec", `mount --bind "$0" /etc/passwd; exec "$@"`, passwd}
	wrapped := exec.Command("unshare", append(args, cmd.Args...)...)
	wrapped.Env = append(cmd.Env, "HOME="+home)
	return wrapped
}

// Rootless runs a command in a user namespace, as rootless podman does. The command sees
// itself as the uid inside, and a daemon that it connects to sees the uid outside.
func Rootless(t T, cmd *exec.Cmd, inside, outside int) *exec.Cmd {
	t.Helper()
	Unprivileged(t, cmd)
	ids := []syscall.SysProcIDMap{{ContainerID: inside, HostID: outside, Size: 1}}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER, UidMappings: ids, GidMappings: ids, GidMappingsEnableSetgroups: true,
		Credential: &syscall.Credential{Uid: uint32(inside), Gid: uint32(inside)},
	}
	return cmd
}
