package main

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nodevouch/nodevouch/test/lab"
)

const (
	masters, workers = 3, 2
	// siteDomains counts the host that has yet to join.
	siteDomains       = masters + workers + 1
	heartbeatInterval = 10 * time.Second
	// firstReserved is a host number above the network's dynamic range.
	firstReserved = 20
)

// site is the small lab that every row runs in.
type site struct {
	// nodes file serving CSRs.
	nodes []kubelet
	// newcomer has no Node, and files client CSRs.
	newcomer kubelet
	// heartbeats is held to keep the nodes quiet.
	heartbeats sync.Mutex
}

func (b *bench) buildSite() {
	l, network := b.lab, b.lab.Main
	domains := make([]*lab.Domain, siteDomains)
	inParallel(siteDomains, siteDomains, func(i int) {
		name := fmt.Sprint("master-", i)
		if i >= masters {
			name = fmt.Sprint("worker-", i-masters)
		}
		domains[i] = network.Run(b, name).Reserve(b, name, network.IP(firstReserved+i))
		domains[i].DHCP(b, name)
	})
	var objects []lab.Object
	for i, d := range domains[:masters+workers] {
		ip := network.IP(firstReserved + i)
		l.Node(b, d.Name, d.UUID, ip).
			PatchStatus(b, "kubelet", `{conditions: [{type: Ready, status: "True", reason: KubeletReady}]}`)
		l.Heartbeat(b, d.Name)
		if i < masters {
			objects = append(objects, l.BareMetalHost(b, d.Name, d.MAC, "externally provisioned"))
		} else {
			objects = append(objects, l.Machine(b, d.Name, fmt.Sprintf("{providerStatus: {instanceID: %q}}", d.UUID)))
		}
		b.site.nodes = append(b.site.nodes, b.kubelet(lab.Serving(d.Name, d.Name, ip)))
	}
	b.site.newcomer = b.kubelet(lab.Client(domains[masters+workers].Name))
	go b.beat()

	// The addresses are written now, so that no round pays for that.
	out, err := l.Command("run", "--once").CombinedOutput()
	for i, o := range objects {
		if err != nil || !strings.Contains(o.Field(b, "status"), network.IP(firstReserved+i)) {
			b.Fatalf("nodevouch run --once did not give %s %s its address (%v):\n%s", o.Kind, o.Name, err, out)
		}
	}
}

// beat renews the nodes' Leases in turn, for as long as the lab lives.
func (b *bench) beat() {
	for {
		for _, node := range b.site.nodes {
			time.Sleep(heartbeatInterval / time.Duration(len(b.site.nodes)))
			b.site.heartbeats.Lock()
			b.lab.Heartbeat(b, node.request.Node)
			b.site.heartbeats.Unlock()
		}
	}
}

func inParallel(count, atOnce int, do func(i int)) {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := range count {
		group.Go(func() error {
			do(i)
			return nil
		})
	}
	_ = group.Wait()
}
