package probe

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/util/workqueue"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/queue"
)

const (
	// urgentInterval is how often an urgent query is repeated. That keeps its result fresh.
	urgentInterval = freshFor / 2
	// handshakeInterval takes its place for a handshake, since a node waits for a series of those.
	handshakeInterval = time.Second
	// repeatInterval is how often any other query with a result is repeated. One without a result
	// is repeated after a delay that doubles from firstRetry up to that.
	repeatInterval, firstRetry = 30 * time.Second, time.Second
	// retriesPerSecond is about how many queries without a result are repeated in a second,
	// however many there are.
	retriesPerSecond = 10
	// keepFor is how long a result is kept that nobody needs. It lasts from a node's client CSR
	// to its serving CSR.
	keepFor = 10 * time.Minute
	// batchTime is how long a new result may wait for others, so that they cause only one pass.
	batchTime = 25 * time.Millisecond
)

// queueName names one of a scheduler's queues. Each has limits of its own, so that a flood in one
// delays no other.
type queueName string

const (
	urgentQueue queueName = "urgent"
	// The next two are for the first time that a query is made, and repeatQueue is for all later times.
	likelyQueue   queueName = "likely"
	unlikelyQueue queueName = "unlikely"
	repeatQueue   queueName = "repeat"
)

var lookupLimits = map[queueName]queue.Limits{
	urgentQueue:   {Parallel: 64, Rate: rate.Inf},
	likelyQueue:   {Parallel: 64, Rate: 20, Burst: 40},
	unlikelyQueue: {Parallel: 64, Rate: 20, Burst: 40, NewestFirst: true},
	repeatQueue:   {Parallel: 64, Rate: 20, Burst: 40},
}

// A probe of an address that nobody has takes 3 s, and leaves an entry in the kernel's neighbour
// table for about 15 s more. By default that table holds 1,024 entries for the whole machine.
// Running few probes at once keeps a flood to about a quarter of that.
var probeLimits = map[queueName]queue.Limits{
	urgentQueue:   {Parallel: 64, Rate: rate.Inf},
	likelyQueue:   {Parallel: 24, Rate: 20, Burst: 40},
	unlikelyQueue: {Parallel: 12, Rate: 20, Burst: 40, NewestFirst: true},
	repeatQueue:   {Parallel: 12, Rate: 20, Burst: 40},
}

// askFunc makes one query, and ends by itself. It returns a [noResult] if there is nothing to find.
type askFunc func(context.Context, inventory.Query) (inventory.Result, error)

// scheduler makes and repeats the queries to one source, and keeps their results.
type scheduler struct {
	ask     askFunc
	limits  map[queueName]queue.Limits
	backoff workqueue.TypedRateLimiter[inventory.Query]

	mu      sync.Mutex
	entries map[inventory.Query]*entry
	// needed lists the queries that somebody needs, newest first.
	needed []inventory.Query
	// queues and changed are set while the scheduler runs.
	queues  map[queueName]*queue.Queue[inventory.Query]
	changed func()
	// batch is set while there is a change that has not been reported.
	batch *time.Timer
}

// entry is the state of one query.
type entry struct {
	lastResult
	isNeeded, isRunning bool
	priority            priority
	// place is its index in the list of needed queries.
	place int
	// retryDelay is the back-off after a query that had no result.
	retryDelay time.Duration
	// queue and due say where and for when it is queued. The name is empty if it is not.
	queue queueName
	due   time.Time
}

func newScheduler(ask askFunc, limits map[queueName]queue.Limits) *scheduler {
	return &scheduler{
		ask:     ask,
		limits:  limits,
		backoff: workqueue.NewTypedItemExponentialFailureRateLimiter[inventory.Query](firstRetry, repeatInterval),
		entries: map[inventory.Query]*entry{},
	}
}

// replace sets the queries that are needed, and forgets the old results of all others.
func (s *scheduler) replace(requests []request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.entries {
		e.isNeeded, e.priority = false, unlikely
	}
	s.needed = s.needed[:0]
	for _, r := range requests {
		e := s.entries[r.Query]
		if e == nil {
			e = &entry{}
			s.entries[r.Query] = e
		}
		e.priority = max(e.priority, r.priority)
		if !e.isNeeded {
			e.isNeeded, e.place = true, len(s.needed)
			s.needed = append(s.needed, r.Query)
		}
	}
	for q, e := range s.entries {
		isWorthKeeping := e.result != nil && time.Since(e.status.At) <= keepFor
		if !e.isNeeded && !e.isRunning && !isWorthKeeping {
			delete(s.entries, q)
			s.backoff.Forget(q)
		}
	}
	s.enqueueNeeded()
}

