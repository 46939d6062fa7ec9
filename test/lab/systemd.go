package lab

import (
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// shellPort is where a systemd guest gives a root shell to the lab's network.
const shellPort = "2323"

// systemdTree is what a guest takes from this machine, besides libraries.
var (
	systemdPrograms = []string{
		"bash", "busybox", "sudo", "setpriv", "getent", "timeout", "systemctl", "journalctl", "ssh",
	}
	systemdTree = []string{
		"/lib/systemd/systemd", "/lib/systemd/systemd-executor", "/lib/systemd/systemd-journald",
		"/lib/systemd/systemd-shutdown",
		"/lib/systemd/system/*.target", "/lib/systemd/system/systemd-reboot.service",
		"/lib/systemd/system/systemd-journald.s*", "/lib/systemd/system/systemd-journald-dev-log.socket",
		"/usr/libexec/sudo/sudoers.so", "/lib/*/security/pam_permit.so",
		// Newer versions of systemd load these as they run.
		"/lib/*/libseccomp.so.2", "/lib/*/libmount.so.1",
	}
	systemdFiles = map[string]string{
		"etc/os-release": "ID=lab\n",
		"etc/machine-id": strings.Repeat("1", 32) + "\n",
		"etc/hostname":   "localhost\n",
		"etc/hosts":      "127.0.0.1 localhost\n",
		"etc/passwd": "root:x:0:0::/root:/bin/bash\n" +
			"alice:x:1000:1000::/home/alice:/bin/bash\nbob:x:1001:1001::/home/bob:/bin/bash\n",
		"etc/group":   "root:x:0:\nalice:x:1000:\nbob:x:1001:\n",
		"etc/sudoers": "Defaults env_reset, !use_pty\nALL ALL=(ALL) NOPASSWD: ALL\n",
		"etc/pam.d/other": "auth required pam_permit.so\naccount required pam_permit.so\n" +
			"session required pam_permit.so\n",
		"etc/systemd/system/lab.service": "[Unit]\nAfter=systemd-journald.service\n" +
			"[Service]\nExecStart=/bin/nc -ll -p " + shellPort + " -e /bin/bash\n",
		"etc/systemd/system/multi-user.target.d/lab.conf": "[Unit]\nWants=lab.service systemd-journald.service\n",
	}
	diskModules = []string{"crc16", "crc32c_generic", "mbcache", "jbd2", "ext4"}
)

// Host is a guest that boots this machine's systemd from a disk. It has the users
// alice and bob, who may use sudo. nodevouch is in /usr/bin and /opt, and
// this repository's configs and test/hook/testdata are in /opt/clone.
type Host struct {
	*Domain
	address string
}

// Host starts such a guest on the main network, until the test ends.
func (l *Lab) Host(t T) *Host {
	t.Helper()
	work := filepath.Join(dir, "host-"+NewUUID())
	boot := &Boot{
		Kernel: work + "/vmlinuz", Initramfs: work + "/initramfs", Console: work + "/console", Disk: work + "/disk",
	}
	run(t, "install", "-D", os.Getenv(kernelVar), boot.Kernel)
	ip := l.Main.IP(6)
	buildHostInitramfs(t, work+"/early", boot.Initramfs, fmt.Sprint(ip, "/", l.Main.V4.Bits()))
	buildHostDisk(t, work+"/root", boot.Disk)
	h := &Host{l.Main.Define(t, Domain{Name: "dev_host", Boot: boot}).Start(t), net.JoinHostPort(ip, shellPort)}
	h.awaitBoot(t, "")
	return h
}

func buildHostInitramfs(t T, root, archive, address string) {
	t.Helper()
	copyProgram(t, root, lookPath(t, "busybox"), "bin/busybox")
	copyModules(t, root+"/modules")
	unpackers := map[string]string{"ko": "cat", "ko.xz": "xzcat", "ko.zst": "zstdcat", "ko.gz": "zcat"}
	check(t, filepath.WalkDir(os.Getenv(modulesVar), func(path string, _ fs.DirEntry, err error) error {
		name, suffix, _ := strings.Cut(filepath.Base(path), ".")
		if unpackers[suffix] != "" && slices.Contains(diskModules, name) {
			WriteFile(t, filepath.Join(root, "modules", name+".ko"), run(t, unpackers[suffix], path))
		}
		return err
	}))
	check(t, os.Chmod(WriteFile(t, root+"/init", render(t, "systemd-init.sh", address)), 0o755))
	run(t, "sh", "-c", `cd "$1" && find . | cpio --quiet -o -H newc >"$2"`, "sh", root, archive)
}

func buildHostDisk(t T, root, disk string) {
	t.Helper()
	run(t, "sh", "-ec", `mkdir "$1"; cd "$1"
		mkdir -p usr/bin usr/lib usr/lib64 usr/local/bin dev proc sys run var/log var/lib opt/clone
		for d in bin lib lib64; do ln -s usr/$d $d; done
		ln -s ../run var/run
		install -d -m 1777 tmp var/tmp
		install -d -m 700 root
		install -d -m 700 -o 1000 -g 1000 home/alice
		install -d -m 700 -o 1001 -g 1001 home/bob
		cp -r "$2/configs" "$2"/test/hook/testdata/* opt/clone
		chmod -R a+rX opt/clone`, "sh", root, os.Getenv(moduleVar))
	// Emulation makes each byte that is copied or hashed count.
	run(t, "install", "--strip", os.Getenv(binaryVar), root+"/opt/nodevouch")
	check(t, os.Link(root+"/opt/nodevouch", root+"/usr/bin/nodevouch"))
	for _, program := range systemdPrograms {
		copyProgram(t, root, lookPath(t, program), "usr/bin/"+program)
	}
	check(t, os.Chmod(root+"/usr/bin/sudo", 0o755|fs.ModeSetuid))
	for _, pattern := range systemdTree {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			if target, _ := os.Readlink(path); strings.HasSuffix(target, ".target") || target == os.DevNull {
				continue
			}
			copyProgram(t, root, path, path)
		}
	}
	check(t, os.Symlink("multi-user.target", root+"/lib/systemd/system/default.target"))
	for applet := range strings.FieldsSeq(run(t, "busybox", "--list")) {
		if !slices.Contains(systemdPrograms, applet) {
			check(t, os.Symlink("busybox", root+"/usr/bin/"+applet))
		}
	}
	for path, content := range systemdFiles {
		WriteFile(t, filepath.Join(root, path), content)
	}
	run(t, "mke2fs", "-q", "-t", "ext4", "-d", root, disk, "1G")
	check(t, os.RemoveAll(root))
}

