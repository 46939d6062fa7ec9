package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/test/lab"
)

func TestOversizedCSRsLeaveAReportThatOpens(t *testing.T) {
	s := parallelScene(t)
	cluster, report := shared.Management(s), t.TempDir()
	_, name := s.reserved("worker", 2)
	// A request to etcd has the name three times, and may have 1.5 MiB.
	long := strings.Repeat("a", 400_000)
	// Each of these would pass if it were smaller, or cut to size.
	const each = 3
	for i := range each {
		cluster.File(s, lab.Client(name).Named(fmt.Sprint(long, i)))
		cluster.File(s, lab.Serving(name, name, long))
		byLongUser := lab.Serving(name, name)
		byLongUser.User += long
		cluster.File(s, byLongUser)
	}
	s.run("--kubeconfig", cluster.Kubeconfig, "--report-dir", report)
	s.daemon.Approves(s, cluster.File(s, lab.Client(name)))
	lab.Eventually(s, "each to be malformed", func() bool {
		return len(s.daemon.Lines(func(l lab.Line) bool { return l.Reason == "Malformed" })) == 3*each
	})
	s.daemon.Stop(s)
	lab.Equal(s, fmt.Sprint(len(s.daemon.Lines(lab.Line.IsApproval))), "1")
	lab.Contains(s, s.daemon.String(),
		"its name is longer than", "its requester's name is longer", "its request is larger")
	lab.Contains(s, s.printed(0, "explain", name, "--from", report), "approved")
	// The whole report is smaller than any one of them.
	files, err := os.ReadDir(report)
	lab.Must(s, err)
	size := 0
	for _, file := range files {
		size += len(textOf(report + "/" + file.Name()))
	}
	if size > len(long)/2 {
		s.Errorf("the report has %d bytes", size)
	}
}
