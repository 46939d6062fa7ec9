package daemon

import (
	"context"
	"sync"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/config"
)

const (
	// lookTimeout is the deadline of one look at one source.
	lookTimeout = 10 * time.Second
	// patience is how long a source that failed last time may hold up a look.
	patience = 250 * time.Millisecond
)

// source is a hypervisor or a file.
type source interface {
	Look(ctx context.Context) inventory.Records
	Close()
}

// sources looks at all sources at once, with one look in flight for each.
type sources struct {
	all     []*trackedSource
	running sync.WaitGroup
}

type trackedSource struct {
	source
	// inFlight delivers the look that is under way, if any.
	inFlight chan inventory.Records
	// failure is the last look, if it failed.
	failure *inventory.Records
}

func newSources(cfg config.Config) *sources {
	s := &sources{}
	for _, src := range cfg.Libvirt {
		s.add(src)
	}
	for _, src := range cfg.Files {
		s.add(src)
	}
	return s
}

func (s *sources) add(src source) { s.all = append(s.all, &trackedSource{source: src}) }

// look returns what the sources say, and when they were asked.
func (s *sources) look(ctx context.Context) ([]inventory.Records, time.Time) {
	asked := time.Now()
	records, newFailure := s.ask(ctx)
	if newFailure && len(s.all) > 1 && time.Since(asked) > maxEvidenceAge {
		// The others' answers have aged while that one was waited for.
		asked = time.Now()
		records, _ = s.ask(ctx)
	}
	return records, asked
}

func (s *sources) ask(ctx context.Context) (records []inventory.Records, newFailure bool) {
	fresh := make([]bool, len(s.all))
	for i, src := range s.all {
		select {
		case late := <-src.inFlight:
			// It is too old to be evidence, but tells whether the source is back.
			src.finish(late)
		default:
		}
		if fresh[i] = src.inFlight == nil; fresh[i] {
			s.start(ctx, src)
		}
	}
	impatient, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for i, src := range s.all {
		var giveUp <-chan struct{}
		wasFailing := src.failure != nil
		if wasFailing {
			giveUp = impatient.Done()
		}
		if !fresh[i] {
			records = append(records, *src.failure)
			continue
		}
		select {
		case r := <-src.inFlight:
			src.finish(r)
			records, newFailure = append(records, r), newFailure || r.Err != nil && !wasFailing
		case <-giveUp:
			records = append(records, *src.failure)
		}
	}
	return records, newFailure
}

func (s *sources) start(ctx context.Context, src *trackedSource) {
	result := make(chan inventory.Records, 1)
	src.inFlight = result
	s.running.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, lookTimeout)
		defer cancel()
		result <- src.Look(ctx)
	})
}

func (t *trackedSource) finish(r inventory.Records) {
	t.inFlight, t.failure = nil, nil
	if r.Err != nil {
		t.failure = &r
	}
}

// forget drops the looks that the end of their context has cut short.
func (s *sources) forget() {
	s.running.Wait()
	for _, src := range s.all {
		src.inFlight, src.failure = nil, nil
	}
}

// close waits for the looks in flight, whose context must have ended.
func (s *sources) close() {
	s.running.Wait()
	for _, src := range s.all {
		src.Close()
	}
}
