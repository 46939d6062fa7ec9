package e2e

import (
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/test/lab"
)

// flat undoes the wrapping of a screen.
func flat(screen string) string { return strings.Join(strings.Fields(screen), " ") }

func (s *scene) printed(status int, args ...string) string {
	s.Helper()
	stdout, _ := s.command(status, append(args, "--network", s.net.Name)...)
	if strings.Contains(stdout, "\x1b") {
		s.Errorf("a pipe got an escape sequence: %q", stdout)
	}
	return flat(stdout)
}

// background starts a command, with its two outputs in one.
func (s *scene) background(cmd *exec.Cmd) *lab.Output {
	s.Helper()
	out := &lab.Output{}
	if cmd.Stdout, cmd.Stderr = out, out; cmd.Start() != nil {
		s.Fatalf("cannot start %s", cmd)
	}
	s.Cleanup(func() { _ = cmd.Process.Kill() })
	return out
}

func (s *scene) exits(cmd *exec.Cmd, status int, out *lab.Output) {
	s.Helper()
	defer time.AfterFunc(lab.Timeout, func() { _ = cmd.Process.Kill() }).Stop()
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != status {
		s.Fatalf("%s: got %v, want status %d\n%s", cmd, err, status, out)
	}
}

func TestStatusAndWaitFollowANodeThroughEachStage(t *testing.T) {
	s := parallelScene(t)
	name, ip := s.name("worker"), s.net.IP(2)
	domain := s.net.Define(s, lab.Domain{Name: s.net.Name + "_worker"}).Reserve(s, name, ip)
	wait := shared.Command("wait", "--network", s.net.Name, "--node", domain.Name)
	waiting := s.background(wait)
	watch := shared.Command("status", "--watch", "--network", s.net.Name, "--only", domain.Name)
	keyboard, screen := lab.StartInTerminal(s, watch)
	reaches := func(stage string) {
		t.Helper()
		waiting.Shows(s, fmt.Sprintf("%s (domain %s): %s\n", name, domain.Name, stage))
	}
	reaches("off")
	screen.Shows(s, "\x1b[2moff\x1b[0m")
	domain.Start(s)
	reaches("running (no lease)")
	domain.DHCP(s, name)
	reaches("leased (no CSR)")
	var timedOut string
	// On a busy machine, the first pass may outlast so short a time.
	lab.Eventually(s, "a wait that has read the cluster", func() bool {
		timedOut = s.printed(1, "wait", "--node", name, "--timeout", "2s")
		return !strings.Contains(timedOut, "gave no answer within 2s")
	})
	lab.Contains(s, timedOut, "Timed out: 0 of 1 named node joined",
		fmt.Sprintf("%s (domain %s): running with a DHCP lease for ", name, domain.Name),
		" s, but its kubelet has not asked for a certificate")
	hosts := s.snapshot(0, "status", "--network", s.net.Name).Hosts
	h := hosts[0]
	if h.Started.IsZero() || h.Renewed.Before(h.Started.Truncate(time.Second)) || h.Renewed.After(time.Now()) {
		t.Errorf("it started at %s, and took its lease at %s", h.Started, h.Renewed)
	}

	client := shared.File(s, lab.Client(name))
	reaches("client CSR (no approval)")
	lab.Equal(s, client.Field(s, "status", "conditions"), "null")
	s.run()
	s.approved(client)
	node := shared.Node(s, name, domain.UUID, ip)
	shared.Heartbeat(s, name)
	reaches("registered (not Ready)")
	shared.File(s, lab.Serving(name, name, s.net.IP(3)))
	reaches("serving CSR (ForeignAddress)")
	node.PatchStatus(s, "kubelet", `{conditions: [{type: Ready, status: "True"}]}`)
	shared.Heartbeat(s, name)
	lab.Contains(s, s.printed(1, "wait", "--node", name, "--timeout", "0"), "is pending (ForeignAddress)")

	s.approves(lab.Serving(name, name, ip))
	shared.Heartbeat(s, name)
	s.exits(wait, 0, waiting)
	lab.Contains(s, waiting.String(), "Done: 1 of 1 named node joined")
	screen.Shows(s, "\x1b[32mReady\x1b[0m")
	machine := shared.Machine(s, name,
		fmt.Sprintf("{nodeRef: {kind: Node, name: %s}, providerStatus: {instanceID: %s}}", name, domain.UUID))
	node.Patch(s, "metadata: {annotations: {machine.openshift.io/machine: "+machine.Namespace+"/"+machine.Name+"}}")
	shared.Heartbeat(s, name)
	screen.Shows(s, "\x1b[32mlinked\x1b[0m")
	_, _ = io.WriteString(keyboard, "\x03")
	s.exits(watch, 0, screen)
}

