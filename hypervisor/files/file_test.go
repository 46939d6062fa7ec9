package files

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/dhcp"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

const (
	leaseA  = "0 52:54:00:00:00:0a 192.0.2.10 a *\n"
	leaseB  = "0 52:54:00:00:00:0b 192.0.2.11 b *\n"
	iscHost = "host h { hardware ethernet 52:54:00:00:00:0a; option host-name \"a\"; }\n"
	absent  = "(absent)"
)

// A step writes the file, lets time pass and reads it. The read may take time too.
type step struct {
	content string
	pause   time.Duration
	want    string
}

func TestAReadThatHangsTimesOutAndIsNotUsedLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mountIsBack, reads := make(chan struct{}), 0
		f := NewLeases(filepath.Join(t.TempDir(), "leases"))
		f.parse = func(string) (dhcp.File, error) {
			<-mountIsBack
			reads++
			return dhcp.File{}, fmt.Errorf("read %d", reads)
		}
		for range 3 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			if err := f.Read(ctx).Err; !errors.Is(err, os.ErrDeadlineExceeded) {
				t.Errorf("got %v, want a time-out", err)
			}
			cancel()
		}
		close(mountIsBack)
		if err := f.Read(t.Context()).Err; fmt.Sprint(err) != "read 2" {
			t.Errorf("got %v, want the one read that hung and a fresh one", err)
		}
	})
}

func TestFileOverTime(t *testing.T) {
	const keep = "(keep)"
	for name, c := range map[string]struct {
		newFile func(string) *File
		steps   []step
	}{
		"a new lease counts at once": {NewLeases, []step{{leaseA, 0, "a"}, {leaseB + leaseA, 0, "b a"}}},
		"so does one that moved":     {NewLeases, []step{{leaseA, 0, "a"}, {"0 52:54:00:00:00:0a 192.0.2.12 c *\n", 0, "c"}}},
		"emptied for a moment": {NewLeases, []step{
			{leaseA, 0, "a"}, {"", 0, "(a)"}, {keep, grace / 2, "(a)"}, {leaseA, 0, "a"},
		}},
		"emptied for good": {NewLeases, []step{{leaseA, 0, "a"}, {"", 0, "(a)"}, {keep, grace, ""}}},
		"each lease has its own clock": {NewLeases, []step{
			{leaseA + leaseB, 0, "a b"}, {leaseA, 0, "a (b)"}, {"", grace / 2, "(a) (b)"}, {keep, grace / 2, "(a)"},
		}},
		"each loss waits anew": {NewLeases, []step{
			{leaseA + leaseB, 0, "a b"}, {leaseA, 0, "a (b)"}, {leaseA + leaseB, time.Minute, "a b"}, {leaseA, 0, "a (b)"},
		}},
		"cut off": {NewLeases, []step{
			{leaseA + leaseB, 0, "a b"}, {leaseA + leaseB[:20], time.Hour, "a b: cut off"}, {"", 0, "(a) (b)"},
		}},
		"cut off from the start": {NewLeases, []step{{leaseA + leaseB[:20], time.Hour, "a: cut off"}}},
		"moved away": {NewLeases, []step{
			{leaseA, 0, "a"}, {absent, 0, "a: not now"}, {keep, grace, "error"}, {"", 0, "(a)"},
		}},
		"late": {NewLeases, []step{{absent, 0, "error"}, {"", 0, ""}, {leaseA, 0, "a"}}},
		"a reservation is edited": {NewReservations, []step{
			{"52:54:00:00:00:0a,192.0.2.10,a\n", 0, "a"}, {"52:54:00:00:00:0a,192.0.2.10,c\n", 0, "c a: lost"},
			{keep, grace, "c"},
		}},
		"a typing error": {NewReservations, []step{
			{iscHost + "group {\n", 0, "a: cut off"}, {keep, grace, "a"}, {"", 0, "a: lost"}, {iscHost, quiet, "a"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				path := filepath.Join(t.TempDir(), "file")
				file := c.newFile(path)
				for i, s := range c.steps {
					switch s.content {
					case keep:
					case absent:
						_ = os.Remove(path)
					default:
						write(t, path, s.content)
					}
					time.Sleep(s.pause)
					wantNames, wantUnsettled, _ := strings.Cut(s.want, ": ")
					r := file.Read(t.Context())
					got := namesIn(r)
					if got != wantNames || (r.Unsettled == nil) != (wantUnsettled == "") ||
						!strings.Contains(fmt.Sprint(r.Unsettled), wantUnsettled) {
						t.Fatalf("step %d: got %q, %v, %v; want %q", i, got, r.Unsettled, r.Err, s.want)
					}
				}
			})
		})
	}
}

func TestReadWaitsForALineThatIsBeingWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "file")
		write(t, path, "52:54:00:00:00:0a,worker-1")
		writeDuringRead(t, path, "52:54:00:00:00:0a,worker-10\n")
		if r := NewReservations(path).Read(t.Context()); namesIn(r) != "worker-10" || r.Unsettled != nil {
			t.Errorf("got %+v", r)
		}
	})
}

func TestReadWaitsForAFileThatIsWrittenAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "leases")
		file := NewLeases(path)
		write(t, path, leaseA)
		file.Read(t.Context())
		write(t, path, "")
		writeDuringRead(t, path, leaseB+leaseA)
		if got := namesIn(file.Read(t.Context())); got != "b a" {
			t.Errorf("got %q, want both leases and none that has gone", got)
		}
	})
}

func TestFileWithAnUnhelpfulDate(t *testing.T) {
	for name, shift := range map[string]time.Duration{"old": -time.Hour, "ahead": 30 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "file")
			put := func(host string) {
				write(t, path+".new", "52:54:00:00:00:0a,"+host+"\n")
				if os.Chtimes(path+".new", time.Now(), time.Now().Add(shift)) != nil || os.Rename(path+".new", path) != nil {
					t.Fatal("cannot replace the file")
				}
			}
			put("before")
			file, replace := NewReservations(path), sync.OnceFunc(func() { put("after") })
			file.parse = func(path string) (dhcp.File, error) {
				defer replace()
				return dhcp.ReadReservations(path)
			}
			if r := file.Read(t.Context()); namesIn(r) != "after" || r.Unsettled != nil {
				t.Errorf("%s: got %+v", name, r)
			}
		})
	}
}

// write dates the file by the test's clock.
func write(t testing.TB, path, content string) {
	t.Helper()
	if os.WriteFile(path, []byte(content), 0o600) != nil || os.Chtimes(path, time.Now(), time.Now()) != nil {
		t.Error("cannot write", path)
	}
}

// writeDuringRead writes between two tries of a Read that starts now. At the instant of a try, both would run at once.
func writeDuringRead(t *testing.T, path, content string) {
	time.AfterFunc(4*retryInterval+retryInterval/2, func() { write(t, path, content) })
}

func namesIn(r inventory.Records) string {
	if r.Err != nil {
		return "error"
	}
	var names []string
	for _, l := range r.Networks[0].Leases {
		if l.Vanished {
			l.Name = "(" + l.Name + ")"
		}
		names = append(names, l.Name)
	}
	for _, entry := range r.Networks[0].Reservations {
		names = append(names, entry.Name)
	}
	return strings.Join(names, " ")
}

func TestAnUnchangedFileIsNotParsedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "file")
		file, reads := NewLeases(path), 0
		file.parse = func(path string) (dhcp.File, error) {
			reads++
			return dhcp.ReadLeases(path)
		}
		want := func(names string, wantReads int) {
			t.Helper()
			time.Sleep(time.Second)
			if got := namesIn(file.Read(t.Context())); got != names || reads != wantReads {
				t.Errorf("got %q after %d parses, want %q after %d", got, reads, names, wantReads)
			}
		}
		write(t, path, leaseA+leaseB)
		want("a b", 1)
		want("a b", 1)
		write(t, path, leaseA)
		want("a (b)", 2)
		want("a (b)", 2)
		time.Sleep(grace)
		want("a", 2)
	})
}

func BenchmarkReadOfAnUnchangedFile(b *testing.B) {
	var text strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&text, "0 52:54:00:00:%02x:%02x 10.0.%[1]d.%[2]d n *\n", i>>8, i&0xff)
	}
	path := filepath.Join(b.TempDir(), "file")
	write(b, path, text.String())
	time.Sleep(quiet)
	file := NewLeases(path)
	file.Read(b.Context())
	b.ReportAllocs()
	for b.Loop() {
		if r := file.Read(b.Context()); len(r.Networks[0].Leases) != 10_000 {
			b.Fatal(r.Err)
		}
	}
}
