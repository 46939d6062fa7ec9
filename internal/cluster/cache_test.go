package cluster

import (
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func nodeJSON(name, uuid string, version int) string {
	const format = `{"metadata": {"name": %q, "resourceVersion": "%d"}, "status": {"nodeInfo": {"systemUUID": %q}}}`
	return fmt.Sprintf(format, name, version, uuid)
}

func describeNodes(n Nodes) (text string) {
	for _, node := range n.Cluster.Nodes {
		text += node.Name + "=" + node.UUID + " "
	}
	return text
}

func TestAStalledWatchHidesNothingFromARead(t *testing.T) {
	t.Parallel()
	s := newFakeServer(t)
	a, b := nodeJSON("a", "old", 1), nodeJSON("b", "old", 2)
	s.do(func() { s.items["nodes"] = a + "," + b })
	c := mustConnect(t, s.kubeconfig(""))
	for _, step := range []struct {
		items, want string
		wholeLists  int
	}{
		{a + "," + b, "a=old b=old ", 0},
		{a, "a=old ", 0},
		{a + "," + nodeJSON("b", "new", 3), "a=old b=new ", 1},
		{a + "," + nodeJSON("c", "new", 2), "a=old c=new ", 1},
		{"", "", 0},
	} {
		s.do(func() { s.items["nodes"], s.requests["nodes"] = step.items, 0 })
		got := c.ReadNodes(t.Context())
		if describeNodes(got) != step.want || got.Evidence.NodesErr != nil || s.count("nodes") != step.wholeLists {
			t.Errorf("got %q and %v after %d lists, want %+v", describeNodes(got), got.Evidence.NodesErr, s.count("nodes"), step)
		}
	}
	s.do(func() {
		s.items["leases"] = `{"metadata": {"name": "a", "resourceVersion": "7"}}`
		s.items["configmaps"] = `{"data": {"a": "{\"version\": 1}"}}`
	})
	got := c.ReadNodes(t.Context())
	if got.Evidence.Revisions["a"] != 7 || len(got.manualEntries.configMaps) != 1 {
		t.Errorf("got the Leases %v and the entries %v", got.Evidence.Revisions, got.manualEntries)
	}
	s.do(func() { s.failing["metadata of nodes"], s.failing["leases"] = 500, 500 })
	if got := c.ReadNodes(t.Context()); got.Evidence.NodesErr == nil || got.Evidence.HeartbeatsErr == nil {
		t.Errorf("a read that fails gives %+v", got.Evidence)
	}
}

func TestACacheThatFailsIsNeitherEmptyNorCurrent(t *testing.T) {
	t.Parallel()
	for _, failure := range []struct {
		request string
		status  int
	}{{"nodes", 500}, {"nodes", 403}, {"watch nodes", 500}, {"watch nodes", 403}, {"watch nodes", 429}} {
		t.Run(fmt.Sprint(failure), func(t *testing.T) {
			t.Parallel()
			s := newFakeServer(t)
			s.do(func() { s.items["nodes"] = nodeJSON("a", "old", 1) })
			c := mustConnect(t, s.kubeconfig(""))
			s.do(func() { s.failing[failure.request], s.items["nodes"] = failure.status, nodeJSON("a", "new", 2) })
			close(s.watchOf("nodes"))
			eventually(t, "the failure", func() bool { return c.CachedNodes().Evidence.NodesErr != nil })
			s.do(func() { clear(s.failing) })
			eventually(t, "the new Node", func() bool { return describeNodes(c.CachedNodes()) == "a=new " })
		})
	}
}

func TestACacheWhoseWatchHasEndedIsServedOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rc := newCache(resource[NodeState]{name: "Nodes"}, func() {})
		rc.setState(cacheState{serving: true})
		rc.noteWatchEnded()
		_, soon := rc.list()
		time.Sleep(checkInterval + time.Second)
		rc.noteWatchEnded()
		if _, late := rc.list(); soon != nil || late == nil {
			t.Errorf("got %v and then %v", soon, late)
		}
	})
}

