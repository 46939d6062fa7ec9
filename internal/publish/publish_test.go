package publish

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/sirupsen/logrus/hooks/test"
	"golang.org/x/sync/errgroup"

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

func TestATornLineIsRemovedAtTheStart(t *testing.T) {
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
		time.Sleep(2 * retryInterval)
		audit.append([]byte(line(6)))
		stop()
		if read(path) != line(4)+line(5)+line(6) || read(path+".1") != line(1) || len(hook.AllEntries()) != 2 {
			t.Errorf("got %q and the log %v", read(path), hook.AllEntries())
		}
	})
}

func TestReportKeepsTheLastSnapshotWithTheCluster(t *testing.T) {
	path := filepath.Join(t.TempDir(), "report")
	p, _ := open(t, Outputs{ReportDir: path})
	offer := func(cluster string) {
		p.SetState(State{Snapshot: snapshot.Snapshot{Cluster: cluster, Hosts: []snapshot.Host{}}})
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
	if files, _ := os.ReadDir(path); len(files) != 5 || !strings.Contains(read(path+"/"+SnapshotFile), "second") {
		t.Errorf("got %v", files)
	}
}

func TestAnApprovalIsHeldUpByAHungDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "audit")
		p, hook := open(t, Outputs{AuditLog: path})
		approving := snapshot.Entry{Event: snapshot.Approving}
		began := time.Now()
		// Nothing writes before Start, as on a disk that hangs.
		for range 2 {
			if err := p.AuditApproving(approving); !errors.Is(err, errHung) {
				t.Errorf("got %v", err)
			}
		}
		if took := time.Since(began); took != writeTimeout || len(hook.AllEntries()) != 1 {
			t.Errorf("two approvals waited for %s, with the log %v", took, hook.AllEntries())
		}
		defer p.Start()()
		synctest.Wait()
		for want := 2; want < 100; want++ {
			must(t, p.AuditApproving(approving))
			if got := strings.Count(read(path), "\n"); got != want {
				t.Fatalf("the file has %d lines of %d", got, want)
			}
		}
	})
}

// get returns the status and the body of a path on the port.
func get(p *Publisher, path string) string {
	response := httptest.NewRecorder()
	p.handler(func() string { return "" }).ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
	return fmt.Sprint(response.Code, " ", response.Body)
}

func TestAnApprovalIsHeldUpByAFullDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "audit")
		must(t, os.Symlink("/dev/full", path))
		p, _ := open(t, Outputs{AuditLog: path})
		p.metrics = newMetrics(p.collect, nil)
		p.SetState(State{})
		defer p.Start()()
		approving := snapshot.Entry{Event: snapshot.Approving}
		for range 10 {
			if err := p.AuditApproving(approving); !errors.Is(err, syscall.ENOSPC) {
				t.Fatalf("got %v", err)
			}
			time.Sleep(time.Second)
		}
		if got := get(p, "/readyz"); !strings.HasPrefix(got, "503 approvals wait until the audit log") {
			t.Errorf("got %s", got)
		}
		if !strings.Contains(get(p, "/metrics"), "nodevouch_audit_log_up 0") {
			t.Error("the metric does not show it")
		}

		must(t, os.Remove(path))
		time.Sleep(2 * retryInterval)
		synctest.Wait()
		if get(p, "/readyz") != "200 ok\n" || !strings.Contains(get(p, "/metrics"), "nodevouch_audit_log_up 1") {
			t.Error("it has not recovered by itself")
		}
		must(t, p.AuditApproving(approving))
		if got := strings.Count(read(path), "\n"); got != 2 {
			t.Errorf("got %d lines, want the first attempt's and the last one's", got)
		}
	})
}

func TestAReportsFullDiskHoldsUpNoApproval(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Symlink("/dev/full", filepath.Join(dir, AuditFile)))
	for _, to := range []Outputs{{ReportDir: dir}, {OtherReportDir: dir}} {
		p, hook := open(t, to)
		stop := p.Start()
		must(t, p.AuditApproving(snapshot.Entry{Event: snapshot.Approving, CSR: "csr-a"}))
		stop()
		hasLine := func(e *logrus.Entry) bool { return strings.Contains(e.Message, `"event":"approving","csr":"csr-a"`) }
		if !slices.ContainsFunc(hook.AllEntries(), hasLine) {
			t.Errorf("the log lacks the line: %v", hook.AllEntries())
		}
	}
}

func TestALockOnTheAuditLogHangsNothing(t *testing.T) {
	for kind, holdsUp := range map[int]bool{syscall.LOCK_SH: false, syscall.LOCK_EX: true} {
		synctest.Test(t, func(t *testing.T) {
			other, err := os.Create(filepath.Join(t.TempDir(), "audit"))
			must(t, err)
			must(t, syscall.Flock(int(other.Fd()), kind))
			p, hook := open(t, Outputs{AuditLog: other.Name()})
			defer p.Start()()
			time.Sleep(2 * lockTimeout)
			err = p.AuditApproving(snapshot.Entry{})
			if errors.Is(err, errLocked) != holdsUp || (hook.LastEntry() != nil) != holdsUp {
				t.Errorf("got %v, and the log %v", err, hook.AllEntries())
			}
			must(t, other.Close())
			time.Sleep(2 * retryInterval)
			must(t, p.AuditApproving(snapshot.Entry{}))
		})
	}
}

func TestAReportGoesOnFromWhatItFinds(t *testing.T) {
	released := read("../snapshot/testdata/report-v1.json")
	for found, want := range map[string]string{released: "held up for 4 min (UnknownHost)", "{": "No node has been seen"} {
		dir := t.TempDir()
		path := filepath.Join(dir, SnapshotFile)
		must(t, os.WriteFile(path, []byte(found), 0o600))
		p, _ := open(t, Outputs{ReportDir: dir})
		s := p.Timeline().Add(snapshot.Snapshot{Time: time.Now()})
		p.SetState(State{Snapshot: s, History: p.Timeline().History()})
		p.Start()()
		if got := read(filepath.Join(dir, summaryFile)); !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%s", want, got)
		}
		if found != released && read(path+".unread") != found {
			t.Error("the file that could not be read is lost")
		}
	}
}

// BenchmarkAudit records 1,000 approvals, 32 at a time.
func BenchmarkAudit(b *testing.B) {
	p := &Publisher{}
	if err := p.Open(Outputs{AuditLog: filepath.Join(b.TempDir(), "audit")}, nil, nil); err != nil {
		b.Fatal(err)
	}
	defer p.Start()()
	message := strings.Repeat("evidence ", 200)
	for b.Loop() {
		var group errgroup.Group
		group.SetLimit(32)
		for range 1000 {
			group.Go(func() error {
				err := p.AuditApproving(snapshot.Entry{Event: snapshot.Approving, Message: message})
				p.Audit(snapshot.Entry{Event: snapshot.Approved, Message: message})
				return err
			})
		}
		_ = group.Wait()
	}
}
