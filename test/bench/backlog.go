package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/nodevouch/nodevouch/test/bench/figures"
)

const (
	smallBacklogSize, largeBacklogSize = 1000, 10000
	smallBacklogMiB                    = 50
	// settleTime lets the servers finish with the set-up before a turn is timed.
	settleTime = time.Second
)

func (b *bench) smallBacklog() []figures.Figure {
	took, peak := b.backlog(b.count(smallBacklogSize))
	peak.Target, b.smallBacklogPeak = smallBacklogMiB, peak.Value()
	return []figures.Figure{took, peak}
}

func (b *bench) largeBacklog() []figures.Figure {
	took, peak := b.backlog(b.count(largeBacklogSize))
	peak.Target = 10 * cmp.Or(b.smallBacklogPeak, smallBacklogMiB)
	return []figures.Figure{took, peak}
}

// backlog gives every turn the very same CSRs, and times it from the start of
// the process to the last approval.
func (b *bench) backlog(size int) (took, peak figures.Figure) {
	inParallel(size, parallelWrites, func(i int) {
		node := b.site.nodes[i%len(b.site.nodes)]
		node.file(node.newCSR())
	})
	saved := b.lab.SaveCSRs(b)
	seconds, mib := map[contender][]float64{}, map[contender][]float64{}
	for _, who := range b.turns() {
		b.lab.WipeCSRs(b)
		b.observe(0).stop()
		saved.Restore(b)
		o := b.observe(size)
		time.Sleep(settleTime)

		p := b.launch(who)
		first := o.next(p)
		last := first
		for range size - 1 {
			last = o.next(p)
		}
		elapsed, used := last.at.Sub(p.started).Seconds(), p.memory("VmHWM")
		b.say("  %s: %.2f s, the first after %.2f s, %.2f s of CPU, %.1f MiB", who, elapsed,
			first.at.Sub(p.started).Seconds(), p.cpu().Seconds(), used)
		seconds[who], mib[who] = append(seconds[who], elapsed), append(mib[who], used)
		p.stop()
		o.stop()
	}
	work := fmt.Sprintf("%d serving CSRs", size)
	return figures.Figure{
			Work: work + ", from process start", Unit: figures.Seconds, Samples: seconds[nodevouch],
			Limit: seconds[theLimit], Target: 1.5, Relative: true,
		},
		figures.Figure{
			Work: work + ", peak memory", Unit: figures.MiB, Samples: mib[nodevouch], Limit: mib[theLimit], Worst: true,
		}
}
