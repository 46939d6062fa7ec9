package programs

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// systemPackage is a Debian package, and a program that shows it is there.
type systemPackage struct {
	name    string
	program string
	// with are installed along with it.
	with []string
	// unpack puts it into the cache. Installing it would start a service or
	// replace a package that the user has.
	unpack    bool
	testsOnly bool
}

var packages = []systemPackage{
	{name: "libvirt-daemon-system", program: "libvirtd"},
	{name: "libvirt-clients", program: "virsh"},
	{name: "qemu-system-x86", program: "qemu-system-x86_64", with: []string{"ipxe-qemu"}},
	{name: "dnsmasq-base", program: "dnsmasq"},
	{name: "iproute2", program: "ip"},
	{name: "iptables", program: "iptables"},
	{name: "util-linux", program: "unshare"},
	{name: "cpio", program: "cpio"},
	{name: "xz-utils", program: "xz"},
	{name: "zstd", program: "zstd"},
	{name: "gcc", program: "gcc", with: []string{"libc6-dev"}, testsOnly: true},
	{name: "systemd", program: "systemd-analyze", testsOnly: true},
	{name: "sudo", program: "sudo", testsOnly: true},
	{name: "e2fsprogs", program: "mke2fs", testsOnly: true},
	{name: "ansible-core", program: "ansible-inventory", testsOnly: true},
	{name: "yq", program: "yq", testsOnly: true},
	{name: "kea-common", program: "kea-lfc", testsOnly: true},
	{name: "kea-dhcp4-server", program: "kea-dhcp4", unpack: true, testsOnly: true},
	{name: "kea-dhcp6-server", program: "kea-dhcp6", unpack: true, testsOnly: true},
	{name: "isc-dhcp-server", program: "dhcpd", unpack: true, testsOnly: true},
	{name: "isc-dhcp-client", program: "dhclient", unpack: true, testsOnly: true},
	{name: "openssh-server", program: "sshd", with: []string{"openssh-client", "libwrap0"}, unpack: true, testsOnly: true},
	{name: "netcat-openbsd", program: "nc.openbsd", with: []string{"libbsd0"}, unpack: true, testsOnly: true},
	{name: "polkitd", program: "pkaction", testsOnly: true},
	{name: "dbus-daemon", program: "dbus-daemon", testsOnly: true},
	{name: "etcd-server", program: "etcd", unpack: true},
	{name: "containerd", program: "containerd", unpack: true},
	{name: "busybox-static", program: "busybox", unpack: true},
}

// kernelPackages depend on the current kernel, in Debian and in Ubuntu.
var kernelPackages = []string{"linux-image-amd64", "linux-image-virtual"}

type systemPlan struct {
	install, unpack []string
	kernel          bool
}

func (p systemPlan) all() []string {
	all := slices.Concat(p.install, p.unpack)
	if p.kernel {
		all = append(all, kernelPackages[0])
	}
	return all
}

func (p systemPlan) isEmpty() bool { return len(p.all()) == 0 }

func (in *Installer) missingPackages() []systemPackage {
	return slices.DeleteFunc(slices.Clone(packages), func(p systemPackage) bool {
		return p.testsOnly && !in.Tests || in.lookPath(p.program) != ""
	})
}

func (in *Installer) planSystem() systemPlan {
	kernel, _ := in.findKernel()
	plan := systemPlan{kernel: kernel == ""}
	for _, p := range in.missingPackages() {
		if p.unpack {
			plan.unpack = append(plan.unpack, p.name)
		} else {
			plan.install = append(plan.install, p.name)
		}
		plan.install = append(plan.install, p.with...)
	}
	return plan
}

func (in *Installer) announceSystem(plan systemPlan) {
	if len(plan.install) > 0 {
		in.say("- apt installs %s. No service is started or left enabled.", strings.Join(plan.install, " "))
	}
	if unpack := plan.all()[len(plan.install):]; len(unpack) > 0 {
		in.say("- apt downloads %s, to be unpacked into %s and not installed.", strings.Join(unpack, " "), in.Cache)
	}
	if !plan.isEmpty() {
		in.say("  Root is needed for apt to update its lists and to install.")
	}
}

