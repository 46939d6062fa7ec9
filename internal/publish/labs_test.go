package publish

import (
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/sirupsen/logrus/hooks/test"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

type oneSkipped struct{}

func (oneSkipped) Stuck() string      { return "" }
func (oneSkipped) Problems() []string { return []string{"one is skipped"} }

func TestEachLabIsNamedAndItsSeriesGoWithIt(t *testing.T) {
	const odd = `my "lab"`
	dir := t.TempDir()
	log, _ := test.NewNullLogger()
	shared, a, b := &Publisher{}, &Publisher{}, &Publisher{}
	outputs := Outputs{AuditLog: dir + "/audit", ReportDir: dir, Listen: "127.0.0.1:0"}
	must(t, shared.OpenForLabs(outputs, oneSkipped{}, log))
	defer shared.Start()()
	get := func(path string) string {
		response := httptest.NewRecorder()
		shared.handler(oneSkipped{}.Stuck).ServeHTTP(response, httptest.NewRequest("GET", path, nil))
		return response.Body.String()
	}
	has := func(text string, parts ...string) {
		t.Helper()
		for _, part := range parts {
			if !strings.Contains(text, part) {
				t.Errorf("want %s in:\n%s", part, text)
			}
		}
	}
	// A file is in the way of the second's report, which holds up no approval.
	must(t, os.WriteFile(dir+"/b", nil, 0o600))
	stopA := shared.StartLab(a, odd, dir+"/"+odd, log)
	defer shared.StartLab(b, "b", dir+"/b", log)()
	a.CountFailure("patch")
	for _, lab := range []*Publisher{a, b} {
		must(t, lab.AuditApproving(snapshot.Entry{Event: snapshot.Approving}))
	}

	has(get("/metrics"), `nodevouch_write_failures_total{lab="my \"lab\"",write="patch"} 1`,
		`nodevouch_write_failures_total{lab="b",write="patch"} 0`, "go_goroutines ")
	has(get("/readyz"), "one is skipped\n", "b: the first pass has not ended\n")
	has(get("/healthz"), "ok")
	all, _ := os.ReadFile(dir + "/audit")
	own, _ := os.ReadFile(dir + "/" + odd + "/" + AuditFile)
	has(string(all), `"lab":"my \"lab\""`, `"lab":"b"`)
	if strings.Count(string(own), "\n") != 1 {
		t.Errorf("the first's report has the audit log:\n%s", own)
	}
	stopA()
	if metrics := get("/metrics"); strings.Contains(metrics, `lab="my`) {
		t.Errorf("the series outlive their cluster:\n%s", metrics)
	}
}
