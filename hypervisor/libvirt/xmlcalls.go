package libvirt

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/samber/lo"
)

const (
	// parallelCalls stays below the five calls of one connection that libvirtd serves at a time by default.
	parallelCalls = 4
	// busyAfter is how long a domain's XML may take, besides the time on the network, before
	// the domain counts as busy. Since libvirt 11, that call waits up to 30 s for the domain's job.
	busyAfter = time.Second
)

// callGap is how long a call that may wait for a job is left alone, unless it is answered sooner.
// When all of libvirtd's workers are occupied and two calls arrive together, it starts a worker only
// for the first. If that call then waits, so do the second and all later ones, from any client.
func (e endpoint) callGap() time.Duration {
	if e.isLocal() {
		return 200 * time.Millisecond
	}
	// Here the calls must overlap, or each domain would cost a round trip.
	return 25 * time.Millisecond
}

// xmlCall is one call for a domain's XML. It can outlast the read that made it.
type xmlCall struct {
	domain libvirt.Domain
	asked  time.Time
	// done is closed once the rest is set.
	done      chan struct{}
	text      string
	wasPaused bool
	err       error
}

func (c *connection) startXMLCall(d libvirt.Domain, withState bool) *xmlCall {
	call := &xmlCall{domain: d, asked: time.Now(), done: make(chan struct{})}
	go func() {
		defer close(call.done)
		call.wasPaused = withState && c.wasPaused(d)
		call.text, call.err = c.client.DomainGetXMLDesc(d, 0)
	}()
	return call
}

// wasPaused reports whether a domain may have been paused or restored since it booted. It waits for no job.
func (c *connection) wasPaused(d libvirt.Domain) bool {
	state, reason, err := c.client.DomainGetState(d, 0)
	hasOnlyRun := state == int32(libvirt.DomainRunning) && reason == int32(libvirt.DomainRunningBooted)
	return err != nil || !hasOnlyRun
}

func (c *xmlCall) isDone() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// await returns when the call has ended, or ctx has, or the call is as old as limit.
func (c *xmlCall) await(ctx context.Context, limit time.Duration) {
	select {
	case <-c.done:
	case <-ctx.Done():
	case <-time.After(limit - time.Since(c.asked)):
	}
}

// askForXML reads the XML of a few domains, and leaves the calls of those that are busy waiting.
// listTime is how long the daemon took to list them. It fails only if the connection does.
func (l *Libvirt) askForXML(ctx context.Context, domains []libvirt.Domain, listTime time.Duration) error {
	var calls []*xmlCall
	for _, d := range domains {
		// Only a local domain's kubelet is checked, and only that check needs to know of a pause.
		call := l.conn.startXMLCall(d, isStarted(d) && l.endpoint.isLocal())
		calls = append(calls, call)
		entry := l.domains[d.UUID]
		entry.waiting, entry.err = call, errBusy
		if isStarted(d) {
			call.await(ctx, l.endpoint.callGap())
		}
	}
	for _, call := range calls {
		call.await(ctx, busyAfter+2*listTime)
	}
	if !lo.EveryBy(calls, (*xmlCall).isDone) {
		if ctx.Err() != nil {
			return errTimedOut
		}
		// This also tells a busy domain from a daemon that hangs, which would not take the new connection.
		if err := l.replaceConnection(ctx, calls); err != nil {
			return err
		}
	}
	for _, call := range lo.Filter(calls, func(call *xmlCall, _ int) bool { return call.isDone() }) {
		if call.err != nil && !isRefusal(call.err) {
			return fmt.Errorf("read domain %s: %w", call.domain.Name, l.conn.explain(call.err))
		}
		l.takeAnswer(l.domains[call.domain.UUID])
	}
	return nil
}

// replaceConnection leaves the connection to the calls that wait on it, and opens another.
// Otherwise a few busy domains would use up the calls that the daemon allows one connection.
func (l *Libvirt) replaceConnection(ctx context.Context, calls []*xmlCall) error {
	old := l.conn
	go func() {
		for _, call := range calls {
			<-call.done
		}
		old.close()
	}()
	stillOpen := slices.DeleteFunc(l.retired, func(c *connection) bool { return c.closed.Load() })
	l.conn, l.retired = nil, append(stillOpen, old)
	return l.connect(ctx)
}
