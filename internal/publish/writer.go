package publish

import (
	"context"
	"time"

	"github.com/sirupsen/logrus"
)

// retryInterval is how often a file that could not be written is tried again.
const retryInterval = 2 * time.Second

// backgroundWriter calls write in a goroutine of its own, so that a slow disk holds up no pass.
type backgroundWriter struct {
	// what names the file in the log.
	what  string
	write func() error
	// minInterval is the least time between two writes.
	minInterval time.Duration
	requests    chan struct{}
}

func newBackgroundWriter(what string, minInterval time.Duration, write func() error) *backgroundWriter {
	return &backgroundWriter{what: what, write: write, minInterval: minInterval, requests: make(chan struct{}, 1)}
}

// request asks for a write, and does not wait for it.
func (w *backgroundWriter) request() {
	select {
	case w.requests <- struct{}{}:
	default:
	}
}

// run writes after each request until ctx ends, and once more then. It logs the first of
// a series of failures, and their end.
func (w *backgroundWriter) run(ctx context.Context, log logrus.FieldLogger) {
	wasFailing := false
	for {
		select {
		case <-ctx.Done():
		case <-w.requests:
		}
		isLast := ctx.Err() != nil
		err := w.write()
		if err == nil && wasFailing {
			log.Infof("%s is written again", w.what)
		}
		if isNews := !wasFailing || isLast; err != nil && isNews {
			log.Errorf("cannot write %s: %v", w.what, err)
		}
		if isLast {
			return
		}
		wasFailing = err != nil
		pause := w.minInterval
		if wasFailing {
			pause = max(pause, retryInterval)
			w.request()
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}
