package lab

import (
	"crypto/tls"
	"crypto/x509"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// guestModules are in the order in which they must be loaded. A kernel may
// have any of them built in.
var guestModules = []string{
	"virtio_ring", "virtio", "virtio_pci_modern_dev", "virtio_pci_legacy_dev", "virtio_pci", "failover",
	"net_failover", "virtio_net",
	"virtio_blk",
}

// Boot is how a guest boots into a kubelet.
type Boot struct {
	Kernel, Initramfs, Console, Disk string
	// Token is the kubelet's bootstrap credential.
	Token string
	// Hostname is what the guest sends to DHCP. It takes the name in the answer.
	Hostname string
	// Static is its address with its prefix length, if it is to use no DHCP. It then keeps its Hostname.
	Static string
	// ClockOffset is how far the guest's clock is off, in seconds.
	ClockOffset int
	// Server is the API server's name and port, if the guest is to find it through its network's DNS.
	Server string
	// Crashes ends its kubelet for good, as soon as that has its client certificate.
	Crashes bool
}

// Guest defines a domain that runs a real kubelet, on the main network. Its
// disk keeps only the kubelet's certificates. The paths in boot are ignored.
func (l *Lab) Guest(t T, domain string, boot Boot) *Domain {
	t.Helper()
	initramfs := filepath.Join(dir, "initramfs")
	l.initramfs.Do(func() { buildInitramfs(t, initramfs) })
	// The kernel is copied, since libvirt changes the owner of what it boots.
	kernel := filepath.Join(dir, "vmlinuz-"+domain)
	run(t, "cp", os.Getenv(kernelVar), kernel)
	boot.Kernel, boot.Initramfs = kernel, initramfs
	boot.Console, boot.Disk = filepath.Join(dir, domain+".console"), filepath.Join(dir, domain+".disk")
	d := &Domain{Name: domain, Boot: &boot}
	d.Wipe(t)
	return l.Main.Define(t, *d)
}

// Wipe makes the next start of a guest a fresh install.
func (d *Domain) Wipe(t T) {
	t.Helper()
	WriteFile(t, d.Boot.Disk, strings.Repeat("\x00", 1<<20))
}

// SetClock sets how far the guest's clock is off from its next start.
func (d *Domain) SetClock(t T, offset time.Duration) {
	t.Helper()
	d.Boot.ClockOffset = int(offset.Seconds())
	d.define(t)
}

// HasSaved reports whether a guest has written a file of this name to its disk.
func (d *Domain) HasSaved(t T, name string) bool {
	t.Helper()
	return strings.Contains(readFile(t, d.Boot.Disk), name)
}

// Console returns the end of what a guest has printed.
func (d *Domain) Console() string { return tail(d.Boot.Console) }

// WholeConsole returns all that a guest has printed since it started.
func (d *Domain) WholeConsole(t T) string { return readFile(t, d.Boot.Console) }

var library = regexp.MustCompile(`(/\S+) \(0x`)

func buildInitramfs(t T, archive string) {
	t.Helper()
	root := filepath.Join(dir, "guest")
	for _, program := range []string{"busybox", "containerd", "kubelet"} {
		path, err := exec.LookPath(program)
		check(t, err)
		run(t, "install", "-D", path, filepath.Join(root, "bin", program))
		// ldd fails on a static program, which needs nothing.
		needs, _ := exec.Command("ldd", filepath.Join(root, "bin", program)).Output()
		for _, match := range library.FindAllStringSubmatch(string(needs), -1) {
			run(t, "install", "-D", match[1], filepath.Join(root, match[1]))
		}
	}
	modules := copyModules(t, filepath.Join(root, "modules"))
	check(t, os.Chmod(WriteFile(t, filepath.Join(root, "init"), render(t, "guest-init.sh", strings.Join(modules, " "))),
		0o755))
	check(t, os.Chmod(WriteFile(t, filepath.Join(root, "bin/on-lease"), render(t, "guest-on-lease.sh", "")), 0o755))
	for name, path := range map[string]string{
		"guest-kubelet.yaml":    "etc/kubelet.yaml",
		"guest-containerd.toml": "etc/containerd/config.toml",
		"guest-cni.json":        "etc/cni/net.d/lab.conflist",
	} {
		WriteFile(t, filepath.Join(root, path), render(t, name, ""))
	}
	WriteKubeconfig(t, filepath.Join(root, "etc/bootstrap"), APIURL, "TOKEN")
	run(t, "sh", "-c", `cd "$1" && find . | cpio --quiet -o -H newc >"$2"`, "sh", root, archive)
	check(t, os.RemoveAll(root))
}

// copyModules unpacks the modules that the kernel has, and returns their names.
func copyModules(t T, to string) []string {
	t.Helper()
	unpackers := map[string]string{"ko": "cat", "ko.xz": "xzcat", "ko.zst": "zstdcat", "ko.gz": "zcat"}
	var found []string
	check(t, filepath.WalkDir(os.Getenv(modulesVar), func(path string, entry fs.DirEntry, err error) error {
		name, suffix, _ := strings.Cut(filepath.Base(path), ".")
		if err == nil && !entry.IsDir() && unpackers[suffix] != "" && slices.Contains(guestModules, name) {
			WriteFile(t, filepath.Join(to, name+".ko"), run(t, unpackers[suffix], path))
			found = append(found, name)
		}
		return err
	}))
	return slices.DeleteFunc(slices.Clone(guestModules), func(name string) bool { return !slices.Contains(found, name) })
}

// ServesTLS reports whether the kubelet at ip shows a certificate from the
// cluster's CA that is valid for both that address and the name.
func ServesTLS(t T, name, ip string) bool {
	t.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(readFile(t, pkiFile("cacert.pem"))))
	conn, err := tls.DialWithDialer(&net.Dialer{Timeout: 5 * time.Second}, "tcp", net.JoinHostPort(ip, "10250"),
		&tls.Config{RootCAs: roots})
	if err != nil {
		return false
	}
	defer func() { _ = conn.Close() }()
	return conn.VerifyHostname(name) == nil
}
