package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/test/lab"
)

func textOf(path string) string {
	content, _ := os.ReadFile(path)
	return string(content)
}

// entries returns the entries about a CSR or an object, once there are so many.
func (s *scene) entries(path, about string, count int) (found []snapshot.Entry) {
	s.Helper()
	lab.Eventually(s, fmt.Sprintf("%d entries about %s in %s", count, about, path), func() bool {
		found = nil
		for line := range strings.Lines(textOf(path)) {
			var entry snapshot.Entry
			if json.Unmarshal([]byte(line), &entry) == nil && entry.Version == 1 &&
				(entry.CSR == about || strings.HasSuffix(entry.Object, "/"+about)) {
				found = append(found, entry)
			}
		}
		return len(found) == count
	})
	return found
}

func (s *scene) serves(url string, status int, parts ...string) {
	s.Helper()
	var answer string
	defer func() {
		if s.Failed() {
			s.Logf("%s gave:\n%s", url, answer)
		}
	}()
	lab.Eventually(s, fmt.Sprint(url, " to give ", status, parts), func() bool {
		answer = lab.Fetch(s, url)
		return strings.HasPrefix(answer, fmt.Sprint(status, " ")) && lab.ContainsAll(answer, parts)
	})
}

func TestAuditLogMetricsAndReport(t *testing.T) {
	s := parallelScene(t)
	dir, name := t.TempDir(), s.name("worker")
	audit, leases, reportDir := filepath.Join(dir, "audit.jsonl"), filepath.Join(dir, "leases"),
		filepath.Join(dir, "report")
	s.run("--audit-log", audit, "--report-dir", reportDir, "--listen", "127.0.0.1:0", "--leases", leases)
	_, url, _ := strings.Cut(s.logs("serving metrics").Msg, " at ")
	s.serves(url+"/readyz", http.StatusServiceUnavailable, leases)
	s.serves(url+"/healthz", http.StatusOK)
	s.serves(url+"/metrics", http.StatusOK, `nodevouch_source_up{source="`+leases+`"} 0`,
		`nodevouch_source_up{source="libvirt at qemu:///system"} 1`)
	lab.WriteFile(s, leases, "")
	s.serves(url+"/readyz", http.StatusOK)
	_, stderr := s.command(1, "run", "--listen", strings.TrimPrefix(url, "http://"))
	lab.Contains(s, stderr, "address already in use")

	csr := s.refuses(lab.Client(name), "UnknownHost")
	domain := s.net.Define(s, lab.Domain{Name: name}).Reserve(s, name, s.net.IP(2))
	s.pending(csr, "HostOff")
	s.serves(url+"/metrics", http.StatusOK, `nodevouch_csrs_pending{reason="HostOff"} 1`,
		`nodevouch_approvals_total{kind="client"} 0`)
	entries := s.entries(audit, csr.Name, 2)
	lab.Equal(s, entries[0].Event+" "+entries[0].Reason+" "+entries[1].Reason+" "+entries[1].Evidence.Hosts[0].State,
		"pending UnknownHost HostOff off")

	// As logrotate does, with no signal.
	if err := os.Rename(audit, audit+".1"); err != nil {
		t.Fatal(err)
	}
	machine := shared.Machine(s, name, "{phase: Provisioning}")
	domain.Start(s)
	s.approved(csr)
	approval, patch := s.entries(audit, csr.Name, 2)[1], s.entries(audit, machine.Name, 1)[0]
	lab.Equal(s, fmt.Sprint(approval.Event, approval.Evidence.Hosts[0].UUID, approval.Evidence.Requester,
		len(approval.Evidence.Checks)),
		fmt.Sprint("approved", domain.UUID, "system:bootstrap:labtok", 8))
	lab.Contains(s, patch.Event+patch.Before+patch.After, "patched[][InternalIP:"+s.net.IP(2))
	s.serves(url+"/metrics", http.StatusOK, `nodevouch_csrs_pending{reason="HostOff"} 0`,
		`nodevouch_approvals_total{kind="client"} 1`,
		`nodevouch_time_to_approval_seconds_count{kind="client"} 1`, `nodevouch_patches_total{kind="Machine"} 1`,
		`nodevouch_cluster_up{cluster="nodes"} 1`)

	for _, file := range []string{"summary.txt", "snapshot.json"} {
		_ = os.Remove(filepath.Join(reportDir, file))
	}
	s.daemon.Stop(s)
	s.entries(filepath.Join(reportDir, "audit.jsonl"), csr.Name, 4)
	lab.Contains(s, textOf(filepath.Join(reportDir, "summary.txt")), "Timeline of "+name,
		"client CSR "+csr.Name+" pending: HostOff")
	lab.Contains(s, s.printed(0, "explain", name, "--from", reportDir), domain.UUID, csr.Name, "approved")
}
