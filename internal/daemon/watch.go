package daemon

import (
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor"
)

const (
	// maxDrift is how far the API server's clock may stray from ours between two
	// passes. More means that it was set, or that a machine slept.
	maxDrift = 5 * time.Second
	// maxGap is the longest time between two passes in which nothing is missed.
	maxGap = 3 * idlePace
)

// watch knows for how long each host could have been heard from. Its zero value
// has seen nothing, so a restart errs on the side of waiting.
type watch struct {
	since map[string]time.Time
	// at and serverAt are the last update, by our clock and by the API server's.
	at, serverAt time.Time
}

func (w *watch) update(e approver.Evidence) map[*hypervisor.Host]time.Duration {
	now, before := time.Now(), w.since
	if gap := now.Sub(w.at); gap > maxGap || (e.Now.Sub(w.serverAt)-gap).Abs() > maxDrift {
		before = nil
	}
	*w = watch{since: map[string]time.Time{}, at: now, serverAt: e.Now}
	if e.NodesErr != nil || e.HeartbeatsErr != nil {
		return nil
	}
	watched := map[*hypervisor.Host]time.Duration{}
	for _, h := range e.Inventory.Hosts() {
		if h.State == hypervisor.Off {
			continue
		}
		key := h.UUID + h.String()
		since, ok := before[key]
		if !ok {
			since = now
		}
		w.since[key], watched[h] = since, now.Sub(since)
	}
	return watched
}
