// Package e2e runs the nodevouch binary against real libvirt, DHCP and
// Kubernetes servers. The tests share one lab. Each has a network, node names
// and a daemon of its own, and those that disturb a server do not run in parallel.
// Nor do those that expect StaleEvidence: a daemon gives that to every test's CSRs,
// and tells of a crowd in one line.
package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/test/lab"
)

var (
	shared *lab.Lab
	serial atomic.Int32
)

func TestMain(m *testing.M) {
	lab.Enter(true)
	shared = lab.Start(lab.Process{})
	m.Run()
}

// scene is one test's part of the lab.
type scene struct {
	*testing.T
	net    *lab.Network
	daemon *lab.Nodevouch
	// crowded is set if other tests file CSRs at the same time.
	crowded bool
}

func newScene(t *testing.T) *scene {
	t.Helper()
	return &scene{T: t, net: shared.Network(t, fmt.Sprintf("t%d", serial.Add(1)))}
}

func parallelScene(t *testing.T) *scene {
	t.Helper()
	t.Parallel()
	s := newScene(t)
	s.crowded = true
	return s
}

// in returns the scene for a subtest.
func (s *scene) in(t *testing.T) *scene { return &scene{t, s.net, s.daemon, s.crowded} }

// name makes a host name that no other test has.
func (s *scene) name(base string) string { return s.net.Name + "-" + base }

func (s *scene) full(name string) string { return name + "." + s.net.DNSDomain }

// vm starts a domain whose own name is no host name.
func (s *scene) vm(base string) *lab.Domain { return s.net.Run(s, s.net.Name+"_"+base) }

// reserved starts a domain with a reservation, and returns its node's name too.
func (s *scene) reserved(base string, host int) (*lab.Domain, string) {
	return s.vm(base).Reserve(s, s.name(base), s.net.IP(host)), s.name(base)
}

func (s *scene) run(flags ...string) {
	s.daemon = shared.Run(s, nil, append([]string{"--network", s.net.Name}, flags...)...)
}

// logs waits for a line of the log that holds text.
func (s *scene) logs(text string) lab.Line {
	s.Helper()
	return s.daemon.Logs(s, text)
}

func (s *scene) approves(r lab.Request, evidence ...string) {
	s.Helper()
	s.approved(shared.File(s, r), evidence...)
}

// approved checks the condition on the CSR, and that the signer honours it.
func (s *scene) approved(csr lab.Object, evidence ...string) {
	s.Helper()
	s.daemon.Approves(s, csr, evidence...)
	lab.Eventually(s, csr.Name+" to be signed", func() bool { return csr.Field(s, "status", "certificate") != "null" })
}

func (s *scene) refuses(r lab.Request, reason string, message ...string) lab.Object {
	s.Helper()
	csr := shared.File(s, r)
	s.pending(csr, reason, message...)
	return csr
}

// pending checks the reason in the log and in an Event, and that the CSR is untouched.
func (s *scene) pending(csr lab.Object, reason string, message ...string) {
	s.Helper()
	if s.crowded && reason == "StaleEvidence" {
		s.Fatal("a test that expects StaleEvidence must not run in parallel")
	}
	s.daemon.Leaves(s, csr, reason, message...)
	lab.Eventually(s, "an Event with the reason "+reason, func() bool {
		return slices.ContainsFunc(csr.Events(s), func(e corev1.Event) bool { return e.Reason == reason })
	})
	lab.Equal(s, csr.Field(s, "status", "conditions"), "null")
}

// command runs nodevouch to its end, and checks its exit status.
func (s *scene) command(wantStatus int, args ...string) (stdout, stderr string) {
	s.Helper()
	return s.finish(wantStatus, shared.Command(args...))
}

func (s *scene) finish(wantStatus int, cmd *exec.Cmd) (stdout, stderr string) {
	s.Helper()
	var out, errOut bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &errOut
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != wantStatus {
		s.Fatalf("%s: got %v, want status %d\n%s%s", cmd, err, wantStatus, &out, &errOut)
	}
	return out.String(), errOut.String()
}

// hosts lists the hosts as "DOMAIN STATE MACS ADDRESSES NAME", one a line.
func (s *scene) hosts(flags ...string) string {
	s.Helper()
	var lines []string
	for _, h := range s.snapshot(0, append([]string{"hosts"}, flags...)...).Hosts {
		lines = append(lines, strings.Join(
			strings.Fields(fmt.Sprint(h.Domain, " ", h.State, " ", h.MACs, " ", h.Addresses, " ", h.Name)), " "))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func (s *scene) snapshot(wantStatus int, args ...string) snapshot.Snapshot {
	s.Helper()
	stdout, _ := s.command(wantStatus, append(args, "-o", "json")...)
	var snapshot snapshot.Snapshot
	if err := json.Unmarshal([]byte(stdout), &snapshot); err != nil {
		s.Fatalf("%v in:\n%s", err, stdout)
	}
	return snapshot
}
