package labs

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// After the start, a cluster waits to hear of the others' Nodes. Without that, the first to connect would
// take their guests for its own.
const (
	// firstAnswerWait is short, since one that hangs holds up the others for that long.
	firstAnswerWait = 3 * time.Second
	// allAnswersWait is as long as an API server may take over one request.
	allAnswersWait = 10 * time.Second
)

// nodeTable has each cluster's last answer to which hosts are its nodes.
type nodeTable struct {
	mu    sync.Mutex
	nodes map[string][]inventory.OtherNode
	// awaited has the clusters that were there at the start, and have not yet made a pass.
	awaited map[string]bool
	// complete is closed once there is none, and deadline is when the wait for that ends.
	complete chan struct{}
	deadline time.Time
}

func newNodeTable(first []string, wait time.Duration) *nodeTable {
	t := &nodeTable{
		nodes: map[string][]inventory.OtherNode{}, awaited: map[string]bool{},
		complete: make(chan struct{}), deadline: time.Now().Add(wait),
	}
	for _, name := range first {
		t.awaited[name] = true
	}
	if len(first) == 0 {
		close(t.complete)
	}
	return t
}

// forget drops the Nodes of a cluster that is gone.
func (t *nodeTable) forget(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.nodes, name)
}

// otherClusters is the table as one cluster uses it. It implements daemon.OtherClusters.
type otherClusters struct {
	table *nodeTable
	own   string
}

func (o otherClusters) Nodes() (nodes []inventory.OtherNode) {
	o.table.mu.Lock()
	defer o.table.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(o.table.nodes)) {
		if name != o.own {
			nodes = append(nodes, o.table.nodes[name]...)
		}
	}
	return nodes
}

func (o otherClusters) Announce(nodes []inventory.OtherNode, isKnown bool) {
	t := o.table
	t.mu.Lock()
	defer t.mu.Unlock()
	if isKnown {
		t.nodes[o.own] = nodes
	}
	if t.awaited[o.own] {
		delete(t.awaited, o.own)
		if len(t.awaited) == 0 {
			close(t.complete)
		}
	}
}

func (o otherClusters) AwaitFirstAnswers(ctx context.Context) {
	select {
	case <-o.table.complete:
	case <-time.After(time.Until(o.table.deadline)):
	case <-ctx.Done():
	}
}
