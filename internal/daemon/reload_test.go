package daemon

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/test/fixture"
)

// reload gives the daemon these --host entries.
func (w *world) reload(hosts ...string) {
	cfg := config.Config{Approve: true, PatchAddresses: true}
	for _, text := range hosts {
		entry, err := inventory.ParseManualEntry(text)
		if err != nil {
			w.t.Fatal(err)
		}
		cfg.Hosts.ManualEntries = append(cfg.Hosts.ManualEntries, entry)
	}
	w.daemon.Reload(cfg)
	synctest.Wait()
}

func TestAReloadGivesANameAndTakesOneBack(t *testing.T) {
	inWorld(t, func(w *world) {
		w.VM("lab_a", fixture.Home)
		w.VM("lab_b", fixture.Home)
		w.start()
		w.file("a")
		w.waits("a", second, approver.UnknownHost)
		w.reload("lab_a=a", "lab_b=b")
		w.passesWithin("a", 0)
		w.reload("lab_a=a")
		w.file("b")
		w.waits("b", time.Minute, approver.UnknownHost)
	})
}

func TestSupersededOutlastsAReload(t *testing.T) {
	inWorld(t, func(w *world) {
		w.silent("a", ip)
		w.start()
		w.file("a")
		time.Sleep(second)
		w.change(func() { w.beats["a"] = time.Now() })
		w.change(func() { w.Cluster.Nodes, w.beats = nil, nil })
		w.reload("a=a")
		w.waits("a", time.Hour, approver.Superseded)
	})
}

func TestALastAnswerOutlastsAReload(t *testing.T) {
	inWorld(t, func(w *world) {
		w.VM("a", fixture.Home)
		w.start()
		w.change(func() { w.Records.Err = errors.New("gone") })
		w.reload("a=b")
		if last := w.daemon.decider.joiner.last.records; len(last) == 0 || len(last[0].Domains) != 1 {
			t.Errorf("libvirt's last answer is %+v", last)
		}
	})
}

func TestNoQueuedEventIsWrittenOnceADryRunHasBegun(t *testing.T) {
	inWorld(t, func(w *world) {
		w.strangers(1)
		w.eventErr = errors.New("connection refused")
		w.start()
		w.daemon.Reload(config.Config{Approve: true, PatchAddresses: true, DryRun: true})
		synctest.Wait()
		w.quietly(func() { w.eventErr = nil })
		w.waits("stranger-0", time.Minute, "")
		w.reload()
		w.waits("stranger-0", second, approver.UnknownHost)
	})
}
