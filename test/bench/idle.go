package main

import (
	"context"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/nodevouch/nodevouch/test/bench/figures"
)

func (b *bench) idle() []figures.Figure {
	atLaunch := b.approverWrites()
	p, o := b.launchWarm(nodevouch, b.site.nodes[0])
	defer p.stop()
	defer o.stop()
	time.Sleep(b.wait(10 * time.Second))

	writes := b.approverWrites()
	if writes == atLaunch {
		b.Fatalf("the API server's metrics do not show an approval, so they would show no other write")
	}
	share := p.shareOfCore(b.wait(time.Minute))
	resident := p.memory("VmRSS")
	writes = b.approverWrites() - writes
	// A process that hangs would be the idlest of all.
	o.roundTrip(p, b.site.nodes[0])
	return []figures.Figure{
		{Work: "Idle, share of a core", Unit: figures.Percent, Samples: []float64{share}, Target: 0.3},
		{Work: "Idle, resident memory", Unit: figures.MiB, Samples: []float64{resident}, Target: 45},
		{Work: "Idle, writes", Unit: figures.Count, Samples: []float64{writes}},
	}
}

var writeCounter = regexp.MustCompile(
	`(?m)^apiserver_request_total\{(.*verb="(?:POST|PUT|PATCH|APPLY|DELETE|DELETECOLLECTION)".*)\} (\S+)$`)

// approverWrites is the API server's count of write requests. It leaves out
// Leases, which the nodes and the server renew, and nodevouch may not write.
func (b *bench) approverWrites() (total float64) {
	metrics, err := b.admin.Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").DoRaw(context.Background())
	b.check(err)
	for _, counter := range writeCounter.FindAllStringSubmatch(string(metrics), -1) {
		count, err := strconv.ParseFloat(counter[2], 64)
		if b.check(err); !strings.Contains(counter[1], `,resource="leases"`) {
			total += count
		}
	}
	return total
}
