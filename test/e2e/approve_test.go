package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/test/lab"
)

// approve runs the command on the scene's network, and returns all that it printed, on one line.
func (s *scene) approve(wantStatus int, args ...string) string {
	s.Helper()
	stdout, stderr := s.command(wantStatus, append([]string{"approve", "--network", s.net.Name}, args...)...)
	return strings.Join(strings.Fields(stdout+stderr), " ")
}

func TestLettingOneOddNodeIn(t *testing.T) {
	s := parallelScene(t)
	guest, name, ip := s.vm("odd"), s.name("odd"), "192.0.2.200"
	csr := shared.File(s, lab.Client(name))
	fix := "nodevouch approve " + name + " --domain " + guest.Name
	lab.Contains(s, s.approve(2, name), fix, "nothing was approved")
	lab.Contains(s, s.approve(0, name, "--domain", guest.Name, "--dry-run"), "Would approve the client CSR "+csr.Name)
	csr.IsUndecided(s)

	// It needs no daemon, and a daemon that runs takes it up.
	lab.Contains(s, s.approve(0, name, "--domain", guest.Name), "Approved the client CSR "+csr.Name)
	lab.Contains(s, csr.Approval(s).Message, guest.Name, "from nodevouch approve")
	s.run()
	serving := s.refuses(lab.Serving(name, name, ip), "ForeignAddress", "run: "+fix+" --address "+ip)
	s.approve(0, name, "--mac", strings.ToUpper(guest.MAC), "--address", ip)
	lab.Contains(s, serving.Approval(s).Message, ip+" is from nodevouch approve")
	s.approves(lab.Serving(name, name, ip), guest.Name)
	lab.Contains(s, s.approve(0), name+" is domain "+guest.Name+", at "+ip)
	listed, _ := s.command(0, "approve", "--network", s.net.Name, "-o", "json")
	lab.Must(s, json.Unmarshal([]byte(listed), &snapshot.Candidates{}))
	lab.Contains(s, listed, `"domain": "`+guest.Name+`"`, `"fix": "run: nodevouch approve NODE`, `"node": "`+name+`"`)

	// Every usual check holds.
	s.daemon.Stop(s)
	shared.Node(s, name, guest.UUID, ip)
	second := shared.File(s, lab.Client(s.name("second")))
	shared.Heartbeat(s, name)
	lab.Contains(s, s.approve(1, s.name("second"), "--domain", guest.UUID), second.Name+" pending as", "node "+name)
	second.IsUndecided(s)
	lab.Equal(s, s.approve(0, s.name("second"), "--forget", "-o", "json"), "")
	lab.Contains(s, s.approve(1, s.name("second"), "--forget"), "nothing was approved by hand")
	lab.Contains(s, s.approve(2, "api.lab.test", "--domain", guest.Name), "no one host may have it")
	lab.Contains(s, s.approve(1, "x", "--domain", "no-such"), `no domain named "no-such"`)

	// It ends with the domain.
	guest.Delete()
	s.vm("odd")
	s.run()
	s.logs("if it has been deleted, run: nodevouch approve " + name + " --forget")
	s.refuses(lab.Serving(name, name, ip), "UnknownHost")
	s.approve(0, name, "--forget")
}

func TestApprovingWithAServicesSettings(t *testing.T) {
	s := parallelScene(t)
	guest, other, name, report := s.vm("odd"), s.vm("other"), s.name("odd"), t.TempDir()
	command := s.installed("lab", "--network", s.net.Name, "--report-dir", report)
	run := func(wantStatus int, args string) string {
		t.Helper()
		cmd := command(strings.Fields(args)...)
		cmd.Env = append(cmd.Env, "KUBECONFIG=/absent")
		stdout, stderr := s.finish(wantStatus, cmd)
		return strings.Join(strings.Fields(stdout+stderr), " ")
	}
	approve := "approve " + name + " --service lab"
	run(0, approve+" --domain "+other.Name)
	csr := shared.File(s, lab.Client(name))
	lab.Contains(s, run(1, "approve "+name+" --domain "+guest.Name), "add --service lab")
	lab.Contains(s, run(2, approve), "--domain "+guest.Name+" --service lab")

	// Like the real run, a dry one replaces what was said before.
	lab.Contains(s, run(0, approve+" --dry-run --domain "+guest.Name), "Would approve")
	lab.Equal(s, textOf(report+"/audit.jsonl"), "")
	run(0, approve+" --domain "+guest.Name)
	lab.Contains(s, textOf(report+"/audit.jsonl"), csr.Name, `"approved"`)

	serving := shared.File(s, lab.Serving(name, name, "192.0.2.201"))
	lab.Contains(s, run(0, "explain --service lab "+serving.Name), "--address 192.0.2.201 --service lab")
	run(0, approve+" --domain "+guest.Name+" --address 192.0.2.201")
	lab.Equal(s, run(0, "ip --service lab "+name), "192.0.2.201")
	lab.Contains(s, run(1, "verify --service lab "+name), name)
	lab.Contains(s, run(0, approve+" --forget --dry-run"), "Dry run")
	run(0, approve+" --forget")
}

func TestAStalledWatchKeepsNoManualEntryInForce(t *testing.T) {
	s := parallelScene(t)
	guest, name := s.vm("odd"), s.name("odd")
	s.approve(0, name, "--domain", guest.Name)
	s.run("--kubeconfig", shared.Proxy(s, lab.Hooks{Response: func(r *http.Response) {
		if strings.HasSuffix(r.Request.URL.Path, "/configmaps") && r.Request.URL.Query().Has("watch") {
			r.Body = swallowed{r.Body}
		}
	}}))
	s.approves(lab.Client(name))
	s.approve(0, name, "--forget")
	s.refuses(lab.Client(name), "UnknownHost")
}

// swallowed is a stream that stays open, and gives nothing.
type swallowed struct{ io.ReadCloser }

func (s swallowed) Read([]byte) (int, error) {
	_, _ = io.Copy(io.Discard, s.ReadCloser)
	return 0, io.EOF
}
