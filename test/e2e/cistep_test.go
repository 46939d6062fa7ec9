package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/test/lab"
)

const (
	ciScript = "../../configs/ci/nodevouch-commands.sh"
	ciHash   = "1f2e3"
	// ciInstallStep has the traps and waits of the job's install step. It takes
	// the line from the manual, and ends with a status that it reads.
	ciInstallStep = `set -euo pipefail
finish() { local status=$?; echo "the step's own trap saw $status"; exit "$status"; }
trap finish EXIT
trap 'children=$(jobs -p); if [[ $children ]]; then kill $children && wait; fi' TERM
true & before="$! $- $(set -o)"
%s
[[ $before == "$! $- $(set -o)" ]]
wait
head -n 1 <&0 >"$SHARED_DIR/status" &
echo installing
wait $!
exit "$(<"$SHARED_DIR/status")"`
)

// ciPod is a step or an observer of the e2e-libvirt job.
type ciPod struct {
	*scene
	dir   string
	cmd   *exec.Cmd
	stdin io.Writer
}

func (s *scene) read(path string) string {
	s.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		s.Fatal(err)
	}
	return string(content)
}

func (s *scene) ciStep() string {
	line := regexp.MustCompile(`(?m)^source .*`).FindString(s.read("../../docs/ci.md"))
	return fmt.Sprintf(ciInstallStep, strings.Replace(line, "/usr/share/nodevouch", "../../configs", 1))
}

// ciPod prepares a script as ci-operator runs it. The pod's home has a kubeconfig
// that works, which stands for the cluster that the pod runs in.
func (s *scene) ciPod(script, lease string, env ...string) *ciPod {
	p := &ciPod{scene: s, dir: s.TempDir(), cmd: exec.Command("bash", "-c", "#!/bin/bash\nset -eu\n"+script)}
	lab.WriteFile(s, p.dir+"/leases",
		fmt.Sprintf("%s-0:\n  hostname: 127.0.0.2\n%[1]s:\n  subnet: 126\n  hostname: 127.0.0.1\n", lease))
	lab.WriteFile(s, p.dir+"/.kube/config", s.read(shared.Kubeconfig))
	lab.WriteFile(s, p.dir+"/shared/network.xml", "")
	p.cmd.Env = append([]string{
		"PATH=" + filepath.Dir(shared.Command().Path) + ":" + os.Getenv("PATH"), "HOME=" + p.dir,
		"GORACE=halt_on_error=1 atexit_sleep_ms=0",
		"CLUSTER_PROFILE_DIR=" + p.dir, "SHARED_DIR=" + p.dir + "/shared", "ARTIFACT_DIR=" + p.dir + "/artifacts",
		"KUBECONFIG=" + p.dir + "/kubeconfig-123", "UNIQUE_HASH=" + ciHash,
	}, env...)
	return p
}

// start logs to a file. Through a pipe, as under Prow, the pod lasts until all its writers have gone.
func (p *ciPod) start(throughPipe bool) {
	log, err := os.Create(p.dir + "/log")
	if err != nil {
		p.Fatal(err)
	}
	if p.cmd.Stdout = log; throughPipe {
		p.cmd.Stdout = io.MultiWriter(log)
	}
	p.cmd.Stderr, p.cmd.WaitDelay = p.cmd.Stdout, lab.Timeout
	if p.stdin, err = p.cmd.StdinPipe(); err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		p.Fatal(err)
	}
	p.Cleanup(func() {
		if _, _ = p.cmd.Process.Kill(), log.Close(); p.Failed() {
			p.Logf("the pod's log:\n%s", p.read(log.Name()))
		}
	})
}

func (p *ciPod) logs(parts ...string) {
	p.Helper()
	lab.Eventually(p, fmt.Sprintf("a line with %q", parts), func() bool {
		return slices.ContainsFunc(strings.Split(p.read(p.dir+"/log"), "\n"), func(line string) bool {
			return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) })
		})
	})
}

// ends waits for the pod, and checks that its nodevouch has gone by then.
func (p *ciPod) ends(want string) {
	p.Helper()
	_ = p.cmd.Wait()
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if args, _ := os.ReadFile(path); strings.Contains(string(args), p.dir) {
			p.Errorf("still running: %q", args)
		}
	}
	lab.Equal(p, p.cmd.ProcessState.String(), want)
}

