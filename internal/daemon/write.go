package daemon

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// parallelWrites is enough to keep an API server busy.
	parallelWrites = 32
	// writeGrace lets a write that is under way at a SIGTERM end, and be recorded.
	writeGrace = 500 * time.Millisecond
)

// result is what came of trying to write one object.
type result int

const (
	// notSent means that time ran out first.
	notSent result = iota
	accepted
	// conflict means that the object changed or went after it was read. That is no error.
	conflict
	refused
	// backingOff means that an earlier refusal still holds it up.
	backingOff
	// notAudited means that the audit log could not take its line.
	notAudited
)

// attempt is a result with its cause.
type attempt struct {
	result result
	err    error
}

// writeInParallel calls write for each item, in their order, and returns the results in
// that order. It starts no write after ctx has ended, and leaves a zero result for such an item.
func writeInParallel[T, R any](ctx context.Context, items []T, write func(context.Context, T) R) []R {
	withGrace, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(writeGrace, cancel) })()

	results := make([]R, len(items))
	var group errgroup.Group
	group.SetLimit(parallelWrites)
	for i, item := range items {
		group.Go(func() error {
			if ctx.Err() == nil {
				results[i] = write(withGrace, item)
			}
			return nil
		})
	}
	_ = group.Wait()
	return results
}
