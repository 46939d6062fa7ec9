package publish

import (
	"context"
	"time"

	"github.com/sirupsen/logrus"
)

// retryPace is how often a file that could not be written is tried again.
const retryPace = 2 * time.Second

// keeper keeps a file up to date in the background.
type keeper struct {
	what  string
	write func() error
	// pace is the least time between two writes.
	pace time.Duration
	wake chan struct{}
}

// nudge asks for a write, and never waits for it.
func (k *keeper) nudge() {
	select {
	case k.wake <- struct{}{}:
	default:
	}
}

// run writes after each nudge until ctx ends, and once more then.
func (k *keeper) run(ctx context.Context, log logrus.FieldLogger) {
	for failing, last := false, false; !last; {
		select {
		case <-ctx.Done():
		case <-k.wake:
		}
		last = ctx.Err() != nil
		err := k.write()
		switch {
		case err != nil && (!failing || last):
			log.Errorf("cannot write %s: %v", k.what, err)
		case err == nil && failing:
			log.Infof("%s is written again", k.what)
		}
		failing = err != nil
		pause := k.pace
		if failing {
			pause = max(pause, retryPace)
			k.nudge()
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}
