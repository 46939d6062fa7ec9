package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/nodevouch/nodevouch/test/bench/figures"
	"github.com/nodevouch/nodevouch/test/lab"
)

const (
	idleClusters = 10
	// timeToNotice is above the time in which nodevouch gives up a connection that hangs.
	timeToNotice = 16 * time.Second
	// noDifference is the ratio that two equal sets of samples stay within.
	noDifference = 1.2
)

func (b *bench) clusters() []figures.Figure {
	return append(b.manyIdleClusters(), b.besideAHungCluster())
}

// withKubeconfigs copies each kubeconfig into a directory of its own, and returns the pattern for them.
func (b *bench) withKubeconfigs(paths ...string) (glob string) {
	dir, err := os.MkdirTemp("", "labs")
	b.check(err)
	for i, path := range paths {
		content, err := os.ReadFile(path)
		b.check(err)
		lab.WriteFile(b, filepath.Join(dir, fmt.Sprint("lab", i), "kubeconfig"), string(content))
	}
	return filepath.Join(dir, "*", "kubeconfig")
}

// manyIdleClusters leads all kubeconfigs to the one API server. Each has its own connection,
// caches and passes all the same, and gets every heartbeat of the five nodes.
func (b *bench) manyIdleClusters() []figures.Figure {
	paths := make([]string, idleClusters)
	for i := range paths {
		paths[i] = b.lab.Kubeconfig
	}
	p, o := b.launchWarm(nodevouch, b.site.nodes[0], "--clusters", b.withKubeconfigs(paths...))
	defer b.lab.WipeCSRs(b)
	defer p.stop()
	defer o.stop()
	time.Sleep(b.wait(15 * time.Second))
	share := p.shareOfCore(b.wait(time.Minute))
	resident := p.memory("VmRSS")
	// A process that hangs would be the idlest of all.
	o.roundTrip(p, b.site.nodes[0])
	work := fmt.Sprint(idleClusters, " idle clusters, ")
	return []figures.Figure{
		{Work: work + "share of a core", Unit: figures.Percent, Samples: []float64{share}, Target: 1},
		{Work: work + "resident memory", Unit: figures.MiB, Samples: []float64{resident}, Target: 100},
	}
}

// besideAHungCluster times one cluster's approvals while another's API server is stopped, both before and
// after nodevouch has noticed. Its limit is the same process while that server answers.
func (b *bench) besideAHungCluster() figures.Figure {
	other, k := b.lab.Management(b), b.site.nodes[0]
	defer other.APIServer.Kill(b)
	p, o := b.launchWarm(nodevouch, k, "--clusters", b.withKubeconfigs(b.lab.Kubeconfig, other.Kubeconfig))
	defer p.stop()
	defer o.stop()
	turn := func() []float64 { return timeTurn(func() time.Duration { return o.roundTrip(p, k) }) }
	var took samples
	for range b.rounds {
		for range 2 {
			time.Sleep(b.wait(timeToNotice / 2))
			took.add(theLimit, turn()...)
		}
		other.APIServer.Freeze(b)
		took.add(nodevouch, turn()...)
		time.Sleep(b.wait(timeToNotice))
		took.add(nodevouch, turn()...)
		other.APIServer.Start(b)
	}
	return took.against("One serving CSR while another cluster hangs", figures.Milliseconds, noDifference)
}
