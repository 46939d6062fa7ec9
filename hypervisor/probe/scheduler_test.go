package probe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/queue"
)

// source ends each query after a delay, with the error that it has for the name or else with a result.
type source struct {
	*scheduler
	errs                           sync.Map
	total, open, mostOpen, changes atomic.Int64
}

func withSource(t *testing.T, limits map[queueName]queue.Limits, delay time.Duration, run func(*testing.T, *source)) {
	synctest.Test(t, func(t *testing.T) {
		s := &source{}
		var mu sync.Mutex
		s.scheduler = newScheduler(func(_ context.Context, q inventory.Query) (inventory.Result, error) {
			s.total.Add(1)
			mu.Lock()
			s.mostOpen.Store(max(s.mostOpen.Load(), s.open.Add(1)))
			mu.Unlock()
			defer s.open.Add(-1)
			time.Sleep(delay)
			stored, _ := s.errs.Load(q.Name)
			err, _ := stored.(error)
			return inventory.Result{}, err
		}, limits)
		var running sync.WaitGroup
		running.Go(func() { s.run(t.Context(), func() { s.changes.Add(1) }) })
		t.Cleanup(running.Wait)
		synctest.Wait()
		run(t, s)
	})
}

func (s *source) after(d time.Duration, q inventory.Query) (results int, status inventory.QueryStatus) {
	time.Sleep(d)
	synctest.Wait()
	statuses := inventory.QueryStatuses{}
	return len(s.read(statuses)), statuses[q]
}

func addressesOf(name string) inventory.Query {
	return inventory.Query{Kind: inventory.AddressesOf, Name: name}
}

func manyQueries(count int) (queries []inventory.Query) {
	for i := range count {
		queries = append(queries, addressesOf(fmt.Sprint(i)))
	}
	return queries
}

func (s *source) junk(count int) []request {
	queries := manyQueries(count)
	for _, q := range queries {
		s.errs.Store(q.Name, noResult("unknown"))
	}
	return withPriority(unlikely, queries)
}

func TestAFloodIsBoundedAndDelaysNothingNewer(t *testing.T) {
	for _, delay := range []time.Duration{0, 3 * time.Second} {
		withSource(t, lookupLimits, delay, func(t *testing.T, s *source) {
			junk, wanted := s.junk(1000), addressesOf("real")
			s.replace(junk)
			s.after(10*time.Second, wanted)
			s.replace(append([]request{{wanted, unlikely}}, junk...))
			const twoTurns, most = time.Second / 10, 2 * (40 + 14*20)
			if _, status := s.after(delay+twoTurns, wanted); !status.Fresh || s.total.Load() > most {
				t.Errorf("the real one has %+v after %d queries", status, s.total.Load())
			}
			s.after(100*time.Second, wanted)
			before := s.total.Load()
			if s.after(100*time.Second, wanted); s.total.Load()-before > 15*100 {
				t.Errorf("%d more queries in 100 s", s.total.Load()-before)
			}
		})
	}
}

func TestAFloodOfProbesStaysFarBelowTheNeighbourTablesSize(t *testing.T) {
	const silence, entryLifetime, quarterOfTable = 3 * time.Second, 18 * time.Second, 256
	withSource(t, probeLimits, silence, func(t *testing.T, s *source) {
		junk, wanted := s.junk(5000), addressesOf("real")
		s.replace(junk)
		for range 50 {
			before := s.total.Load()
			if s.after(entryLifetime, wanted); s.total.Load()-before > quarterOfTable {
				t.Fatalf("%d probes in %s", s.total.Load()-before, entryLifetime)
			}
		}
		s.replace(append(junk, request{wanted, likely}))
		if _, status := s.after(silence, wanted); !status.Fresh {
			t.Errorf("a likely probe had to wait: %+v", status)
		}
	})
}

func TestUrgentQueriesHaveNoRateLimitAndCauseFewPasses(t *testing.T) {
	withSource(t, lookupLimits, time.Millisecond, func(t *testing.T, s *source) {
		s.replace(withPriority(urgent, manyQueries(3000)))
		results, _ := s.after(100*time.Millisecond, inventory.Query{})
		if changes := s.changes.Load(); results != 3000 || changes == 0 || changes > 4 {
			t.Errorf("%d results caused %d passes", results, changes)
		}
		before := s.changes.Load()
		if s.after(10*time.Second, inventory.Query{}); s.changes.Load() != before {
			t.Error("results that stayed the same and fresh caused a pass")
		}
	})
}

