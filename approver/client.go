package approver

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

const (
	// silence is the life of a kubelet's Lease.
	silence = 40 * time.Second
	// grace gives a live kubelet, which writes its Lease every 10 s, the time to
	// send a heartbeat that supersedes the request.
	grace = 15 * time.Second
)

// checkSilence keeps the holder of a bootstrap credential from becoming a node
// that is alive. A node whose certificate has expired is silent, and passes.
func (t *trial) checkSilence() *Verdict {
	beats := t.heartbeats()
	if len(beats) == 0 {
		return nil
	}
	names := slices.Sorted(maps.Keys(beats))
	for _, name := range names {
		if beats[name].After(t.created) || t.FrozenTimes && t.Revisions[name] > t.revision {
			return pending(Superseded, fmt.Sprintf("node %s on %s has sent a heartbeat since this CSR was filed", name, t.host),
				"nothing needs it, since a kubelet that lacks a certificate files a new one")
		}
	}
	const fix = "it passes by itself if the node stays silent"
	for _, name := range names {
		if t.Now.Sub(beats[name]) < silence {
			return pending(NodeAlive, fmt.Sprintf("node %s on %s sent a heartbeat less than %s ago", name, t.host, silence), fix)
		}
	}
	if t.Now.Sub(t.created) < grace {
		return pending(NodeAlive, fmt.Sprintf("node %s on %s has %s to show that it is alive", names[0], t.host, grace), fix)
	}
	// After an outage or a pause every node looks silent, and a kubelet may need
	// two time-outs to give up a dead connection.
	if t.Watched[t.host] < silence {
		v := pending(NodeAlive, fmt.Sprintf("node %s on %s may be silent only because of an outage or a pause, so it is watched for up to %s",
			names[0], t.host, silence), fix)
		v.Watching = true
		return v
	}
	return nil
}

// heartbeats returns the last sign of life of each node of the host.
func (t *trial) heartbeats() map[string]time.Time {
	beats := map[string]time.Time{}
	for _, node := range t.nodes() {
		beats[node.Name] = node.Created
		if beat, ok := t.Heartbeats[node.Name]; ok {
			beats[node.Name] = beat
		}
	}
	// A kubelet goes on writing its Lease after its Node is deleted.
	for _, name := range t.host.Names {
		_, hasNode := t.Inventory.Node(name.Name)
		if beat, ok := t.Heartbeats[name.Name]; ok && !hasNode {
			beats[name.Name] = beat
		}
	}
	return beats
}
