package hypervisor

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// maxReuse is how long after its start a read still serves a caller who asks only for a recent one.
const maxReuse = 500 * time.Millisecond

var errReloading = errors.New("the settings are being reloaded")

// sharable is what a [Shared] needs of [Sources].
type sharable interface {
	Read(ctx context.Context) ([]inventory.Records, time.Time)
	ReadAfresh(ctx context.Context) ([]inventory.Records, time.Time)
	Watch(ctx context.Context, changed func())
	Configure(settings Settings)
	Close()
}

// Shared lets several clusters use one set of sources, each through a [Share]. One read is under way at
// a time. All who ask meanwhile get the next one, since the present one may be older than their CSRs.
type Shared struct {
	sources sharable
	// requested tells Run that there is a next read.
	requested chan struct{}

	mu       sync.Mutex
	settings Settings
	// next has been asked for and has not begun. recent is the last that has begun, unless a file has changed since.
	next, recent *sharedRead
	watchers     map[*Share]func()
}

// sharedRead is one read of all sources. Its records are set before done is closed, and nobody may change them.
type sharedRead struct {
	afresh   bool
	began    time.Time
	settings Settings

	done    chan struct{}
	records []inventory.Records
	asked   time.Time
}

// NewShared returns sources that answer for as long as Run runs.
func NewShared(settings Settings) *Shared { return newShared(Open(settings), settings) }

func newShared(sources sharable, settings Settings) *Shared {
	return &Shared{sources: sources, settings: settings, requested: make(chan struct{}, 1), watchers: map[*Share]func(){}}
}

// Run makes the reads and watches the files until ctx ends. It then closes the sources.
func (s *Shared) Run(ctx context.Context) {
	defer s.sources.Close()
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { s.sources.Watch(ctx, s.noteChange) })

	var configured Settings
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.requested:
		}
		read := s.beginNext()
		if !reflect.DeepEqual(configured, read.settings) {
			configured = read.settings
			s.sources.Configure(configured)
		}
		if read.afresh {
			read.records, read.asked = s.sources.ReadAfresh(ctx)
		} else {
			read.records, read.asked = s.sources.Read(ctx)
		}
		close(read.done)
	}
}

func (s *Shared) beginNext() *sharedRead {
	s.mu.Lock()
	defer s.mu.Unlock()
	read := s.next
	read.began, read.settings = time.Now(), s.settings
	s.next, s.recent = nil, read
	return read
}

// Configure changes the set of sources from the next read on.
func (s *Shared) Configure(settings Settings) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settings, s.recent = settings, nil
}

func (s *Shared) noteChange() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recent = nil
	for _, changed := range s.watchers {
		changed()
	}
}

// request returns a read that has yet to begin.
func (s *Shared) request(afresh bool) *sharedRead {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = &sharedRead{done: make(chan struct{})}
		notify(s.requested)
	}
	s.next.afresh = s.next.afresh || afresh
	return s.next
}

// recentRead returns a read that began a moment ago, or nil.
func (s *Shared) recentRead() *sharedRead {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.recent == nil || time.Since(s.recent.began) > maxReuse {
		return nil
	}
	return s.recent
}

// Share is one cluster's access to shared sources. Only Watch may run beside another of its methods.
type Share struct {
	shared *Shared
	// settings are those that its cluster's other settings go with.
	settings Settings
}

// Share returns access for a cluster that has these settings.
func (s *Shared) Share(settings Settings) *Share { return &Share{s, settings} }

// Read is [Sources.Read]. The sources are asked after the call has begun.
func (s *Share) Read(ctx context.Context) (records []inventory.Records, asked time.Time) {
	return s.await(ctx, s.shared.request(false))
}

// ReadAfresh is [Sources.ReadAfresh]. The sources are asked after the call has begun.
func (s *Share) ReadAfresh(ctx context.Context) (records []inventory.Records, asked time.Time) {
	return s.await(ctx, s.shared.request(true))
}

// ReadRecent may return what was read for another cluster a moment ago, so no approval may rest on it.
func (s *Share) ReadRecent(ctx context.Context) (records []inventory.Records, asked time.Time) {
	if read := s.shared.recentRead(); read != nil {
		return s.await(ctx, read)
	}
	return s.Read(ctx)
}

// ReadRecent is Read, since sources that one cluster has to itself have no other's read to offer.
func (s *Sources) ReadRecent(ctx context.Context) (records []inventory.Records, asked time.Time) {
	return s.Read(ctx)
}

func (s *Share) await(ctx context.Context, read *sharedRead) ([]inventory.Records, time.Time) {
	select {
	case <-ctx.Done():
		return failedRead(ctx.Err()), time.Now()
	case <-read.done:
	}
	// The new sources may be safe only along with the other new settings, such as --only.
	if !reflect.DeepEqual(read.settings, s.settings) {
		return failedRead(errReloading), read.asked
	}
	return read.records, read.asked
}

func failedRead(err error) []inventory.Records {
	return []inventory.Records{{Source: "libvirt and the files", Err: err}}
}

// Watch is [Sources.Watch]. changed must not block.
func (s *Share) Watch(ctx context.Context, changed func()) {
	s.shared.mu.Lock()
	s.shared.watchers[s] = changed
	s.shared.mu.Unlock()
	<-ctx.Done()
	s.shared.mu.Lock()
	defer s.shared.mu.Unlock()
	delete(s.shared.watchers, s)
}

// Configure notes that its cluster has taken up the settings which [Shared.Configure] was given.
func (s *Share) Configure(settings Settings) { s.settings = settings }
