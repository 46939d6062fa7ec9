package lab

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strconv"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Balancer passes TCP connections on to one API server at a time.
type Balancer struct {
	// Kubeconfig leads through the balancer.
	Kubeconfig string

	mu     sync.Mutex
	target string
	// connections ends those to the present target.
	connections context.Context
	hangUp      context.CancelFunc
}

// Balancer starts a balancer for this cluster, which lasts until the test ends.
func (c *Cluster) Balancer(t T) *Balancer {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	b := &Balancer{Kubeconfig: c.KubeconfigFor(t, "https://"+listener.Addr().String()), hangUp: func() {}}
	b.SwitchTo(c)
	t.Cleanup(func() {
		_ = listener.Close()
		b.SwitchTo(c)
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			b.mu.Lock()
			go (&Relay{target: b.target}).serve(b.connections, client)
			b.mu.Unlock()
		}
	}()
	return b
}

// SwitchTo closes every connection, and sends new ones to that cluster. It never refuses one.
func (b *Balancer) SwitchTo(c *Cluster) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.hangUp()
	b.target = c.Address()
	b.connections, b.hangUp = context.WithCancel(context.Background())
}

// OlderCopy starts an API server on a copy of a cluster's objects, until the test ends. Its
// etcd is at least that many revisions behind, as after a snapshot is reverted.
func (l *Lab) OlderCopy(t T, of *Cluster, revisions int) *Cluster {
	t.Helper()
	url, peer := fmt.Sprint("http://127.0.0.1:", l.newPort()), fmt.Sprint("http://127.0.0.1:", l.newPort())
	healthy := answers(http.DefaultClient, url+"/health")
	serve(t, func(*Server) bool { return healthy() }, "etcd", "--data-dir", filepath.Join(dir, "etcd-"+NewUUID()),
		"--listen-client-urls", url, "--advertise-client-urls", url, "--listen-peer-urls", peer)
	// "0" is the character after "/".
	everything := etcdPair{Key: []byte(of.etcdPrefix + "/"), End: []byte(of.etcdPrefix + "0")}
	for _, pair := range callEtcd(t, "range", everything) {
		callEtcdAt(t, url, "put", pair)
	}
	older := &Cluster{pki: of.pki, etcdPrefix: of.etcdPrefix, ownEtcd: url}
	older.filed.Store(of.filed.Load())
	older.launchAPIServer(t, l.newPort())
	t.Cleanup(older.APIServer.stop)
	older.APIServer.await(t)
	older.connect(t)
	for range older.revision(t) + revisions - of.revision(t) {
		callEtcd(t, "put", etcdPair{Key: []byte("/filler"), Value: []byte("x")})
	}
	return older
}

func (c *Cluster) revision(t T) int {
	t.Helper()
	list, err := c.resource("Namespace", "").List(context.Background(), metav1.ListOptions{})
	check(t, err)
	revision, err := strconv.Atoi(list.GetResourceVersion())
	check(t, err)
	return revision
}
