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
func (r *review) checkSilence() *Verdict {
	if r.superseded != nil {
		return r.superseded
	}
	untraceable, why := r.Inventory.Untraceable(r.host)
	for _, node := range untraceable {
		if r.Alive(node) || r.Unwatched[node] {
			return stale(fmt.Sprintf("only its Machine can show whether Node %s is %s, but %v", node, r.host, why))
		}
	}
	nodes := r.kubelets()
	if len(nodes) == 0 {
		return nil
	}
	if v := r.checkSuperseded(); v != nil {
		return v
	}
	for _, node := range nodes {
		if r.Alive(node) {
			return r.heldBy(node, NodeAlive, fmt.Sprintf("sent a heartbeat less than %s ago", r.Life(node)))
		}
	}
	if _, has := r.host.Name(r.node); !has {
		// No silence would let it pass, and checkIdentity says why.
		return nil
	}
	if r.Now.Sub(r.created) < grace {
		return r.heldBy(nodes[0], NodeAlive, fmt.Sprintf("has %s to show that it is alive", grace))
	}
	// After an outage or a pause every node looks silent, and a kubelet may need
	// two time-outs to give up a dead connection.
	for _, node := range nodes {
		if r.Watched[r.host] < r.Life(node) || r.Unwatched[node] {
			const format = "may be silent only because of an outage or a pause, so it is watched for up to %s"
			v := r.heldBy(node, NodeAlive, fmt.Sprintf(format, r.Life(node)))
			v.Watching = true
			return v
		}
	}
	return nil
}

func (r *review) checkSuperseded() *Verdict {
	for _, node := range r.kubelets() {
		if r.wasHeardSince(node, r.created, r.revision) {
			return r.heldBy(node, Superseded, "has sent a heartbeat since this CSR was filed")
		}
	}
	return nil
}

// IsSuperseded returns the verdict that a client request is to keep for good, even if
// an earlier check holds it up just now. See [Request.After].
func IsSuperseded(request Request, e Evidence) (Verdict, bool) {
	r := &review{Request: request, Evidence: e}
	if r.kind != Client || r.checkForm() != nil || r.checkEvidence() != nil {
		return Verdict{}, false
	}
	hosts := r.Inventory.Lookup(r.node, true)
	if len(hosts) == 0 {
		hosts = r.Inventory.Lookup(r.node, false)
	}
	for _, r.host = range hosts {
		if v := r.checkSuperseded(); v != nil {
			return *v, true
		}
	}
	return Verdict{}, false
}

// MustBeSilent returns the nodes on whose silence the approval of a request rests.
func MustBeSilent(request Request, e Evidence) []string {
	r := &review{Request: request, Evidence: e}
	if r.kind != Client || r.checkEvidence() != nil || r.findHost() != nil {
		return nil
	}
	untraceable, _ := r.Inventory.Untraceable(r.host)
	return append(r.kubelets(), untraceable...)
}

// heldBy is the verdict on a request that waits because of what a node does.
func (r *review) heldBy(node string, reason Reason, does string) *Verdict {
	_, isNamed := r.host.Name(node)
	if !isNamed && r.host.Relation(node) == inventory.MayBe {
		found := fmt.Sprintf("node %s %s, and may be %s: %s", node, does, r.host, r.host.WhyMayBe(node))
		return pending(reason, found, endClashOfNodes)
	}
	found := fmt.Sprintf("node %s on %s %s", node, r.host, does)
	if runsOn, isLocated := r.Inventory.HostOf(node); isLocated {
		found = fmt.Sprintf("node %s on %s %s", node, runsOn, does)
	}
	if reason == Superseded {
		return pending(reason, found, leaveSuperseded)
	}
	return pending(reason, found, waitForSilence)
}

// kubelets returns the names under which a kubelet may run on the host, or under
// the name that is asked for.
func (r *review) kubelets() []string {
	var names []string
	for _, node := range r.nodes() {
		names = append(names, node.Name)
	}
	// A kubelet goes on writing its Lease after its Node is deleted.
	for _, name := range r.namesOfHost() {
		_, hasNode := r.Inventory.Node(name)
		if _, hasLease := r.Heartbeats[name]; hasLease && !hasNode {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// checkReadiness is rule 5: the host must be able to become this cluster's node.
func (r *review) checkReadiness() *Verdict {
	if p, has := r.Inventory.WhyCannotJoin(r.host, r.node); has {
		return pending(HostNotReady, p.Found, fixOf(p))
	}
	if err := r.Inventory.JoinErr(); err != nil {
		return stale("it cannot be told whether another host's Machine lists its address: " + err.Error())
	}
	return nil
}
