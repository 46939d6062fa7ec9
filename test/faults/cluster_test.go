package faults

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/test/lab"
)

func TestAPIServerAnswers429(t *testing.T) {
	s := parallelScene(t)
	c, account := s.cast(), shared.Account(s)
	s.run("--kubeconfig", lab.WriteKubeconfig(s, t.TempDir()+"/kubeconfig", lab.APIURL, account.Token))
	c.warmUp()

	mend := account.Throttle(s)
	c.file()
	s.daemon.Await(s, "that it is throttled", func(l lab.Line) bool {
		return strings.Contains(strings.ToLower(l.Msg), "too many requests")
	})
	c.change()
	time.Sleep(20 * time.Second)
	c.good.IsUndecided(s)
	mend()
	c.check()
}

// tap shows each piece of a response's body to see, which says whether to pass it on.
type tap struct {
	io.ReadCloser
	see func([]byte) bool
}

// Read ends without an error, since only then does a client try to resume its watch.
func (t tap) Read(p []byte) (int, error) {
	n, err := t.ReadCloser.Read(p)
	if !t.see(p[:n]) {
		n = 0
	}
	if err != nil {
		err = io.EOF
	}
	return n, err
}

func TestWatchMissesChangesThatTheServerForgets(t *testing.T) {
	s := ownClusterScene(t)
	c := s.cast()
	var listed, resumed atomic.Int32
	s.run("--kubeconfig", s.cluster.Proxy(s, lab.Hooks{Response: func(r *http.Response) {
		r.Body = tap{r.Body, func([]byte) bool { return true }}
		switch {
		case !strings.HasSuffix(r.Request.URL.Path, "/certificatesigningrequests") || r.StatusCode != http.StatusOK:
		case !r.Request.URL.Query().Has("watch"):
			listed.Store(1)
		case listed.Swap(0) == 0:
			resumed.Add(1)
		}
	}}))
	c.warmUp()
	deleted := s.cluster.File(s, lab.Client(s.net.Name+"-late"))
	s.pending(deleted, "UnknownHost")

	// The first restart ends the watches, so that they miss the changes. The
	// second empties the server's own memory of them.
	s.daemon.Freeze()
	s.cluster.APIServer.Kill(s)
	s.cluster.APIServer.Start(s)
	c.file()
	c.change()
	deleted.Delete()
	late := s.host("late")
	s.cluster.Compact(s)
	s.cluster.APIServer.Kill(s)
	s.cluster.APIServer.Start(s)
	s.daemon.Thaw()

	c.check()
	s.approved(s.join(late))
	if resumed.Load() > 0 {
		s.Errorf("%d watches began with no list before them:\n%s", resumed.Load(), s.daemon)
	}
}

// A watch that stalls gives no error, and its cache shows a node that is silent.
func TestWatchStalls(t *testing.T) {
	s := parallelScene(t)
	silent, worker := s.host("silent"), s.host("worker")
	rejoin := s.cluster.SilentNode(s, silent.Name, silent)
	var swallowed atomic.Bool
	s.run("--kubeconfig", s.cluster.Proxy(s, lab.Hooks{Response: func(r *http.Response) {
		if strings.HasSuffix(r.Request.URL.Path, "/leases") && r.Request.URL.Query().Has("watch") {
			r.Body = tap{r.Body, func(data []byte) bool {
				swallowed.CompareAndSwap(false, bytes.Contains(data, []byte(silent.Name)))
				return false
			}}
		}
	}}))
	s.pending(rejoin, "NodeAlive", "outage")
	s.cluster.Heartbeat(s, silent.Name)
	lab.Eventually(s, "the heartbeat to be lost", swallowed.Load)
	s.pending(rejoin, "Superseded")
	s.approved(s.join(worker))
}

