package daemon

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus/hooks/test"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/publish"
	"github.com/nodevouch/nodevouch/metal3"
	"github.com/nodevouch/nodevouch/test/fixture"
)

// These tests run on synctest's clock, so their durations are exact and take no time.

type fakeCluster struct {
	session
	err            error
	delay          time.Duration
	writes, events atomic.Int32
}

func (f *fakeCluster) write() error {
	f.writes.Add(1)
	time.Sleep(f.delay)
	return f.err
}

func (f *fakeCluster) Approve(context.Context, *cluster.CSR, string) error    { return f.write() }
func (f *fakeCluster) Patch(context.Context, metal3.Plan, cluster.Meta) error { return f.write() }

func (f *fakeCluster) ExplainPending(context.Context, *cluster.CSR, approver.Verdict) error {
	f.events.Add(1)
	return f.err
}

func (f *fakeCluster) Warn(context.Context, metal3.Ref, cluster.Meta, string, string) error {
	f.events.Add(1)
	return nil
}

func backlog(api session, n int, reason approver.Reason) observation {
	o := observation{
		approving: true, session: api, inventory: fixture.New().Join(), evidence: approver.Evidence{Now: time.Now()},
		expires: time.Now().Add(maxEvidenceAge),
	}
	for i := range n {
		csr := &cluster.CSR{Identity: cluster.Identity{UID: fmt.Sprint(i), Version: "1"}, Created: o.evidence.Now}
		o.csrs = append(o.csrs, &judged{CSR: csr, Verdict: approver.Verdict{Reason: reason}, note: &csrNote{}})
	}
	return o
}

func TestApprovalsStopWhenTheEvidenceExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, _ := test.NewNullLogger()
		a, api := &approvals{log: log, publisher: &publish.Publisher{}}, &fakeCluster{delay: 1500 * time.Millisecond}
		o := backlog(api, 100, approver.Approved)
		if p := a.approve(t.Context(), o); !p.unfinished || api.writes.Load() != 2*parallelWrites {
			t.Fatalf("got %+v after %d writes", p, api.writes.Load())
		}
		o.expires = time.Now().Add(maxEvidenceAge)
		if p := a.approve(t.Context(), o); p.unfinished || api.writes.Load() != 100 {
			t.Errorf("got %+v after %d writes", p, api.writes.Load())
		}
	})
}

func TestFailedApprovals(t *testing.T) {
	for name, c := range map[string]struct {
		err           error
		writes, lines int
	}{
		"a lost race is no error":             {cluster.ErrOvertaken, 1, 0},
		"a refusal is retried, and told once": {errors.New("forbidden"), 3, 1},
	} {
		log, hook := test.NewNullLogger()
		a, api := &approvals{log: log, publisher: &publish.Publisher{}}, &fakeCluster{err: c.err}
		o := backlog(api, 1, approver.Approved)
		for range 3 {
			a.approve(t.Context(), o)
		}
		if int(api.writes.Load()) != c.writes || len(hook.AllEntries()) != c.lines {
			t.Errorf("%s: %d writes and %d lines", name, api.writes.Load(), len(hook.AllEntries()))
		}
	}
}

func TestALostEventIsSentAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, hook := test.NewNullLogger()
		e, api := newEvents(log), &fakeCluster{err: errors.New("connection refused")}
		o := backlog(api, 1, approver.UnknownHost)
		for range 100 {
			if e.explain(t.Context(), o); api.events.Load() == 2 {
				api.err = nil
			}
			time.Sleep(eagerPace)
		}
		if api.events.Load() != 3 || len(hook.AllEntries()) != 0 {
			t.Errorf("%d Events were sent, and the log is %v", api.events.Load(), hook.AllEntries())
		}
	})
}

