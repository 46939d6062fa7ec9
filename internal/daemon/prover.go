package daemon

import (
	"context"
	"crypto/x509"
	"errors"
	"io"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo/parallel"
	"github.com/sirupsen/logrus"
	"golang.org/x/time/rate"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/proof"
)

const (
	// After each check, the pause before the next doubles from one of these.
	unprovenPause, settledPause = time.Second, 15 * time.Second
	// restPerTrial lets checks end in batches. To go through all trials after each
	// check would cost the square of their number.
	restPerTrial, longestRest = 50 * time.Microsecond, 50 * time.Millisecond
	// caLife is how long the CAs, or the failure to read them, are kept.
	caLife = 20 * time.Second
	// contradictedReason is that of the Event.
	contradictedReason = "NodeContradicted"
)

// effort bounds what the checks may cost.
type effort struct {
	atOnce       int
	longestPause time.Duration
	// repeats is how many checks a second are made with no occasion, after a burst of repeatBurst.
	repeats rate.Limit
}

const repeatBurst = 20

var (
	inBackground = effort{atOnce: 32, longestPause: 5 * time.Minute, repeats: 1}
	// Somebody waits for a screen, so no port that hangs may keep another waiting.
	onScreen = effort{atOnce: 2000, longestPause: 3 * time.Second, repeats: 20}
)

// prover checks, in goroutines of its own, that each node is its guest. No verdict
// rests on what it finds.
type prover struct {
	effort
	log     logrus.FieldLogger
	sight   func(context.Context, netip.AddrPort) proof.Sighting
	changed func()
	// events is the limit that all Events share.
	events *rate.Limiter
	// only, if set, picks the nodes. Each of those gets a result, even if none may be checked.
	only func(inv *inventory.Inventory, node string) bool
	wake chan struct{}
	cas  caCache

	mu sync.Mutex
	// session is nil while nothing may be checked, and recording is set if Events may be written.
	session   session
	recording bool
	// skew is how far the cluster's clock is ahead of ours.
	skew    time.Duration
	trials  map[string]*trial
	running int
}

// trial is how one node stands.
type trial struct {
	node string
	// plan was made of the inventory and the port. It is held while the resolver's reply is due.
	plan      proof.Plan
	inventory *inventory.Inventory
	port      int
	held      bool
	subject   subject
	occasion  occasion

	result proof.Result
	// accusation awaits a look that is newer than it: a domain may just have got another port.
	accusation *evidence
	// unrecorded is the text of an Event that is owed.
	unrecorded string
	warned     bool

	// since is the time of the last occasion, and tries counts the checks that began after it.
	since, began, due time.Time
	tries             int
	running           bool
}

type evidence struct {
	trust     proof.Trust
	sightings []proof.Sighting
	at        time.Time
}

func newProver(log logrus.FieldLogger, changed func(), events *rate.Limiter) *prover {
	if log == nil {
		log = &logrus.Logger{Out: io.Discard}
	}
	return &prover{
		effort: inBackground, log: log, sight: sight, changed: changed, events: events, wake: make(chan struct{}, 1),
	}
}

// hasten has the node checked at once, but no Node can have that done more than once a second.
func (t *trial) hasten() { t.since, t.due, t.tries = time.Now(), t.began.Add(unprovenPause), 0 }

// run returns when ctx ends.
func (p *prover) run(ctx context.Context) {
	var checks sync.WaitGroup
	defer checks.Wait()
	repeats := rate.NewLimiter(p.repeats, repeatBurst)
	for ctx.Err() == nil {
		next := p.startDue(ctx, &checks, repeats)
		time.Sleep(p.rest())
		select {
		case <-ctx.Done():
		case <-p.wake:
		case <-time.After(time.Until(next)):
		}
	}
}

func (p *prover) rest() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return min(time.Duration(len(p.trials))*restPerTrial, longestRest)
}

// startDue starts the newest occasions first, so that a crowd of silent ports keeps no
// new node waiting. It returns when to call it again.
func (p *prover) startDue(ctx context.Context, checks *sync.WaitGroup, repeats *rate.Limiter) (next time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	next = now.Add(time.Hour)
	var first, again []*trial
	for _, t := range p.trials {
		switch {
		case t.running || p.session == nil || len(t.plan.Targets) == 0:
		case t.due.After(now) && t.due.Before(next):
			next = t.due
		case t.due.After(now):
		case t.tries == 0:
			first = append(first, t)
		default:
			again = append(again, t)
		}
	}
	slices.SortFunc(first, func(a, b *trial) int { return b.since.Compare(a.since) })
	slices.SortFunc(again, func(a, b *trial) int { return a.due.Compare(b.due) })
	for _, t := range append(first, again...) {
		if p.running >= p.atOnce {
			break
		}
		if t.tries > 0 && !repeats.Allow() {
			return now.Add(unprovenPause)
		}
		p.running++
		t.tries++
		t.running, t.began = true, now
		job := check{t, t.subject, t.plan, t.unrecorded, p.session, p.skew}
		checks.Go(func() { p.check(ctx, job) })
	}
	return next
}

