package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// nodeServer keeps Nodes as an API server does, on synctest's clock.
type nodeServer struct {
	mu       sync.Mutex
	nodes    map[string]corev1.Node
	revision int
	history  []watch.Event
	// swallows loses every event and bookmark. stuckAt is where its own cache has stalled, if it has.
	swallows bool
	stuckAt  int
	// lists counts those that begin with the first of all Nodes.
	lists int
}

func (s *nodeServer) do(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// write deletes the Node if uuid is empty.
func (s *nodeServer) write(name, uuid string) {
	s.do(func() {
		s.revision++
		node := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: strconv.Itoa(s.revision)}}
		node.Status.NodeInfo.SystemUUID = uuid
		event := watch.Event{Type: watch.Modified, Object: &node}
		s.nodes[name] = node
		if uuid == "" {
			event.Type = watch.Deleted
			delete(s.nodes, name)
		}
		s.history = append(s.history, event)
	})
}

func (s *nodeServer) list(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := &corev1.NodeList{ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(s.revision)}}
	if opts.ResourceVersion == "0" && s.stuckAt > 0 {
		list.ResourceVersion = strconv.Itoa(s.stuckAt)
	}
	only, byName := strings.CutPrefix(opts.FieldSelector, "metadata.name=")
	for _, name := range slices.Sorted(maps.Keys(s.nodes)) {
		if name >= opts.Continue && (!byName || name == only) {
			list.Items = append(list.Items, s.nodes[name])
		}
	}
	if more := int64(len(list.Items)) - opts.Limit; opts.Limit > 0 && more > 0 {
		list.Items, list.Continue, list.RemainingItemCount = list.Items[:opts.Limit], list.Items[opts.Limit].Name, &more
	}
	if opts.Limit > 1 && opts.Continue == "" {
		s.lists++
	}
	return list, ctx.Err()
}

func (s *nodeServer) watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	out := make(chan watch.Event, 1000)
	sent, ends := revision(opts.ResourceVersion), time.Now().Add(time.Duration(*opts.TimeoutSeconds)*time.Second)
	go func() {
		defer close(out)
		for sleep(ctx, 100*time.Millisecond, nil) && time.Now().Before(ends) {
			s.do(func() {
				events := slices.Clone(s.history)
				if time.Until(ends) < 2*time.Second {
					mark := &corev1.Node{ObjectMeta: metav1.ObjectMeta{ResourceVersion: strconv.Itoa(s.revision)}}
					events = append(events, watch.Event{Type: watch.Bookmark, Object: mark})
				}
				for _, e := range events {
					if at := revision(e.Object.(*corev1.Node).ResourceVersion); at > sent && !s.swallows && s.stuckAt == 0 {
						out <- e
						sent = at
					}
				}
			})
		}
	}()
	return watch.NewProxyWatcher(out), nil
}

func withNodes(t *testing.T, count int, test func(*nodeServer, *feed[NodeState])) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		server, s := &nodeServer{nodes: map[string]corev1.Node{}}, &Connection{changed: func() {}}
		for i := range count {
			server.write(fmt.Sprint("node-", i), "old")
		}
		f := startFeed(t.Context(), s, source[NodeState]{
			api: &cache.ListWatch{ListWithContextFunc: server.list, WatchFuncWithContext: server.watch},
			ask: server.list, confirmed: true, convert: convertNode,
		})
		t.Cleanup(s.running.Wait)
		time.Sleep(5*time.Second + time.Millisecond)
		test(server, f)
	})
}

func hasNew(got fresh[NodeState]) bool {
	return slices.ContainsFunc(got.values, func(n NodeState) bool { return n.UUID == "new" })
}

func TestOnlyManyNodesAreReadByName(t *testing.T) {
	withNodes(t, few, func(server *nodeServer, f *feed[NodeState]) {
		if got := f.read(context.Background(), []string{"node-1"}); !got.cachedAt.IsZero() || len(got.values) != few {
			t.Errorf("of a few: %d, cached at %v", len(got.values), got.cachedAt)
		}
		for i := range 2 * largePerPage {
			server.write(fmt.Sprint("more-", i), "old")
		}
		for range 40 {
			// The revision moves on with no event, as it does when etcd reports its progress.
			server.do(func() { server.revision++ })
			time.Sleep(1300 * time.Millisecond)
			got := f.read(context.Background(), []string{"node-1", "absent"})
			if time.Since(got.cachedAt) > maxCacheAge || len(got.values) != few+2*largePerPage {
				t.Fatalf("of many: %d, cached at %v", len(got.values), got.cachedAt)
			}
		}
		got := f.read(context.Background(), make([]string, MaxNamed+1))
		if len(got.values) != few+2*largePerPage || server.lists != 3 {
			t.Errorf("with many names: %d, after %d lists", len(got.values), server.lists)
		}
	})
}

func TestAStalledWatchHidesNoNode(t *testing.T) {
	swallow := func(s *nodeServer) { s.swallows = true }
	stick := func(s *nodeServer) { s.stuckAt = s.revision }
	for name, c := range map[string]struct {
		stall           func(*nodeServer)
		written, erased string
		within          time.Duration
	}{
		"a new one":                           {swallow, "new", "", 0},
		"one that is named":                   {swallow, "node-1", "", 0},
		"one that is not":                     {swallow, "node-2", "", maxCacheAge},
		"a new one in place of another":       {swallow, "new", "node-2", maxCacheAge},
		"a new one, in the server's cache":    {stick, "new", "", 0},
		"a named one, in the server's cache":  {stick, "node-1", "", 0},
		"any other one in the server's cache": {stick, "node-2", "", auditInterval},
	} {
		withNodes(t, 2*few, func(server *nodeServer, f *feed[NodeState]) {
			server.do(func() { c.stall(server) })
			server.write(c.written, "new")
			server.write(c.erased, "")
			time.Sleep(c.within)
			// A cache that was caught out is not believed for other names either.
			for _, names := range [][]string{{"node-1"}, {"node-3"}} {
				if got := f.read(context.Background(), names); !hasNew(got) || got.err != nil {
					t.Errorf("%s is hidden from a read of %v: %v", name, names, got.err)
				}
			}
		})
	}
}

func TestAReadThatFailsGivesNoNodes(t *testing.T) {
	withNodes(t, 2*few, func(_ *nodeServer, f *feed[NodeState]) {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		if got := f.read(ctx, nil); !errors.Is(got.err, context.Canceled) || len(got.values) > 0 {
			t.Errorf("got %d Nodes and %v", len(got.values), got.err)
		}
	})
}