func TestAClusterThatGoesBackEndsTheConnection(t *testing.T) {
	t.Parallel()
	for name, notice := range map[string]func(*testing.T, *fakeServer, *Connection){
		"at a probe": func(*testing.T, *fakeServer, *Connection) {},
		"at a read": func(t *testing.T, _ *fakeServer, c *Connection) {
			if err := c.ReadNodes(t.Context()).Evidence.NodesErr; kindOf(err) != WentBack {
				t.Errorf("the read gives %v", err)
			}
		},
		"when a watch ends": func(t *testing.T, s *fakeServer, c *Connection) {
			close(s.watchOf(csrPlural))
			eventually(t, "the list", c.wentBack.Load)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newFakeServer(t)
			c := mustConnect(t, s.kubeconfig(""))
			s.do(func() { s.revision -= 500 })
			notice(t, s, c)
			if err := c.checkAlive(t.Context()); kindOf(err) != WentBack {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestABusyServerKeepsItsConnection(t *testing.T) {
	t.Parallel()
	s := newFakeServer(t)
	c := mustConnect(t, s.kubeconfig(""))
	s.do(func() { s.failing["probe"] = http.StatusTooManyRequests })
	asked := time.Now()
	err := errors.Join(c.checkAlive(t.Context()), c.checkAlive(t.Context()))
	if err != nil || s.count("probe") != 1 || c.probes.notBefore.Sub(asked) < 7*time.Second {
		t.Errorf("got %v after %d probes, and the next is at %s", err, s.count("probe"), c.probes.notBefore)
	}
	c.probes = probeState{busySince: asked.Add(-maxBusy)}
	err = c.checkAlive(t.Context())
	if pause, said := RetryAfter(err); kindOf(err) != Busy || !said || pause != 7*time.Second {
		t.Errorf("after a minute, got %v and a pause of %s", err, pause)
	}
	if _, said := RetryAfter(writeError(apierrors.NewTooManyRequests("", 0))); !said {
		t.Error("a 429 with no Retry-After asks for no pause")
	}
	if _, said := RetryAfter(ErrConflict); said {
		t.Error("a conflict asks for a pause")
	}
}

func TestServices(t *testing.T) {
	t.Parallel()
	service := func(label, balancer string) string {
		return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Service",
"metadata": {"namespace": "ns", "name": "web", "resourceVersion": "1001", "labels": {"a": %q}},
"spec": {"clusterIP": "10.0.0.1", "clusterIPs": ["10.0.0.1", "fd00::1"], "externalIPs": ["192.0.2.7"]},
"status": {"loadBalancer": {"ingress": [{"hostname": "lb"}, {"ip": %q}]}}}`, label, balancer)
	}
	s := newFakeServer(t)
	s.do(func() {
		s.items["services"] = service("one", "192.0.2.8") + `, {"metadata": {"name": "none"}, "spec": {"clusterIP": "None"}}`
	})
	var wakes atomic.Int32
	c, err := tryToConnect(t, s.kubeconfig(""), func() { wakes.Add(1) })
	if err != nil {
		t.Fatal(err)
	}
	describe := func() (text string) {
		for _, service := range c.CachedNodes().Cluster.Services {
			text += fmt.Sprintf("%s/%s %s;", service.Namespace, service.Name, service.Addrs)
		}
		return text
	}
	got := describe()
	if want := "/none [];ns/web [10.0.0.1 192.0.2.7 192.0.2.8 fd00::1];"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	// Each cache wakes the daemon once at the start, and so do the certificates.
	atStart := int32(len(c.cacheStates) + 1)
	eventually(t, "the start", func() bool { return wakes.Load() == atStart })
	for _, object := range []string{service("two", "192.0.2.8"), service("two", "192.0.2.9")} {
		s.watchOf("services") <- `{"type": "MODIFIED", "object": ` + object + `}`
	}
	eventually(t, "the new address", func() bool { return describe() != got })
	c.close()
	if wakes.Load() != atStart+1 {
		t.Errorf("two changes, one of them to an address, woke it %d times", wakes.Load()-atStart)
	}

	for status, isOptional := range map[int]bool{http.StatusForbidden: true, http.StatusInternalServerError: false} {
		s.do(func() { s.failing["services"] = status })
		c := mustConnect(t, s.kubeconfig(""))
		err, missing := c.CachedNodes().Cluster.ServicesErr, c.MissingPermissions()
		if (err == nil) != isOptional || (len(missing) == 1) != isOptional {
			t.Errorf("after %d, got %v and the missing permissions %v", status, err, missing)
		}
	}
}
