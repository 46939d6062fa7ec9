package e2e

import (
	"encoding/xml"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/test/lab"
)

func TestTheReportOutlivesTheLab(t *testing.T) {
	s := parallelScene(t)
	dir := t.TempDir()
	good, goodName := s.reserved("good", 2)
	stuck, name := s.reserved("stuck", 3)
	s.ready(goodName, good.UUID, s.net.IP(2))
	node := shared.Node(s, name, stuck.UUID, s.net.IP(3))
	shared.Heartbeat(s, name)
	csr := shared.File(s, lab.Serving(name, name, s.net.IP(4)))
	s.run("--report-dir", dir)
	s.pending(csr, "ForeignAddress")
	lab.Eventually(s, "the report", func() bool { return strings.Contains(textOf(dir+"/summary.txt"), csr.Name) })
	s.daemon.Kill()

	s.run("--report-dir", dir)
	s.logs("vouching for")
	good.Delete()
	stuck.Delete()
	csr.Delete()
	node.Delete()
	s.daemon.Stop(s)
	// The last daemon finds neither the lab nor the cluster.
	s.command(1, "run", "--once", "--report-dir", dir, "--network", s.net.Name, "--kubeconfig", dir+"/gone")

	fix := "nodevouch approve " + name + " --domain " + stuck.Name + " --address " + s.net.IP(4)
	lab.Contains(s, flat(textOf(dir+"/summary.txt")), "The cluster cannot be read",
		"(domain "+stuck.Name+") has not joined: held up for ", "(ForeignAddress)", fix, "Timeline of "+goodName)
	lab.Contains(s, s.printed(0, "explain", name, "--from", dir), "FAILED addresses", csr.Name, stuck.UUID, fix)
	lab.Contains(s, textOf(dir+"/summary.html"), fix, "<svg")
	var suite struct {
		Cases []struct {
			Name    string `xml:"name,attr"`
			Failure string `xml:"failure"`
		} `xml:"testcase"`
	}
	lab.Must(s, xml.Unmarshal([]byte(textOf(dir+"/junit_nodevouch.xml")), &suite))
	failed := map[string][]bool{}
	for _, c := range suite.Cases {
		node := strings.Fields(c.Name)[1]
		failed[node] = append(failed[node], c.Failure != "")
	}
	lab.Equal(s, fmt.Sprint(failed[goodName], failed[name]), "[false] [true]")

	huge := lab.WriteFile(s, dir+"/huge.json", "")
	lab.Must(s, os.Truncate(huge, 1<<30))
	_, stderr := s.command(2, "explain", name, "--from", huge)
	lab.Contains(s, stderr, huge, "the limit of 64 MiB")
}

func TestAKillLeavesNoApprovalUnrecorded(t *testing.T) {
	s := parallelScene(t)
	_, name := s.reserved("worker", 2)
	audit := filepath.Join(t.TempDir(), "audit.jsonl")
	answered, killed := make(chan string, 1), make(chan struct{})
	defer close(killed)
	// The API server has made the approval, and the daemon never hears of it.
	kubeconfig := shared.Proxy(s, lab.Hooks{Response: func(r *http.Response) {
		if strings.HasSuffix(r.Request.URL.Path, "/approval") {
			answered <- r.Status
			<-killed
		}
	}})
	csr := shared.File(s, lab.Client(name))
	s.run("--audit-log", audit, "--kubeconfig", kubeconfig)
	lab.Eventually(s, "the approval", func() bool { return len(answered) > 0 })
	s.daemon.Kill()
	lab.Equal(s, csr.Approval(s).Reason, lab.ApprovedReason)
	entry := s.entries(audit, csr.Name, 1)[0]
	lab.Equal(s, entry.Event+" "+entry.Evidence.Hosts[0].Name, "approving "+name)
}
