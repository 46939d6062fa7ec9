package hypervisor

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

// InquirySettings say who may be asked.
type InquirySettings struct {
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

// Inquirer asks the resolver and the wire in the background. No method waits for either.
type Inquirer struct {
	settings       InquirySettings
	resolver, wire *errand.Runner
	// hears is set while the kernel's neighbours are read too.
	hears  atomic.Bool
	kernel atomic.Pointer[inventory.Kernel]
	looked chan struct{}
}

// NewInquirer reads this machine's bridges. It asks nobody until it is run.
func NewInquirer(settings InquirySettings) *Inquirer {
	i := &Inquirer{
		settings: settings,
		resolver: errand.New(dns.New(settings.DNSServers).Ask),
		wire:     errand.New(wire.Ask),
		looked:   make(chan struct{}),
	}
	i.readKernel()
	return i
}

// readKernel reports whether anything has changed.
func (i *Inquirer) readKernel() bool {
	now := wire.ReadKernel(i.settings.Listing || i.hears.Load())
	return !reflect.DeepEqual(i.kernel.Swap(&now), &now)
}

// Run returns when ctx ends. It calls changed whenever a look would tell something new.
func (i *Inquirer) Run(ctx context.Context, changed func()) {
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
func (i *Inquirer) Want(wants []Want) {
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

// Look returns the answers so far, and how each question stands.
func (i *Inquirer) Look() (inventory.Records, map[inventory.Question]inventory.Reply) {
	select {
	case i.looked <- struct{}{}:
	default:
	}
	replies := map[inventory.Question]inventory.Reply{}
	answers := append(i.resolver.Look(replies), i.wire.Look(replies)...)
	slices.SortFunc(answers, func(a, b inventory.Answer) int { return a.Compare(b.Question) })
	found := inventory.Inquiry{
		Kernel: *i.kernel.Load(), Resolver: i.settings.Resolver, Probe: i.settings.Probe, Answers: answers,
	}
	return inventory.Records{Kind: inventory.Asked, Source: "the resolver and the wire", Inquiry: &found}, replies
}

// Oversee calls talk, and returns the MAC and the bridge port that all frames for addr
// were sent to meanwhile. It fails if there is no one such place. It sends nothing itself.
func Oversee(addr netip.Addr, talk func()) (inventory.Answer, error) { return wire.Oversee(addr, talk) }
