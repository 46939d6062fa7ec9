package approver

import (
	"fmt"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// grace gives a live kubelet, which writes its Lease every 10 s, the time to
// send a heartbeat that supersedes the request.
const grace = 15 * time.Second

// checkSilence keeps the holder of a bootstrap credential from becoming a node
// that is alive. A node whose certificate has expired is silent, and passes.
func (t *trial) checkSilence() *Verdict {
	if t.superseded != nil {
		return t.superseded
	}
	untraceable, why := t.Inventory.Untraceable(t.host)
	for _, node := range untraceable {
		if t.Alive(node) || t.Unwatched[node] {
			return stale(fmt.Sprintf("only its Machine can show whether Node %s is %s, but %v", node, t.host, why))
		}
	}
	nodes := t.kubelets()
	if len(nodes) == 0 {
		return nil
	}
	if v := t.checkSuperseded(); v != nil {
		return v
	}
	for _, node := range nodes {
		if t.Alive(node) {
			return t.heldBy(node, NodeAlive, fmt.Sprintf("sent a heartbeat less than %s ago", t.Life(node)))
		}
	}
	if t.Now.Sub(t.created) < grace {
		return t.heldBy(nodes[0], NodeAlive, fmt.Sprintf("has %s to show that it is alive", grace))
	}
	// After an outage or a pause every node looks silent, and a kubelet may need
	// two time-outs to give up a dead connection.
	for _, node := range nodes {
		if t.Watched[t.host] < t.Life(node) || t.Unwatched[node] {
			v := t.heldBy(node, NodeAlive, t.describeWatch(node))
			v.Watching = true
			return v
		}
	}
	return nil
}

func (t *trial) checkSuperseded() *Verdict {
	for _, node := range t.kubelets() {
		if t.lastSign(node).After(t.created) || t.FrozenTimes && t.Revisions[node] > t.revision {
			return t.heldBy(node, Superseded, "has sent a heartbeat since this CSR was filed")
		}
	}
	return nil
}

// IsSuperseded returns the verdict that a client request is to keep for good, even if
// an earlier check holds it up just now. See [Request.After].
func IsSuperseded(r Request, e Evidence) (Verdict, bool) {
	t := &trial{Request: r, Evidence: e}
	if t.kind != Client || t.checkForm() != nil || t.checkEvidence() != nil {
		return Verdict{}, false
	}
	for _, t.host = range t.Inventory.Lookup(t.node, true) {
		if v := t.checkSuperseded(); v != nil {
			return *v, true
		}
	}
	return Verdict{}, false
}

func (t *trial) describeWatch(node string) string {
	const format = "may be silent only because of an outage or a pause, so it is watched for up to %s"
	return fmt.Sprintf(format, t.Life(node))
}

// heldBy is the verdict on a request that waits because of what a node does.
func (t *trial) heldBy(node string, reason Reason, does string) *Verdict {
	_, named := t.host.Name(node)
	if !named && t.host.Relation(node) == inventory.MayBe {
		found := fmt.Sprintf("node %s %s, and may be %s: %s", node, does, t.host, t.host.WhyMayBe(node))
		return pending(reason, found, "if they are two machines, end that clash and restart the new one's kubelet")
	}
	fix := "it passes by itself if the node stays silent"
	if reason == Superseded {
		fix = "nothing needs it, since a kubelet that lacks a certificate files a new one"
	}
	return pending(reason, fmt.Sprintf("node %s on %s %s", node, t.host, does), fix)
}

// kubelets returns the names under which a kubelet may run on the host, or under
// the name that is asked for.
func (t *trial) kubelets() []string {
	var names []string
	for _, node := range t.nodes() {
		names = append(names, node.Name)
	}
	// A kubelet goes on writing its Lease after its Node is deleted.
	for _, name := range t.namesOfHost() {
		_, hasNode := t.Inventory.Node(name)
		if _, hasLease := t.Heartbeats[name]; hasLease && !hasNode {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// namesOfHost has the host's addresses too, since a node may be named by one.
func (t *trial) namesOfHost() []string {
	var names []string
	for _, name := range t.host.Names {
		names = append(names, name.Name)
	}
	for _, a := range slices.Concat(t.host.Addresses, t.host.Replaced) {
		names = append(names, a.Addr.String())
	}
	return names
}