// check is what one check works with, outside the lock.
type check struct {
	trial   *trial
	subject subject
	plan    proof.Plan
	event   string
	session session
	skew    time.Duration
}

func (p *prover) check(ctx context.Context, c check) {
	recorded := c.event != "" && p.events.Allow() && p.record(ctx, c)
	result := proof.Result{Standing: proof.Unproven}
	var seen evidence
	roots, err := p.cas.get(ctx, c.session, p.log)
	if err == nil {
		sight := func(target netip.AddrPort, _ int) proof.Sighting { return p.sight(ctx, target) }
		seen.sightings = parallel.Map(c.plan.Targets, sight)
		seen.at = time.Now()
		seen.trust = proof.Trust{Roots: roots, Now: seen.at.Add(c.skew)}
		result = c.plan.Decide(seen.trust, seen.sightings)
	} else {
		cause, _ := errors.AsType[inventory.Problem](err)
		result.Message, result.Fix = err.Error(), cause.Fix
	}
	if ctx.Err() == nil {
		p.finish(c, recorded, result, seen)
	}
}

func (p *prover) record(ctx context.Context, c check) bool {
	err := c.session.WarnOfNode(ctx, c.trial.node, contradictedReason, c.event)
	if isFault(err) {
		p.log.WithField("node", c.trial.node).Warn("cannot record the contradiction as an Event: " + err.Error())
	}
	return err == nil || isFault(err)
}

func (p *prover) finish(c check, recorded bool, result proof.Result, seen evidence) {
	const mostDoublings = 10
	p.mu.Lock()
	defer p.mu.Unlock()
	defer signal(p.wake)
	t := c.trial
	p.running--
	t.running = false
	if recorded {
		t.unrecorded = ""
	}
	if t.subject != c.subject {
		return
	}
	// With no tries, there was a new occasion meanwhile, and it is due already.
	if t.tries > 0 {
		pause := settledPause
		if result.Standing == proof.Unproven {
			pause = unprovenPause
		}
		t.due = time.Now().Add(min(pause<<min(t.tries-1, mostDoublings), p.longestPause))
	}
	before := t.result
	switch {
	case result == before || t.accusation != nil:
		return
	case result.Standing == proof.Contradicted:
		t.accusation = &seen
	default:
		p.settle(t, result)
	}
	// A pass is too dear to ask for one for each silent port.
	if result.Standing != before.Standing || before == unchecked && p.running == 0 {
		p.changed()
	}
}

// settle takes a result, and tells of a new standing.
func (p *prover) settle(t *trial, result proof.Result) {
	before := t.result.Standing
	t.result, t.accusation = result, nil
	log, text := p.log.WithField("node", t.node), string(result.Standing)+": "+result.Message
	switch result.Standing {
	case before:
		log.Debug(text)
	case proof.Contradicted:
		log.Warn(text + "; " + result.Fix)
		if p.recording {
			t.unrecorded = result.Message + "; " + result.Fix
			t.hasten()
		}
	default:
		log.Info(text)
	}
}

// caCache reads the CAs for all the checks.
type caCache struct {
	mu      sync.Mutex
	cluster string
	read    time.Time
	roots   *x509.CertPool
	err     error
}

func (c *caCache) get(ctx context.Context, s session, log logrus.FieldLogger) (*x509.CertPool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cluster != s.Identity() {
		c.cluster, c.read, c.roots, c.err = s.Identity(), time.Time{}, nil, nil
	}
	if time.Since(c.read) < caLife {
		return c.roots, c.err
	}
	roots, err := s.KubeletCAs(ctx)
	cause, _ := errors.AsType[inventory.Problem](err)
	lacking := cause.Kind == cluster.Lacking
	if lacking && (c.err == nil || c.err.Error() != err.Error()) {
		log.Warn("no node can be proven: " + cause.WithFix())
	}
	c.read = time.Now()
	// An outage does not make the CAs any less true.
	if err == nil || lacking || c.roots == nil {
		c.roots, c.err = roots, err
	}
	return c.roots, c.err
}
