package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/nodevouch/nodevouch/test/bench/figures"
	"github.com/nodevouch/nodevouch/test/lab"
	"github.com/nodevouch/nodevouch/test/standin"
)

const (
	// loopInterval is that of the shell loops that people approve CSRs with.
	loopInterval = 15 * time.Second
	// firstJoiner is a host number above those of the site and of the other rows.
	firstJoiner = 100
	// maxJoiners keeps their addresses within the network.
	maxJoiners = 12
)

// wholeJoin times kubelets from their first CSR to their serving certificate. Its limit is a loop
// that approves everything every 15 s.
func (b *bench) wholeJoin() []figures.Figure {
	b.lab.RestartSigner(b)
	defer b.lab.DismissSigner()
	var took samples

	daemon := b.lab.RunAsShipped(b, nil)
	daemon.Logs(b, "vouching")
	took.own = b.timeJoins(0, func() {})
	daemon.Stop(b)

	ctx, cancel := context.WithCancel(context.Background())
	var looping sync.WaitGroup
	took.limit = b.timeJoins(maxJoiners, func() { looping.Go(func() { b.approveInALoop(ctx) }) })
	cancel()
	looping.Wait()
	return []figures.Figure{took.against("A kubelet's whole join, beside a 15 s loop", figures.Seconds, 1)}
}

// timeJoins starts the kubelets evenly over one turn of the loop, so that their median is the loop's mean.
// It calls ready when their guests run.
func (b *bench) timeJoins(first int, ready func()) []float64 {
	count := min(b.rounds, maxJoiners)
	guests, ports := make([]*lab.Domain, count), make([]*lab.Port, count)
	ip := func(i int) string { return b.lab.Main.IP(firstJoiner + first + i) }
	inParallel(count, count, func(i int) {
		guests[i] = b.lab.Main.Run(b, fmt.Sprint("joiner-", first+i)).Reserve(b, "", ip(i))
		ports[i] = guests[i].Static(b, ip(i))
	})
	ready()

	took := make([]float64, count)
	inParallel(count, count, func(i int) {
		time.Sleep(loopInterval * time.Duration(2*i+1) / time.Duration(2*count))
		started := time.Now()
		k := standin.Start(b, &b.lab.Cluster, ports[i], guests[i].Name)
		defer k.Stop()
		k.Join(b, guests[i].UUID, ip(i))
		took[i] = time.Since(started).Seconds()
	})
	for _, guest := range guests {
		b.lab.Object("Node", "", guest.Name).Delete()
		b.lab.Object("Lease", "kube-node-lease", guest.Name).Delete()
		guest.Delete()
	}
	return took
}

func (b *bench) approveInALoop(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(loopInterval):
		}
		list, err := listCached(b.admin)
		b.check(err)
		for i := range list.Items {
			if !isApproved(&list.Items[i]) {
				b.check(approveBlindly(b.admin, &list.Items[i]))
			}
		}
	}
}
