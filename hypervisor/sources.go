// Package hypervisor opens the sources that know of hosts, and reads them.
//
// A source is a libvirt daemon or a file. Package inventory makes hosts of their records.
package hypervisor

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/files"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/hypervisor/libvirt"
)

// ReadTimeout is how long one source may take over one read.
const ReadTimeout = 10 * time.Second

const (
	// failedSourceWait is how long a read waits for a source that failed the last time.
	failedSourceWait = 250 * time.Millisecond
	// maxAnswerAge is how old the other answers may grow while a source times out. After that
	// they are asked for again.
	maxAnswerAge = 2 * time.Second
)

// Settings name the sources.
type Settings struct {
	// Libvirt has URIs.
	Libvirt []string
	// LibvirtOptional lets a machine that has no libvirt do without it.
	LibvirtOptional bool
	// Leases and Reservations have paths.
	Leases, Reservations []string
	// DNSDomains are the lab's, for the names in those files.
	DNSDomains []string
}

// Sources reads several sources in parallel. Only Watch may run beside another of its methods.
type Sources struct {
	// mu lets Watch read the list while Configure replaces it.
	mu  sync.Mutex
	all []*reader
	// readEnded tells Watch that a read has ended.
	readEnded chan struct{}
}

// Open returns the sources, and reads none of them yet. A URI that [libvirt.New]
// refuses is a source that never answers.
func Open(settings Settings) *Sources {
	return &Sources{all: newReaders(settings), readEnded: make(chan struct{}, 1)}
}

func newReaders(settings Settings) (all []*reader) {
	add := func(setting string, src source) { all = append(all, &reader{source: src, setting: setting}) }
	opened := map[string]bool{}
	for _, uri := range settings.Libvirt {
		daemon, err := libvirt.New(uri)
		switch {
		case err != nil:
			add(uri, badURI{err})
		case !opened[daemon.String()]:
			opened[daemon.String()] = true
			daemon.Optional = settings.LibvirtOptional
			add(fmt.Sprint("libvirt ", uri, " ", daemon.Optional), daemon)
		}
	}
	for _, path := range settings.Leases {
		add("leases "+path, files.NewLeases(path))
	}
	for _, path := range settings.Reservations {
		setting := fmt.Sprint("reservations ", path, " ", settings.DNSDomains)
		add(setting, files.NewReservations(path).WithDNSDomains(settings.DNSDomains))
	}
	return all
}

// Configure changes the set of sources. A source that stays keeps its connection and what
// it remembers, such as the leases that its file has only just lost.
func (s *Sources) Configure(settings Settings) {
	next := newReaders(settings)
	before := lo.KeyBy(s.all, func(r *reader) string { return r.setting })
	for i, r := range next {
		if old, stays := before[r.setting]; stays {
			next[i] = old
			delete(before, r.setting)
		}
	}
	for _, dropped := range lo.Without(s.all, next...) {
		dropped.close()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = next
}

// Read returns what each source says, and when they were asked. A source that
// hangs holds up only the first read that finds it so.
func (s *Sources) Read(ctx context.Context) (records []inventory.Records, asked time.Time) {
	return s.read(ctx, source.Read)
}

// ReadAfresh is Read, but libvirt is also asked again for the XML of each running domain.
func (s *Sources) ReadAfresh(ctx context.Context) (records []inventory.Records, asked time.Time) {
	return s.read(ctx, func(src source, ctx context.Context) inventory.Records {
		if daemon, isLibvirt := src.(*libvirt.Libvirt); isLibvirt {
			return daemon.ReadAfresh(ctx)
		}
		return src.Read(ctx)
	})
}

func (s *Sources) read(ctx context.Context, read readFunc) (records []inventory.Records, asked time.Time) {
	asked = time.Now()
	records, newFailure := s.readAll(ctx, read)
	othersAreOld := len(s.all) > 1 && time.Since(asked) > maxAnswerAge
	if newFailure && othersAreOld {
		asked = time.Now()
		records, _ = s.readAll(ctx, read)
	}
	notify(s.readEnded)
	return records, asked
}

// readAll also reports whether a source failed that had not failed the last time.
func (s *Sources) readAll(ctx context.Context, read readFunc) (records []inventory.Records, newFailure bool) {
	started := make([]bool, len(s.all))
	for i, r := range s.all {
		started[i] = r.start(ctx, read)
	}
	shortWait, cancel := context.WithTimeout(ctx, failedSourceWait)
	defer cancel()
	for i, r := range s.all {
		switch {
		case !started[i]:
			records = append(records, *r.failure)
		case r.failure != nil:
			records = append(records, r.await(shortWait.Done()))
		default:
			records = append(records, r.await(nil))
			newFailure = newFailure || r.failure != nil
		}
	}
	return records, newFailure
}

// Close ends the reads that are under way, and drops the connections.
func (s *Sources) Close() {
	for _, r := range s.all {
		r.close()
	}
}
