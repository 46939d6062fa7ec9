// Package queue works off a client-go workqueue within limits.
package queue

import (
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
	"k8s.io/client-go/util/workqueue"
)

// Limits say how a queue is worked off.
type Limits struct {
	// Parallel is how many jobs may run at once.
	Parallel int64
	// Rate is how many jobs may start in a second, after the first Burst.
	Rate  rate.Limit
	Burst int
	// NewestFirst keeps a long backlog from delaying a key that is added later.
	NewestFirst bool
}

// Queue holds the keys of the jobs that are due, or will be.
type Queue[K comparable] struct {
	workqueue.TypedDelayingInterface[K]
	limits  Limits
	running atomic.Int64
}

// New returns an empty queue. It must be run, since only that ends its timer.
func New[K comparable](limits Limits) *Queue[K] {
	order := workqueue.DefaultQueue[K]()
	if limits.NewestFirst {
		order = &stack[K]{}
	}
	due := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[K]{Queue: order})
	delaying := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[K]{Queue: due})
	return &Queue[K]{TypedDelayingInterface: delaying, limits: limits}
}

// Run starts a job for each key that is due, until ctx ends, and then waits for the jobs.
// A workqueue cannot drop a key, so jobFor returns nil for one that needs no work any
// more. Such a key does not count against the limits.
func (q *Queue[K]) Run(ctx context.Context, jobFor func(K) func()) {
	var jobs sync.WaitGroup
	defer jobs.Wait()
	defer q.ShutDown()
	defer context.AfterFunc(ctx, q.ShutDown)()
	slots := semaphore.NewWeighted(q.limits.Parallel)
	limiter := rate.NewLimiter(q.limits.Rate, q.limits.Burst)
	// The limiter gives up early on a context whose deadline is near, so it gets one that has none.
	waiting, stop := context.WithCancel(context.Background())
	defer stop()
	defer context.AfterFunc(ctx, stop)()

	// The next key is chosen only once it may start, so that the choice is up to date.
	for slots.Acquire(ctx, 1) == nil && limiter.Wait(waiting) == nil {
		job := q.nextJob(jobFor)
		if job == nil {
			return
		}
		q.running.Add(1)
		jobs.Go(func() {
			defer slots.Release(1)
			defer q.running.Add(-1)
			job()
		})
	}
}

// nextJob waits for a key that needs work. It returns nil once the queue is shut down.
func (q *Queue[K]) nextJob(jobFor func(K) func()) func() {
	for {
		key, _ := q.Get()
		if q.ShuttingDown() {
			return nil
		}
		job := jobFor(key)
		q.Done(key)
		if job != nil {
			return job
		}
	}
}

// Backlog is the number of jobs that are running or due.
func (q *Queue[K]) Backlog() int { return int(q.running.Load()) + q.Len() }

// stack is a [workqueue.Queue] that gives out the newest key first.
type stack[K comparable] []K

func (s *stack[K]) Touch(K)    {}
func (s *stack[K]) Push(key K) { *s = append(*s, key) }
func (s *stack[K]) Len() int   { return len(*s) }

func (s *stack[K]) Pop() K {
	last := len(*s) - 1
	key := (*s)[last]
	*s = (*s)[:last]
	return key
}
