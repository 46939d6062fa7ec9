package daemon

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

// parallelWrites is enough to keep an API server busy.
const parallelWrites = 32

// linger lets a write that is under way at a SIGTERM end, and be recorded.
const linger = 500 * time.Millisecond

// work is how far a batch of writes came.
type work struct {
	// unfinished is set if time ran out with work left.
	unfinished bool
	// started counts the writes that were begun in time.
	started int
	// postponed is set if some have to wait for a while.
	postponed bool
	// overtaken is set if an object had changed since it was read.
	overtaken bool
	failures  []string
	// unheard are the nodes on whose silence a refused approval rested.
	unheard []string
}

func (w *work) add(more work) {
	w.unfinished = w.unfinished || more.unfinished
	w.started += more.started
	w.postponed = w.postponed || more.postponed
	w.overtaken = w.overtaken || more.overtaken
	w.failures = append(w.failures, more.failures...)
	w.unheard = append(w.unheard, more.unheard...)
}

// inParallel starts no work after the deadline, or after ctx has ended.
func inParallel[T any](ctx context.Context, items []T, deadline time.Time, do func(context.Context, T) work) work {
	if len(items) == 0 {
		return work{}
	}
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(linger, cancel) })()
	results := make([]work, len(items))
	var group errgroup.Group
	group.SetLimit(parallelWrites)
	for i, item := range items {
		group.Go(func() error {
			if ctx.Err() != nil || time.Now().After(deadline) {
				results[i].unfinished = true
			} else {
				results[i] = do(lingering, item)
				results[i].started = 1
			}
			return nil
		})
	}
	_ = group.Wait()
	var total work
	for _, result := range results {
		total.add(result)
	}
	// A server that refuses is not asked again at once.
	total.unfinished = total.unfinished && len(total.failures) == 0
	return total
}