func TestTruce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, _ := test.NewNullLogger()
		p := &patches{log: log, publisher: &publish.Publisher{}, events: newEvents(log).limit}
		api, version := &fakeCluster{}, 0
		undoAndCheck := func(times int, pause time.Duration, writes, events int32) {
			t.Helper()
			for range times {
				time.Sleep(pause)
				version++
				p.apply(t.Context(), api, observation{})
				p.apply(t.Context(), api, observation{
					plans: []metal3.Plan{{Outcome: metal3.Write, Message: "same"}},
					objects: cluster.Objects{
						Meta: map[metal3.Ref]cluster.Meta{{}: {Identity: cluster.Identity{Version: fmt.Sprint(version)}}},
					},
				})
			}
			if api.writes.Load() != writes || api.events.Load() != events {
				t.Fatalf("%d writes and %d Events, want %d and %d", api.writes.Load(), api.events.Load(), writes, events)
			}
		}
		undoAndCheck(10, time.Minute, 3, 1)
		undoAndCheck(1, 5*time.Minute, 4, 1)
		undoAndCheck(5, 24*time.Hour, 9, 1)
	})
}

func TestWatchStartsAnewAfterEachBreak(t *testing.T) {
	for name, c := range map[string]struct {
		disturb func(e *approver.Evidence, vm fixture.VM)
		want    time.Duration
	}{
		"no break": {func(*approver.Evidence, fixture.VM) {}, headStart + 2*idlePace},
		"a Lease is written": {func(e *approver.Evidence, _ fixture.VM) {
			e.Revisions = map[string]uint64{"a": 7}
		}, idlePace},
		"the host is paused":  {func(_ *approver.Evidence, vm fixture.VM) { vm.Off() }, 0},
		"the Leases are away": {func(e *approver.Evidence, _ fixture.VM) { e.HeartbeatsErr = errors.New("etcd") }, 0},
		"the lab has slept":   {func(e *approver.Evidence, _ fixture.VM) { e.Now = e.Now.Add(time.Hour) }, idlePace},
		"the daemon was stopped": {func(e *approver.Evidence,
			_ fixture.VM) {
			time.Sleep(time.Hour)
			e.Now = e.Now.Add(time.Hour)
		}, idlePace},
	} {
		synctest.Test(t, func(t *testing.T) {
			l, w, e := fixture.New(), watch{}, approver.Evidence{Now: fixture.Now}
			vm := l.VM("a", fixture.Home)
			var got time.Duration
			for pass := range 3 {
				if vm.Domain().Running, e.HeartbeatsErr = true, nil; pass == 1 {
					c.disturb(&e, vm)
				}
				e.Inventory = l.Join()
				w.listen(nil, cluster.Nodes{Evidence: e, At: time.Now()})
				w.notePower(e.Inventory)
				seen := w.complete(e, e.Inventory, []*cluster.CSR{newCSR("a", "a", e.Now)})
				got = min(seen.Watched[e.Inventory.Hosts()[0]], w.length(w.nodes["a"].since))
				time.Sleep(idlePace)
				e.Now = e.Now.Add(idlePace)
			}
			if got != c.want {
				t.Errorf("%s: watched for %s, want %s", name, got, c.want)
			}
		})
	}
}

func TestPace(t *testing.T) {
	log, _ := test.NewNullLogger()
	d := New(config.Config{Approve: true}, log)
	old := backlog(nil, 1, approver.UnknownHost)
	old.evidence.Now = old.evidence.Now.Add(eagerAge)
	for name, c := range map[string]struct {
		outcome observation
		want    time.Duration
	}{
		"nothing to do":  {backlog(nil, 0, ""), idlePace},
		"a hopeless CSR": {backlog(nil, 1, approver.Superseded), idlePace},
		"a young CSR":    {backlog(nil, 1, approver.UnknownHost), eagerPace},
		"an old CSR":     {old, patientPace},
		"a waiting Machine": {observation{inventory: old.inventory, plans: []metal3.Plan{{Outcome: metal3.Wait}}},
			patientPace},
		"something is away":  {observation{inventory: old.inventory, awayErr: errors.New("away")}, patientPace},
		"work was left over": {observation{work: work{unfinished: true}}, 0},
	} {
		if got := min(d.pace(c.outcome), followUpPace(c.outcome)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
