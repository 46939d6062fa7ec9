package cluster

import (
	"cmp"
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	// listTimeout allows for a backlog of many thousand CSRs on a slow server.
	listTimeout = time.Minute
	// longWatch is how long the server is asked to keep a watch open.
	longWatch = 5 * time.Minute
)

// errLost ends a watch that cannot be resumed, and errAudit one whose store is due for a list.
var errLost, errAudit = errors.New("the watch was lost"), errors.New("a list is due")

// watch keeps the store up to date until a request fails. It returns nil only if
// the cluster lacks the resource.
func (f *feed[T]) watch(ctx context.Context) (err error) {
	if f.find != nil {
		f.api, err = f.find(ctx)
	}
	for f.api != nil {
		err = f.listAndWatch(ctx)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, errLost):
			sleep(ctx, retryInterval, nil)
		case !errors.Is(err, errAudit):
			return err
		}
	}
	return err
}

func (f *feed[T]) listAndWatch(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	asked := time.Now()
	list := f.listLatest
	if f.confirmed && !f.outcome().serving {
		list = f.listFirst
	}
	entries, version, err := list(limited, f.api.ListWithContext)
	if err != nil {
		return err
	}
	f.store.replace(entries, asked)
	if f.outcome().serving && f.matters != nil {
		f.session.changed()
	}
	for err == nil {
		err = f.follow(ctx, &version)
	}
	return err
}

// entryOf has no value for an object of no interest.
func (f *feed[T]) entryOf(obj runtime.Object) entry[T] {
	about := obj.(metav1.Object)
	e := entry[T]{namespace: about.GetNamespace(), name: about.GetName()}
	if value, ok := f.convert(obj); ok {
		e.value = &value
	}
	return e
}

// follow runs one watch from a version, which it moves on. It returns nil if the
// next watch can resume from there.
func (f *feed[T]) follow(ctx context.Context, version *string) error {
	life := longWatch
	var goal *landmark
	if f.mustKeepUp() {
		if listed, _ := f.store.times(); time.Since(listed) > auditInterval {
			return errAudit
		}
		life, goal = briefWatch, f.landmark(ctx)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	opened := time.Now()
	late := time.AfterFunc(listTimeout, func() { cancel(context.DeadlineExceeded) })
	w, err := f.api.WatchWithContext(ctx, metav1.ListOptions{
		ResourceVersion: *version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(life.Seconds())),
	})
	late.Stop()
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer w.Stop()
	// A list that may not be followed by a watch is a cache that never changes.
	if !f.outcome().serving {
		f.set(outcome{serving: true})
	}

	overdue := time.After(life + callTimeout)
	var renew <-chan time.Time
	for from := *version; goal != nil || !f.mustKeepUp(); {
		if goal != nil && renew == nil && revision(*version) >= goal.revision {
			f.store.caughtUp(goal.asked)
			renew = time.After(time.Until(goal.asked.Add(landmarkInterval)))
		}
		select {
		case <-renew:
			return nil
		case <-overdue:
			return errLost
		case event, open := <-w.ResultChan():
			switch {
			case event.Type == watch.Error, !open && *version == from && time.Since(opened) < retryInterval:
				return errLost
			case !open:
				return nil
			}
			*version = f.apply(event)
		}
	}
	return nil
}

// apply returns the version that the store then has.
func (f *feed[T]) apply(event watch.Event) string {
	version := event.Object.(metav1.Object).GetResourceVersion()
	if event.Type == watch.Bookmark {
		return version
	}
	e := f.entryOf(event.Object)
	if event.Type == watch.Deleted {
		e.value = nil
	}
	before := f.store.put(e)
	if f.matters != nil && f.matters(before, e.value) {
		f.session.changed()
	}
	return version
}
