// Package activity follows what domains are doing: why they stopped, their counters, and the end of
// their consoles' logs. That tells why a guest is stuck, and no verdict rests on it.
package activity

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/hypervisor/libvirt"
)

const (
	// firstInterval is the time between a domain's first two samples, for which a command waits.
	firstInterval = 500 * time.Millisecond
	// sampleTimeout ends a read that a hypervisor or a QEMU does not answer.
	sampleTimeout = 10 * time.Second
	// consoleTimeout ends the wait for a console's log, as on a dead mount.
	consoleTimeout = 3 * time.Second
)

// Target is a domain to follow.
type Target struct {
	inventory.Domain
	// Source and Local are those of the records that have the domain.
	Source string
	Local  bool
}

// Request says what to follow.
type Request struct {
	// URIs are those of the hypervisors.
	URIs     []string
	Targets  []Target
	Interval time.Duration
}

// hypervisor is a connection to one libvirt. [libvirt.Libvirt] describes the methods.
type hypervisor interface {
	Sample(ctx context.Context, domains []inventory.Domain) (map[string]inventory.Sample, error)
	Close()
}

// Monitor reads in the background, over connections of its own. It has one only while there is a domain to follow.
type Monitor struct {
	// open returns nil for a source that none of the URIs names. Tests replace it.
	open func(uris []string, source string) hypervisor
	// readConsole may hang. Tests replace it.
	readConsole func(Target) inventory.Console
	// requested tells Run that the targets have changed.
	requested chan struct{}

	mu      sync.Mutex
	request Request
	// histories has the targets that have been read, by UUID.
	histories map[string]history
}

// New returns a monitor that follows nothing yet.
func New() *Monitor {
	return &Monitor{open: openLibvirt, readConsole: readConsole, requested: make(chan struct{}, 1)}
}

func openLibvirt(uris []string, source string) hypervisor {
	for _, uri := range uris {
		if daemon, err := libvirt.New(uri); err == nil && daemon.String() == source {
			return daemon
		}
	}
	return nil
}

// Follow replaces the request, and returns what is known of its targets so far, by UUID. It never waits.
// isComplete is false while a target has yet to be read often enough for its rates.
func (m *Monitor) Follow(request Request) (activities map[string]inventory.Activity, isComplete bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.EqualFunc(m.request.Targets, request.Targets, Target.isSameRun) {
		select {
		case m.requested <- struct{}{}:
		default:
		}
	}
	m.request = request
	activities, isComplete = map[string]inventory.Activity{}, true
	for _, target := range request.Targets {
		h := m.historyOf(target)
		activities[target.UUID] = h.activity()
		isComplete = isComplete && h.isComplete()
	}
	return activities, isComplete
}

// isSameRun is false once a domain has been started, stopped, paused or resumed.
func (t Target) isSameRun(other Target) bool {
	isSameState := t.Running == other.Running && t.Paused == other.Paused
	return t.UUID == other.UUID && isSameState && t.Started.Equal(other.Started)
}

// historyOf starts anew with each run of a domain. The caller holds the lock.
func (m *Monitor) historyOf(target Target) history {
	if h := m.histories[target.UUID]; h.target.isSameRun(target) {
		return h
	}
	return history{target: target}
}

// Run reads until ctx ends. It calls completed when the last of the new targets has its rates.
func (m *Monitor) Run(ctx context.Context, completed func()) {
	connections := map[string]hypervisor{}
	defer closeUnused(connections, nil)
	unfinished := map[string]<-chan inventory.Console{}
	for ctx.Err() == nil {
		m.mu.Lock()
		request := m.request
		histories := lo.Map(request.Targets, func(target Target, _ int) history { return m.historyOf(target) })
		m.mu.Unlock()

		wasComplete := lo.EveryBy(histories, history.isComplete)
		samples := m.sample(ctx, request, connections)
		for i, target := range request.Targets {
			histories[i] = histories[i].with(samples[target.UUID], m.awaitConsole(ctx, target, unfinished))
		}
		if ctx.Err() != nil {
			// A read that was cut short says nothing of the guest.
			return
		}
		m.mu.Lock()
		m.histories = lo.KeyBy(histories, func(h history) string { return h.target.UUID })
		m.mu.Unlock()

		isComplete := lo.EveryBy(histories, history.isComplete)
		if isComplete && !wasComplete {
			completed()
		}
		m.rest(ctx, request, isComplete)
	}
}

// awaitConsole gives up on a read that hangs. unfinished has those by their paths, so that none is begun twice.
func (m *Monitor) awaitConsole(
	ctx context.Context, target Target, unfinished map[string]<-chan inventory.Console,
) inventory.Console {
	path := target.ConsoleLog
	problem := unreadable(path, errors.New("its file system does not answer"))
	hangs := inventory.Console{WasSought: true, Path: path, Problem: problem}
	if read, isUnfinished := unfinished[path]; isUnfinished && len(read) == 0 {
		return hangs
	}
	delete(unfinished, path)
	read := lo.Async(func() inventory.Console { return m.readConsole(target) })
	select {
	case console := <-read:
		return console
	case <-ctx.Done():
	case <-time.After(consoleTimeout):
	}
	unfinished[path] = read
	return hangs
}

// rest returns when the next samples are due. However often the targets change, that is no sooner than firstInterval.
func (m *Monitor) rest(ctx context.Context, request Request, isComplete bool) {
	var due <-chan time.Time
	if len(request.Targets) > 0 {
		due = time.After(lo.Ternary(isComplete, request.Interval, firstInterval))
		select {
		case <-ctx.Done():
		case <-time.After(firstInterval):
		}
	}
	select {
	case <-ctx.Done():
	case <-due:
	case <-m.requested:
	}
}

// sample asks the hypervisors in parallel. A domain has no sample if its hypervisor fails. That
// needs no message of its own, since a pass says so whenever a hypervisor cannot be read.
func (m *Monitor) sample(
	ctx context.Context, request Request, connections map[string]hypervisor,
) map[string]inventory.Sample {
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	bySource := lo.GroupByMap(request.Targets, func(t Target) (string, inventory.Domain) { return t.Source, t.Domain })
	closeUnused(connections, bySource)

	var answers []<-chan map[string]inventory.Sample
	for source, domains := range bySource {
		conn := connections[source]
		if conn == nil {
			conn = m.open(request.URIs, source)
		}
		if conn == nil {
			continue
		}
		connections[source] = conn
		answers = append(answers, lo.Async(func() map[string]inventory.Sample {
			samples, _ := conn.Sample(ctx, domains)
			return samples
		}))
	}
	all := map[string]inventory.Sample{}
	for _, answer := range answers {
		maps.Copy(all, <-answer)
	}
	return all
}

func closeUnused(connections map[string]hypervisor, used map[string][]inventory.Domain) {
	for source, conn := range connections {
		if len(used[source]) == 0 {
			conn.Close()
			delete(connections, source)
		}
	}
}
