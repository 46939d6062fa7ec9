package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/test/lab"
)

func TestALoginInTheServersURLStaysHidden(t *testing.T) {
	s := parallelScene(t)
	_, name := s.reserved("worker", 2)
	closed, report := "127.0.0.1:"+closedPort(s), t.TempDir()
	path, token := t.TempDir()+"/kubeconfig", shared.Token(s, "kube-system", "nodevouch")
	flags := []string{"--network", s.net.Name, "--kubeconfig", path}
	lab.WriteKubeconfig(s, path, "https://hunter2@"+closed, token)
	s.run("--kubeconfig", path, "--report-dir", report, "--listen", "127.0.0.1:0", "--log-level", "debug")
	_, url, _ := strings.Cut(s.logs("serving metrics").Msg, " at ")
	shown := map[string]string{}
	collect := func(doctorStatus int) {
		for _, page := range []string{"/readyz", "/metrics"} {
			shown[page] += lab.Fetch(s, url+page)
		}
		shown["doctor"] += s.doctor(doctorStatus, flags...).String()
	}
	s.serves(url+"/readyz", http.StatusServiceUnavailable, closed)
	collect(1)
	lab.WriteKubeconfig(s, path, strings.Replace(lab.APIURL, "//", "//hunter2@", 1), token)
	s.approves(signable(name))
	collect(0)
	s.daemon.Stop(s)
	shown["the log"] = s.daemon.String()
	for _, file := range []string{"summary.txt", "summary.html", "snapshot.json"} {
		shown[file] = textOf(filepath.Join(report, file))
	}
	for where, text := range shown {
		if text == "" || strings.Contains(text, "hunter2") {
			s.Errorf("%s has:\n%s", where, text)
		}
	}
}

func TestUseContextMovesNoRunningDaemon(t *testing.T) {
	s := parallelScene(t)
	_, name := s.reserved("worker", 2)
	path := t.TempDir() + "/kubeconfig"
	write := func(current, server string) {
		lab.WriteFile(s, path, fmt.Sprintf(`current-context: %s
contexts: [{name: lab, context: {cluster: lab, user: me}}, {name: other, context: {cluster: other, user: me}}]
clusters:
  - {name: lab, cluster: {server: %q, certificate-authority: %s}}
  - {name: other, cluster: {server: "https://127.0.0.1:%s"}}
users: [{name: me, user: {token: %s}}]
`, current, server, lab.TrustedCAFile(), closedPort(s), shared.Token(s, "kube-system", "nodevouch")))
	}
	write("lab", lab.APIURL)
	s.run("--kubeconfig", path)
	s.approves(lab.Client(name))
	// The new address shows when the file has been read.
	write("other", lab.LoopbackAPIURL)
	s.logs(lab.LoopbackAPIURL)
	s.approves(lab.Client(name))
}
