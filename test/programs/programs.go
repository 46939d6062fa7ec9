// Package programs finds, and if asked installs, the programs that the lab runs.
package programs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Set says where the programs are.
type Set struct {
	// Path is a value for PATH under which each program is found.
	Path string
	// Kernel is the guests' kernel image, and Modules its modules' directory.
	Kernel  string
	Modules string
	// Libvirt is an unpacked libvirt to use in place of the machine's own, if one was asked for.
	Libvirt string
}

// Installer finds and installs programs.
type Installer struct {
	// Cache keeps what is unpacked or downloaded.
	Cache string
	// Release is the address under which Kubernetes releases are published.
	Release string
	// Kubernetes, if set, is the version to use whatever PATH has.
	Kubernetes string
	// Libvirt, if set, is a version from Debian's backports to use in place of the machine's own.
	Libvirt string
	// Tests also asks for what the tests need and the demo does not.
	Tests bool
	Out   io.Writer
}

// New returns an installer that uses the user's cache directory.
func New(out io.Writer) (*Installer, error) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		return nil, errors.New("the lab runs on Linux on amd64 only")
	}
	cache, err := os.UserCacheDir()
	return &Installer{Cache: filepath.Join(cache, "nodevouch-lab"), Release: "https://dl.k8s.io/release",
		Kubernetes: os.Getenv("NODEVOUCH_TEST_KUBERNETES"), Libvirt: os.Getenv("NODEVOUCH_TEST_LIBVIRT"), Out: out}, err
}

// Find installs nothing. Its error names all that is missing.
func (in *Installer) Find() (Set, error) {
	var missing []string
	for _, p := range in.missingPackages() {
		missing = append(missing, p.program)
	}
	missing = append(missing, in.missingKubernetes()...)
	kernel, modules := in.findKernel()
	if kernel == "" {
		missing = append(missing, "a kernel for the guests")
	}
	if in.lacksLibvirt() {
		missing = append(missing, "libvirt "+in.Libvirt)
	}
	if len(missing) > 0 {
		return Set{}, fmt.Errorf("the lab lacks %s; 'make test' or 'make demo' installs that", strings.Join(missing, ", "))
	}
	return Set{Path: strings.Join(in.searchPath(), ":"), Kernel: kernel, Modules: modules, Libvirt: in.libvirtTree()}, nil
}

const progress = "Installing, which may take a few minutes..."

// Install says what it will install, and then does.
func (in *Installer) Install() error {
	system, kubernetes := in.planSystem(), in.missingKubernetes()
	if system.isEmpty() && len(kubernetes) == 0 && !in.lacksLibvirt() {
		return nil
	}
	if !system.isEmpty() && in.lookPath("apt-get") == "" {
		return fmt.Errorf(
			"this system has no apt; install its equivalents of these Debian packages, and run this again:\n  %s",
			strings.Join(system.all(), " "))
	}
	in.say("The lab needs programs that this machine lacks.")
	in.announceSystem(system)
	if len(kubernetes) > 0 {
		in.say("- Kubernetes %s (%s), from %s, goes into %s.", in.version(), strings.Join(kubernetes, ", "),
			in.kubernetesOrigin(), in.Cache)
	}
	if in.lacksLibvirt() {
		in.say("- apt downloads libvirt %s from Debian's backports, to be unpacked into %s and not installed.",
			in.Libvirt, in.Cache)
	}
	if err := os.MkdirAll(in.Cache, 0o755); err != nil {
		return err
	}
	in.say(progress)
	if err := in.installSystem(system); err != nil {
		return err
	}
	if len(kubernetes) > 0 {
		if err := in.installKubernetes(); err != nil {
			return err
		}
	}
	if in.lacksLibvirt() {
		if err := in.installLibvirt(); err != nil {
			return err
		}
	}
	_, err := in.Find()
	return err
}

// searchPath puts the user's PATH first. It often lacks the sbin directories.
func (in *Installer) searchPath() []string {
	own := []string{in.condaDir() + "/bin", in.releaseDir()}
	dirs := slices.Concat(filepath.SplitList(os.Getenv("PATH")), own, []string{"/usr/sbin", "/sbin"})
	if in.Kubernetes != "" {
		dirs = append(own, dirs...)
	}
	for _, p := range packages {
		if p.unpack {
			dirs = append(dirs, in.unpacked(p.name)+"/usr/sbin", in.unpacked(p.name)+"/sbin",
				in.unpacked(p.name)+"/usr/bin", in.unpacked(p.name)+"/bin")
		}
	}
	return dirs
}

func (in *Installer) lookPath(program string) string {
	for _, dir := range in.searchPath() {
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil {
			return path
		}
	}
	return ""
}

func (in *Installer) say(format string, args ...any) {
	_, _ = fmt.Fprintf(in.Out, format+"\n", args...)
}

// run shows a program's output only if it fails.
func (in *Installer) run(dir string, args ...string) error {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(args, " "), err, bytes.TrimSpace(out))
	}
	return nil
}

// AsRoot puts sudo before a command, unless we are root.
func AsRoot(args ...string) []string {
	if os.Geteuid() == 0 {
		return args
	}
	return append([]string{"sudo"}, args...)
}
