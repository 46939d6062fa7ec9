// Package hook runs the dev-scripts hook in a stand-in for that project's steps.
// sudo and nodevouch are scripts here; test/service runs it with the real ones.
package hook

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	adopt            = `source "$CLONE/configs/dev-scripts-hook.sh"` + "\n"
	passwordlessSudo = `[[ $1 == -n && $2 == -E ]] && exec "${@:3}"`
	recorder         = `echo $(env | grep -iE '^nodevouch_|proxy' | LC_ALL=C sort) "$@" >>calls; echo installed`
)

type checkout struct {
	*testing.T
	dir, clone, bin string
}

func newCheckout(t *testing.T, config string, programs map[string]string) checkout {
	t.Helper()
	root := filepath.Join(t.TempDir(), "my lab")
	c := checkout{t, root + "/dev-scripts", root + "/clone", root + "/bin"}
	c.check(os.CopyFS(c.dir, os.DirFS("testdata/dev-scripts")))
	c.check(os.CopyFS(c.clone+"/configs", os.DirFS("../../configs")))
	c.write(c.dir+"/config_user.sh", config)
	c.write(c.dir+"/next-kubeconfig", "")
	for name, script := range programs {
		c.write(filepath.Join(c.bin, name), "#!/bin/bash\n"+script)
	}
	// A PATH of its own keeps the machine's sudo and nodevouch out of reach.
	for _, name := range strings.Fields("bash cat cp dirname env grep mkdir readlink rm sort tee timeout") {
		path, err := exec.LookPath(name)
		c.check(err)
		c.check(os.Symlink(path, filepath.Join(c.bin, name)))
	}
	return c
}

func (c checkout) check(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c checkout) write(path, content string) {
	c.Helper()
	c.check(os.MkdirAll(filepath.Dir(path), 0o755))
	c.check(os.WriteFile(path, []byte(content), 0o755))
}

// step fails unless the step succeeds, prints each of want, and lets go of its output.
func (c checkout) step(name string, want ...string) {
	c.Helper()
	ctx, cancel := context.WithTimeout(c.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "bash", "./"+name)
	cmd.Dir, cmd.Env, cmd.WaitDelay = c.dir,
		[]string{"PATH=" + c.bin, "CLONE=" + c.clone, "KUBECONFIG=/production"}, time.Minute
	out, err := cmd.CombinedOutput()
	if err != nil {
		c.Fatalf("%s: %v\n%s", name, err, out)
	}
	for _, line := range want {
		if !strings.Contains(string(out), "\n"+line+"\n") {
			c.Errorf("%s: want the line %q in:\n%s", name, line, out)
		}
	}
}

// called checks the calls of nodevouch since it was last asked.
func (c checkout) called(want ...string) {
	c.Helper()
	got, _ := os.ReadFile(c.dir + "/calls")
	_ = os.Remove(c.dir + "/calls")
	if got := strings.ReplaceAll(strings.TrimSpace(string(got)), c.dir, "DIR"); got != strings.Join(want, "\n") {
		c.Errorf("got the calls\n%s\nwant\n%s", got, strings.Join(want, "\n"))
	}
}

const (
	configured = "configured with the options ehuxB and the traps []"
	ostest     = "NODEVOUCH_CONTEXT=admin NODEVOUCH_KUBECONFIG=DIR/ocp/ostest/auth/kubeconfig " +
		"NODEVOUCH_NETWORK=ostestbm service install ostest"
)

var working = map[string]string{"sudo": passwordlessSudo, "nodevouch": recorder}

func TestDeployCleanAndDeployAgain(t *testing.T) {
	c := newCheckout(t, adopt, working)
	for range 2 {
		c.step("02_configure_host.sh", "installed", configured)
		c.step("06_create_cluster.sh", "installed", "created the cluster")
		c.called(ostest, ostest)
		c.step("ocp_cleanup.sh", "cleaned up")
		c.called()
	}
}

func TestTheRestOfTheConfigCounts(t *testing.T) {
	const kubeconfig = "NODEVOUCH_KUBECONFIG=DIR/ocp/ostest/auth/kubeconfig "
	for rest, want := range map[string]string{
		"CLUSTER_NAME=two":                              strings.ReplaceAll(ostest, "ostest", "two"),
		"source /dev/null; CLUSTER_NAME=two":            strings.ReplaceAll(ostest, "ostest", "two"),
		"BAREMETAL_NETWORK_NAME=br0":                    strings.ReplaceAll(ostest, "ostestbm", "br0"),
		"NODEVOUCH_NETWORK=br1":                         strings.ReplaceAll(ostest, "ostestbm", "br1"),
		"NODEVOUCH_APPROVE=false; export HTTPS_PROXY=p": "HTTPS_PROXY=p NODEVOUCH_APPROVE=false " + ostest,
		"NODEVOUCH_LIBVIRT=none": "NODEVOUCH_CONTEXT=admin " + kubeconfig +
			"NODEVOUCH_LIBVIRT=none service install ostest",
		"mkdir -p ocp/ostest; : >ocp/ostest/hosts": ostest + " --reservations ocp/ostest/hosts",
		adopt: ostest,
	} {
		c := newCheckout(t, adopt+rest, working)
		c.step("02_configure_host.sh", configured)
		c.called(want)
	}
}

func TestTheStepKeepsItsTrap(t *testing.T) {
	c := newCheckout(t, "[[ -v once ]] || trap : RETURN; once=\n"+adopt, working)
	c.step("02_configure_host.sh", "configured with the options ehuxB and the traps [trap -- ':' RETURN]")
	c.called(ostest)
}

func TestABinaryInTheClone(t *testing.T) {
	c := newCheckout(t, adopt, map[string]string{"sudo": passwordlessSudo, "../clone/bin/nodevouch": recorder})
	c.step("02_configure_host.sh", configured)
	c.called(ostest)
}

func TestAProblemNeverFailsAStep(t *testing.T) {
	for want, programs := range map[string]map[string]string{
		"nodevouch is not on PATH": {"sudo": passwordlessSudo},
		"sudo: a password is required": {
			"nodevouch": recorder, "sudo": `[[ $1 == -n ]] && echo "sudo: a password is required" >&2; exit 1`,
		},
		"no systemd": {"sudo": passwordlessSudo, "nodevouch": "echo no systemd >&2; exit 1"},
	} {
		c := newCheckout(t, adopt, programs)
		c.step("02_configure_host.sh", want, "nodevouch: the service is not set up; going on without it", configured)
		c.called()
	}
}

func TestAHangingInstallGoesOnByItself(t *testing.T) {
	c := newCheckout(t, "exec 7>&1\n"+adopt, map[string]string{
		"sudo": passwordlessSudo, "nodevouch": "read -r <gate; echo late; echo finished >gate",
	})
	gate := c.dir + "/gate"
	c.check(syscall.Mkfifo(gate, 0o600))
	c.step("06_create_cluster.sh", "nodevouch: the install of the service is slow; going on without waiting for it",
		"created the cluster")

	// Without a reader this fails, and so shows that the install still runs.
	release, err := os.OpenFile(gate, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	c.check(err)
	c.check(release.Close())
	if got, err := os.ReadFile(gate); err != nil || string(got) != "finished\n" {
		t.Errorf("got %q, %v", got, err)
	}
}
