package proof

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/util/workqueue"

	"github.com/nodevouch/nodevouch/internal/queue"
)

// This file decides when each node is checked.

const (
	// minInterval is the least time between two checks of one node, whatever its Node does.
	minInterval = time.Second
	// A node that is proven or contradicted waits so many times longer than one that is unproven.
	decidedFactor = 15
)

// limits bound what the checks may cost.
type limits struct {
	first, repeats queue.Limits
	// maxInterval ends the doubling of the time between two checks of a node.
	maxInterval time.Duration
}

var (
	// The newest trigger goes first, so that a crowd of silent ports keeps no new node waiting.
	backgroundLimits = limits{
		first:       queue.Limits{Parallel: 24, Rate: rate.Inf, NewestFirst: true},
		repeats:     queue.Limits{Parallel: 8, Rate: 1, Burst: 20},
		maxInterval: 5 * time.Minute,
	}
	// Somebody waits for a screen, so no port that hangs may keep another waiting.
	screenLimits = limits{
		first:       queue.Limits{Parallel: 2000, Rate: rate.Inf, NewestFirst: true},
		repeats:     queue.Limits{Parallel: 100, Rate: 20, Burst: 20},
		maxInterval: 3 * time.Second,
	}
)

// schedule says when a node is checked next.
type schedule struct {
	// triggered is when something last happened to the node, and isFirst is set until a check
	// has started after that.
	triggered time.Time
	isFirst   bool
	// started is when its last check began.
	started, due time.Time
	isRunning    bool
	// queuedIn is the queue that has the node for its due time, or nil.
	queuedIn *queue.Queue[string]
}

func (s *schedule) checkSoon() {
	s.triggered, s.isFirst = time.Now(), true
	s.due, s.queuedIn = s.started.Add(minInterval), nil
}

// Run makes the checks until ctx ends.
func (p *Prover) Run(ctx context.Context) {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[string](minInterval, p.limits.maxInterval)
	first, repeats := queue.New[string](p.limits.first), queue.New[string](p.limits.repeats)
	p.mu.Lock()
	p.first, p.repeats = first, repeats
	for _, state := range p.nodes {
		state.isRunning, state.queuedIn = false, nil
		p.enqueue(state)
	}
	p.mu.Unlock()

	var running sync.WaitGroup
	for _, q := range []*queue.Queue[string]{first, repeats} {
		running.Go(func() { q.Run(ctx, func(node string) func() { return p.jobFor(ctx, q, node, backoff) }) })
	}
	running.Wait()
}

func (p *Prover) enqueue(state *nodeState) {
	if p.first == nil || p.input.Cluster == nil || len(state.plan.Targets) == 0 {
		return
	}
	if state.isRunning || state.queuedIn != nil {
		return
	}
	state.queuedIn = p.repeats
	if state.isFirst {
		state.queuedIn = p.first
	}
	state.queuedIn.AddAfter(state.name, time.Until(state.due))
}

// jobFor returns nil if the node has gone, or its check has been moved since it was queued.
func (p *Prover) jobFor(
	ctx context.Context, from *queue.Queue[string], node string, backoff workqueue.TypedRateLimiter[string],
) func() {
	p.mu.Lock()
	defer p.mu.Unlock()
	state := p.nodes[node]
	if state == nil {
		backoff.Forget(node)
		return nil
	}
	if state.queuedIn != from {
		return nil
	}
	state.queuedIn = nil
	if p.input.Cluster == nil || time.Now().Before(state.due) {
		p.enqueue(state)
		return nil
	}
	if state.isFirst {
		backoff.Forget(node)
	}
	state.isFirst, state.isRunning, state.started = false, true, time.Now()
	c := p.newCheck(state)
	return func() {
		found := p.runCheck(ctx, c)
		if ctx.Err() == nil {
			p.finish(state, c, found, backoff.When(node))
		}
	}
}

// finish takes up what a check found, and queues the node's next one.
func (p *Prover) finish(state *nodeState, c check, found checkResult, interval time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	state.isRunning = false
	if p.nodes[state.name] != state {
		return
	}
	defer p.enqueue(state)
	p.noteEvent(state, c, found.eventErr)
	if state.basis != c.basis {
		return
	}
	if found.result.Status != Unproven {
		interval = min(decidedFactor*interval, p.limits.maxInterval)
	}
	if !state.isFirst {
		state.due = time.Now().Add(interval)
	}

	before := state.result
	switch {
	case found.result == before || state.unconfirmed != nil:
		return
	case found.result.Status == Contradicted:
		state.unconfirmed = &found.evidence
	default:
		p.setResult(state, found.result)
	}
	// A pass costs too much to ask for one for each silent port, so the last of them asks for all.
	isLastFirstResult := before == notChecked && !p.hasUnchecked()
	if found.result.Status != before.Status || isLastFirstResult {
		p.options.Changed()
	}
}

func (p *Prover) hasUnchecked() bool {
	for _, state := range p.nodes {
		if state.result == notChecked && state.unconfirmed == nil {
			return true
		}
	}
	return false
}
