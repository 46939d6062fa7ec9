// Package faults has the end-to-end tests of faults that take too long for
// every run. Each shows that nothing is approved on stale evidence, and that
// work resumes by itself.
package faults

import (
	"flag"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/test/lab"
)

var (
	shared *lab.Lab
	serial atomic.Int32
)

func TestMain(m *testing.M) {
	lab.EnterWithClock()
	// These tests mostly wait, two of them for ten minutes. A -parallel flag still wins.
	lab.Must(lab.Process{}, flag.Set("test.parallel", "5"))
	shared = lab.Start(lab.Process{})
	m.Run()
}

// scene is one test's network, cluster and daemon.
type scene struct {
	*testing.T
	net     *lab.Network
	cluster *lab.Cluster
	daemon  *lab.Nodevouch
}

func newScene(t *testing.T) *scene {
	t.Helper()
	return &scene{T: t, net: shared.Network(t, fmt.Sprintf("f%d", serial.Add(1))), cluster: &shared.Cluster}
}

func parallelScene(t *testing.T) *scene {
	t.Helper()
	t.Parallel()
	return newScene(t)
}

// ownClusterScene has an API server that no other test uses.
func ownClusterScene(t *testing.T) *scene {
	t.Helper()
	s := parallelScene(t)
	s.cluster = shared.Management(t)
	return s
}

// host starts a domain whose own name is its node's.
func (s *scene) host(base string) *lab.Domain { return s.net.Run(s, s.net.Name+"-"+base) }

// join files the first CSR of a host's kubelet.
func (s *scene) join(host *lab.Domain) lab.Object { return s.cluster.File(s, lab.Client(host.Name)) }

// run takes a later --kubeconfig in place of the cluster's own.
func (s *scene) run(flags ...string) {
	s.daemon = shared.Run(s, nil,
		append([]string{"--network", s.net.Name, "--kubeconfig", s.cluster.Kubeconfig}, flags...)...)
}

func (s *scene) approved(csr lab.Object, evidence ...string) {
	s.Helper()
	s.daemon.Approves(s, csr, evidence...)
}

func (s *scene) pending(csr lab.Object, reason string, message ...string) {
	s.Helper()
	s.daemon.Leaves(s, csr, reason, message...)
}

// cast is three hosts whose CSRs all pass at first. A fault then hides from
// nodevouch that one has stopped and that another's node has come alive.
type cast struct {
	*scene
	doomed, joiner, worker   *lab.Domain
	stopped, overtaken, good lab.Object
}

func (s *scene) cast() *cast {
	return &cast{scene: s, doomed: s.host("doomed"), joiner: s.host("joiner"), worker: s.host("worker")}
}

// warmUp leaves nodevouch with every reason to believe in the three.
func (c *cast) warmUp() {
	c.Helper()
	for _, host := range []*lab.Domain{c.doomed, c.joiner, c.worker} {
		c.approved(c.join(host))
	}
}

func (c *cast) file() {
	c.stopped, c.overtaken, c.good = c.join(c.doomed), c.join(c.joiner), c.join(c.worker)
}

func (c *cast) change() {
	c.Helper()
	c.doomed.Stop(c)
	// Times are in whole seconds, and the heartbeat has to be the later.
	c.overtaken.Age(c, time.Minute)
	c.cluster.Node(c, c.joiner.Name, c.joiner.UUID)
	c.cluster.Heartbeat(c, c.joiner.Name)
}

func (c *cast) check() {
	c.Helper()
	c.approved(c.good)
	c.pending(c.stopped, "HostOff")
	c.pending(c.overtaken, "Superseded")
}
