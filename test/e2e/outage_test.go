package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/test/lab"
)

// The outages that take minutes are in test/faults.

func TestLinkLosesEveryPacket(t *testing.T) {
	t.Parallel()
	for link, line := range map[string]string{
		"libvirt": "waiting for the hosts", "API server": "waiting for the cluster",
	} {
		t.Run(link, func(t *testing.T) {
			s := parallelScene(t)
			doomed, doomedName := s.reserved("doomed", 2)
			joiner, joinerName := s.reserved("joiner", 3)
			_, name := s.reserved("worker", 4)
			relays := s.runThroughRelays()
			s.approves(lab.Client(doomedName))

			mend := relays[link].Drop(s, 1)
			stopped, overtaken, good := shared.File(s, lab.Client(doomedName)), shared.File(s, lab.Client(joinerName)),
				shared.File(s, lab.Client(name))
			s.logs(line)
			doomed.Stop(s)
			shared.Node(s, joinerName, joiner.UUID)
			shared.Heartbeat(s, joinerName)
			good.IsUndecided(s)

			mend()
			s.approved(good)
			s.pending(stopped, "HostOff")
			s.pending(overtaken, "Superseded")
		})
	}
}

func (s *scene) runThroughRelays() map[string]*lab.Relay {
	libvirt, api := shared.Relay(s, lab.LibvirtAddress), shared.Relay(s, shared.Address())
	s.run("--libvirt", libvirt.LibvirtURI(), "--kubeconfig", shared.KubeconfigFor(s, api.URL()))
	return map[string]*lab.Relay{"libvirt": libvirt, "API server": api}
}

// The read of libvirt comes before the read of the Nodes, and ages while that is waited for.
func TestHostStopsWhileTheAPIServerStalls(t *testing.T) {
	s := parallelScene(t)
	doomed, doomedName := s.reserved("doomed", 2)
	_, name := s.reserved("worker", 3)
	var armed atomic.Bool
	var held atomic.Int32
	release := make(chan struct{})
	s.run("--kubeconfig", shared.Proxy(s, lab.Hooks{Request: func(r *http.Request) {
		if r.URL.Path == "/api/v1/nodes" && !r.URL.Query().Has("watch") && armed.Load() {
			held.Add(1)
			select {
			case <-release:
			case <-r.Context().Done():
			}
		}
	}}))
	s.approves(lab.Client(name))

	armed.Store(true)
	stale := shared.File(s, lab.Client(doomedName))
	lab.Eventually(s, "the read of the Nodes", func() bool { return held.Load() > 0 })
	doomed.Stop(s)
	// Longer than a read may back an approval, and shorter than a call may take.
	time.Sleep(5 * time.Second)
	close(release)
	s.pending(stale, "HostOff")
	s.approves(lab.Client(name))
}

func TestOutageLogsItsStartAndItsEnd(t *testing.T) {
	s := parallelScene(t)
	_, name := s.reserved("worker", 2)
	link := s.runThroughRelays()["API server"]
	s.approves(lab.Client(name))

	mark := s.daemon.Mark()
	mend := link.Cut(s)
	csr := shared.File(s, lab.Client(name))
	lab.Eventually(s, "the outage's first line", func() bool { return len(s.daemon.OutageLines(mark)) > 0 })
	// It is tried again several times meanwhile.
	time.Sleep(3 * time.Second)
	mend()
	s.approved(csr)
	s.daemon.ToldOneOutage(s, mark, "the cluster", 0)
	if log := s.daemon.String(); strings.Contains(log, "error") {
		s.Errorf("an outage is no error:\n%s", log)
	}
}
