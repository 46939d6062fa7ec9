package e2e

import (
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/test/lab"
)

// silentNode starts a domain whose node has been silent for an hour, and files its CSR.
func (s *scene) silentNode() (domain *lab.Domain, name string, csr lab.Object) {
	domain, name = s.reserved("worker", 2)
	return domain, name, shared.SilentNode(s, name, domain, s.net.IP(2))
}

// The API server goes on answering while its etcd hangs, but takes no heartbeat.
// An API server that is gone is in test/faults.
func TestLiveNodeDoesNotLookSilentAfterAnOutage(t *testing.T) {
	s := newScene(t)
	_, name, csr := s.silentNode()
	s.run()
	s.pending(csr, "NodeAlive", "outage")
	shared.Etcd.Freeze(s)
	// The outage outlasts the watch that began with the daemon.
	outlasted := time.After(21 * time.Second)
	_, other := s.reserved("new", 3)
	<-outlasted
	shared.Etcd.Start(s)
	defer shared.RestartSigner(s)
	// A new node's approval shows that the old CSR has been judged again.
	shared.File(s, lab.Client(other))
	s.logs("name " + other + " from its reservation; it has no node yet")
	shared.Heartbeat(s, name)
	s.pending(csr, "Superseded")
}

func TestLiveNodeDoesNotLookSilentAfterAPause(t *testing.T) {
	s := parallelScene(t)
	domain, name, csr := s.silentNode()
	lab.Virsh(s, "suspend", domain.Name)
	s.run()
	s.pending(csr, "HostOff")
	time.Sleep(21 * time.Second)
	lab.Virsh(s, "resume", domain.Name)
	s.pending(csr, "NodeAlive", "pause")
	shared.Heartbeat(s, name)
	s.pending(csr, "Superseded")
}

func TestOnceWatchesASilentNode(t *testing.T) {
	s := parallelScene(t)
	_, _, csr := s.silentNode()
	_, log := s.command(0, "run", "--once", "--network", s.net.Name)
	lab.Contains(s, log, "so it is watched")
	lab.Contains(s, csr.Approval(s).Message, "its node has gone silent")
}
