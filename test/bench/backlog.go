package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/nodevouch/nodevouch/test/bench/figures"
)

const (
	smallBacklogSize, largeBacklogSize = 1000, 10000
	smallBacklogMiB                    = 80
	// settleTime lets the servers finish with the set-up before a turn is timed.
	settleTime = time.Second
)

func (b *bench) smallBacklog() []figures.Figure {
	took, peak := b.siteBacklog(b.count(smallBacklogSize), smallBacklogMiB)
	b.smallBacklogPeak = peak.Value()
	return []figures.Figure{took, peak}
}

// largeBacklog has a third of the rounds, since each takes a minute.
func (b *bench) largeBacklog() []figures.Figure {
	defer func(rounds int) { b.rounds = rounds }(b.rounds)
	b.rounds = max(1, b.rounds/defaultRounds)
	took, peak := b.siteBacklog(b.count(largeBacklogSize), 10*cmp.Or(b.smallBacklogPeak, smallBacklogMiB))
	return []figures.Figure{took, peak}
}

func (b *bench) siteBacklog(size int, mostMiB float64) (took, peak figures.Figure) {
	seconds, mib := b.backlog(size, func(i int) kubelet { return b.site.nodes[i%len(b.site.nodes)] })
	work := fmt.Sprintf("%d serving CSRs", size)
	return seconds.against(work+", from process start", figures.Seconds, 1.5), mib.peak(work+", peak memory", mostMiB)
}

// backlog gives every turn the very same CSRs, and times it from the start of
// the process to the last approval.
func (b *bench) backlog(size int, filer func(i int) kubelet, flags ...string) (seconds, mib samples) {
	inParallel(size, parallelWrites, func(i int) {
		k := filer(i)
		k.file(k.newCSR())
	})
	saved := b.lab.SaveCSRs(b)
	for _, who := range b.turns() {
		b.lab.WipeCSRs(b)
		b.observe(0).stop()
		saved.Restore(b)
		o := b.observe(size)
		time.Sleep(settleTime)

		p := b.launch(who, flags...)
		first := o.next(p)
		last := first
		for range size - 1 {
			last = o.next(p)
		}
		elapsed, used := last.at.Sub(p.started).Seconds(), p.memory("VmHWM")
		b.say("  %s: %.2f s, the first after %.2f s, %.2f s of CPU, %.1f MiB", who, elapsed,
			first.at.Sub(p.started).Seconds(), p.cpu().Seconds(), used)
		seconds.add(who, elapsed)
		mib.add(who, used)
		p.stop()
		o.stop()
	}
	return seconds, mib
}
