package publish

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus/hooks/test"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(path string) string {
	content, _ := os.ReadFile(path)
	return string(content)
}

func open(t *testing.T, to Outputs) (*Publisher, *test.Hook) {
	t.Helper()
	log, hook := test.NewNullLogger()
	p := &Publisher{}
	must(t, p.Open(to, nil, log))
	return p, hook
}

func line(n int) string { return fmt.Sprintf(`{"version":1,"n":%d}`+"\n", n) }

func TestTheEndOfAnAuditLogIsMended(t *testing.T) {
	for found, want := range map[string]string{
		line(1):                    line(1),
		line(1) + line(2)[:15]:     line(1),
		line(1) + "{":              line(1),
		strings.TrimSpace(line(1)): line(1),
		"a note of the user's":     "a note of the user's\n",
	} {
		path := filepath.Join(t.TempDir(), "audit")
		must(t, os.WriteFile(path, []byte(found), 0o600))
		open(t, Outputs{AuditLog: path})
		if read(path) != want {
			t.Errorf("%q became %q", found, read(path))
		}
	}
}

func TestAuditLogThroughRotationsAndAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "new", "audit")
		p, hook := open(t, Outputs{AuditLog: path})
		audit, stop := p.audits[0], p.Start()
		appends := func(n int, want string) {
			t.Helper()
			audit.append([]byte(line(n)))
			if synctest.Wait(); read(path) != want {
				t.Errorf("got %q, want %q", read(path), want)
			}
		}
		appends(1, line(1))
		must(t, os.Rename(path, path+".1"))
		appends(2, line(2))
		must(t, os.Truncate(path, 0))
		appends(3, line(3))

		must(t, os.Remove(path))
		must(t, os.Symlink("/dev/full", path))
		for n := range 2 {
			audit.append([]byte(line(4 + n)))
			time.Sleep(time.Minute + time.Second)
		}
		must(t, os.Remove(path))
		time.Sleep(2 * retryPace)
		audit.append([]byte(line(6)))
		stop()
		if read(path) != line(4)+line(5)+line(6) || read(path+".1") != line(1) || len(hook.AllEntries()) != 2 {
			t.Errorf("got %q and the log %v", read(path), hook.AllEntries())
		}
	})
}

func TestReportKeepsTheLastSightOfTheCluster(t *testing.T) {
	path := filepath.Join(t.TempDir(), "report")
	p, _ := open(t, Outputs{ReportDir: path})
	offer := func(cluster string) {
		p.SetState(State{Snapshot: snapshot.Snapshot{Cluster: cluster}})
		p.Start()()
	}
	offer("first")
	offer("")
	p, _ = open(t, Outputs{ReportDir: path})
	offer("")
	if !strings.Contains(read(path+"/"+contactFile), "first") ||
		strings.Contains(read(path+"/"+SnapshotFile), "first") {
		t.Error("the last snapshot with the cluster is lost")
	}
	offer("second")
	if files, _ := os.ReadDir(path); len(files) != 3 || !strings.Contains(read(path+"/"+SnapshotFile), "second") {
		t.Errorf("got %v", files)
	}
}
