package daemon

import (
	"fmt"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

const (
	// maxDrift is how far the API server's clock may stray from ours between two
	// passes. More means that it was set, or that a machine slept.
	maxDrift = 5 * time.Second
	// maxGap is the longest time between two passes in which nothing is missed.
	maxGap = 3 * idlePace
	// headStart halves the first watch of a process that has met no trouble. An
	// outage may have just ended, but nothing says that one has.
	headStart = 20 * time.Second
)

// watch knows for how long each host could have been heard from, and was not.
type watch struct {
	hosts map[string]hostWatch
	// at and serverAt are the last update, by our clock and by the API server's.
	at, serverAt time.Time
	interrupted  bool
}

type hostWatch struct {
	since time.Time
	// beats are its last two sets of Lease revisions: the cache and a fresh read
	// may differ. Any other set is a sign of life, whatever the times say.
	beats [2]string
}

// interrupt starts every watch anew.
func (w *watch) interrupt() { w.hosts, w.interrupted = nil, true }

// update takes evidence whose Now was at our own time at.
func (w *watch) update(e approver.Evidence, at time.Time) map[*inventory.Host]time.Duration {
	start := at
	switch gap := at.Sub(w.at); {
	case e.NodesErr != nil || e.HeartbeatsErr != nil:
		w.interrupt()
		return nil
	case w.at.IsZero() && !w.interrupted:
		start = at.Add(-headStart)
	case gap > maxGap || (e.Now.Sub(w.serverAt)-gap).Abs() > maxDrift:
		w.interrupt()
	}
	before, watched := w.hosts, map[*inventory.Host]time.Duration{}
	w.hosts, w.at, w.serverAt = map[string]hostWatch{}, at, e.Now
	for _, h := range e.Inventory.Hosts() {
		if h.State == inventory.Off {
			continue
		}
		key, beats := h.UUID+h.String(), beatsOf(h, e.Revisions)
		hw, known := before[key]
		if !known || !slices.Contains(hw.beats[:], beats) {
			hw = hostWatch{start, [2]string{beats, hw.beats[0]}}
		}
		w.hosts[key], watched[h] = hw, at.Sub(hw.since)
	}
	return watched
}

func beatsOf(h *inventory.Host, revisions map[string]uint64) string {
	beats := map[string]uint64{}
	note := func(name string) {
		if beat, ok := revisions[name]; ok {
			beats[name] = beat
		}
	}
	for _, n := range h.Names {
		note(n.Name)
	}
	for _, n := range h.Nodes {
		note(n.Name)
	}
	return fmt.Sprint(beats)
}
