package probe

import (
	"context"
	"sync"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// MaxWait is how long a command waits for results before it goes on without them.
const MaxWait = 10 * time.Second

// JoinOnce is for a command that reads its sources only once. It calls join with the results so
// far, until the inventory gives rise to no new query, or MaxWait has passed. It also reports the latter.
func JoinOnce(
	ctx context.Context, settings Settings, join func(found inventory.Records) *inventory.Inventory,
) (_ *inventory.Inventory, _ inventory.QueryStatuses, lacksResults bool) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithTimeout(ctx, MaxWait)
	defer cancel()
	prober, changed := New(settings), make(chan struct{}, 1)
	running.Go(func() { prober.Run(ctx, func() { notify(changed) }) })
	for {
		found, statuses := prober.Read()
		inv := join(found)
		waiting := prober.Ask(Needs{Inventory: inv, Statuses: statuses, ForScreen: true, ForProofs: true})
		if !waiting || ctx.Err() != nil {
			return inv, statuses, waiting
		}
		select {
		case <-ctx.Done():
		case <-changed:
		}
	}
}
