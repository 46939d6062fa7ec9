package activity

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// rateWindow is how far back a rate goes. An installer's short pauses do not show in it.
const rateWindow = 30 * time.Second

// history is what has been read of one run of a domain. It is a value, and its methods are pure.
type history struct {
	target Target
	// reads counts the attempts, whether or not they gave a sample.
	reads int
	halt  inventory.Halt
	// samples are the last unbroken ones that have counters, the oldest first.
	samples            []inventory.Sample
	quietSince, worked time.Time
	console            inventory.Console
}

func (h history) isComplete() bool { return h.reads >= lo.Ternary(h.target.Running, 2, 1) }

// with adds one read. The sample is zero if libvirt gave none.
func (h history) with(sample inventory.Sample, console inventory.Console) history {
	h.reads++
	h.console = console
	if !sample.At.IsZero() {
		h.halt = sample.Halt
	}
	if !sample.HasCounters {
		h.samples = nil
		return h
	}
	last, hasLast := lo.Last(h.samples)
	if hasLast && hasBeenReset(last, sample) {
		h.samples, hasLast = nil, false
	}
	switch {
	case !hasLast && sample.PacketsSent == 0 && sample.Written == 0 && !h.target.Started.IsZero():
		h.quietSince = h.target.Started
	case !hasLast, sample.PacketsSent != last.PacketsSent, sample.Written != last.Written:
		h.quietSince = sample.At
	}
	if hasLast && ratesBetween(last, sample).IsWork() {
		h.worked = sample.At
	}
	h.samples = append(slices.Clip(h.samples), sample)
	for len(h.samples) > 2 && sample.At.Sub(h.samples[0].At) > rateWindow {
		h.samples = h.samples[1:]
	}
	return h
}

// hasBeenReset is true after a NIC or a disk was detached, or a remote domain was started again.
func hasBeenReset(before, after inventory.Sample) bool {
	return after.CPU < before.CPU || after.Written < before.Written || after.Received < before.Received
}

func ratesBetween(before, after inventory.Sample) inventory.Rates {
	seconds := max(after.At.Sub(before.At), time.Millisecond).Seconds()
	return inventory.Rates{
		CPU:      (after.CPU - before.CPU).Seconds() / seconds,
		Written:  float64(after.Written-before.Written) / seconds,
		Received: float64(after.Received-before.Received) / seconds,
	}
}

func (h history) activity() inventory.Activity {
	a := inventory.Activity{Halt: h.halt, Worked: h.worked, Console: h.console}
	if len(h.samples) >= 2 {
		a.Rates, a.QuietSince = new(ratesBetween(h.samples[0], lo.LastOrEmpty(h.samples))), h.quietSince
	}
	return a
}
