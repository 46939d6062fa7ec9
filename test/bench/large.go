package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/test/bench/figures"
	"github.com/nodevouch/nodevouch/test/lab"
)

const (
	largeNodes, largeLeases = 500, 10000
	largeRatio, largeMiB    = 10, 150
	junkCSRs                = 20
	backlogHosts            = 1000
)

// largeLab builds it for the first row that needs it, and returns nodevouch's flags.
func (b *bench) largeLab() []string {
	nodes := b.count(largeNodes)
	flags := b.leaseFile(b.count(largeLeases))
	if b.fleet.objects != nil {
		return flags
	}
	b.growFleet(nodes)
	objects := make([][]lab.Object, nodes)
	inParallel(nodes, parallelWrites, func(i int) { objects[i] = b.addObjects(server(i)) })
	b.fleet.objects = slices.Concat(objects...)
	// Whatever is left to write is written now, so that no round pays for that.
	out, err := b.lab.Command(append([]string{"run", "--once"}, flags...)...).CombinedOutput()
	if err != nil {
		b.Fatalf("nodevouch run --once: %v:\n%s", err, out[max(0, len(out)-4000):])
	}
	return flags
}

// largeOne times three kinds of CSR in each turn, since a start costs more than they do.
func (b *bench) largeOne() []figures.Figure {
	flags := b.largeLab()
	joined, newcomer := server(0), server(b.count(largeLeases)-1)
	serving, client := b.kubelet(joined.serving()), b.kubelet(lab.Client(newcomer.name()))
	first := b.kubelet(newcomer.serving())
	kinds := []struct {
		work string
		time func(*observer, *process) time.Duration
	}{
		{"One serving CSR", func(o *observer, p *process) time.Duration { return o.roundTrip(p, serving) }},
		{"One client CSR", func(o *observer, p *process) time.Duration { return o.roundTrip(p, client) }},
		{"One serving CSR straight after its Node", func(o *observer, p *process) time.Duration {
			b.register(newcomer)
			defer b.unregister(newcomer)
			return o.roundTrip(p, first)
		}},
	}
	took, mib := make([]samples, len(kinds)), samples{}
	for _, who := range b.turns() {
		p, o := b.launchWarm(who, serving, flags...)
		time.Sleep(settleTime)
		for i, kind := range kinds {
			cpu := p.cpu()
			turn := timeTurn(func() time.Duration { return kind.time(o, p) })
			b.say("  %s: %.1f ms, %s of CPU in the turn", who, turn, (p.cpu() - cpu).Round(time.Millisecond))
			took[i].add(who, turn...)
		}
		mib.add(who, p.memory("VmHWM"))
		p.stop()
		o.stop()
		b.lab.WipeCSRs(b)
	}
	var all []figures.Figure
	for i, kind := range kinds {
		all = append(all, took[i].against(kind.work+", in the large lab", figures.Milliseconds, largeRatio))
	}
	// That one waits for a join, whose time grows with the leases.
	all[len(all)-1].Target, all[len(all)-1].Relative = 250, false
	return append(all, mib.peak("The large lab, peak memory", largeMiB))
}

func (b *bench) largeIdle() []figures.Figure {
	flags, k := b.largeLab(), b.kubelet(server(0).serving())
	p, o := b.launchWarm(nodevouch, k, flags...)
	defer p.stop()
	defer o.stop()
	share := func(work string) figures.Figure {
		time.Sleep(2 * settleTime)
		// The two spans have one of the lists that come each minute between them.
		return figures.Figure{
			Work: work, Unit: figures.Percent, Samples: []float64{p.shareOfCore(b.wait(30 * time.Second))}, Target: 3,
		}
	}
	quiet := share("The large lab idle, share of a core")
	for i := range junkCSRs {
		junk := b.kubelet(lab.Client(fmt.Sprint("stranger-", i)))
		junk.file(junk.newCSR())
	}
	withJunk := share(fmt.Sprintf("The same with %d junk CSRs", junkCSRs))
	o.roundTrip(p, k)
	return []figures.Figure{quiet, withJunk}
}

// hostsBacklog has a serving CSR from each Node of a fleet that has no Machines.
func (b *bench) hostsBacklog() []figures.Figure {
	size := b.count(backlogHosts)
	inParallel(len(b.fleet.objects), parallelWrites, func(i int) { b.fleet.objects[i].Delete() })
	b.growFleet(size)
	flags := b.leaseFile(size)
	seconds, mib := b.backlog(size, func(i int) kubelet { return b.kubelet(server(i).serving()) }, flags...)
	work := fmt.Sprintf("%d serving CSRs from as many hosts and Nodes", size)
	return []figures.Figure{seconds.against(work, figures.Seconds, 1.5), mib.peak("The same, peak memory", 80)}
}
