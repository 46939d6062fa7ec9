package activity

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// installer is a hypervisor whose domains write a megabyte a second.
type installer struct {
	started      time.Time
	calls, opens atomic.Int32
}

func (h *installer) Sample(_ context.Context, domains []inventory.Domain) (map[string]inventory.Sample, error) {
	h.calls.Add(1)
	written := uint64(time.Since(h.started).Microseconds())
	return map[string]inventory.Sample{domains[0].UUID: {At: time.Now(), HasCounters: true, Written: written}}, nil
}

func (h *installer) Close() { h.opens.Add(-1) }

func TestAMonitorReadsOnlyWhileThereIsATarget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		libvirt, m := &installer{started: time.Now()}, New()
		m.open = func([]string, string) hypervisor {
			libvirt.opens.Add(1)
			return libvirt
		}
		completed := make(chan time.Time, 1)
		var running sync.WaitGroup
		running.Go(func() { m.Run(t.Context(), func() { completed <- time.Now() }) })
		t.Cleanup(running.Wait)

		request := Request{Targets: []Target{{Domain: inventory.Domain{UUID: "a", Running: true}}}, Interval: time.Minute}
		if _, isComplete := m.Follow(request); isComplete {
			t.Error("it is complete before it has read anything")
		}
		took := (<-completed).Sub(libvirt.started)
		got, isComplete := m.Follow(request)
		if took > time.Second || !isComplete || got["a"].Rates.Written != 1e6 {
			t.Errorf("after %s it has %+v", took, got["a"])
		}
		m.Follow(Request{})
		time.Sleep(time.Hour)
		if libvirt.calls.Load() > 3 || libvirt.opens.Load() != 0 {
			t.Errorf("it made %d calls, and has %d connections", libvirt.calls.Load(), libvirt.opens.Load())
		}
	})
}

func TestAConsoleThatHangsHoldsUpNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		libvirt, m := &installer{started: time.Now()}, New()
		m.open = func([]string, string) hypervisor { return libvirt }
		mountIsBack := make(chan struct{})
		defer close(mountIsBack)
		var reads atomic.Int32
		m.readConsole = func(Target) inventory.Console {
			reads.Add(1)
			<-mountIsBack
			return inventory.Console{}
		}
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { m.Run(ctx, func() {}) })

		domain := inventory.Domain{UUID: "a", Running: true, ConsoleLog: "/nfs/a.log"}
		request := Request{Targets: []Target{{Domain: domain, Local: true}}, Interval: time.Second}
		m.Follow(request)
		time.Sleep(time.Minute)
		got, isComplete := m.Follow(request)
		if !isComplete || got["a"].Rates == nil || got["a"].Console.Problem == nil || reads.Load() != 1 {
			t.Errorf("after %d reads it has %+v", reads.Load(), got["a"])
		}
		cancel()
		running.Wait()
	})
}

func TestSinceWhenAGuestIsQuiet(t *testing.T) {
	start := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	at := func(minute int, sent uint64) inventory.Sample {
		return inventory.Sample{At: start.Add(time.Duration(minute) * time.Minute), HasCounters: true, PacketsSent: sent}
	}
	busy := inventory.Sample{At: at(7, 0).At}
	for name, c := range map[string]struct {
		samples []inventory.Sample
		want    int
	}{
		"it has never sent a packet":      {[]inventory.Sample{at(6, 0), at(7, 0)}, 0},
		"it sent some before it was seen": {[]inventory.Sample{at(6, 5), at(7, 5)}, 6},
		"it sends one":                    {[]inventory.Sample{at(6, 0), at(7, 1), at(8, 1)}, 7},
		"a job hid its counters":          {[]inventory.Sample{at(6, 5), busy, at(8, 5), at(9, 5)}, 8},
	} {
		h := history{target: Target{Domain: inventory.Domain{Started: start}}}
		for _, sample := range c.samples {
			h = h.with(sample, inventory.Console{})
		}
		if got := h.activity().QuietSince; !got.Equal(at(c.want, 0).At) {
			t.Errorf("%s: got %s, want minute %d", name, got, c.want)
		}
	}
}

func consoleOf(path string, started time.Time) inventory.Console {
	return readConsole(Target{Local: true, Domain: inventory.Domain{ConsoleLog: path, Running: true, Started: started}})
}

func TestOnlyTheEndOfAConsoleIsKept(t *testing.T) {
	path := filepath.Join(t.TempDir(), "console")
	text := strings.Repeat("old\n", maxBytes) + strings.Repeat("é", maxLineBytes) +
		"\n\x1b]never ends\n\x1b[2J\x1b[1m\b..\b \b\b \bNo  bootable\x1b[0m device.\r\n\r\n\xff"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	lines := consoleOf(path, time.Time{}).Lines
	want := []string{strings.Repeat("é", maxLineBytes/2), "No bootable device.", "?"}
	if len(lines) != maxLines || !slices.Equal(lines[maxLines-len(want):], want) {
		t.Errorf("got %q", lines)
	}
	if lines := consoleOf(path, time.Now().Add(time.Hour)).Lines; len(lines) > 0 {
		t.Errorf("an earlier boot's lines count: %q", lines)
	}
}

func TestAConsoleThatIsNoFileIsNotRead(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	opens, err := syscall.InotifyInit1(syscall.IN_NONBLOCK)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Close(opens) }()
	if _, err := syscall.InotifyAddWatch(opens, pipe, syscall.IN_OPEN); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{pipe: "not a regular file", pipe + "-not": "no such file"} {
		if p := consoleOf(path, time.Time{}).Problem; p == nil || !strings.Contains(p.Found, want) {
			t.Errorf("%s: got %v, want %s", path, p, want)
		}
	}
	if n, _ := syscall.Read(opens, make([]byte, 1024)); n > 0 {
		t.Error("the pipe was opened")
	}
}
