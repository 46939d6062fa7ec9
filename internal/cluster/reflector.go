package cluster

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// listTimeout allows for a page of large objects from a slow server.
const listTimeout = time.Minute

var (
	errAbsent     = errors.New("the cluster lacks the resource")
	errWatchEnded = errors.New("the watch has ended")
)

// revision reads a resourceVersion as what it is in practice: a count of all
// writes to etcd, whatever the kind of object. It is zero for any other text.
func revision(resourceVersion string) uint64 {
	n, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return n
}

// builtIn is the find function of a resource that every cluster has.
func builtIn(
	client *rest.RESTClient, namespace, plural string, selector fields.Selector,
) func(context.Context) (*cache.ListWatch, error) {
	api := cache.NewListWatchFromClient(client, plural, namespace, selector)
	return func(context.Context) (*cache.ListWatch, error) { return api, nil }
}

// differs is the matters function of a resource whose every plain field matters.
func differs[T any](before, after *T) bool { return !reflect.DeepEqual(before, after) }

// startCache fills a new cache, and keeps it up to date until ctx ends.
func startCache[T any](ctx context.Context, c *Connection, r resource[T]) *resourceCache[T] {
	rc := newCache(r, c.changed)
	c.cacheStates = append(c.cacheStates, rc.currentState)
	c.running.Go(func() {
		for ctx.Err() == nil {
			began := time.Now()
			err := rc.listAndWatch(ctx, c)
			if errors.Is(err, errWatchEnded) {
				rc.noteWatchEnded()
				sleep(ctx, retryInterval-time.Since(began), nil)
			} else if ctx.Err() == nil {
				sleep(ctx, rc.handleError(ctx, c, err), nil)
			}
		}
		rc.fail(problem(Gone, "the connection to the cluster has ended"))
	})
	return rc
}

// listAndWatch runs a reflector through one list and one watch. It always returns why that ended.
func (rc *resourceCache[T]) listAndWatch(ctx context.Context, c *Connection) error {
	if state := rc.currentState(); state.known && state.err != nil {
		// The server may have been restarted within the connection.
		_ = c.awaitReady(ctx)
	}
	api, err := rc.find(ctx)
	if err != nil {
		return err
	}
	if api == nil {
		return errAbsent
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	once := &singleWatch[T]{api: api, cache: rc, connection: c, cancel: cancel}
	listWatch := &cache.ListWatch{ListWithContextFunc: once.list, WatchFuncWithContext: once.watch}
	reflector := cache.NewReflectorWithOptions(plainLists{listWatch}, nil, rc, cache.ReflectorOptions{
		Name: rc.name, Backoff: &wait.Backoff{Duration: retryInterval},
	})
	err = reflector.ListAndWatchWithContext(ctx)
	if once.overdue != nil {
		once.overdue.Stop()
	}
	if err == nil {
		return errWatchEnded
	}
	// The reflector adds words of its own to the error of a list.
	if once.listErr != nil {
		return once.listErr
	}
	return err
}

// handleError sets the cache's state, and returns how long to wait before the next attempt.
func (rc *resourceCache[T]) handleError(ctx context.Context, c *Connection, err error) time.Duration {
	if errors.Is(err, errAbsent) {
		rc.setState(cacheState{})
		return checkInterval
	}
	before := rc.currentState()
	isNewRefusal := before.err == nil || rc.permission.Optional
	if apierrors.IsForbidden(err) && isNewRefusal {
		// A server that is starting refuses everybody. No values are served while it is asked whether it is.
		if before.serving {
			rc.fail(ErrConnecting)
		}
		switch {
		case isStarting(c.readiness(ctx)):
			err = problem(Starting, "the API server is not ready, and may not have loaded its permissions yet")
		case rc.permission.Optional && before.serving:
			// It may have become ready only now, so what was read counts as gone after a second refusal.
			return retryInterval
		case rc.permission.Optional:
			rc.setState(cacheState{missing: rc.missingPermission(err)})
			return optionalRetryInterval
		}
	}
	rc.fail(err)
	c.requestProbe()
	return retryDelay(err)
}

func (rc *resourceCache[T]) missingPermission(refusal error) *inventory.Problem {
	return &inventory.Problem{
		Kind:  OptionalForbidden,
		Found: fmt.Sprintf("nodevouch may not read %s, which it needs only to %s", rc.name, rc.permission.Purpose),
		Fix:   fixMissingPermission,
		Cause: refusal,
	}
}

// plainLists has the reflector begin with a list, which every server has, and not with a streaming watch.
type plainLists struct{ *cache.ListWatch }

func (plainLists) IsWatchListSemanticsUnSupported() bool { return true }

// singleWatch makes a reflector's requests, and resumes no watch. The next server behind a
// balancer may have an older etcd, and a watch from a revision that it has yet to reach
// would miss every change until then, with no error. So each watch follows a list of its own.
type singleWatch[T any] struct {
	api        *cache.ListWatch
	cache      *resourceCache[T]
	connection *Connection
	// cancel ends the reflector.
	cancel context.CancelFunc

	listErr error
	// overdue is set once the watch has been asked for. It ends one that does not begin, or does not end, in time.
	overdue *time.Timer
	opened  bool
}

func (s *singleWatch[T]) list(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	// With a resourceVersion, the server may answer from a cache of any age.
	opts.ResourceVersion = ""
	page, err := s.api.ListWithContext(ctx, opts)
	if err == nil {
		err = s.checkRevision(page)
	}
	s.listErr = err
	return page, err
}

func (s *singleWatch[T]) checkRevision(page runtime.Object) error {
	list, err := meta.ListAccessor(page)
	if err != nil {
		return err
	}
	return s.connection.checkRevision(s.cache.lastRevision(), revision(list.GetResourceVersion()))
}

func (s *singleWatch[T]) watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	if s.opened {
		return nil, errWatchEnded
	}
	if s.overdue == nil {
		s.overdue = time.AfterFunc(listTimeout, s.cancel)
	}
	w, err := s.api.WatchWithContext(ctx, opts)
	if err != nil {
		// After some errors the reflector tries again by itself, and reports none.
		if !apierrors.IsForbidden(err) {
			s.cache.fail(err)
			s.connection.requestProbe()
		}
		return nil, err
	}
	s.overdue.Reset(time.Duration(*opts.TimeoutSeconds)*time.Second + callTimeout)
	// Only now is it served, since a list that no watch may follow would never change.
	s.opened = true
	s.cache.setState(cacheState{serving: true})
	return w, nil
}
