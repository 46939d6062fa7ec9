package proof

import (
	"context"
	"crypto/x509"
	"errors"
	"net/netip"
	"sync"
	"time"

	"github.com/samber/lo/parallel"
	"github.com/sirupsen/logrus"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

const (
	// caLifetime is how long the CAs, or the failure to read them, are kept.
	caLifetime = 20 * time.Second
	// contradictedReason is that of the Event.
	contradictedReason = "NodeContradicted"
)

var errTooManyEvents = errors.New("too many Events")

// check is a copy of all that one check needs, so that it can run without the prover's lock.
type check struct {
	node    string
	plan    Plan
	basis   basis
	event   string
	cluster Cluster
	skew    time.Duration
}

type checkResult struct {
	result   Result
	evidence evidence
	// eventErr is why the check's Event was not recorded.
	eventErr error
}

// evidence is what a result was decided on.
type evidence struct {
	trust      Trust
	handshakes []inventory.Handshake
	at         time.Time
}

func (p *Prover) newCheck(state *nodeState) check {
	c := check{node: state.name, plan: state.plan, basis: state.basis, cluster: p.input.Cluster, skew: p.input.Skew}
	// A reload may have begun a dry run since the Event became due.
	if p.input.Record {
		c.event = state.event
	}
	return c
}

func (p *Prover) runCheck(ctx context.Context, c check) checkResult {
	found := checkResult{eventErr: p.recordEvent(ctx, c)}
	roots, err := p.cas.get(ctx, c.cluster, c.basis.cluster, p.options.Log)
	if err != nil {
		problem, _ := errors.AsType[inventory.Problem](err)
		found.result = Result{Status: Unproven, Message: err.Error(), Fix: problem.Fix}
		return found
	}
	handshakes := parallel.Map(c.plan.Targets, func(target netip.AddrPort, _ int) inventory.Handshake {
		return p.options.Handshake(ctx, target)
	})
	now := time.Now()
	trust := Trust{Roots: roots, Now: now.Add(c.skew)}
	found.result, found.evidence = c.plan.Decide(trust, handshakes), evidence{trust, handshakes, now}
	return found
}

func (p *Prover) recordEvent(ctx context.Context, c check) error {
	switch {
	case c.event == "":
		return nil
	case !p.options.Events.Allow():
		return errTooManyEvents
	}
	return c.cluster.WarnOfNode(ctx, c.node, contradictedReason, c.event)
}

// noteEvent keeps an Event for the next check if it was not recorded, and logs its first failure.
func (p *Prover) noteEvent(state *nodeState, c check, err error) {
	switch {
	case c.event != state.event:
	case err == nil:
		state.event = ""
	case !errors.Is(err, errTooManyEvents) && !state.eventHasFailed:
		state.eventHasFailed = true
		p.options.Log.WithField("node", c.node).Warn("cannot record the contradiction as an Event: " + err.Error())
	}
}

// caCache reads the CAs once for all the checks.
type caCache struct {
	mu        sync.Mutex
	clusterID string
	readAt    time.Time
	roots     *x509.CertPool
	err       error
}

func (c *caCache) get(ctx context.Context, from Cluster, id string, log logrus.FieldLogger) (*x509.CertPool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.clusterID != id {
		c.clusterID, c.readAt, c.roots, c.err = id, time.Time{}, nil, nil
	}
	if time.Since(c.readAt) < caLifetime {
		return c.roots, c.err
	}
	roots, err := from.KubeletCAs(ctx)
	c.readAt = time.Now()
	if err != nil && c.roots != nil {
		// An outage does not make the CAs any less true.
		return c.roots, nil
	}
	problem, _ := errors.AsType[inventory.Problem](err)
	if problem.Fix != "" && (c.err == nil || c.err.Error() != err.Error()) {
		log.Warn("no node can be proven: " + problem.WithFix())
	}
	c.roots, c.err = roots, err
	return roots, err
}
