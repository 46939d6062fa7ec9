package daemon

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/test/fixture"
)

func (w *world) ReadRecent(ctx context.Context) ([]inventory.Records, time.Time) { return w.Read(ctx) }
func (w *world) ServerURL() string                                               { return "https://192.0.2.5:6443" }
func (w *world) ServerAddr() netip.Addr                                          { return netip.Addr{} }
func (w *world) ContextName() string                                             { return "admin" }

// lateCluster is another cluster, whose first answer comes a second after it is waited for.
type lateCluster struct {
	mu                      sync.Mutex
	late, nodes, lastAnswer []inventory.OtherNode
}

func (c *lateCluster) Nodes() []inventory.OtherNode {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.nodes
}

func (c *lateCluster) Announce(nodes []inventory.OtherNode, isKnown bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if isKnown {
		c.lastAnswer = nodes
	}
}

func (c *lateCluster) AwaitFirstAnswers(context.Context) {
	time.Sleep(time.Second)
	c.setNodes(c.late)
}

func (c *lateCluster) setNodes(nodes []inventory.OtherNode) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nodes = nodes
}

func TestTheFirstPassWaitsForTheOtherClusters(t *testing.T) {
	inWorld(t, func(w *world) {
		vm := w.VM("worker-0", fixture.Home).Reserve("worker-0", "192.0.2.10")
		other := &lateCluster{late: []inventory.OtherNode{{Cluster: "b", Node: "worker-0", UUID: vm.UUID}}}
		w.daemon.others = other
		w.pending = append(w.pending, newCSR("worker-0", "worker-0", time.Now()))
		w.start()
		w.waits("worker-0", 15*time.Second, approver.UnknownHost)
		other.setNodes(nil)
		w.passesWithin("worker-0", 2*time.Second)
	})
}

func TestAnOutageKeepsTheLastAnswer(t *testing.T) {
	inWorld(t, func(w *world) {
		vm := w.VM("worker-0", fixture.Home).Reserve("worker-0", "192.0.2.10")
		w.Node("worker-0", vm.UUID, "192.0.2.10")
		w.beats["worker-0"] = time.Now()
		other := &lateCluster{}
		w.daemon.others = other
		w.start()
		time.Sleep(2 * time.Second)
		w.change(func() { w.awayErr = errors.New("connection refused") })
		time.Sleep(time.Hour)
		other.mu.Lock()
		defer other.mu.Unlock()
		if len(other.lastAnswer) != 1 || other.lastAnswer[0].UUID != vm.UUID {
			t.Errorf("the last answer is %+v", other.lastAnswer)
		}
	})
}

// secondKubeconfig leads to the same cluster, so its daemon announces what this one does.
type secondKubeconfig struct{ lateCluster }

func (*secondKubeconfig) AwaitFirstAnswers(context.Context)              {}
func (s *secondKubeconfig) Announce(nodes []inventory.OtherNode, _ bool) { s.setNodes(nodes) }

func TestACSRCountsOnceIfTwoKubeconfigsLeadToItsCluster(t *testing.T) {
	inWorld(t, func(w *world) {
		w.waitingKubelet()
		w.daemon.others = &secondKubeconfig{}
		w.asks("own")
		w.start()
		w.passesWithin("own", time.Second)
	})
}

func TestACSROfAnotherClusterCounts(t *testing.T) {
	inWorld(t, func(w *world) {
		vm := w.waitingKubelet()
		asking := inventory.JoinState{Stage: inventory.NodeIsAsking, CSR: "theirs"}
		w.daemon.others = &lateCluster{late: []inventory.OtherNode{
			{Cluster: "b", Node: "worker-1", JoinState: asking, UUID: vm.UUID},
		}}
		w.asks("first")
		time.AfterFunc(10*time.Second, func() { w.quietly(func() { w.asks("again") }) })
		w.start()
		w.waits("again", 2*time.Minute, approver.Contested)
	})
}

func TestObservingGoesOnFromWhatOnceHasLearned(t *testing.T) {
	inWorld(t, func(w *world) {
		w.waitingKubelet()
		other := &lateCluster{}
		w.daemon.others = other
		w.daemon.cfg.DryRun = true
		w.asks("own")
		if _, err := w.daemon.Once(w.t.Context()); err != nil {
			t.Fatal(err)
		}
		w.daemon.cfg.DryRun = false
		stagesAfter := func(wait time.Duration) []inventory.NodeStage {
			time.Sleep(wait)
			other.mu.Lock()
			defer other.mu.Unlock()
			return lo.Map(other.lastAnswer, func(n inventory.OtherNode, _ int) inventory.NodeStage { return n.Stage })
		}

		// Only the daemon's memory has a CSR that was deleted between the two.
		w.pending = nil
		var running sync.WaitGroup
		running.Go(func() { w.daemon.Observe(w.t.Context()) })
		w.t.Cleanup(running.Wait)
		if got := stagesAfter(time.Second); !slices.Equal(got, []inventory.NodeStage{inventory.NodeMayAskAgain}) {
			t.Errorf("just after the CSR was deleted, it announces %v", got)
		}
		if got := stagesAfter(2 * approver.AskAgainTime); len(got) > 0 {
			t.Errorf("long after the CSR was deleted, it announces %v", got)
		}

		w.change(func() { w.asks("again") })
		if got := stagesAfter(time.Second); !slices.Equal(got, []inventory.NodeStage{inventory.NodeIsAsking}) {
			t.Errorf("with a new CSR, it announces %v", got)
		}
		w.staysPending("again", 2*time.Minute)
	})
}