func lookPath(t T, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	check(t, err)
	return path
}

// copyProgram copies a file into a tree, with any libraries that it needs.
func copyProgram(t T, root, from, to string) {
	t.Helper()
	if strings.Contains(to, "/systemd/system/") {
		WriteFile(t, filepath.Join(root, to), readFile(t, from))
		return
	}
	run(t, "install", "-D", from, filepath.Join(root, to))
	needs, _ := exec.Command("ldd", from).Output()
	for _, match := range library.FindAllStringSubmatch(string(needs), -1) {
		if _, err := os.Stat(filepath.Join(root, match[1])); err != nil {
			run(t, "install", "-D", match[1], filepath.Join(root, match[1]))
		}
	}
}

const bootID = "cat /proc/sys/kernel/random/boot_id"

func (h *Host) awaitBoot(t T, former string) {
	t.Helper()
	if !poll(func() bool {
		out, status := h.Try("root", bootID)
		return status == 0 && out != former
	}) {
		t.Fatalf("the guest did not boot:\n%s", h.Console())
	}
}

// Reboot has systemd reboot the guest, and waits until it is back.
func (h *Host) Reboot(t T) {
	t.Helper()
	former := h.Run(t, "root", bootID)
	h.Try("root", "systemctl reboot")
	h.awaitBoot(t, former)
}

// ShellWord quotes a word for a script.
func ShellWord(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// Try runs a script under bash -e in a user's home directory, and returns its
// output and exit status. The status is -1 if the guest does not answer.
func (h *Host) Try(user, script string) (string, int) {
	conn, err := net.DialTimeout("tcp", h.address, time.Second)
	if err != nil {
		return err.Error(), -1
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(Timeout))
	_, _ = fmt.Fprintf(conn,
		`cd ~%[1]s; setpriv --reuid %[1]s --regid %[1]s --init-groups env -i HOME="$PWD" PATH=/usr/local/bin:/usr/bin `+
			`bash -ec %s </dev/null 2>&1; printf '\0%%d' $?; exit`+"\n", user, ShellWord(script))
	reply, _ := io.ReadAll(conn)
	out, text, _ := strings.Cut(string(reply), "\x00")
	status, err := strconv.Atoi(text)
	if err != nil {
		status = -1
	}
	return strings.TrimSpace(out), status
}

// Run is Try for a script that must succeed.
func (h *Host) Run(t T, user, script string) string {
	t.Helper()
	out, status := h.Try(user, script)
	if status != 0 {
		t.Fatalf("as %s: %s\nstatus %d: %s", user, script, status, out)
	}
	return out
}

// Expose lets guests reach a server on the lab's loopback until the test ends.
// It returns the URI for them.
func Expose(t T, uri, port string) string {
	t.Helper()
	listener, err := net.Listen("tcp", net.JoinHostPort(apiAddress, port))
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for guest, err := listener.Accept(); err == nil; guest, err = listener.Accept() {
			server, err := net.Dial("tcp", "127.0.0.1:"+port)
			if err != nil {
				_ = guest.Close()
				continue
			}
			go relay(guest, server)
			go relay(server, guest)
		}
	}()
	return strings.ReplaceAll(uri, "127.0.0.1", apiAddress)
}

func relay(to, from net.Conn) {
	_, _ = io.Copy(to, from)
	_ = to.Close()
}
