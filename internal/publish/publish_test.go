package publish

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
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

func start(t *testing.T, run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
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
		if _, err := OpenAuditLog(path, nil); err != nil || read(path) != want {
			t.Errorf("%q became %q, %v", found, read(path), err)
		}
	}
}

func TestAuditLogThroughRotationsAndAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, hook := test.NewNullLogger()
		path := filepath.Join(t.TempDir(), "new", "audit")
		audit, err := OpenAuditLog(path, log)
		must(t, err)
		stop := start(t, audit.Run)
		appends := func(n int, want string) {
			t.Helper()
			audit.Append([]byte(line(n)))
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
			audit.Append([]byte(line(4 + n)))
			time.Sleep(time.Minute + time.Second)
		}
		must(t, os.Remove(path))
		time.Sleep(2 * retryPace)
		audit.Append([]byte(line(6)))
		stop()
		if read(path) != line(4)+line(5)+line(6) || read(path+".1") != line(1) || len(hook.AllEntries()) != 2 {
			t.Errorf("got %q and the log %v", read(path), hook.AllEntries())
		}
	})
}

func TestReportKeepsTheLastSightOfTheCluster(t *testing.T) {
	path := filepath.Join(t.TempDir(), "report")
	d, err := OpenDirectory(path, nil)
	must(t, err)
	offer := func(cluster string) {
		s := snapshot.Snapshot{Cluster: cluster}
		d.Offer(State{Snapshot: s, WithChecks: func() snapshot.Snapshot { return s }})
		start(t, d.Run)()
	}
	offer("first")
	offer("")
	d, _ = OpenDirectory(path, nil)
	offer("")
	if !strings.Contains(read(path+"/"+contactFile), "first") ||
		strings.Contains(read(path+"/"+SnapshotFile), "first") {
		t.Error("the last snapshot with the cluster is lost")
	}
	offer("second")
	if files, _ := os.ReadDir(path); len(files) != 2 || !strings.Contains(read(path+"/"+SnapshotFile), "second") {
		t.Errorf("got %v", files)
	}
}
