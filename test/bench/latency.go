package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/nodevouch/nodevouch/test/bench/figures"
	"github.com/nodevouch/nodevouch/test/lab"
)

const (
	// pause lets the work on one CSR end before the next is filed.
	pause       = 400 * time.Millisecond
	csrsPerTurn = 4
	// maxLateLeases is the size of the network's dynamic range.
	maxLateLeases = 8
)

func (b *bench) oneServing() []figures.Figure { return b.oneCSR("serving", b.site.nodes[0]) }

func (b *bench) oneClient() []figures.Figure { return b.oneCSR("client", b.site.newcomer) }

func (b *bench) oneCSR(kind string, k kubelet) []figures.Figure {
	var took samples
	for _, who := range b.turns() {
		p, o := b.launchWarm(who, k)
		turn := timeTurn(func() time.Duration { return o.roundTrip(p, k) })
		b.say("  %s: %.1f ms", who, turn)
		took.add(who, turn...)
		p.stop()
		o.stop()
		b.lab.WipeCSRs(b)
	}
	return []figures.Figure{took.against("One "+kind+" CSR, filed to approved", figures.Milliseconds, 2.5)}
}

// timeTurn returns the milliseconds that each of a turn's CSRs took.
func timeTurn(one func() time.Duration) (turn []float64) {
	for range csrsPerTurn {
		time.Sleep(pause)
		turn = append(turn, figures.In(figures.Milliseconds, one()))
	}
	return turn
}

// launchWarm returns once the contender has approved a CSR that is not timed.
func (b *bench) launchWarm(who contender, k kubelet, flags ...string) (*process, *observer) {
	o := b.observe(0)
	p := b.launch(who, flags...)
	o.roundTrip(p, k)
	return p, o
}

// lateLease files a client CSR for each of some guests that only their lease will name.
func (b *bench) lateLease() []figures.Figure {
	p, o := b.launchWarm(nodevouch, b.site.nodes[0])
	defer p.stop()
	defer o.stop()
	guests := min(b.rounds, maxLateLeases)
	domains, csrs := make([]*lab.Domain, guests), make([]*csr, guests)
	name := func(i int) string { return fmt.Sprint("late-", i) }
	inParallel(guests, guests, func(i int) {
		domains[i] = b.lab.Main.Run(b, fmt.Sprint("unnamed_", i))
		k := b.kubelet(lab.Client(name(i)))
		csrs[i] = k.newCSR()
		k.file(csrs[i])
	})
	delay := b.wait(10 * time.Second)
	time.Sleep(delay)

	var took []float64
	for i, d := range domains {
		// Otherwise each lease would come at the same point between two reads.
		time.Sleep(rand.N(time.Second))
		d.DHCP(b, name(i))
		file, err := os.Stat(b.lab.Main.LeaseFile())
		b.check(err)
		elapsed := o.await(p, csrs[i]).Sub(file.ModTime())
		if elapsed < 0 {
			p.fail("approved " + name(i) + " before its lease")
		}
		took = append(took, figures.In(figures.Milliseconds, elapsed))
	}
	for _, d := range domains {
		d.Delete()
	}
	return []figures.Figure{{
		Work: fmt.Sprintf("A lease %.0f s after its CSR, to approved", delay.Seconds()), Unit: figures.Milliseconds,
		Samples: took, Worst: true, Target: 100,
	}}
}

// wire files serving CSRs for static addresses, of which the kernel has only stale entries.
func (b *bench) wire() []figures.Figure {
	network := b.lab.Main
	guest := network.Run(b, "static")
	defer guest.Delete()
	port := guest.Static(b)
	p, o := b.launchWarm(nodevouch, b.site.nodes[0])
	defer p.stop()
	defer o.stop()
	var took []float64
	for i := range b.rounds {
		ip := network.IP(firstReserved + siteDomains + i)
		port.Add(b, ip)
		lab.IP(b, "neighbour", "replace", ip, "lladdr", guest.MAC, "dev", network.Bridge, "nud", "stale")
		took = append(took, o.roundTrip(p, b.kubelet(lab.Serving(guest.Name, ip))).Seconds())
		port.Remove(b, ip)
	}
	return []figures.Figure{{
		Work: "One serving CSR whose address needs the wire", Unit: figures.Seconds, Samples: took, Worst: true, Target: 10,
	}}
}

// outage files a CSR as soon as the API server is back, and times it from that return.
func (b *bench) outage() []figures.Figure {
	k := b.site.nodes[0]
	p, o := b.launchWarm(nodevouch, k)
	defer p.stop()
	o.stop()
	b.lab.WipeCSRs(b)
	b.site.heartbeats.Lock()
	defer b.site.heartbeats.Unlock()

	b.lab.APIServer.Kill(b)
	away := b.wait(time.Minute)
	time.Sleep(away)
	ready := make(chan time.Time, 1)
	go func() {
		// The lab's own wait is too coarse to time anything by.
		for b.admin.Get().AbsPath("/readyz").MaxRetries(0).Do(context.Background()).Error() != nil {
			time.Sleep(20 * time.Millisecond)
		}
		ready <- time.Now()
	}()
	b.lab.APIServer.Start(b)
	back, c := <-ready, k.newCSR()
	o = b.observe(0)
	defer o.stop()
	k.file(c)
	return []figures.Figure{{
		Work: fmt.Sprintf("The API server ready after %.0f s away, to approved", away.Seconds()), Unit: figures.Seconds,
		Samples: []float64{o.await(p, c).Sub(back).Seconds()}, Target: 5,
	}}
}
