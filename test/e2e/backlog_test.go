package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/test/lab"
)

// A long backlog would flood the other tests' daemons, so the tests with one run alone.

func (s *scene) fileMany(count int, r lab.Request) []lab.Object {
	csrs := make([]lab.Object, count)
	for i := range csrs {
		csrs[i] = shared.File(s, r)
	}
	return csrs
}

// undecided counts the CSRs that have no condition. Each of the others must have one, from nodevouch.
func (s *scene) undecided(csrs []lab.Object) (count int) {
	s.Helper()
	for _, csr := range shared.EveryCSR(s) {
		switch conditions := csr.Status.Conditions; {
		case !slices.ContainsFunc(csrs, func(o lab.Object) bool { return o.Name == csr.Name }):
		case len(conditions) == 0:
			count++
		case len(conditions) > 1 || conditions[0].Reason != lab.ApprovedReason:
			s.Fatalf("%s has the conditions %+v", csr.Name, conditions)
		}
	}
	return count
}

// auditedOnce waits until an audit log has that many approvals, and checks that it has no more.
func (s *scene) auditedOnce(path string, want int) {
	s.Helper()
	var csrs []string
	lab.Eventually(s, "the approvals in the audit log", func() bool {
		csrs = nil
		for _, d := range lab.Decisions(s, path) {
			if d.Event == "approved" {
				csrs = append(csrs, d.CSR)
			}
		}
		return len(csrs) >= want
	})
	if slices.Sort(csrs); len(csrs) != want || len(slices.Compact(slices.Clone(csrs))) != want {
		s.Errorf("want %d approvals in the audit log, each once, but got %s", want, csrs)
	}
}

func TestKilledInMidBacklog(t *testing.T) {
	s := parallelScene(t)
	doomed, doomedName := s.reserved("doomed", 2)
	_, name := s.reserved("worker", 3)
	backlog := s.fileMany(12, lab.Serving(name, name, s.net.IP(3)))
	// The gate keeps the backlog where it is until the kill.
	const early = 4
	gate := shared.Gate(s, early)
	audit := filepath.Join(t.TempDir(), "audit.jsonl")
	s.run("--audit-log", audit, "--kubeconfig", gate.Kubeconfig)
	gate.AwaitApproval(s)
	lab.Eventually(s, "the first approvals", func() bool { return len(s.daemon.Lines(lab.Line.IsApproval)) == early })
	// This one would pass, were it not behind the rest.
	queued := shared.File(s, lab.Client(doomedName))
	s.daemon.Kill()
	if left := s.undecided(backlog); left != len(backlog)-early {
		s.Fatalf("the kill left %d of %d CSRs, want all but %d", left, len(backlog), early)
	}
	queued.IsUndecided(s)
	doomed.Stop(s)
	before := len(slices.DeleteFunc(lab.Decisions(s, audit), func(d lab.Decision) bool { return d.Event != "approved" }))

	s.run("--audit-log", audit)
	lab.Eventually(s, "the rest of the backlog", func() bool { return s.undecided(backlog) == 0 })
	s.pending(queued, "HostOff")
	s.daemon.Stop(s)
	s.auditedOnce(audit, before+len(s.daemon.Lines(lab.Line.IsApproval)))
}

