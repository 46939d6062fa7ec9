// Package install builds nodevouch as its users do, installs it into throwaway
// copies of this machine's root, and runs it from there against the lab.
package install

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nodevouch/nodevouch/test/lab"
)

// nextVersion is what the packages are upgraded to.
const nextVersion = "v99.0.0-rc.1"

var (
	arches = flag.String("arches", "amd64,arm64,ppc64le,s390x", "build and run these, which must include amd64")
	built  = flag.String("built", "", "where the builds are; the test sets this itself")
	shared *lab.Lab
)

type mainT struct{}

func (mainT) Helper()                           {}
func (mainT) Cleanup(func())                    {}
func (mainT) Fatalf(format string, args ...any) { log.Fatalf(format, args...) }

func TestMain(m *testing.M) {
	if flag.Parse(); *built == "" {
		if err := buildAndRunAgain(); err != nil {
			log.Fatal(err)
		}
		return
	}
	lab.Enter(false)
	shared = lab.Start(mainT{})
	m.Run()
}

// buildAndRunAgain builds as the calling user, since the lab has no network for modules.
func buildAndRunAgain() error {
	// Ctrl-C ends the child, and this process stays to clean up.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGHUP)
	dir, err := os.MkdirTemp("", "nodevouch-install")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	module, err := filepath.Abs("../..")
	if err != nil {
		return err
	}
	clone := filepath.Join(dir, "clone")
	for _, args := range [][]string{
		{"make", "-C", module, "dist", "DIST=" + dir + "/dist", "ARCHES=" + *arches},
		{"make", "-C", module, "dist", "DIST=" + dir + "/next", "ARCHES=amd64", "VERSION=" + nextVersion},
		{"git", "clone", "--quiet", "file://" + module, clone},
		{"make", "-C", clone, "build"},
		// The flag is Go's default, which GOFLAGS may have changed.
		{"env", "GOBIN=" + dir + "/gobin", "CGO_ENABLED=0", "go", "-C", clone, "install", "-buildvcs=auto",
			"./cmd/nodevouch"},
	} {
		if out, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", strings.Join(args, " "), err, out)
		}
	}
	again := exec.Command(os.Args[0], append(os.Args[1:], "-built", dir)...)
	again.Stdout, again.Stderr = os.Stdout, os.Stderr
	again.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	return again.Run()
}

// artifact returns the one built file that matches.
func artifact(t *testing.T, pattern string) string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(*built, pattern))
	if len(paths) != 1 {
		t.Fatalf("want one %s, got %q", pattern, paths)
	}
	return paths[0]
}

// runner runs a command, which must succeed, and returns all its output.
type runner func(args ...string) string

func onHost(t *testing.T) runner {
	return func(args ...string) string {
		t.Helper()
		return output(t, exec.Command(args[0], args[1:]...))
	}
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return strings.TrimSpace(string(out))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func equal(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// doesItsJob has the command approve a CSR and write a Machine's addresses.
func doesItsJob(t *testing.T, run runner, command ...string) {
	t.Helper()
	network := shared.Network(t, "n"+lab.NewUUID()[:8])
	domain := network.Run(t, network.Name+"-worker")
	ip := domain.DHCP(t, "")
	machine := shared.Machine(t, domain.Name, "{phase: Provisioning}")
	good, unknown := shared.File(t, lab.Client(domain.Name)), shared.File(t, lab.Client(network.Name+"-unknown"))

	contains(t, run(append(command, "hosts", "--network", network.Name)...), domain.MAC, ip)
	contains(t, run(append(command, "run", "--once", "--network", network.Name, "--kubeconfig", shared.Kubeconfig)...),
		"UnknownHost")
	equal(t, good.Approval(t).Reason, "NodeVouchApproved")
	equal(t, unknown.Field(t, "status", "conditions"), "null")
	contains(t, machine.Field(t, "status", "addresses"), fmt.Sprintf(`{"address":%q,"type":"InternalIP"}`, ip))
}
