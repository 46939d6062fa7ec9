package daemon

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/time/rate"
	"k8s.io/client-go/util/workqueue"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/queue"
)

const (
	// After a burst, Events of all kinds together come at this rate a second.
	eventBurst, eventRate = 200, 5
	// longestEventDelay ends the doubling of the delay after a lost Event.
	longestEventDelay = 10 * time.Minute
	// eventLossesToLog is how often an Event is lost before the log says so. An outage has its own line.
	eventLossesToLog = 3
)

// eventWriter records on a CSR why it waits.
type eventWriter interface {
	ExplainPending(ctx context.Context, csr *cluster.CSR, v approver.Verdict) error
}

// events records an Event on a CSR each time that its reason changes, and when it is denied.
type events struct {
	log   logrus.FieldLogger
	limit *rate.Limiter
	// reported has what has been queued for each pending CSR, by UID. Only update uses it.
	reported map[string]reported
	// queue holds the keys of unsent. It is made when it is first needed, since it starts a goroutine.
	queue func() workqueue.TypedRateLimitingInterface[string]

	mu     sync.Mutex
	writer eventWriter
	unsent map[string]event
	// failing keeps a missing permission from being logged for every Event.
	failing bool
}

type event struct {
	csr     *cluster.CSR
	verdict approver.Verdict
}

func newEvents(log logrus.FieldLogger, limit *rate.Limiter) *events {
	return &events{log: log, limit: limit, queue: sync.OnceValue(newEventQueue), unsent: map[string]event{}}
}

// newEventQueue returns a queue that hands out the newest key first. So a flood of
// CSRs does not keep the next one's Event waiting.
func newEventQueue() workqueue.TypedRateLimitingInterface[string] {
	keys := queue.New[string](queue.Limits{NewestFirst: true})
	delays := workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstRetryDelay, longestEventDelay)
	return workqueue.NewTypedRateLimitingQueueWithConfig(delays,
		workqueue.TypedRateLimitingQueueConfig[string]{DelayingQueue: keys})
}

// update queues an Event for each reason that has changed, and drops those that are no longer true.
func (e *events) update(p pass) {
	if !p.writesApprovals() {
		e.dropAll()
		return
	}
	if p.facts.workload == nil || p.facts.csrsErr != nil {
		return
	}
	waiting := make(map[string]reported, len(p.decision.csrs))
	var changed []judgedCSR
	for _, csr := range p.decision.csrs {
		if _, wasSent := p.outcome.results[csr.UID]; wasSent || isDecision(csr.verdict) {
			continue
		}
		last := e.reported[csr.UID]
		switch {
		case csr.provisional, csr.verdict.Routine:
		case last.verdict.Reason == csr.verdict.Reason:
			last.set(csr.verdict)
		default:
			changed = append(changed, csr)
		}
		waiting[csr.UID] = last
	}
	e.reported = waiting
	notices := groupByCause(changed, func(csr judgedCSR) reported { return waiting[csr.UID] })

	e.mu.Lock()
	defer e.mu.Unlock()
	e.writer = p.facts.workload.events
	maps.DeleteFunc(e.unsent, func(uid string, unsent event) bool {
		_, waits := waiting[uid]
		return !waits && !unsent.verdict.Denies()
	})
	for _, notice := range slices.Backward(notices) {
		e.add(notice)
	}
	for _, notice := range groupByCause(p.outcome.denied, func(judgedCSR) reported { return reported{} }) {
		e.add(notice)
	}
}

// dropAll forgets the Events that are owed. After a reload, those may no longer be written.
func (e *events) dropAll() {
	e.reported = nil
	e.mu.Lock()
	defer e.mu.Unlock()
	clear(e.unsent)
}

// add queues one Event, in place of any that its first CSR is still owed.
func (e *events) add(n notice) {
	for _, csr := range n.csrs {
		last := e.reported[csr.UID]
		last.set(csr.verdict)
		e.reported[csr.UID] = last
	}
	first := n.csrs[0]
	e.unsent[first.UID] = event{first.CSR, approver.Verdict{Reason: first.verdict.Reason, Found: n.message}}
	e.queue().Add(first.UID)
}

// run sends the Events until ctx ends.
func (e *events) run(ctx context.Context) {
	keys := e.queue()
	context.AfterFunc(ctx, keys.ShutDown)
	for {
		uid, isShutDown := keys.Get()
		if isShutDown || ctx.Err() != nil {
			return
		}
		e.send(ctx, uid)
	}
}

// flush is for a command that is about to exit. It tries once to send as many Events as the limit allows now.
func (e *events) flush(ctx context.Context) {
	keys := e.queue()
	keys.ShutDown()
	var uids []string
	for range min(keys.Len(), int(e.limit.Tokens())) {
		uid, _ := keys.Get()
		uids = append(uids, uid)
	}
	writeInParallel(ctx, uids, func(ctx context.Context, uid string) struct{} {
		e.send(ctx, uid)
		return struct{}{}
	})
}

// send writes the Event for a key that was taken from the queue, and queues it again if that fails.
func (e *events) send(ctx context.Context, uid string) {
	keys := e.queue()
	defer keys.Done(uid)
	e.mu.Lock()
	event, isOwed := e.unsent[uid]
	writer := e.writer
	e.mu.Unlock()
	if !isOwed || e.limit.Wait(ctx) != nil {
		keys.Forget(uid)
		return
	}

	err := writer.ExplainPending(ctx, event.csr, event.verdict)

	e.mu.Lock()
	defer e.mu.Unlock()
	if err == nil {
		e.failing = false
		keys.Forget(uid)
		if e.unsent[uid] == event {
			delete(e.unsent, uid)
		}
		return
	}
	keys.AddRateLimited(uid)
	lasts := isPermanent(err) || keys.NumRequeues(uid) == eventLossesToLog
	if lasts && !e.failing {
		e.failing = true
		e.log.Warn("cannot record Events: " + err.Error())
	}
}
