package daemon

import (
	"sync"
	"time"

	"github.com/samber/lo"
	"k8s.io/client-go/util/workqueue"

	"github.com/nodevouch/nodevouch/internal/cluster"
)

// The delay after a refused write doubles from the first to the longest.
const firstRetryDelay, longestRetryDelay = 2 * time.Second, 30 * time.Second

// longestRetryAfter keeps one wrong header from stopping all writes for good.
const longestRetryAfter = 5 * time.Minute

// wholeServer is the key of a refusal that holds for every object. No object has an empty UID.
const wholeServer = ""

// backoff spaces out the writes that an API server refuses. It only says when an object may be tried again.
// A queue would not do, since each attempt needs a new pass with fresh evidence.
type backoff struct {
	mu     sync.Mutex
	conn   *connection
	delays workqueue.TypedRateLimiter[string]
	// refusals has the last refusal of each object, by UID, until a write to it succeeds.
	refusals map[string]refusal
}

type refusal struct {
	err     error
	retryAt time.Time
}

func newBackoff() *backoff {
	return &backoff{
		delays:   workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstRetryDelay, longestRetryDelay),
		refusals: map[string]refusal{},
	}
}

// holds returns the refusal because of which an object must not be written yet, or nil.
func (b *backoff) holds(uid string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, key := range []string{uid, wholeServer} {
		if r := b.refusals[key]; time.Now().Before(r.retryAt) {
			return r.err
		}
	}
	return nil
}

// refused notes a write that failed. A 429 or a Retry-After holds up every write. Any other
// refusal holds up only its object, since a webhook or a role may well allow the others.
// It reports whether the object's last write did not fail in the same way.
func (b *backoff) refused(uid string, err error) (isNews bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	last, failedBefore := b.refusals[uid]
	b.refusals[uid] = refusal{err, now.Add(b.delays.When(uid))}

	if asked, isThrottled := cluster.RetryAfter(err); isThrottled {
		retryAt := b.refusals[wholeServer].retryAt
		// The writes that were under way together count as one refusal.
		if !now.Before(retryAt) {
			retryAt = now.Add(b.delays.When(wholeServer))
		}
		b.refusals[wholeServer] = refusal{err, lo.Latest(retryAt, now.Add(min(asked, longestRetryAfter)))}
	}
	return !failedBefore || failureKey(last.err) != failureKey(err)
}

// accepted notes a write that succeeded.
func (b *backoff) accepted(uid string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.forget(uid)
	b.delays.Forget(wholeServer)
}

// retain forgets the objects that are gone.
func (b *backoff) retain(exists func(uid string) bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for uid := range b.refusals {
		if uid != wholeServer && !exists(uid) {
			b.forget(uid)
		}
	}
}

// useConnection reports whether the connection is a new one, and then ends every wait.
// A refusal from before an outage says nothing.
func (b *backoff) useConnection(conn *connection) (isNew bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if conn.isSameAs(b.conn) {
		return false
	}
	b.conn = conn
	for key, r := range b.refusals {
		b.refusals[key] = refusal{err: r.err}
		b.delays.Forget(key)
	}
	return true
}

func (b *backoff) forget(uid string) {
	delete(b.refusals, uid)
	b.delays.Forget(uid)
}
