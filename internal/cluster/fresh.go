package cluster

import (
	"context"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
)

// An approval needs the Nodes and the Leases as they are. A few are simply listed.
// Of many, the cache will do if it is known to have been complete a moment ago, and
// the API server has the same number of them and the same ones of those that matter.
const (
	// few cost no more to list than to confirm.
	few = 32
	// MaxNamed is the most names that are read one by one.
	MaxNamed = 8

	// landmarkInterval is how often a cache of many must show that it keeps up.
	landmarkInterval = time.Second
	// briefWatch has the server send a bookmark after about a second, since it does
	// so 2 s before a watch ends. A revision may have moved on without any event.
	briefWatch = 3 * time.Second
	// maxCacheAge allows for one interval, and for the wait for that bookmark.
	maxCacheAge = 2500 * time.Millisecond
	// auditInterval is how often it is listed all the same, in case the API server's own cache has stalled.
	auditInterval = time.Minute
)

func (f *feed[T]) mustKeepUp() bool { return f.ask != nil && f.store.size() > few }

// landmark is a revision that the API server's cache had reached after it was asked.
// A watch that comes as far has missed nothing from before.
type landmark struct {
	revision uint64
	asked    time.Time
}

// landmark is out of reach if the server does not say.
func (f *feed[T]) landmark(ctx context.Context) *landmark {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	mark := &landmark{math.MaxUint64, time.Now()}
	// No object can have this name.
	opts := named("-")
	opts.ResourceVersion = "0"
	_, about, err := f.listPage(ctx, f.ask, opts)
	if err == nil && revision(about.GetResourceVersion()) > 0 {
		mark.revision = revision(about.GetResourceVersion())
	}
	return mark
}

// named needs only the permission to list.
func named(name string) metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()}
}

// fresh is what the API server has of a resource.
type fresh[T any] struct {
	values []T
	// cachedAt is zero if all were listed. Otherwise only the named ones were read,
	// and the others are as of then or later.
	cachedAt time.Time
	err      error
}

// read lists everything unless the cache can be confirmed.
func (f *feed[T]) read(ctx context.Context, names []string) fresh[T] {
	listed, current := f.store.times()
	isRecent := f.outcome().serving && !listed.IsZero() && time.Since(current) <= maxCacheAge
	if isRecent && f.mustKeepUp() && len(names) <= MaxNamed {
		values, agrees, err := f.confirm(ctx, names)
		if agrees || err != nil {
			return fresh[T]{values, current, err}
		}
		f.store.doubt()
	}
	entries, _, err := f.listLatest(ctx, f.ask)
	return fresh[T]{values: valuesOf(entries), err: err}
}

func valuesOf[T any](entries []entry[T]) []T {
	return lo.Map(entries, func(e entry[T], _ int) T { return *e.value })
}

// confirm returns the cache's values if the server agrees on their number and on the named ones.
func (f *feed[T]) confirm(ctx context.Context, names []string) (_ []T, agrees bool, _ error) {
	var asking errgroup.Group
	var count int
	asking.Go(func() error {
		first, about, err := f.listPage(ctx, f.ask, metav1.ListOptions{Limit: 1})
		if err == nil {
			count = len(first) + int(lo.FromPtr(about.GetRemainingItemCount()))
		}
		return err
	})
	found := make([][]entry[T], len(names))
	for i, name := range names {
		asking.Go(func() (err error) {
			found[i], _, err = f.listPage(ctx, f.ask, named(name))
			return err
		})
	}
	if err := asking.Wait(); err != nil {
		return nil, false, err
	}

	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	cached := f.store.entries
	for i, name := range names {
		var have []entry[T]
		if at := slices.IndexFunc(cached, func(e entry[T]) bool { return e.name == name }); at >= 0 {
			have = cached[at : at+1]
		}
		if !reflect.DeepEqual(have, found[i]) {
			return nil, false, nil
		}
	}
	if count != len(cached) {
		return nil, false, nil
	}
	return valuesOf(cached), true, nil
}