// enqueueNeeded adds the newest query last, so that it is on top of the queue of unlikely ones.
func (s *scheduler) enqueueNeeded() {
	for _, q := range slices.Backward(s.needed) {
		s.enqueue(q, s.entries[q])
	}
}

func (s *scheduler) enqueue(q inventory.Query, e *entry) {
	if s.queues == nil || !e.isNeeded || e.isRunning {
		return
	}
	name, due := s.nextTurn(e)
	if name != e.queue || !due.Equal(e.due) {
		e.queue, e.due = name, due
		s.queues[name].AddAfter(q, time.Until(due))
	}
}

// nextTurn says in which queue a query belongs, and when it is due.
func (s *scheduler) nextTurn(e *entry) (queueName, time.Time) {
	ended := e.status.At
	switch {
	case e.priority == urgent && e.status.Failed:
		return urgentQueue, ended.Add(e.retryDelay)
	case e.priority == urgent && e.result != nil && e.result.Handshake != nil:
		return urgentQueue, ended.Add(handshakeInterval)
	case e.priority == urgent:
		return urgentQueue, ended.Add(urgentInterval)
	case ended.IsZero() && e.priority == likely:
		return likelyQueue, ended
	case ended.IsZero():
		return unlikelyQueue, ended
	case e.result != nil:
		return repeatQueue, ended.Add(repeatInterval)
	case e.priority == likely:
		return repeatQueue, ended.Add(e.retryDelay)
	}
	floodDelay := time.Duration(min(e.place, len(s.needed)/retriesPerSecond)) * time.Second
	return repeatQueue, ended.Add(max(e.retryDelay, floodDelay))
}

// run makes the queries until ctx ends. One that is cut short is made again in the next run.
func (s *scheduler) run(ctx context.Context, changed func()) {
	var running sync.WaitGroup
	s.mu.Lock()
	s.queues, s.changed = map[queueName]*queue.Queue[inventory.Query]{}, changed
	for name, limits := range s.limits {
		jobs := queue.New[inventory.Query](limits)
		s.queues[name] = jobs
		running.Go(func() { jobs.Run(ctx, func(q inventory.Query) func() { return s.jobFor(ctx, name, q) }) })
	}
	s.enqueueNeeded()
	s.mu.Unlock()

	running.Wait()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.reportBatch()
	s.queues = nil
	for _, e := range s.entries {
		e.isRunning, e.queue = false, ""
	}
}

// jobFor returns nil if the query has been dropped, moved or put off since it was queued.
func (s *scheduler) jobFor(ctx context.Context, from queueName, q inventory.Query) func() {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entries[q]
	if e == nil || e.queue != from {
		return nil
	}
	e.queue = ""
	if !e.isNeeded || time.Now().Before(e.due) {
		s.enqueue(q, e)
		return nil
	}
	e.isRunning = true
	return func() {
		result, err := s.ask(ctx, q)
		if ctx.Err() == nil {
			s.finish(from, q, result, err)
		}
	}
}

func (s *scheduler) finish(from queueName, q inventory.Query, result inventory.Result, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entries[q]
	before := e.lastResult
	e.lastResult, e.isRunning = before.next(q, result, err), false
	// That there is nothing to find is as good as a result to an approval, which asks again and again.
	if err == nil || e.priority == urgent && !e.status.Failed {
		s.backoff.Forget(q)
		e.retryDelay = firstRetry
	} else {
		e.retryDelay = s.backoff.When(q)
	}
	s.enqueue(q, e)

	becameFresh := e.priority == urgent && !before.isFresh()
	justSettled := e.priority == urgent && e.hasSettled() && !before.hasSettled()
	isNews := becameFresh || justSettled || !e.saysTheSameAs(before)
	if s.batch == nil && isNews {
		s.batch = time.AfterFunc(batchTime, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.reportBatch()
		})
	}
	if isLast := s.queues[from].Backlog() <= 1; isLast {
		s.reportBatch()
	}
}

func (s *scheduler) reportBatch() {
	if s.batch != nil {
		s.batch.Stop()
		s.batch = nil
		s.changed()
	}
}

// read adds the status of each query that has ended to statuses, and returns the results.
func (s *scheduler) read(statuses inventory.QueryStatuses) (results []inventory.Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for q, e := range s.entries {
		if e.status.At.IsZero() {
			continue
		}
		status := e.status
		status.Fresh = e.isFresh()
		statuses[q] = status
		if e.result != nil {
			results = append(results, *e.result)
		}
	}
	return results
}
