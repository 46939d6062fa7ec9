// Package hypervisor opens the sources that know of hosts, and reads them.
//
// A source is a libvirt daemon or a file. Package inventory makes hosts of their records.
package hypervisor

import (
	"context"
	"fmt"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/files"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/hypervisor/libvirt"
)

// ReadTimeout is how long one source may take over one look.
const ReadTimeout = 10 * time.Second

const (
	// patience is how long a source that failed last time may hold up a look.
	patience = 250 * time.Millisecond
	// stale is the age at which answers that waited for a failure are asked for again.
	stale = 2 * time.Second
)

// Settings name the sources.
type Settings struct {
	// Libvirt has URIs.
	Libvirt []string
	// LibvirtOptional lets a machine that has no libvirt do without it.
	LibvirtOptional bool
	// Leases and Reservations have paths.
	Leases, Reservations []string
}

// Sources looks at several sources at once. Its methods must not be called at the same time.
type Sources struct {
	all []*tracked
	// looked tells Watch that a look has ended.
	looked chan struct{}
}

// source is a hypervisor or a file. Look returns soon after ctx ends.
type source interface {
	Read(ctx context.Context) inventory.Records
	Close()
}

// Open returns the sources, and reads none of them yet. A URI that [libvirt.New]
// refuses is a source that never answers.
func Open(settings Settings) *Sources {
	s := &Sources{looked: make(chan struct{}, 1)}
	opened := map[string]bool{}
	for _, uri := range settings.Libvirt {
		daemon, err := libvirt.New(uri)
		switch {
		case err != nil:
			s.add(uri, badURI{err})
		case !opened[daemon.String()]:
			opened[daemon.String()] = true
			daemon.Optional = settings.LibvirtOptional
			s.add(fmt.Sprint("libvirt ", uri, " ", daemon.Optional), daemon)
		}
	}
	for _, path := range settings.Leases {
		s.add("leases "+path, files.NewLeases(path))
	}
	for _, path := range settings.Reservations {
		s.add("reservations "+path, files.NewReservations(path))
	}
	return s
}

// Reopen is [Open] after [Sources.Close]. A source that stays keeps what it
// remembers, such as the leases that its file has only just lost.
func (s *Sources) Reopen(settings Settings) *Sources {
	next := Open(settings)
	before := lo.KeyBy(s.all, func(t *tracked) string { return t.setting })
	for _, t := range next.all {
		if old, stays := before[t.setting]; stays {
			t.source = old.source
			delete(before, t.setting)
		}
	}
	return next
}

func (s *Sources) add(setting string, src source) {
	s.all = append(s.all, &tracked{source: src, setting: setting})
}

// Read returns what each source says, and when they were asked. A source that
// hangs holds up only the first look that finds it so.
func (s *Sources) Read(ctx context.Context) (records []inventory.Records, asked time.Time) {
	asked = time.Now()
	records, newFailure := s.ask(ctx)
	if newFailure && len(s.all) > 1 && time.Since(asked) > stale {
		asked = time.Now()
		records, _ = s.ask(ctx)
	}
	nudge(s.looked)
	return records, asked
}

func (s *Sources) ask(ctx context.Context) (records []inventory.Records, newFailure bool) {
	started := make([]bool, len(s.all))
	for i, src := range s.all {
		started[i] = src.start(ctx)
	}
	impatient, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for i, src := range s.all {
		switch {
		case !started[i]:
			records = append(records, *src.failure)
		case src.failure != nil:
			records = append(records, src.await(impatient.Done()))
		default:
			records = append(records, src.await(nil))
			newFailure = newFailure || src.failure != nil
		}
	}
	return records, newFailure
}

// Close ends the looks that are under way, and drops the connections.
func (s *Sources) Close() {
	for _, src := range s.all {
		if src.answer != nil {
			src.cancel()
			src.await(nil)
		}
		src.Close()
	}
}

// tracked is a source with at most one look under way.
type tracked struct {
	source
	// setting is what it was opened for.
	setting string
	// answer delivers that look, and is nil if there is none.
	answer chan inventory.Records
	// asker is the context that it was asked for in, and cancel ends it.
	asker  context.Context
	cancel context.CancelFunc
	// failure is the last look, if it failed.
	failure *inventory.Records
}

// start begins a look, unless an earlier one is still under way.
func (t *tracked) start(ctx context.Context) bool {
	if t.answer != nil {
		if len(t.answer) == 0 && t.asker.Err() == nil {
			return false
		}
		// It is too old to be evidence, but tells whether the source is back.
		t.await(nil)
	}
	answer := make(chan inventory.Records, 1)
	limited, cancel := context.WithTimeout(ctx, ReadTimeout)
	t.answer, t.asker, t.cancel = answer, ctx, cancel
	go func() {
		defer cancel()
		answer <- t.Read(limited)
	}()
	return true
}

// await returns the look under way, or the last failure if giveUp comes first.
func (t *tracked) await(giveUp <-chan struct{}) inventory.Records {
	select {
	case <-giveUp:
		return *t.failure
	case records := <-t.answer:
		t.answer = nil
		switch {
		case records.Err == nil:
			t.failure = nil
		case t.asker.Err() == nil:
			// A look that its asker cut short says nothing about the source.
			t.failure = &records
		}
		return records
	}
}

// badURI stands for a libvirt that cannot be asked.
type badURI struct{ err error }

func (b badURI) Read(context.Context) inventory.Records {
	return inventory.Records{Source: "libvirt", Err: b.err}
}

func (badURI) Close() {}
