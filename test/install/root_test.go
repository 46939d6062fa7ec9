package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/nodevouch/nodevouch/test/lab"
)

// root is this machine's root under an overlay, so what is installed into it
// lands on the lab's tmpfs. Its /run is the lab's, where no systemd listens.
type root struct {
	t   *testing.T
	dir string
}

func newRoot(t *testing.T) root {
	t.Helper()
	// Not t.TempDir, whose removal could reach through the mounts.
	base, err := os.MkdirTemp("", "root")
	check(t, err)
	for _, name := range []string{"upper", "work", "root"} {
		check(t, os.Mkdir(filepath.Join(base, name), 0o755))
	}
	r := root{t, base + "/root"}
	check(t, syscall.Mount("overlay", r.dir, "overlay", 0, "lowerdir=/,upperdir="+base+"/upper,workdir="+base+"/work"))
	t.Cleanup(func() { check(t, syscall.Unmount(r.dir, syscall.MNT_DETACH)) })
	for _, path := range []string{"/run", "/proc", "/dev"} {
		check(t, syscall.Mount(path, r.dir+path, "", syscall.MS_BIND, ""))
	}
	// Nothing installed may lean on a checkout, or be taken for the user's own copy.
	module, err := filepath.Abs("../..")
	check(t, err)
	for _, path := range []string{module, *built, "/usr/local/bin", "/mnt"} {
		check(t, os.MkdirAll(r.dir+path, 0o755))
		check(t, syscall.Mount("tmpfs", r.dir+path, "tmpfs", 0, ""))
	}
	// Slim images tell dpkg to drop man pages and docs.
	check(t, os.RemoveAll(r.dir+"/etc/dpkg/dpkg.cfg.d"))
	return r
}

// take copies a file in, and returns its path there.
func (r root) take(path string) string {
	r.t.Helper()
	onHost(r.t)("cp", path, r.dir+"/mnt")
	return "/mnt/" + filepath.Base(path)
}

func (r root) run(args ...string) string {
	r.t.Helper()
	cmd := exec.Command("/usr/bin/env", args...)
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Chroot: r.dir}
	cmd.Env = []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/mnt", "LC_ALL=C", lab.WithoutKubelets}
	return output(r.t, cmd)
}

func (r root) has(path string) bool {
	_, err := os.Stat(r.dir + path)
	return err == nil
}

// recordSystemctl puts a stand-in for systemctl into the root. It fails, as no
// package may mind. The result runs a command, and returns its calls.
func (r root) recordSystemctl() runner {
	check(r.t, os.Chmod(lab.WriteFile(r.t, r.dir+"/usr/bin/systemctl", "#!/bin/sh\necho \"$*\" >>/mnt/calls\nexit 1\n"),
		0o755))
	// Other packages' triggers would call it too.
	check(r.t, os.RemoveAll(r.dir+"/var/lib/dpkg/triggers/File"))
	return func(args ...string) string {
		r.t.Helper()
		lab.WriteFile(r.t, r.dir+"/mnt/calls", "")
		r.run(args...)
		return r.run("paste", "-sd,", "/mnt/calls")
	}
}