func TestTwoAtOnce(t *testing.T) {
	s := newScene(t)
	domain := s.net.Run(s, s.name("worker")).Reserve(s, s.name("worker"), s.net.IP(2))
	s.net.Define(s, lab.Domain{Name: s.name("off")})
	audit := filepath.Join(t.TempDir(), "audit.jsonl")
	var both [2]*lab.Nodevouch
	for i := range both {
		s.run("--audit-log", audit)
		s.logs("vouching for")
		both[i] = s.daemon
	}
	count := func(match func(lab.Line) bool) int { return len(both[0].Lines(match)) + len(both[1].Lines(match)) }

	// Both wake to the same work.
	both[0].Freeze()
	both[1].Freeze()
	impostor := shared.File(s, lab.Client(s.name("off")))
	backlog := s.fileMany(64, lab.Serving(domain.Name, domain.Name, s.net.IP(2)))
	machine := shared.Machine(s, domain.Name, "{phase: Provisioning}")
	both[0].Thaw()
	both[1].Thaw()
	wrote := lab.Saying("wrote addresses")
	lab.Eventually(s, "the backlog and the Machine", func() bool {
		return count(lab.Line.IsApproval) >= len(backlog) && count(wrote) > 0
	})
	for _, daemon := range both {
		daemon.Leaves(s, impostor, "HostOff")
	}

	both[0].Kill()
	s.approves(lab.Client(domain.Name))
	s.daemon.Stop(s)
	lab.Equal(s, machine.Field(s, "status", "addresses"), machineAddresses(s.net.IP(2), domain.Name))
	complaint := func(l lab.Line) bool { return l.Level != "info" && l.CSR != impostor.Name }
	if s.undecided(backlog) > 0 || count(lab.Line.IsApproval) != len(backlog)+1 || count(wrote) != 1 ||
		count(complaint) > 0 {
		s.Errorf("want each write made once, and no complaint about a lost race:\n%s\n%s", both[0], both[1])
	}
	s.auditedOnce(audit, len(backlog)+1)
}

func TestFullDiskUnderTheAuditLog(t *testing.T) {
	s := newScene(t)
	_, name := s.reserved("worker", 2)
	disk := lab.SmallDisk(s)
	audit := disk.File("audit.jsonl")
	s.run("--audit-log", audit, "--listen", "127.0.0.1:0")
	_, url, _ := strings.Cut(s.logs("serving metrics").Msg, " at ")
	s.approves(lab.Client(name))
	s.auditedOnce(audit, 1)

	makeRoom := disk.Fill(s)
	// Their lines run past the end of the file's last block.
	backlog := s.fileMany(30, lab.Client(name))
	s.serves(url+"/readyz", http.StatusServiceUnavailable, audit, "no space left on device")
	s.serves(url+"/metrics", http.StatusOK, "nodevouch_audit_log_up 0")
	s.refuses(lab.Client(s.name("stranger")), "UnknownHost")
	approvals, lines := s.daemon.Lines(lab.Line.IsApproval), lab.Decisions(s, audit)
	for _, approval := range approvals {
		if !slices.ContainsFunc(lines, func(d lab.Decision) bool { return d.Event == "approving" && d.CSR == approval.CSR }) {
			s.Errorf("%s was approved without its line", approval.CSR)
		}
	}

	makeRoom()
	s.auditedOnce(audit, 1+len(backlog))
	s.serves(url+"/readyz", http.StatusOK)
	s.serves(url+"/metrics", http.StatusOK, "nodevouch_audit_log_up 1")
}

func TestFullDiskUnderTheReportsAuditLog(t *testing.T) {
	s := newScene(t)
	_, name := s.reserved("worker", 2)
	disk, reportDir := lab.SmallDisk(s), t.TempDir()
	audit := filepath.Join(reportDir, "audit.jsonl")
	if err := os.Symlink(disk.File("audit.jsonl"), audit); err != nil {
		t.Fatal(err)
	}
	s.run("--report-dir", reportDir)
	s.approves(lab.Client(name))
	s.auditedOnce(audit, 1)

	mend := disk.Fill(s)
	// Their lines run past the end of the file's last block.
	backlog := s.fileMany(30, lab.Client(name))
	for _, csr := range backlog {
		s.daemon.Approves(s, csr)
	}
	s.refuses(lab.Client(s.name("stranger")), "UnknownHost")
	s.logs("no space left on device")
	s.logs("does not have this line yet")
	if written := len(lab.Decisions(s, audit)); written >= len(backlog) {
		s.Fatalf("the full disk took %d lines", written)
	}

	// No new decision is needed to get the kept lines out.
	mend()
	s.auditedOnce(audit, 1+len(backlog))
	s.approves(lab.Client(name))
	s.auditedOnce(audit, 2+len(backlog))
	faults := s.daemon.Lines(func(l lab.Line) bool { return l.Level == "error" })
	if len(faults) != 1 || !strings.Contains(faults[0].Msg, audit) {
		s.Errorf("want one error that names the file, but got %+v", faults)
	}
}