// Only the Nodes' metadata is listed for an approval, unless the cache lacks one of those versions.
func TestWatchStallsInALargeCluster(t *testing.T) {
	s := ownClusterScene(t)
	const many = 40
	var nodes []lab.Object
	for i := range many {
		nodes = append(nodes, s.cluster.Node(s, fmt.Sprint("node-", i), lab.NewUUID()))
		s.cluster.Heartbeat(s, nodes[i].Name)
	}
	first, cloned, worker := s.host("first"), s.host("cloned"), s.host("worker")
	var stalled atomic.Bool
	var lists, ofMetadata atomic.Int32
	s.run("--kubeconfig", s.cluster.Proxy(s, lab.Hooks{Response: func(r *http.Response) {
		switch query := r.Request.URL.Query(); {
		case r.Request.URL.Path != "/api/v1/nodes":
		case query.Has("watch"):
			r.Body = tap{r.Body, func([]byte) bool { return !stalled.Load() }}
		case strings.Contains(r.Request.Header.Get("Accept"), "PartialObjectMetadata"):
			ofMetadata.Add(1)
		default:
			lists.Add(1)
		}
	}}))
	lab.Eventually(s, "an approval that lists no Nodes", func() bool {
		listed, checked := lists.Load(), ofMetadata.Load()
		s.approved(s.join(first))
		return lists.Load() == listed && ofMetadata.Load() > checked
	})

	// Neither the number of Nodes nor one of the name that is asked for shows this.
	stalled.Store(true)
	nodes[0].PatchStatus(s, "kubelet", fmt.Sprintf("{nodeInfo: {systemUUID: %q}}", cloned.UUID))
	s.cluster.Heartbeat(s, nodes[0].Name)
	csr := s.join(cloned)
	s.pending(csr, "NodeAlive", nodes[0].Name)
	s.approved(s.join(worker))
	csr.IsUndecided(s)
}

// A lab is torn down and installed again: the same address and node names, but
// another CA, other machines and another network.
func TestClusterReinstalled(t *testing.T) {
	s := ownClusterScene(t)
	const master, worker, leftOver = "master-0", "worker-0", "worker-1"
	install := func(net *lab.Network, names ...string) (workers []*lab.Domain) {
		first := net.Run(s, net.Name+"_master").Reserve(s, master, net.IP(2))
		s.cluster.Node(s, master, first.UUID, net.IP(2)).
			Patch(s, `metadata: {labels: {node-role.kubernetes.io/control-plane: "true"}}`)
		for i, name := range names {
			workers = append(workers, net.Run(s, net.Name+"_"+name).Reserve(s, name, net.IP(3+i)))
		}
		return workers
	}
	old := install(s.net, worker, leftOver)
	path := s.cluster.KubeconfigFor(s, "https://"+s.cluster.Address())
	s.daemon = shared.Run(s, nil, "--kubeconfig", path)
	s.approved(s.cluster.File(s, lab.Client(leftOver).Named("before")), old[1].Name)
	s.cluster.Node(s, worker, old[0].UUID, s.net.IP(3))
	s.cluster.Heartbeat(s, worker)
	s.pending(s.cluster.File(s, lab.Client(worker)), "NodeAlive")

	s.cluster = s.cluster.Reinstall(s)
	net := shared.Network(s, s.net.Name+"b")
	next := install(net, worker)
	good := s.cluster.File(s, lab.Client(worker))
	oldHost := s.cluster.File(s, lab.Client(leftOver))
	oldAddress := s.cluster.File(s, lab.Serving(worker, worker, s.net.IP(3)))
	s.daemon.Logs(s, "may be an earlier cluster's")
	lab.Must(s, os.RemoveAll(filepath.Dir(path)))
	s.daemon.Logs(s, "does not exist")
	good.IsUndecided(s)

	s.cluster.WriteKubeconfig(s, path, "https://"+s.cluster.Address(), s.cluster.Token(s, "kube-system", "nodevouch"))
	s.approved(good, next[0].Name, "it has no node yet")
	s.pending(oldHost, "UnknownHost", net.Name)
	s.pending(oldAddress, "ForeignAddress")
}
