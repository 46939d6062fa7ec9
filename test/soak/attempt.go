package main

import (
	"runtime"
	"sync"
	"time"

	"github.com/nodevouch/nodevouch/test/lab"
)

// lenient gives up the step, and not the soak.
type lenient struct{ lab.Process }

func (lenient) Fatalf(string, ...any) { runtime.Goexit() }

// attempt runs a step that may meet one of the faults, and reports whether it came through.
func attempt(step func(lab.T)) (done bool) {
	var running sync.WaitGroup
	running.Go(func() {
		step(lenient{})
		done = true
	})
	running.Wait()
	return done
}

// every attempts a step until the process ends.
func every(pause time.Duration, step func(lab.T)) {
	for ; ; time.Sleep(pause) {
		attempt(step)
	}
}
