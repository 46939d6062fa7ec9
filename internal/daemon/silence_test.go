package daemon

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/test/fixture"
)

func TestWatchStartsAnewAfterEachBreak(t *testing.T) {
	for name, c := range map[string]struct {
		disturb func(e *approver.Evidence, vm fixture.VM)
		want    time.Duration
	}{
		"no break": {func(*approver.Evidence, fixture.VM) {}, headStart + 2*idleInterval},
		"a Lease is written": {func(e *approver.Evidence, _ fixture.VM) {
			e.Revisions = map[string]uint64{"a": 7}
		}, idleInterval},
		"the host is paused":  {func(_ *approver.Evidence, vm fixture.VM) { vm.Off() }, 0},
		"the Leases are away": {func(e *approver.Evidence, _ fixture.VM) { e.HeartbeatsErr = errors.New("etcd") }, 0},
		"the lab has slept":   {func(e *approver.Evidence, _ fixture.VM) { e.Now = e.Now.Add(time.Hour) }, idleInterval},
		"the daemon was stopped": {func(e *approver.Evidence,
			_ fixture.VM) {
			time.Sleep(time.Hour)
			e.Now = e.Now.Add(time.Hour)
		}, idleInterval},
	} {
		synctest.Test(t, func(t *testing.T) {
			l, w, e := fixture.New(), silence{}, approver.Evidence{Now: fixture.Now}
			vm := l.VM("a", fixture.Home)
			var got time.Duration
			for pass := range 3 {
				if vm.Domain().Running, e.HeartbeatsErr = true, nil; pass == 1 {
					c.disturb(&e, vm)
				}
				e.Inventory = l.Join()
				w.recordLeases(&connection{}, cluster.Nodes{Evidence: e, At: time.Now()})
				w.recordHosts(e.Inventory)
				watched := w.watchedHosts(e.Inventory, []*cluster.CSR{newCSR("a", "a", e.Now)})
				got = min(watched[e.Inventory.Hosts()[0]], w.watchedFor(w.nodes["a"].since))
				time.Sleep(idleInterval)
				e.Now = e.Now.Add(idleInterval)
			}
			if got != c.want {
				t.Errorf("%s: watched for %s, want %s", name, got, c.want)
			}
		})
	}
}

func TestAHeartbeatThatWasSeenOutlastsABreak(t *testing.T) {
	for name, c := range map[string]struct {
		identity  string
		clockJump time.Duration
		counts    bool
	}{
		"a new connection":   {"home", 0, true},
		"another cluster":    {"rebuilt", 0, false},
		"a clock turns back": {"home", -20 * time.Second, false},
	} {
		var s silence
		read := func(conn *connection, at, jump time.Duration, revision uint64) time.Time {
			nodes := cluster.Nodes{At: fixture.Now.Add(at), Evidence: approver.Evidence{
				Now: fixture.Now.Add(at + jump), FrozenTimes: true, Revisions: map[string]uint64{"a": revision},
			}}
			s.recordLeases(conn, nodes)
			return s.heartbeat(nodes, "a")
		}
		first := &connection{identity: "home", reader: &world{}}
		read(first, 0, 0, 1)
		seen := read(first, time.Second, 0, 2)
		after := read(&connection{identity: c.identity, reader: &world{}}, 2*time.Second, c.clockJump, 2)
		if seen.IsZero() || after.Equal(seen) != c.counts {
			t.Errorf("%s: the heartbeat was at %v, and after the break at %v", name, seen, after)
		}
	}
}
