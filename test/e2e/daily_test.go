package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/nodevouch/nodevouch/test/lab"
)

// installed writes the unit that `service install` would, and returns a maker of
// commands that find it.
func (s *scene) installed(name string, flags ...string) func(args ...string) *exec.Cmd {
	s.Helper()
	dir := s.TempDir()
	command := func(args ...string) *exec.Cmd {
		cmd := shared.Command(args...)
		cmd.Env = append(cmd.Env, "SYSTEMD_UNIT_PATH="+dir)
		return cmd
	}
	unit, _ := s.finish(0, command(append([]string{"service", "install", name, "--dry-run"}, flags...)...))
	lab.WriteFile(s, dir+"/nodevouch@"+name+".service", unit)
	return command
}

func TestAskingTheServiceWhyANodeWaits(t *testing.T) {
	s := parallelScene(t)
	domain, name := s.vm("odd"), s.name("odd")
	lab.Virsh(s, "suspend", domain.Name)
	csr := shared.File(s, lab.Client(name))
	command := s.installed("lab", "--network", s.net.Name, "--host", domain.Name+"="+name)

	stdout, stderr := s.finish(0, command("explain", csr.Name, "--network", s.net.Name))
	lab.Contains(s, stdout, "UnknownHost")
	lab.Contains(s, stderr, "the service lab serves this cluster with other settings (host)", "--service lab")

	// The caller's own kubeconfig and variables play no part.
	cmd := command("explain", csr.Name, "--service", "lab")
	cmd.Env = append(cmd.Env, "KUBECONFIG=/absent", "NODEVOUCH_ONLY=nothing")
	stdout, stderr = s.finish(0, cmd)
	lab.Contains(s, stdout, "HostOff", domain.Name)
	lab.Equal(s, stderr, "")
	stdout, _ = s.finish(0, command("hosts", "--service", "lab"))
	lab.Contains(s, stdout, name)
	stdout, _ = s.finish(0, command("service", "list"))
	lab.Contains(s, stdout, "lab ", shared.Kubeconfig)
}

func TestChangingTheConfigOfARunningDaemon(t *testing.T) {
	s := parallelScene(t)
	dir := t.TempDir()
	odd := s.vm("odd")
	rejoining, name := s.reserved("worker", 2)
	settings := fmt.Sprintf("network: %s\nreport-dir: report\nlisten: 127.0.0.1:%s\n", s.net.Name, closedPort(s))
	path := lab.WriteFile(s, dir+"/nodevouch.yaml", settings)
	s.daemon = shared.Run(s, nil, "--config", path)
	old := shared.SilentNode(s, name, rejoining, s.net.IP(2))
	heartbeat := shared.Heartbeat(s, name)
	s.pending(old, "Superseded")
	heartbeat.Delete()
	shared.Object("Node", "", name).Delete()
	waiting := s.refuses(lab.Client(s.name("odd")), "UnknownHost")

	lab.WriteFile(s, path, settings+"host: [")
	s.daemon.Signal(syscall.SIGHUP)
	s.logs("the settings stay as they were")

	// The further source makes it connect anew.
	hosts := lab.WriteFile(s, dir+"/hosts", "192.0.2.250 printer\n")
	lab.WriteFile(s, path, settings+"host: "+odd.Name+"="+s.name("odd")+"\nreservations: "+hosts)
	s.logs("have changed: reservations, host")
	s.approved(waiting, "from --host")
	s.approves(lab.Client(name))
	old.IsUndecided(s)

	_, log := s.command(0, "run", "--once", "--dry-run", "--config", path)
	lab.Contains(s, log, "is another nodevouch's, and is left alone")
	s.daemon.Stop(s)
	if audit := textOf(dir + "/report/audit.jsonl"); strings.Contains(audit, "would-") {
		t.Errorf("the dry run wrote into the daemon's audit log:\n%s", audit)
	}
	lab.Contains(s, textOf(dir+"/report/summary.txt"), "Timeline of "+name)
}

func TestEndingADryRunByEditingTheConfig(t *testing.T) {
	s := parallelScene(t)
	_, name := s.reserved("worker", 2)
	path := lab.WriteFile(s, t.TempDir()+"/nodevouch.yaml", "dry-run: true")
	csr := shared.File(s, lab.Client(name))
	s.run("--config", path)
	s.logs("would approve")
	lab.WriteFile(s, path, "dry-run: false")
	s.approved(csr)
}

func TestClosingTheTerminalStillEndsRun(t *testing.T) {
	s := parallelScene(t)
	cmd := shared.Command("run", "--network", s.net.Name)
	keyboard, screen := lab.StartInTerminal(s, cmd)
	screen.Shows(s, "connected to")
	_ = cmd.Process.Signal(syscall.SIGHUP)
	screen.Shows(s, "there is no config file to read again")
	_ = keyboard.Close()
	s.exits(cmd, 0, screen)
}

func TestWaitKeepsItsTimeoutWhileTheAPIServerHangs(t *testing.T) {
	s := parallelScene(t)
	relay := shared.Relay(s, strings.TrimPrefix(lab.LoopbackAPIURL, "https://"))
	relay.Hang()
	kubeconfig := lab.WriteKubeconfig(s, t.TempDir()+"/kubeconfig", relay.URL(), "token")
	stdout, _ := s.command(1, "wait", "--nodes", "1", "--timeout", "1s", "--kubeconfig", kubeconfig)
	// A wait that outlasted the request's own limit would tell of that instead.
	lab.Contains(s, stdout, "Timed out", "gave no answer within 1s")
	if strings.Contains(stdout, "no further") {
		t.Errorf("it tells of hosts that it has not seen:\n%s", stdout)
	}
}

func TestSettingsFromPipes(t *testing.T) {
	s := parallelScene(t)
	_, name := s.reserved("worker", 2)
	pipe := func() string {
		path := t.TempDir() + "/pipe"
		if err := syscall.Mkfifo(path, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	for flag, status := range map[string]int{"--config": 1, "--kubeconfig": 0} {
		path, out := pipe(), &lab.Output{}
		cmd := shared.Command("run", flag, path)
		cmd.Stderr = out
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		// This returns once nodevouch reads.
		silent, _ := os.OpenFile(path, os.O_WRONLY, 0)
		_ = cmd.Process.Signal(syscall.SIGTERM)
		s.exits(cmd, status, out)
		_ = silent.Close()
	}

	config, kubeconfig := pipe(), pipe()
	s.daemon = shared.Run(s, nil, "--config", config, "--kubeconfig", kubeconfig, "--machines-kubeconfig", kubeconfig)
	lab.WriteFile(s, config, "network: "+s.net.Name)
	lab.WriteFile(s, kubeconfig, textOf(shared.Kubeconfig))
	s.approves(lab.Client(name))
}

// The API server takes the token for a service account's. No identity provider takes part.
func TestAnOIDCAuthProvider(t *testing.T) {
	s := parallelScene(t)
	_, name := s.reserved("worker", 2)
	token := shared.Token(s, "kube-system", "nodevouch")
	s.run("--kubeconfig", s.kubeconfig(lab.APIURL, "", "auth-provider: {name: oidc, config: {id-token: "+token+"}}"))
	s.approves(lab.Client(name))
}