func TestCIStep(t *testing.T) {
	t.Parallel()
	lease := fmt.Sprint("libvirt-s390x-", serial.Add(1))
	// With external DNS, a cluster is named after its lease alone.
	hashed, plain := shared.Network(t, lease+"-"+ciHash), shared.Network(t, lease)
	short := "compute-0-of-" + lease
	for _, n := range []*lab.Network{hashed, plain} {
		n.Run(t, n.Name+"-compute-0").Reserve(t, short+"."+n.DNSDomain, n.IP(2))
	}
	signal := func(sig syscall.Signal) func(*ciPod) { return func(p *ciPod) { _ = p.cmd.Process.Signal(sig) } }

	for name, c := range map[string]struct {
		ours, theirs   *lab.Network
		observer, pipe bool
		end            func(*ciPod)
		status, trap   string
	}{
		"step fails": {ours: hashed, theirs: plain, end: func(p *ciPod) { _, _ = io.WriteString(p.stdin, "3\n") },
			status: "exit status 3", trap: "saw 3"},
		"step is stopped": {ours: plain, theirs: hashed, end: signal(syscall.SIGTERM), status: "exit status 143",
			trap: "saw 143"},
		"step is killed": {ours: hashed, theirs: plain, pipe: true, status: "signal: killed", end: func(p *ciPod) {
			signal(syscall.SIGKILL)(p)
			_, _ = io.WriteString(p.stdin, "0\n")
		}},
		"observer": {ours: hashed, theirs: plain, observer: true, end: signal(syscall.SIGTERM),
			status: "exit status 0"},
		"observer with external DNS": {ours: plain, theirs: hashed, observer: true, end: signal(syscall.SIGINT),
			status: "exit status 0"},
	} {
		t.Run(name, func(t *testing.T) {
			s := &scene{T: t, net: c.ours}
			p, kubeconfig := s.ciPod(s.read(ciScript), lease), "/kubeconfig-123"
			if !c.observer {
				p, kubeconfig = s.ciPod(s.ciStep(), lease, "LEASED_RESOURCE="+lease,
					fmt.Sprint("USE_EXTERNAL_DNS=", c.ours == plain)), "/shared/kubeconfig"
			}
			client := shared.File(s, lab.Client(short))
			p.start(c.pipe)
			p.logs("waiting", p.dir+kubeconfig)
			lab.Equal(s, client.Field(s, "status", "conditions"), "null")

			// The installer names the kubeconfig's cluster as the job names the network.
			lab.WriteFile(s, p.dir+kubeconfig, regexp.MustCompile(`(name|context|cluster|user): lab\b`).
				ReplaceAllString(s.read(shared.Kubeconfig), "$1: "+c.ours.Name))
			p.logs(client.Name, "approved")
			lab.Contains(s, client.Approval(s).Message, "domain "+c.ours.Name+"-compute-0 ")
			theirName := shared.File(s, lab.Client(short+"."+c.theirs.DNSDomain))
			theirAddress := shared.File(s, lab.Serving(short, short, c.theirs.IP(2)))
			p.logs(theirName.Name, "UnknownHost")
			p.logs(theirAddress.Name, "ForeignAddress")
			serving := shared.File(s, lab.Serving(short, short, c.ours.IP(2)))
			p.logs(serving.Name, "approved")

			c.end(p)
			p.ends(c.status)
			lab.Contains(s, s.read(p.dir+"/log"), c.trap)
			dir := p.dir + "/artifacts/nodevouch/"
			var snapshot snapshot.Snapshot
			if err := json.Unmarshal([]byte(s.read(dir+"snapshot.json")), &snapshot); err != nil || len(snapshot.Hosts) != 1 {
				t.Fatalf("want one host, got %v in:\n%s", err, s.read(dir+"snapshot.json"))
			}
			lab.Equal(s, snapshot.Hosts[0].Domain, c.ours.Name+"-compute-0")
			lab.Contains(s, s.read(dir+"audit.jsonl"), client.Name, serving.Name, theirAddress.Name)
			lab.Contains(s, s.read(dir+"summary.txt"), theirName.Name, theirAddress.Name)
			for _, csr := range []lab.Object{theirName, theirAddress} {
				lab.Equal(s, csr.Field(s, "status", "conditions"), "null")
			}
		})
	}
}

func TestCIStepNeverFailsTheInstall(t *testing.T) {
	t.Parallel()
	tools := t.TempDir()
	if err := os.Symlink("/usr/bin/head", tools+"/head"); err != nil {
		t.Fatal(err)
	}
	for setting, want := range map[string]string{
		"PATH=" + tools:               "not started: this pod lacks nodevouch",
		"LEASED_RESOURCE=":            "not started: this pod lacks LEASED_RESOURCE",
		"UNIQUE_HASH=":                "not started: this pod lacks UNIQUE_HASH",
		"LEASED_RESOURCE=other":       "not started: found no hostname for the lease other",
		"CLUSTER_PROFILE_DIR=/absent": "in /absent/leases; set NODEVOUCH_LIBVIRT",
		"NODEVOUCH_LOG_LEVEL=loud":    `NODEVOUCH_LOG_LEVEL: "loud" is not one of`,
		"ARTIFACT_DIR=/dev/null":      "/dev/null",
	} {
		t.Run(want, func(t *testing.T) {
			s := &scene{T: t}
			p := s.ciPod(s.ciStep(), "lease", "LEASED_RESOURCE=lease", setting)
			p.start(false)
			p.logs(want)
			_, _ = io.WriteString(p.stdin, "0\n")
			p.ends("exit status 0")
			lab.Contains(s, s.read(p.dir+"/log"), "installing", "the step's own trap saw 0")
		})
	}
}

func TestCIObserverServesNoOtherCluster(t *testing.T) {
	t.Parallel()
	s := &scene{T: t}
	p := s.ciPod(s.read(ciScript), "lease", "KUBECONFIG="+shared.Kubeconfig)
	p.start(false)
	p.ends("exit status 1")
	p.logs("not started: found no hostname for the lease lab")

	p = s.ciPod(s.read(ciScript), "lease")
	p.start(false)
	p.logs("waiting for the kubeconfig")
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	p.ends("exit status 0")
	p.logs("the job ended before")
}
