package faults

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/test/lab"
)

// reminderAfter is when nodevouch first says that it is still waiting.
const reminderAfter = 10 * time.Minute

func TestAPIServerAbsentForMinutes(t *testing.T) {
	s := ownClusterScene(t)
	doomed, silent, worker := s.host("doomed"), s.host("silent"), s.host("worker")
	s.run()
	s.approved(s.join(doomed))
	rejoin := s.cluster.SilentNode(s, silent.Name, silent)
	s.pending(rejoin, "NodeAlive")

	mark := s.daemon.Mark()
	s.daemon.Freeze()
	stopped, good := s.join(doomed), s.join(worker)
	s.cluster.APIServer.Kill(s)
	doomed.Stop(s)
	s.daemon.Thaw()
	s.daemon.Logs(s, "waiting for the cluster")
	time.Sleep(reminderAfter)
	s.daemon.Logs(s, "still waiting for the cluster")

	s.cluster.APIServer.Start(s)
	s.approved(good)
	s.pending(stopped, "HostOff")
	// The node was alive all along, and had nobody to tell.
	s.cluster.Heartbeat(s, silent.Name)
	s.pending(rejoin, "Superseded")
	s.daemon.ToldOneOutage(s, mark, "the cluster", 1)
}

func TestLibvirtAbsentForMinutesFromTheStart(t *testing.T) {
	s := parallelScene(t)
	remote := shared.Hypervisor(s)
	worker := s.net.Define(s, lab.Domain{Name: s.net.Name + "-worker", OnBridge: true, On: remote}).Start(s)
	off := s.net.Define(s, lab.Domain{Name: s.net.Name + "-off", OnBridge: true, On: remote})
	good, stopped := s.join(worker), s.join(off)
	remote.Kill(s)

	s.daemon = shared.Run(s, nil, "--network", s.net.Bridge, "--libvirt", remote.TLS)
	s.pending(good, "StaleEvidence", "does not answer")
	time.Sleep(reminderAfter)
	s.daemon.Logs(s, "still waiting for the hosts")
	good.IsUndecided(s)

	remote.Start(s)
	s.approved(good)
	s.pending(stopped, "HostOff")
	s.daemon.ToldOneOutage(s, 0, "the hosts", 1)
}

// The node's silence adds up to minutes, but the API server is never there for
// long enough to have heard it.
func TestAPIServerFlaps(t *testing.T) {
	s := ownClusterScene(t)
	silent, worker := s.host("silent"), s.host("worker")
	link := shared.Relay(s, s.cluster.Address())
	rejoin := s.cluster.SilentNode(s, silent.Name, silent)
	s.run("--kubeconfig", s.cluster.KubeconfigFor(s, link.URL()))
	s.pending(rejoin, "NodeAlive", "outage")

	const restarts, cuts = 3, 25
	for range restarts {
		s.cluster.APIServer.Kill(s)
		s.cluster.APIServer.Start(s)
		s.approved(s.join(worker))
	}
	// A link comes and goes faster than a server can, and cuts calls in two.
	dice := rand.New(rand.NewPCG(1, 1))
	var filed []lab.Object
	for range cuts {
		filed = append(filed, s.join(worker))
		time.Sleep(time.Duration(dice.Int64N(int64(2 * time.Second))))
		mend := link.Cut(s)
		time.Sleep(time.Duration(dice.Int64N(int64(2 * time.Second))))
		mend()
	}
	for _, csr := range filed {
		// An approval whose answer was cut off is not in the log.
		lab.Eventually(s, "the approval of "+csr.Name, func() bool { return csr.Approval(s).Reason == lab.ApprovedReason })
	}
	rejoin.IsUndecided(s)

	s.approved(rejoin, "its node has gone silent")
	lines := s.daemon.OutageLines(0)
	ends := slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
		return !strings.HasPrefix(line, "the cluster is back")
	})
	if len(ends) == 0 || len(ends) > restarts+cuts || lines[len(lines)-1] != ends[len(ends)-1] ||
		len(lines) > 4*(restarts+cuts) {
		s.Errorf("want a few lines for each outage at most, and an end to the last, but got:\n%s", strings.Join(lines, "\n"))
	}
}
