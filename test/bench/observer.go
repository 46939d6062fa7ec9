package main

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/nodevouch/nodevouch/test/lab"
)

// observer times approvals from outside, by a watch of its own.
type observer struct {
	*bench
	approvals chan approval
	stop      func()
}

type approval struct {
	csr string
	at  time.Time
}

// observe waits until the API server's cache holds just so many CSRs, all
// pending, and watches from then on.
func (b *bench) observe(pending int) *observer {
	var version string
	lab.Eventually(b, "the API server's cache to catch up", func() bool {
		list, err := listCached(b.admin)
		b.check(err)
		version = list.ResourceVersion
		return len(list.Items) == pending && !slices.ContainsFunc(list.Items, func(c csr) bool { return isApproved(&c) })
	})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	o := &observer{b, make(chan approval, pending+1), func() { cancel(); running.Wait() }}
	running.Go(func() {
		seen := map[string]bool{}
		err := follow(ctx, b.admin, version, func(_ watch.EventType, c *csr) {
			if isApproved(c) && !seen[c.Name] {
				seen[c.Name] = true
				o.approvals <- approval{c.Name, time.Now()}
			}
		})
		if ctx.Err() == nil {
			b.check(err)
		}
	})
	return o
}

// next waits for p to approve one more CSR.
func (o *observer) next(p *process) (a approval) {
	select {
	case a = <-o.approvals:
	case <-p.exited:
		p.fail("ended: " + p.cmd.ProcessState.String())
	case <-time.After(lab.Timeout):
		p.fail("left a CSR pending")
	}
	return a
}

// await returns when p approved c, which must be the next that it approves.
func (o *observer) await(p *process, c *csr) time.Time {
	a := o.next(p)
	if a.csr != c.Name {
		p.fail("approved " + a.csr + " when it was the turn of " + c.Name)
	}
	return a.at
}

// roundTrip files a CSR, and times it from the start of that request to its approval.
func (o *observer) roundTrip(p *process, k kubelet) time.Duration {
	c := k.newCSR()
	filed := time.Now()
	k.file(c)
	return o.await(p, c).Sub(filed)
}