func (in *Installer) installSystem(plan systemPlan) error {
	if plan.isEmpty() {
		return nil
	}
	if err := in.run("", AsRoot("apt-get", "update", "-qq")...); err != nil {
		// One broken repository fails the update, and may well not be needed.
		in.say("%v; going on with the lists as they are", err)
	}
	if len(plan.install) > 0 {
		if err := in.aptInstall(plan.install); err != nil {
			return err
		}
	}
	for _, name := range plan.unpack {
		if err := in.unpack(name, name); err != nil {
			return err
		}
	}
	if !plan.kernel {
		return nil
	}
	for _, meta := range kernelPackages {
		if images := kernelParts(meta); len(images) > 0 {
			// Some releases keep the modules in a package of their own.
			return in.unpack("kernel", append(images, kernelParts(images[0])...)...)
		}
	}
	return errors.New("apt knows none of " + strings.Join(kernelPackages, ", "))
}

// unitLinks matches the links that make systemd start a unit.
var unitLinks = "/etc/systemd/system/*.wants/*"

// aptInstall leaves the machine's services as they were. Debian's packages start and
// enable theirs, and the lab runs its own.
func (in *Installer) aptInstall(names []string) error {
	before, _ := filepath.Glob(unitLinks)
	// With this variable, systemctl starts and stops nothing.
	command := AsRoot("env", "SYSTEMD_OFFLINE=1", "DEBIAN_FRONTEND=noninteractive",
		"apt-get", "install", "-qq", "-y", "--no-install-recommends")
	err := in.run("", append(command, names...)...)
	after, _ := filepath.Glob(unitLinks)
	added := slices.DeleteFunc(after, func(link string) bool { return slices.Contains(before, link) })
	if len(added) == 0 {
		return err
	}
	// `systemctl disable` would follow a unit's Also= to others that were enabled before.
	return errors.Join(err, in.run("", AsRoot(append([]string{"rm", "--"}, added...)...)...))
}

var kernelPart = regexp.MustCompile(`Depends: (linux-(?:image|binary|modules)-\d\S+)`)

func kernelParts(pkg string) []string {
	cmd := exec.Command("apt-cache", "depends", pkg)
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	out, _ := cmd.Output()
	var parts []string
	for _, match := range kernelPart.FindAllStringSubmatch(string(out), -1) {
		parts = append(parts, match[1])
	}
	return parts
}

func (in *Installer) unpacked(name string) string { return filepath.Join(in.Cache, "apt", name) }

// unpack moves the tree into place last, so that an interrupted run leaves
// nothing that looks whole. The arguments are packages, and any options of apt-get.
func (in *Installer) unpack(name string, args ...string) error {
	work, err := os.MkdirTemp(in.Cache, "unpack")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()
	if err := in.run(work,
		append([]string{"apt-get", "download", "-qq", "-o", "APT::Sandbox::User=root"}, args...)...); err != nil {
		return err
	}
	debs, _ := filepath.Glob(filepath.Join(work, "*.deb"))
	for _, deb := range debs {
		if err := in.run(work, "dpkg-deb", "-x", deb, "root"); err != nil {
			return err
		}
	}
	target := in.unpacked(name)
	return errors.Join(os.RemoveAll(target), os.MkdirAll(filepath.Dir(target), 0o755),
		os.Rename(filepath.Join(work, "root"), target))
}

// findKernel takes the unpacked kernel or, where there is no apt, the system's.
func (in *Installer) findKernel() (image, modules string) {
	root := in.unpacked("kernel")
	if in.lookPath("apt-get") == "" {
		root = "/"
	}
	for _, lib := range []string{"usr/lib/modules/*", "lib/modules/*"} {
		dirs, _ := filepath.Glob(filepath.Join(root, lib))
		for _, dir := range slices.Backward(dirs) {
			for _, image := range []string{
				filepath.Join(root, "boot", "vmlinuz-"+filepath.Base(dir)), filepath.Join(dir, "vmlinuz"),
			} {
				if _, err := os.Stat(image); err == nil {
					return image, dir
				}
			}
		}
	}
	return "", ""
}
