package cluster

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/rbac"
)

// source describes one resource to watch, and the plain value to keep of it.
type source[T any] struct {
	// name is the plural, for messages.
	name string
	api  *cache.ListWatch
	// confirmed is set if an approval checks its values with the API server, so that a list may lag.
	confirmed bool
	// small is set if its objects are, so that a page can have more of them.
	small bool
	// ask is set if approvals read the resource afresh. It lists, and never retries.
	ask cache.ListWithContextFunc
	// permission is the one to read it. If that is optional, a refusal is no error.
	permission rbac.Permission
	// find, if set, takes the place of api. It returns nil if the cluster lacks the resource.
	find func(context.Context) (*cache.ListWatch, error)
	// convert returns false for an object of no interest.
	convert func(runtime.Object) (T, bool)
	// matters, if set, says whether a change calls for a new judgement. Either
	// value is nil where the object is absent or of no interest.
	matters func(before, after *T) bool
}

// feed keeps a store of one resource. Where an informer would back off and go on
// serving an old cache, a feed reports the error and starts afresh. Unlike one,
// it can also tell how old its cache is.
type feed[T any] struct {
	source[T]
	feedState
	session *Connection
	store   store[T]
}

// outcome is what a feed's last attempt came to.
type outcome struct {
	// known is false until the first attempt has come to something.
	known bool
	// serving is false while the resource is absent or unreadable.
	serving bool
	err     error
	// lack is set in place of err if an optional permission is refused.
	lack *inventory.Problem
}

// feedState is what is the same in feeds of every type.
type feedState struct{ last atomic.Pointer[outcome] }

func (f *feedState) outcome() outcome { return *f.last.Load() }
func (f *feedState) settled() bool    { return f.outcome().known }

func startFeed[T any](ctx context.Context, s *Connection, src source[T]) *feed[T] {
	f := &feed[T]{source: src, session: s}
	f.last.Store(&outcome{err: cannotRead(src.name, problem(Silent, "the API server has yet to list them"))})
	s.feeds = append(s.feeds, &f.feedState)
	s.running.Go(func() {
		for sleep(ctx, f.attempt(ctx), nil) {
		}
	})
	return f
}

// attempt watches until something fails, and returns how long to wait then.
func (f *feed[T]) attempt(ctx context.Context) time.Duration {
	if before := f.outcome(); before.known && before.err != nil {
		// The server may have been restarted within the session.
		_ = f.session.awaitReady(ctx)
	}
	err := f.watch(ctx)
	before := f.outcome()
	switch {
	case err == nil:
		f.set(outcome{})
		return checkInterval
	case ctx.Err() != nil:
		f.fail(problem(Gone, "the connection to the cluster has ended"))
		return 0
	case apierrors.IsForbidden(err) && (before.err == nil || f.permission.Optional):
		// One that is starting refuses everybody. No cache is served while it is asked.
		if before.serving {
			f.fail(ErrConnecting)
		}
		switch {
		case isStarting(f.session.readiness(ctx)):
			err = problem(Starting, "the API server is not ready, and may not have loaded its permissions yet")
		case f.permission.Optional && before.serving:
			// It may have become ready only now, so what was read counts as gone after a second refusal.
			return retryInterval
		case f.permission.Optional:
			f.set(outcome{lack: f.lack(err)})
			return lackInterval
		}
	}
	f.fail(err)
	select {
	case f.session.troubled <- struct{}{}:
	default:
	}
	return retryInterval
}

func (f *feed[T]) lack(refusal error) *inventory.Problem {
	return &inventory.Problem{
		Kind:  OptionalForbidden,
		Found: fmt.Sprintf("nodevouch may not read %s, which it needs only to %s", f.name, f.permission.Purpose),
		Fix:   fixLack,
		Cause: refusal,
	}
}

func (f *feed[T]) set(now outcome) {
	now.known = true
	before := f.last.Swap(&now)
	// A lost watch is not announced: the link's probe tells an outage better.
	if !before.known || now.serving || before.err != nil && now.err == nil {
		f.session.changed()
	}
}

func (f *feed[T]) fail(err error) { f.set(outcome{err: cannotRead(f.name, err)}) }
