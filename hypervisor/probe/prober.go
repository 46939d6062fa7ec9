// Package probe makes every query to DNS and to guests.
package probe

import (
	"context"
	"net/netip"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/internal/dns"
	"github.com/nodevouch/nodevouch/hypervisor/internal/errand"
	"github.com/nodevouch/nodevouch/hypervisor/internal/wire"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// kernelRest is the least time between two readings of the bridges. Each look asks for one.
const kernelRest = 2 * time.Second

// Flood is a number of questions that would keep one more waiting.
const Flood = 20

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

// Want is a question, and whether an approval needs a fresh answer to it.
type Want = errand.Want

// Prober asks the resolver and the wire in the background. No method waits for either.
type Prober struct {
	settings       Settings
	resolver, wire *errand.Runner
	// hears is set while the kernel's neighbours are read too.
	hears  atomic.Bool
	kernel atomic.Pointer[inventory.Kernel]
	looked chan struct{}
}

// New reads this machine's bridges. It asks nobody until it is run.
func New(settings Settings) *Prober {
	i := &Prober{
		settings: settings,
		resolver: errand.New(dns.New(settings.DNSServers).Ask),
		wire:     errand.New(wire.Ask),
		looked:   make(chan struct{}),
	}
	i.readKernel()
	return i
}

// readKernel reports whether anything has changed.
func (i *Prober) readKernel() bool {
	now := wire.ReadKernel(i.settings.Listing || i.hears.Load())
	return !reflect.DeepEqual(i.kernel.Swap(&now), &now)
}

// Run returns when ctx ends. It calls changed whenever a look would tell something new.
func (i *Prober) Run(ctx context.Context, changed func()) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { i.resolver.Run(ctx, changed) })
	running.Go(func() { i.wire.Run(ctx, changed) })
	for read := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-i.looked:
		}
		if time.Since(read) < kernelRest {
			continue
		}
		read = time.Now()
		if i.readKernel() {
			changed()
		}
	}
}

// Want replaces the questions. Those that come first are put first.
func (i *Prober) Want(wants []Want) {
	var lookups, probes []Want
	for _, w := range wants {
		switch {
		case w.Kind == inventory.WhoAnswers && i.settings.Probe:
			probes = append(probes, w)
		case w.Kind != inventory.WhoAnswers && i.settings.Resolver:
			lookups = append(lookups, w)
		}
	}
	i.hears.Store(len(lookups) > Flood)
	i.resolver.Want(lookups)
	i.wire.Want(probes)
}

// Read returns the answers so far, and how each question stands.
func (i *Prober) Read() (inventory.Records, map[inventory.Query]inventory.QueryStatus) {
	select {
	case i.looked <- struct{}{}:
	default:
	}
	replies := map[inventory.Query]inventory.QueryStatus{}
	answers := append(i.resolver.Look(replies), i.wire.Look(replies)...)
	slices.SortFunc(answers, func(a, b inventory.Result) int { return a.Compare(b.Query) })
	found := inventory.Probes{
		Kernel: *i.kernel.Load(), AsksDNS: i.settings.Resolver, AsksGuests: i.settings.Probe, Results: answers,
	}
	return inventory.Records{Kind: inventory.Probed, Source: "the resolver and the wire", Probes: &found}, replies
}

// Oversee calls talk, and returns the MAC and the bridge port that all frames for addr
// were sent to meanwhile. It fails if there is no one such place. It sends nothing itself.
func Oversee(addr netip.Addr, talk func()) (inventory.Result, error) { return wire.Oversee(addr, talk) }
