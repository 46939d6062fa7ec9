// Package probe makes every query to DNS and to guests. It decides what to ask, asks in the
// background within limits, and keeps the results. It needs no privilege.
package probe

import (
	"context"
	"net/netip"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// kernelInterval is the least time between two reads of this machine's links and routes.
const kernelInterval = 2 * time.Second

// Settings say who may be asked.
type Settings struct {
	// Resolver allows lookups: at the DNSServers or, if there is none, at this machine's own resolver.
	Resolver   bool
	DNSServers []netip.AddrPort
	// Probe allows asking guests for their addresses.
	Probe bool
	// Listing has the kernel's neighbours read too.
	Listing bool
}

// Prober asks the resolver and the wire in the background. No method waits for either.
type Prober struct {
	settings                    Settings
	resolver                    *resolver
	lookups, probes, handshakes *scheduler

	kernel atomic.Pointer[inventory.Kernel]
	// readingKernel keeps an older read from replacing a newer one.
	readingKernel sync.Mutex
	// isFlooded has the kernel's neighbours read too. They help to find the real nodes among many CSRs.
	isFlooded atomic.Bool
	// wasRead tells Run that the kernel's tables are in use, and so worth reading again.
	wasRead chan struct{}

	// mu guards the last list of each of the two requesters.
	mu                  sync.Mutex
	forPass, forPatches []request
}

// New reads this machine's bridges. It asks nobody until it is run.
func New(settings Settings) *Prober {
	resolver := newResolver(settings.DNSServers)
	p := &Prober{
		settings:   settings,
		resolver:   resolver,
		lookups:    newScheduler(resolver.ask, lookupLimits),
		probes:     newScheduler(askWire, probeLimits),
		handshakes: newScheduler(askKubelet, probeLimits),
		wasRead:    make(chan struct{}, 1),
	}
	p.updateKernel()
	return p
}

// Run returns when ctx ends. It calls changed, which must not block, whenever Read would return
// something new. It may be run again, and then still has its results.
func (p *Prober) Run(ctx context.Context, changed func()) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { p.lookups.run(ctx, changed) })
	running.Go(func() { p.probes.run(ctx, changed) })
	running.Go(func() { p.handshakes.run(ctx, changed) })
	lastUpdate := time.Now()
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.wasRead:
		}
		if time.Since(lastUpdate) < kernelInterval {
			continue
		}
		lastUpdate = time.Now()
		if p.updateKernel() {
			changed()
		}
	}
}

func (p *Prober) updateKernel() (hasChanged bool) {
	p.readingKernel.Lock()
	defer p.readingKernel.Unlock()
	now := readKernel(p.settings.Listing || p.isFlooded.Load(), p.settings.Probe)
	return !reflect.DeepEqual(p.kernel.Swap(&now), &now)
}

// Ask replaces the queries of the last pass with those of this one. It reports whether any of
// them had no result yet when the pass read its statuses. A handshake that no verdict needs is not
// worth waiting for, since that takes seconds for each guest that is silent.
func (p *Prober) Ask(needs Needs) (waiting bool) {
	requests := needs.requests()
	p.isFlooded.Store(needs.isFlood())
	p.mu.Lock()
	defer p.mu.Unlock()
	p.forPass = requests
	p.schedule()
	return slices.ContainsFunc(requests, func(r request) bool {
		_, hasEnded := needs.Statuses[r.Query]
		isWorthWaitingFor := r.Kind != inventory.KubeletAt || r.priority == urgent
		return !hasEnded && isWorthWaitingFor && p.allows(r.Query)
	})
}

// AskForPatches replaces the queries that patches rest on, and keeps their results fresh.
func (p *Prober) AskForPatches(queries []inventory.Query) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(queries) == 0 && len(p.forPatches) == 0 {
		return
	}
	p.forPatches = withPriority(urgent, queries)
	p.schedule()
}

func (p *Prober) allows(q inventory.Query) bool {
	if q.Kind == inventory.WhoAnswers || q.Kind == inventory.KubeletAt {
		return p.settings.Probe
	}
	return p.settings.Resolver
}

func (p *Prober) schedule() {
	var lookups, probes, handshakes []request
	for _, r := range slices.Concat(p.forPass, p.forPatches) {
		switch {
		case !p.allows(r.Query):
		case r.Kind == inventory.WhoAnswers:
			probes = append(probes, r)
		case r.Kind == inventory.KubeletAt:
			handshakes = append(handshakes, r)
		default:
			lookups = append(lookups, r)
		}
	}
	p.lookups.replace(lookups)
	p.probes.replace(probes)
	p.handshakes.replace(handshakes)
}

// Read returns the results so far, and how each query last ended.
func (p *Prober) Read() (inventory.Records, inventory.QueryStatuses) {
	notify(p.wasRead)
	statuses := inventory.QueryStatuses{}
	results := slices.Concat(p.lookups.read(statuses), p.probes.read(statuses), p.handshakes.read(statuses))
	slices.SortFunc(results, func(a, b inventory.Result) int { return a.Compare(b.Query) })
	found := inventory.Probes{
		Kernel:     *p.kernel.Load(),
		AsksDNS:    p.settings.Resolver,
		AsksGuests: p.settings.Probe,
		NoResolver: p.resolver.isAbsent(),
		Results:    results,
	}
	return inventory.Records{Kind: inventory.Probed, Source: "the resolver and the wire", Probes: &found}, statuses
}

// ReadAfresh is Read with this machine's links and routes as they are now. The approval of a client
// CSR needs that, since it rests on the guest's tap being on its bridge.
func (p *Prober) ReadAfresh() (inventory.Records, inventory.QueryStatuses) {
	p.updateKernel()
	return p.Read()
}

func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
