// Package errand has questions answered in the background, at a limited rate, and keeps the answers.
package errand

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

const (
	// freshFor is how long an answer backs an approval. One that is about to is asked for every renewal.
	freshFor = 3 * time.Second
	renewal  = time.Second
	// recheck is how often any other answer is asked for again, and the longest pause after no
	// answer, unless there is a flood.
	recheck = 30 * time.Second
	// keepFor is how long an answer is kept that nobody wants. It bridges a node's two CSRs.
	keepFor = 10 * time.Minute

	// No more than perSecond questions are put for the first time, and as many again, after a burst.
	perSecond = 20
	burst     = 40
	// parallel is enough for perSecond questions that each take their time-out.
	parallel = 128
	tick     = time.Second / perSecond
)

// None is the error of a question that was put, and has no answer.
type None string

func (n None) Error() string { return string(n) }

// Want is a question that somebody has.
type Want struct {
	inventory.Query
	// Urgent is set if an approval needs a fresh answer.
	Urgent bool
}

// Runner puts questions to one source.
type Runner struct {
	ask   func(context.Context, inventory.Query) (inventory.Result, error)
	wake  chan struct{}
	limit struct{ first, again *rate.Limiter }

	mu      sync.Mutex
	wants   []Want
	errands map[inventory.Query]*errand
	running int
}

// errand is how one question stands.
type errand struct {
	running bool
	// replied is when the last reply came, and is zero before the first.
	replied time.Time
	answer  *inventory.Result
	reply   inventory.QueryStatus
	// misses counts the replies in a row that had no answer.
	misses int
}

// New returns a runner that does nothing until it is run. ask must end by itself.
func New(ask func(context.Context, inventory.Query) (inventory.Result, error)) *Runner {
	r := &Runner{ask: ask, wake: make(chan struct{}, 1), errands: map[inventory.Query]*errand{}}
	r.limit.first, r.limit.again = rate.NewLimiter(perSecond, burst), rate.NewLimiter(perSecond, burst)
	return r
}

// Want replaces the questions. Those that come first are put first.
func (r *Runner) Want(wants []Want) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.wants = wants
	wanted := make(map[inventory.Query]bool, len(wants))
	for _, w := range wants {
		wanted[w.Query] = true
	}
	for q, e := range r.errands {
		if !wanted[q] && !e.running && (e.answer == nil || time.Since(e.replied) > keepFor) {
			delete(r.errands, q)
		}
	}
	r.rouse()
}

func (r *Runner) rouse() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// Look adds the replies so far to the map, and returns the answers among them.
func (r *Runner) Look(replies map[inventory.Query]inventory.QueryStatus) (answers []inventory.Result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for q, e := range r.errands {
		if e.replied.IsZero() {
			continue
		}
		reply := e.reply
		reply.Fresh = e.isFresh()
		replies[q] = reply
		if e.answer != nil {
			answers = append(answers, *e.answer)
		}
	}
	return answers
}

// isFresh goes by the wall clock too, which alone runs on while the machine sleeps.
func (e *errand) isFresh() bool {
	return time.Since(e.replied) < freshFor && time.Since(e.replied.Round(0)) < freshFor
}

// Run returns when ctx ends. It calls changed whenever a look would tell something new.
// It may be run again, and then still has its answers.
func (r *Runner) Run(ctx context.Context, changed func()) {
	var running sync.WaitGroup
	defer r.abandon()
	defer running.Wait()
	for ctx.Err() == nil {
		due, rest := r.take()
		for _, w := range due {
			running.Go(func() {
				answer, err := r.ask(ctx, w.Query)
				if ctx.Err() == nil && r.note(w, answer, err) {
					changed()
				}
			})
		}
		select {
		case <-ctx.Done():
		case <-r.wake:
		case <-time.After(rest):
		}
	}
}

// abandon lets the questions that were cut short be put again.
func (r *Runner) abandon() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running = 0
	for _, e := range r.errands {
		e.running = false
	}
}

// take marks the questions that may be put now, and says how long it is until the next.
func (r *Runner) take() (due []Want, rest time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	rest = recheck
	for place, w := range r.wants {
		e := r.errands[w.Query]
		if e == nil {
			e = &errand{}
			r.errands[w.Query] = e
		}
		limit := r.limit.again
		if e.replied.IsZero() {
			limit = r.limit.first
		}
		switch wait := e.pause(w, min(place, len(r.wants)/10)) - time.Since(e.replied); {
		case e.running:
		case wait > 0:
			rest = min(rest, wait)
		case r.running < parallel && limit.Allow():
			e.running = true
			r.running++
			due = append(due, w)
		default:
			rest = min(rest, tick)
		}
	}
	return due, rest
}

// pause is the time from one reply to the next asking.
func (e *errand) pause(w Want, place int) time.Duration {
	switch {
	case w.Urgent && !e.reply.Failed:
		return renewal
	case e.answer != nil:
		return recheck
	}
	// However many there are, those without an answer take about ten turns a second between them.
	return max(min(time.Second<<min(e.misses/2, 5), recheck), time.Duration(place)*time.Second)
}

// note takes in a reply, and reports whether it is news.
func (r *Runner) note(w Want, answer inventory.Result, err error) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.rouse()
	r.running--
	e := r.errands[w.Query]
	before := *e
	*e = errand{replied: time.Now()}
	if err == nil {
		answer.Query = w.Query
		e.answer = &answer
	} else {
		_, isNone := errors.AsType[None](err)
		e.reply, e.misses = inventory.QueryStatus{None: err.Error(), Failed: !isNone}, before.misses+1
	}
	if e.reply.Failed && w.Kind == inventory.ClusterAddresses {
		// This answer only bars, so a failure must not lift it.
		e.answer = before.answer
	}
	isSame := !before.replied.IsZero() && e.reply == before.reply && reflect.DeepEqual(e.answer, before.answer)
	return !isSame || !before.isFresh() && r.isUrgent(w.Query)
}

func (r *Runner) isUrgent(q inventory.Query) bool {
	return slices.Contains(r.wants, Want{q, true})
}