func TestOneResultIsReportedAtOnce(t *testing.T) {
	withSource(t, lookupLimits, 0, func(t *testing.T, s *source) {
		s.replace([]request{{addressesOf("a"), urgent}})
		if _, status := s.after(0, addressesOf("a")); s.changes.Load() != 1 || !status.At.Equal(time.Now()) {
			t.Errorf("%d passes for %+v", s.changes.Load(), status)
		}
	})
}

func TestAResultIsFreshOnlyWhileItIsUrgent(t *testing.T) {
	withSource(t, lookupLimits, 0, func(t *testing.T, s *source) {
		q := addressesOf("a")
		s.replace([]request{{q, likely}})
		if results, status := s.after(freshFor, q); results != 1 || status.Fresh || s.total.Load() != 1 {
			t.Errorf("at rest: %d results, %+v, %d queries", results, status, s.total.Load())
		}
		s.replace([]request{{q, urgent}, {q, unlikely}})
		for _, d := range []time.Duration{0, time.Minute} {
			if _, status := s.after(d, q); !status.Fresh || s.changes.Load() != 2 {
				t.Errorf("urgent for %s: %+v, %d passes", d, status, s.changes.Load())
			}
		}
		s.replace(nil)
		before := s.total.Load()
		if results, _ := s.after(keepFor+time.Second, q); results != 1 || s.total.Load() != before {
			t.Errorf("not needed: %d results, %d more queries", results, s.total.Load()-before)
		}
		s.replace(nil)
		if results, _ := s.after(0, q); results != 0 {
			t.Error("a result is kept for ever")
		}
	})
}

func TestAFailureEndsOnlyAResultThatGrants(t *testing.T) {
	for kind, want := range map[inventory.QueryKind]int{
		inventory.AddressesOf: 0, inventory.WhoAnswers: 0, inventory.ClusterAddresses: 1, inventory.NamesOf: 1,
	} {
		withSource(t, lookupLimits, 0, func(t *testing.T, s *source) {
			q := inventory.Query{Kind: kind, Name: "a"}
			s.replace([]request{{q, likely}})
			s.after(0, q)
			s.errs.Store("a", errors.New("down"))
			if results, status := s.after(repeatInterval, q); results != want || !status.Failed {
				t.Errorf("kind %d: %d results, %+v", kind, results, status)
			}
		})
	}
}

func TestAnUrgentQueryThatFailsBacksOff(t *testing.T) {
	withSource(t, lookupLimits, 0, func(t *testing.T, s *source) {
		q := addressesOf("a")
		s.errs.Store("a", errors.New("down"))
		s.replace([]request{{q, urgent}})
		if s.after(time.Minute, q); s.total.Load() != 6 {
			t.Errorf("%d queries in a minute", s.total.Load())
		}
		s.errs.Clear()
		if results, _ := s.after(repeatInterval, q); results != 1 {
			t.Error("it was given up")
		}
	})
}

func TestAQueryThatWasCutShortIsMadeInTheNextRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduler(func(context.Context, inventory.Query) (inventory.Result, error) {
			time.Sleep(time.Second)
			return inventory.Result{}, nil
		}, lookupLimits)
		s.replace([]request{{}})
		for want, length := range []time.Duration{time.Second / 2, 2 * time.Second} {
			ctx, cancel := context.WithTimeout(t.Context(), length)
			s.run(ctx, func() {})
			cancel()
			if got := s.read(inventory.QueryStatuses{}); len(got) != want {
				t.Errorf("after a run of %s, got %d results", length, len(got))
			}
		}
	})
}

func TestRotatedNamesKeepTheirFirstOrder(t *testing.T) {
	q, first := inventory.Query{Kind: inventory.NamesOf}, []string{"b.test", "a.test"}
	before := lastResult{}.next(q, inventory.Result{Names: first}, nil)
	after := before.next(q, inventory.Result{Names: []string{"a.test", "b.test"}}, nil)
	if !slices.Equal(after.result.Names, first) || !after.saysTheSameAs(before) {
		t.Errorf("got %v", after.result.Names)
	}
}
