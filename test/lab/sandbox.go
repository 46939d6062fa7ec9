package lab

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/nodevouch/nodevouch/test/programs"
)

// These variables carry the set-up from one stage to the next.
const (
	stageVar   = "NODEVOUCH_TEST_STAGE"
	binaryVar  = "NODEVOUCH_TEST_BINARY"
	moduleVar  = "NODEVOUCH_TEST_MODULE"
	kernelVar  = "NODEVOUCH_TEST_KERNEL"
	modulesVar = "NODEVOUCH_TEST_KERNEL_MODULES"
	libvirtVar = "NODEVOUCH_TEST_LIBVIRT_TREE"
	// crdsVar is the user's to set: a folder of CRDs to use in place of ours.
	crdsVar = "NODEVOUCH_TEST_CRDS"
	// builtVar is the user's too: a nodevouch to test, where the lab would otherwise build one.
	builtVar = "NODEVOUCH_TEST_BUILT"

	// dir is on a tmpfs that only the lab sees, so it leaves no files behind.
	dir = "/run/lab"

	exitInterrupted = 130
)

// Enter runs this program again as root in private network, mount and PID
// namespaces, and returns only there. No packet can leave them, the machine's
// own libvirt is out of sight, and all their processes end with this program.
func Enter(forTests bool) { enter(forTests, nil) }

// extraBuild builds something more into the folder work, as the calling user.
type extraBuild func(module, work string) error

func enter(forTests bool, extra extraBuild) {
	var status int
	var err error
	switch os.Getenv(stageVar) {
	case "inside":
		return
	case "init":
		status, err = runInit()
	default:
		status, err = runOutside(forTests, extra)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		status = 1
	}
	os.Exit(status)
}

func runOutside(forTests bool, extra extraBuild) (int, error) {
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	work, err := os.MkdirTemp("", "nodevouch-lab")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(work) }()
	env, err := prepare(filepath.Join(work, "nodevouch"), forTests, extra)
	if len(interrupts) > 0 {
		return exitInterrupted, nil
	}
	if err != nil {
		return 0, err
	}
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}

	args := programs.AsRoot(append([]string{"env", "-i"}, env...)...)
	args = append(args, "unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", self)
	cmd := exec.Command(args[0], append(args[1:], os.Args[1:]...)...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	// The lab ends when this pipe closes. Unlike a signal, that gets through
	// sudo, and happens even if this process is killed.
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return 0, err
	}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	select {
	case <-interrupts:
		_ = lifeline.Close()
		<-ended
		return exitInterrupted, nil
	case err := <-ended:
		if status := cmd.ProcessState.ExitCode(); status >= 0 {
			return status, nil
		}
		return 0, err
	}
}

// prepare builds nodevouch as the calling user, and returns the lab's environment.
func prepare(binary string, forTests bool, extra extraBuild) ([]string, error) {
	installer, err := programs.New(os.Stderr)
	if err != nil {
		return nil, err
	}
	installer.Tests = forTests
	set, err := installer.Find()
	if err != nil {
		return nil, err
	}
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return nil, fmt.Errorf("find the module: %w", err)
	}
	module := filepath.Dir(strings.TrimSpace(string(goMod)))
	if out, err := buildCommand(module, binary).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("build nodevouch: %w\n%s", err, out)
	}
	if extra != nil {
		if err := extra(module, filepath.Dir(binary)); err != nil {
			return nil, err
		}
	}
	crds := os.Getenv(crdsVar)
	if crds != "" && !filepath.IsAbs(crds) {
		crds = filepath.Join(module, crds)
	}
	return []string{
		stageVar + "=init", "PATH=" + set.Path, "HOME=" + dir, "TMPDIR=" + dir, "LC_ALL=C",
		WithoutKubelets,
		binaryVar + "=" + binary, moduleVar + "=" + module, crdsVar + "=" + crds,
		kernelVar + "=" + set.Kernel, modulesVar + "=" + set.Modules, libvirtVar + "=" + set.Libvirt,
	}, nil
}

// runInit is the namespaces' first process. It has to reap orphans, or libvirt
// waits over a minute for each QEMU that has died.
func runInit() (int, error) {
	if os.Getpid() != 1 {
		return 0, errors.New("not in a namespace of its own; unset " + stageVar)
	}
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		interrupts <- syscall.SIGHUP
	}()
	go func() {
		<-interrupts
		os.Exit(exitInterrupted)
	}()
	if err := isolate(); err != nil {
		return 0, err
	}
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), stageVar+"=inside"), os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, 0, nil); {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return 0, err
		case pid == cmd.Process.Pid && status.Signaled():
			return 128 + int(status.Signal()), nil
		case pid == cmd.Process.Pid:
			return status.ExitStatus(), nil
		}
	}
}

func isolate() error {
	// A new sysfs shows this namespace's devices, and hides the cgroups from libvirt.
	if err := syscall.Mount("sysfs", "/sys", "sysfs", 0, ""); err != nil {
		return fmt.Errorf("mount /sys: %w", err)
	}
	for _, path := range []string{"/run", "/etc/libvirt", "/var/lib/libvirt", "/var/log/libvirt", "/var/cache/libvirt"} {
		if err := cmp.Or(os.MkdirAll(path, 0o755), syscall.Mount("tmpfs", path, "tmpfs", 0, "mode=755")); err != nil {
			return fmt.Errorf("mount %s: %w", path, err)
		}
	}
	if out, err := exec.Command("ip", "link", "set", "lo", "up").CombinedOutput(); err != nil {
		return fmt.Errorf("bring up lo: %w: %s", err, out)
	}
	return cmp.Or(os.Mkdir(dir, 0o755), hideResolver(), useLibvirt(os.Getenv(libvirtVar)))
}

// buildCommand puts nodevouch at binary, where every user of the lab can run it.
func buildCommand(module, binary string) *exec.Cmd {
	cmd := exec.Command("go", "build", "-o", binary, "./cmd/nodevouch")
	if built := os.Getenv(builtVar); built != "" {
		cmd = exec.Command("cp", built, binary)
	}
	cmd.Dir, cmd.Env = module, append(os.Environ(), "CGO_ENABLED=0")
	return cmd
}
