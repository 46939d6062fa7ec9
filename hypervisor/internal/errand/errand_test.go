package errand

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// source replies with the error that it has for a name, or else with an answer.
type source struct {
	*Runner
	mu    sync.Mutex
	errs  map[string]error
	asked map[string]int
	total int
}

func withSource(t *testing.T, delay time.Duration, run func(t *testing.T, s *source)) {
	synctest.Test(t, func(t *testing.T) {
		s := &source{errs: map[string]error{}, asked: map[string]int{}}
		s.Runner = New(func(_ context.Context, q inventory.Query) (inventory.Result, error) {
			s.change(func() { s.asked[q.Name]++; s.total++ })
			time.Sleep(delay)
			s.mu.Lock()
			defer s.mu.Unlock()
			return inventory.Result{}, s.errs[q.Name]
		})
		var running sync.WaitGroup
		running.Go(func() { s.Run(t.Context(), func() {}) })
		t.Cleanup(running.Wait)
		run(t, s)
	})
}

func (s *source) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *source) after(d time.Duration, q Want) (answers int, reply inventory.QueryStatus) {
	time.Sleep(d)
	synctest.Wait()
	replies := map[inventory.Query]inventory.QueryStatus{}
	return len(s.Look(replies)), replies[q.Query]
}

func (s *source) count() (total int) {
	s.change(func() { total = s.total })
	return total
}

func name(text string) Want {
	return Want{Query: inventory.Query{Kind: inventory.AddressesOf, Name: text}}
}

func TestAFloodIsBoundedAndDelaysNothingBeforeIt(t *testing.T) {
	for _, delay := range []time.Duration{0, 3 * time.Second} {
		withSource(t, delay, func(t *testing.T, s *source) {
			var junk []Want
			for i := range 1000 {
				junk = append(junk, name(fmt.Sprint(i)))
				s.errs[fmt.Sprint(i)] = None("unknown")
			}
			s.Want(junk)
			s.after(10*time.Second, Want{})
			s.Want(append([]Want{name("real")}, junk...))
			if _, reply := s.after(delay+2*tick, name("real")); !reply.Fresh || s.count() > 2*(burst+14*perSecond) {
				t.Errorf("the real one has %+v after %d questions", reply, s.count())
			}
			s.after(time.Minute+40*time.Second, Want{})
			before := s.count()
			if s.after(100*time.Second, Want{}); s.count()-before > 15*100 {
				t.Errorf("%d more questions in 100 s", s.count()-before)
			}
		})
	}
}

func TestAnAnswerIsFreshOnlyWhileItIsUrgent(t *testing.T) {
	withSource(t, 0, func(t *testing.T, s *source) {
		w := name("a")
		s.Want([]Want{w})
		if answers, reply := s.after(freshFor, w); answers != 1 || reply.Fresh || s.count() != 1 {
			t.Errorf("at rest: %d answers, %+v, %d questions", answers, reply, s.count())
		}
		s.Want([]Want{{w.Query, true}})
		for _, d := range []time.Duration{0, time.Minute} {
			if _, reply := s.after(d, w); !reply.Fresh {
				t.Errorf("urgent for %s: %+v", d, reply)
			}
		}
		s.Want(nil)
		s.after(keepFor+time.Second, w)
		s.Want(nil)
		if answers, _ := s.after(0, w); answers != 0 {
			t.Error("an answer is kept for ever")
		}
	})
}

func TestAFailureEndsOnlyAnAnswerThatGrants(t *testing.T) {
	for kind, want := range map[inventory.QueryKind]int{inventory.AddressesOf: 0, inventory.ClusterAddresses: 1} {
		withSource(t, 0, func(t *testing.T, s *source) {
			w := Want{Query: inventory.Query{Kind: kind, Name: "a"}}
			s.Want([]Want{w})
			s.after(0, w)
			s.change(func() { s.errs["a"] = errors.New("down") })
			if answers, reply := s.after(recheck, w); answers != want || !reply.Failed {
				t.Errorf("kind %d: %d answers, %+v", kind, answers, reply)
			}
		})
	}
}
