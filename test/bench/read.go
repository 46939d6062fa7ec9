package main

import (
	"context"
	"fmt"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/libvirt"
	"github.com/nodevouch/nodevouch/test/bench/figures"
	"github.com/nodevouch/nodevouch/test/lab"
)

const readsPerRound = 5

// cachedRead compares a source's second read with its first, which has to connect too.
func (b *bench) cachedRead() []figures.Figure {
	running, stopped := max(siteDomains, b.count(35)), b.count(500)
	network := b.lab.Main
	started := make([]*lab.Domain, running-siteDomains)
	inParallel(len(started), 4, func(i int) { started[i] = network.Run(b, fmt.Sprint("running-", i)) })
	for i, d := range started {
		network.Plant(b, lab.Lease{IP: network.IP(firstReserved + siteDomains + i), MAC: d.MAC, Name: d.Name}, time.Hour)
	}
	inParallel(stopped, 4, func(i int) { network.Define(b, lab.Domain{Name: fmt.Sprint("stopped-", i)}) })
	time.Sleep(settleTime)

	timeRead := func(source *libvirt.Libvirt) float64 {
		ctx, cancel := context.WithTimeout(context.Background(), lab.Timeout)
		defer cancel()
		from := time.Now()
		records := source.Read(ctx)
		elapsed := time.Since(from)
		b.check(records.Err)
		found := map[bool]int{}
		for _, d := range records.Domains {
			found[d.Running] += len(d.NICs)
		}
		if found[true] != running || found[false] != stopped {
			b.Fatalf("a read found the NICs of %d running and %d stopped domains", found[true], found[false])
		}
		return figures.In(figures.Milliseconds, elapsed)
	}
	var cold, cached []float64
	for range b.rounds * readsPerRound {
		source, err := libvirt.New("qemu:///system")
		b.check(err)
		cold = append(cold, timeRead(source))
		cached = append(cached, timeRead(source))
		source.Close()
	}
	return []figures.Figure{{
		Work: fmt.Sprintf("A cached read of %d running and %d stopped domains, against a cold one", running, stopped),
		Unit: figures.Milliseconds, Samples: cached, Limit: cold, Target: 0.1, Relative: true,
	}}
}
