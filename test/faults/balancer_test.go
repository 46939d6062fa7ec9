package faults

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/test/lab"
)

func TestClusterGoesBackInTime(t *testing.T) {
	s := ownClusterScene(t)
	before, after, live := s.host("before"), s.host("after"), s.host("live")
	balancer, older := s.cluster.Balancer(s), shared.OlderCopy(s, s.cluster, 500)
	s.run("--kubeconfig", balancer.Kubeconfig)
	s.approved(s.cluster.File(s, lab.Client(before.Name).Named("before")))
	s.cluster.Node(s, after.Name, after.UUID)
	s.cluster.Heartbeat(s, after.Name)

	balancer.SwitchTo(older)
	s.cluster = older
	s.approved(s.join(after), "it has no node yet")
	s.daemon.Logs(s, "older than what it gave before")
	s.cluster.Node(s, live.Name, live.UUID)
	s.cluster.Heartbeat(s, live.Name)
	s.pending(s.join(live), "NodeAlive")
}

func TestTwoAPIServersWhoseClocksDiffer(t *testing.T) {
	s := parallelScene(t)
	silent := s.host("silent")
	rejoin := s.cluster.SilentNode(s, silent.Name, silent)
	began := time.Now()
	// The balancer turns to the other server every 3 s.
	s.run("--kubeconfig", s.cluster.Proxy(s, lab.Hooks{Response: func(r *http.Response) {
		ahead := time.Since(began) / (3 * time.Second) % 2 * 8 * time.Second
		r.Header.Set("Date", time.Now().Add(ahead).UTC().Format(http.TimeFormat))
	}}))
	s.pending(rejoin, "NodeAlive", "outage")
	// The first response from each clock may start the watch of 40 s anew.
	time.Sleep(35 * time.Second)
	s.approved(rejoin, "its node has gone silent")
}

func TestOne429OnTheProbe(t *testing.T) {
	s := parallelScene(t)
	const pause = 12 * time.Second
	var refusedAt, nextAt atomic.Pointer[time.Time]
	var signIns atomic.Int32
	s.run("--kubeconfig", s.cluster.Proxy(s, lab.Hooks{Response: func(r *http.Response) {
		switch {
		case r.Request.URL.Path == "/version":
			signIns.Add(1)
		case r.Request.URL.Query().Get("limit") != "1":
		case refusedAt.CompareAndSwap(nil, new(time.Now())):
			_ = r.Body.Close()
			r.StatusCode, r.Header = http.StatusTooManyRequests, http.Header{"Retry-After": {"12"}}
			r.Body = io.NopCloser(strings.NewReader("Too many requests"))
		default:
			nextAt.CompareAndSwap(nil, new(time.Now()))
		}
	}}))
	lab.Eventually(s, "a probe", func() bool { return refusedAt.Load() != nil })
	s.approved(s.join(s.host("worker")))
	lab.Eventually(s, "the next probe", func() bool { return nextAt.Load() != nil })
	if waited := nextAt.Load().Sub(*refusedAt.Load()); waited < pause || signIns.Load() != 1 {
		s.Errorf("it probed again after %s, and signed in %d times:\n%s", waited, signIns.Load(), s.daemon)
	}
}
