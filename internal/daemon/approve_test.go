package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/publish"
	"github.com/nodevouch/nodevouch/test/fixture"
)

// backlog is so many CSRs that pass.
func (w *world) backlog(count int) {
	w.VM("a", fixture.Home)
	for i := range count {
		w.pending = append(w.pending, newCSR(fmt.Sprint("csr-", i), "a", time.Now()))
	}
}

// sent lets time pass, and checks how many approvals have then been sent and how many were accepted.
func (w *world) sent(after time.Duration, requests, accepted int) {
	w.t.Helper()
	time.Sleep(after)
	synctest.Wait()
	w.quietly(func() {
		if w.approvals != requests || len(w.approved) != accepted {
			w.t.Fatalf("%d were sent and %d accepted, want %d and %d", w.approvals, len(w.approved), requests, accepted)
		}
	})
}

func TestApprovalsStopWhenTheEvidenceExpires(t *testing.T) {
	inWorld(t, func(w *world) {
		w.backlog(100)
		w.writeDelay = 1500 * time.Millisecond
		w.daemon.connect(w.t.Context())
		defer w.daemon.disconnect()
		for i, want := range []int{2 * parallelWrites, 100} {
			p := w.daemon.makePass(w.t.Context(), w.daemon.connectors.Load().connections())
			if p.outcome.ranOutOfTime != (i == 0) || w.approvals != want {
				t.Fatalf("pass %d: got %+v after %d writes", i, p.outcome, w.approvals)
			}
		}
	})
}

func TestAConflictIsNoError(t *testing.T) {
	inWorld(t, func(w *world) {
		w.backlog(1)
		w.approveErr = cluster.ErrConflict
		w.start()
		w.sent(time.Minute, 1, 0)
		if w.logged("approved") != 0 {
			t.Errorf("the log is:\n%s", w.logText())
		}
	})
}

func TestARefusedBacklogIsSentLessAndLessOften(t *testing.T) {
	inWorld(t, func(w *world) {
		const backlog = 50
		var headline string
		w.daemon.OnHeadline = func(text string) { w.quietly(func() { headline = text }) }
		w.backlog(backlog)
		w.approveErr = errors.New("forbidden")
		w.start()
		// That is at 0, 2, 6, 14 and 30 s.
		w.sent(59*second, 5*backlog, 0)
		if w.logged("cannot be approved") != backlog || !strings.Contains(headline, "forbidden") {
			t.Errorf("the headline is %q, and the log:\n%s", headline, w.logText())
		}

		// A CSR that was never refused does not wait for the others.
		w.quietly(func() { w.approveErr = nil })
		w.file("a")
		w.sent(0, 5*backlog+1, 1)
		w.sent(second, 6*backlog+1, backlog+1)
	})
}

func TestRetryAfterHoldsUpEveryApproval(t *testing.T) {
	inWorld(t, func(w *world) {
		w.backlog(100)
		w.writeDelay = 10 * time.Millisecond
		w.approveErr = apierrors.NewTooManyRequests("slow down", 45)
		w.start()
		w.sent(second, parallelWrites, 0)
		w.quietly(func() { w.approveErr = nil })
		w.file("a")
		w.sent(44*second, parallelWrites, 0)
		w.sent(2*second, parallelWrites+101, 101)
	})
}

func TestThrottlingThatLastsIsMetLessAndLessOften(t *testing.T) {
	inWorld(t, func(w *world) {
		w.backlog(1000)
		w.writeDelay = 10 * time.Millisecond
		w.approveErr = apierrors.NewTooManyRequests("slow down", 1)
		w.start()
		w.sent(time.Minute, 5*parallelWrites, 0)
	})
}

func TestAnApprovalWaitsOnlyForTheAuditLogThatWasAskedFor(t *testing.T) {
	for _, mustWait := range []bool{true, false} {
		inWorld(t, func(w *world) {
			dir := t.TempDir()
			path := filepath.Join(dir, publish.AuditFile)
			outputs := publish.Outputs{ReportDir: dir}
			if mustWait {
				outputs = publish.Outputs{AuditLog: path}
			}
			// Nothing can be appended to a directory.
			err := w.daemon.publisher.Open(outputs, w.daemon.Stuck, w.daemon.log)
			if err := errors.Join(err, os.Remove(path), os.Mkdir(path, 0o700)); err != nil {
				t.Fatal(err)
			}
			w.t.Cleanup(w.daemon.publisher.Start())
			w.backlog(1)
			w.start()
			if mustWait {
				w.sent(time.Minute, 0, 0)
			} else {
				w.sent(0, 1, 1)
				if w.logged(`"event":"approving"`) != 1 {
					t.Errorf("the log lacks the line:\n%s", w.logText())
				}
			}

			if err := os.Remove(path); err != nil {
				t.Fatal(err)
			}
			w.sent(5*second, 1, 1)
			if lines, _ := os.ReadFile(path); !strings.Contains(string(lines), `"event":"approving"`) {
				t.Errorf("the audit log has %s", lines)
			}
		})
	}
}

func TestWhatADryRunWouldApproveIsApprovedAfterAReload(t *testing.T) {
	inWorld(t, func(w *world) {
		w.backlog(1)
		w.daemon.cfg.DryRun = true
		w.start()
		w.sent(time.Minute, 0, 0)
		if w.logged("would approve") != 1 {
			t.Errorf("the log is:\n%s", w.logText())
		}
		w.reload()
		w.sent(0, 1, 1)
	})
}

func TestAClientCSRWhoseBackOffEndsDuringAPassWaitsForItsOwnRead(t *testing.T) {
	inWorld(t, func(w *world) {
		w.VM("a", fixture.Home)
		b := w.VM("b", fixture.Home).Lease("", ip)
		w.LiveNode("b", b.UUID, ip)
		w.refuses["a"], w.writeDelay = true, second/2
		w.start()
		w.file("a")
		time.Sleep(firstRetryDelay + second/4)

		// These take every slot until the back-off has ended, and need no NIC to be read.
		var nicReads int
		w.change(func() {
			w.refuses["a"], nicReads = false, w.freshNICReads
			for i := range parallelWrites {
				w.pending = append(w.pending, newCSR(fmt.Sprint("serving-", i), "b", time.Now(), ip))
			}
		})
		w.sent(2*second, 2+parallelWrites, 1+parallelWrites)
		w.quietly(func() {
			if w.freshNICReads == nicReads {
				t.Error("it was approved on NICs from the cache")
			}
		})
	})
}

func TestAPassThatIsCutShortLogsNoVerdict(t *testing.T) {
	inWorld(t, func(w *world) {
		w.file("stranger")
		w.daemon.connect(w.t.Context())
		defer w.daemon.disconnect()
		ended, end := context.WithCancel(w.t.Context())
		end()
		for want, ctx := range []context.Context{ended, w.t.Context()} {
			w.daemon.makePass(ctx, w.daemon.connectors.Load().connections())
			if w.logged("left pending") != want {
				t.Fatalf("want %d verdicts, and the log is:\n%s", want, w.logText())
			}
		}
	})
}
