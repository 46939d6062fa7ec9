package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/rbac"
)

// listTimeout allows for a backlog of many thousand CSRs on a slow server.
const listTimeout = time.Minute

// source describes one resource to watch, and the plain value to keep of it.
type source[T any] struct {
	// name is the plural, for messages.
	name    string
	example runtime.Object
	api     *cache.ListWatch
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

// entry is what the informer stores in place of the API object.
type entry[T any] struct {
	metav1.ObjectMeta
	value *T
}

// feed keeps an informer running. Where client-go would back off and go on
// serving an old cache, a feed reports the error and starts afresh.
type feed[T any] struct {
	source[T]
	feedState
	session *Session
}

// outcome is what a feed's last attempt came to.
type outcome struct {
	// known is false until the first attempt has come to something.
	known bool
	// store is nil while the resource is absent or unreadable.
	store cache.Store
	err   error
	// lack is set in place of err if an optional permission is refused.
	lack *inventory.Problem
}

// feedState is what is the same in feeds of every type.
type feedState struct{ last atomic.Pointer[outcome] }

func (f *feedState) outcome() outcome { return *f.last.Load() }
func (f *feedState) settled() bool    { return f.outcome().known }

func startFeed[T any](ctx context.Context, s *Session, src source[T]) *feed[T] {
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
		if before.store != nil {
			f.fail(ErrConnecting)
		}
		switch {
		case isStarting(f.session.readiness(ctx)):
			err = problem(Starting, "the API server is not ready, and may not have loaded its permissions yet")
		case f.permission.Optional && before.store != nil:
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
		Kind:     Lacking,
		Sentence: fmt.Sprintf("nodevouch may not read %s, which it needs only to %s", f.name, f.permission.Purpose),
		Fix:      "apply what `nodevouch rbac` prints for these settings; `nodevouch doctor` gives the command",
		Cause:    refusal,
	}
}

// watch returns nil only if the cluster lacks the resource.
func (f *feed[T]) watch(ctx context.Context) (err error) {
	if f.find != nil {
		f.api, err = f.find(ctx)
	}
	if f.api == nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	watching := make(chan struct{})
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: failFast(f.api, fail, sync.OnceFunc(func() { close(watching) })),
		ObjectType:    f.example,
		Transform:     f.transform,
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(added any) { f.notify(nil, added) },
			UpdateFunc: f.notify,
			DeleteFunc: func(deleted any) { f.notify(deleted, nil) },
		},
	})
	var running sync.WaitGroup
	running.Go(func() { informer.RunWithContext(ctx) })
	// A list that may not be followed by a watch is a cache that never changes.
	for _, step := range []<-chan struct{}{informer.HasSyncedChecker().Done(), watching} {
		select {
		case <-step:
		case <-ctx.Done():
		}
	}
	if ctx.Err() == nil {
		f.set(outcome{store: store})
	}
	running.Wait()
	return context.Cause(ctx)
}

func (f *feed[T]) transform(item any) (any, error) {
	obj, isObject := item.(runtime.Object)
	meta, hasMeta := item.(metav1.Object)
	if !isObject || !hasMeta {
		return item, nil
	}
	e := &entry[T]{ObjectMeta: metav1.ObjectMeta{
		Namespace: meta.GetNamespace(), Name: meta.GetName(), ResourceVersion: meta.GetResourceVersion(),
	}}
	if value, ok := f.convert(obj); ok {
		e.value = &value
	}
	return e, nil
}

func (f *feed[T]) notify(before, after any) {
	valueOf := func(item any) *T {
		if gone, ok := item.(cache.DeletedFinalStateUnknown); ok {
			item = gone.Obj
		}
		if e, ok := item.(*entry[T]); ok {
			return e.value
		}
		return nil
	}
	if f.matters != nil && f.matters(valueOf(before), valueOf(after)) {
		f.session.changed()
	}
}

func (f *feed[T]) set(now outcome) {
	now.known = true
	before := f.last.Swap(&now)
	// A lost watch is not announced: the link's probe tells an outage better.
	if !before.known || now.store != nil || before.err != nil && now.err == nil {
		f.session.changed()
	}
}

func (f *feed[T]) fail(err error) { f.set(outcome{err: cannotRead(f.name, err)}) }

// list returns the values, sorted by namespace and name. A nil feed is one that
// is turned off.
func (f *feed[T]) list() ([]T, error) { return pick(f, func(value T) (T, bool) { return value, true }) }

// pick is list for a part of each value that has it.
func pick[T, P any](f *feed[T], part func(T) (P, bool)) (parts []P, err error) {
	if f == nil {
		return nil, nil
	}
	now := f.outcome()
	if now.store == nil {
		return nil, now.err
	}
	var entries []*entry[T]
	for _, item := range now.store.List() {
		e := item.(*entry[T])
		if e.value == nil {
			continue
		}
		if _, has := part(*e.value); has {
			entries = append(entries, e)
		}
	}
	slices.SortFunc(entries, func(a, b *entry[T]) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	for _, e := range entries {
		p, _ := part(*e.value)
		parts = append(parts, p)
	}
	return parts, nil
}

// failFast makes api end its informer at the first error.
func failFast(api *cache.ListWatch, fail context.CancelCauseFunc, watching func()) cache.ListerWatcher {
	return unstreamed{&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
			ctx, cancel := context.WithTimeout(ctx, listTimeout)
			defer cancel()
			if opts.ResourceVersion == "0" {
				// "0" would allow a list from any time in the past.
				opts.ResourceVersion = ""
			}
			list, err := api.ListWithContext(ctx, opts)
			if err != nil {
				fail(err)
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
			late := time.AfterFunc(listTimeout, func() { fail(context.DeadlineExceeded) })
			defer late.Stop()
			w, err := api.WatchWithContext(ctx, opts)
			if err != nil {
				fail(err)
				return nil, err
			}
			watching()
			return w, nil
		},
	}}
}

// unstreamed keeps the informer from trying a streamed list, whose refusal by an
// older server would count as an error here.
type unstreamed struct{ *cache.ListWatch }

func (unstreamed) IsWatchListSemanticsUnSupported() bool { return true }