func TestExplainLiveAndFromASnapshot(t *testing.T) {
	s := parallelScene(t)
	elsewhere := shared.Network(s, s.net.Name+"x")
	domain, name := s.reserved("worker", 2)
	lost := s.name("lost")
	elsewhere.Run(s, s.net.Name+"_lost").Reserve(s, lost, elsewhere.IP(2))
	quoted := s.vm("it's")
	s.net.Plant(s, lab.Lease{MAC: s.vm("rude").MAC, IP: s.net.IP(6), Name: "\x1b[2J'$(id)"}, time.Hour)
	foreign, otherDomain := shared.File(s, lab.Serving(name, name, s.net.IP(3))),
		shared.File(s, lab.Client(name+".example.test"))
	shared.File(s, lab.Client(lost))

	stored, _ := s.command(0, "status", "--network", s.net.Name, "-o", "json")
	path := lab.WriteFile(s, t.TempDir()+"/snapshot.json", stored)
	fix := fmt.Sprintf("nodevouch approve %s --domain %s --address %s", name, domain.Name, s.net.IP(3))
	for asked, want := range map[string][]string{
		foreign.Name: {"is pending: ForeignAddress", "passed host", "FAILED addresses", fix,
			s.net.IP(2) + " (from its reservation)"},
		quoted.Name:          {"running for ", "virsh console '" + s.net.Name + `_it'\''s'`},
		domain.MAC:           {"Domain " + domain.Name, domain.UUID, foreign.Name},
		otherDomain.Name:     {"Near miss: domain " + domain.Name, "--dns-domain example.test"},
		lost:                 {"Near miss: domain " + s.net.Name + "_lost", "(" + elsewhere.Name + ")", "another cluster"},
		s.net.Name + "_rude": {`Ignored "\x1b[2J'$(id)" (from its lease)`},
	} {
		lab.Contains(s, s.printed(0, "explain", asked), want...)
		lab.Contains(s, s.printed(0, "explain", asked, "--from", path, "--kubeconfig", "/no/such", "--libvirt",
			"qemu:///system?socket=/no/such"), want...)
	}
	lab.Contains(s, s.printed(1, "explain", "nobody"), "No CSR, node or domain is named nobody")
	entry := fmt.Sprintf("%s=%s,%s", domain.Name, name, s.net.IP(3))
	lab.Contains(s, s.printed(0, "explain", foreign.Name, "--host", entry), "passes every check")
	lab.Contains(s, s.printed(0, "status"), "ForeignAddress: serving CSR "+foreign.Name, fix)

	plain := shared.Command("status", "--network", s.net.Name)
	plain.Env = append(plain.Env, "NO_COLOR=1")
	_, screen := lab.StartInTerminal(s, plain)
	s.exits(plain, 0, screen)
	if screen.Shows(s, fix); strings.Contains(screen.String(), "\x1b") {
		t.Errorf("NO_COLOR is set, but got %q", screen)
	}
}

func TestStatusAndWaitWithTheClusterAway(t *testing.T) {
	s := parallelScene(t)
	domain, name := s.reserved("worker", 2)
	away := lab.WriteKubeconfig(s, t.TempDir()+"/kubeconfig", "https://"+s.net.IP(1)+":1", "token")
	seen := s.snapshot(1, "status", "--kubeconfig", away)
	if !slices.EqualFunc(seen.Hosts, []string{domain.Name},
		func(h snapshot.Host, d string) bool { return h.Domain == d }) {
		t.Errorf("the API server's address shows the network, but got %+v", seen.Hosts)
	}
	lab.Contains(s, s.printed(1, "status", "--kubeconfig", away), name+" "+domain.Name+" "+s.net.IP(2)+" running",
		"connection refused")

	wait := shared.Command("wait", "--nodes", "1", "--kubeconfig", away)
	out := s.background(wait)
	out.Shows(s, "refused")
	_ = wait.Process.Signal(syscall.SIGTERM)
	s.exits(wait, 1, out)
	lab.Contains(s, flat(out.String()), "Interrupted: the cluster cannot be read", "(domain "+domain.Name+"): running")
}
