package daemon

import (
	"maps"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/proof"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// This file keeps the prover's list of nodes in step with the passes. It waits for no guest.

// proofs is how the nodes stood at one pass.
type proofs struct {
	// of has each Node that is checked, by name.
	of map[string]snapshot.Proof
	// awaited is when the newest check became due that has no result yet, or zero.
	awaited time.Time
}

func (p proofs) showAs(other proofs) bool { return maps.Equal(p.of, other.of) }

// subject is what a result is about. If any of it changes, the result is void.
type subject struct {
	plan, cluster, boot string
	created             int64
}

// occasion is what makes it worth checking again, while the result stands.
type occasion struct {
	certificate  string
	alive, ready bool
}

var (
	unchecked = proof.Result{Standing: proof.Unproven, Message: "its kubelet has not answered yet"}
	unprobed  = proof.Result{Standing: proof.Unproven, Message: "--probe=false sends nothing to guests"}
)

// follow takes up the Nodes of a pass, and returns the results so far.
func (p *prover) follow(o observation) proofs {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer signal(p.wake)
	if !o.hasCluster() || !o.probing && p.only == nil {
		p.session = nil
		return proofs{}
	}
	p.session, p.recording = o.session, o.recording
	p.skew = o.nodes.At.Sub(o.local(o.nodes.At))

	certificates, askers := o.newestCertificates(), o.askersBesideLiveNodes()
	trials := make(map[string]*trial, len(o.nodes.States))
	found := proofs{of: make(map[string]snapshot.Proof, len(o.nodes.States))}
	for _, n := range o.nodes.States {
		if p.only != nil && !p.only(o.inventory, n.Name) {
			continue
		}
		if !o.probing {
			found.of[n.Name] = p.describe(&trial{result: unprobed}, askers[n.Name])
			continue
		}
		t := p.trialOf(o, n)
		joined, _ := o.inventory.Node(n.Name)
		if now := (occasion{certificates[n.Name].Name, joined.Alive, n.Ready}); now != t.occasion {
			t.occasion = now
			t.hasten()
		}
		if t.accusation != nil && !o.nodes.At.Before(t.accusation.at) {
			p.settle(t, t.plan.Decide(t.accusation.trust, t.accusation.sightings))
		}
		if t.result == unchecked || t.accusation != nil {
			found.awaited = lo.Latest(found.awaited, t.since)
		}
		trials[n.Name], found.of[n.Name] = t, p.describe(t, askers[n.Name])
	}
	p.trials = trials
	return found
}

// trialOf returns the node's trial, or a new one if what it was about has changed.
func (p *prover) trialOf(o observation, n cluster.NodeState) *trial {
	t := p.trials[n.Name]
	if t == nil {
		t = &trial{node: n.Name}
	}
	about := subject{t.subject.plan, o.session.Identity(), n.BootID, n.Created.Unix()}
	held := !allReplied(wanting(proof.Lookups(o.inventory, n.Name), false), o.evidence.QueryStatuses)
	if t.inventory != o.inventory || t.port != n.KubeletPort || t.held != held {
		t.inventory, t.port, t.held = o.inventory, n.KubeletPort, held
		t.plan = proof.NewPlan(o.inventory, n.Node, n.KubeletPort)
		if held {
			t.plan = t.plan.Held()
		}
		about.plan = t.plan.Key()
	}
	if about == t.subject {
		return t
	}
	t.subject, t.result, t.accusation = about, unchecked, nil
	t.hasten()
	if len(t.plan.Targets) == 0 {
		p.settle(t, t.plan.Decide(proof.Trust{}, nil))
	}
	return t
}

// describe warns, once in the log, of a CSR that may be the real host's.
func (p *prover) describe(t *trial, asker *judged) snapshot.Proof {
	shown := snapshot.Proof{Standing: string(t.result.Standing), Message: t.result.Message, Fix: t.result.Fix}
	if asker == nil || t.result.Standing == proof.Proven {
		return shown
	}
	shown.Warning = proof.Warning(asker.Name, string(asker.Reason))
	if t.result != unchecked && !t.warned {
		t.warned = true
		p.log.WithField("node", t.node).WithField("csr", asker.Name).Warn(shown.Warning)
	}
	return shown
}

// newestCertificates has the last serving CSR that was signed for each node.
func (o observation) newestCertificates() map[string]cluster.Decided {
	newest := map[string]cluster.Decided{}
	for _, d := range o.session.Decisions() {
		last := newest[d.Node]
		isNewer := d.Created.After(last.Created) || d.Created.Equal(last.Created) && d.Name > last.Name
		if d.Kind == approver.Serving && d.Fate == cluster.Signed && isNewer {
			newest[d.Node] = d
		}
	}
	return newest
}

// askersBesideLiveNodes has, for each live Node, the newest client CSR that it holds
// up. One from before the Node is most likely left over from its own joining.
func (o observation) askersBesideLiveNodes() map[string]*judged {
	askers, seen := map[string]*judged{}, map[string]bool{}
	for _, j := range o.csrs {
		name := j.Request.Node()
		if j.Reason != approver.NodeAlive && j.Reason != approver.Superseded || seen[name] {
			continue
		}
		seen[name] = true
		names := []string{name}
		// The thief may have taken another form of the host's name.
		for _, h := range o.inventory.Lookup(name, true) {
			for _, n := range h.Nodes {
				names = append(names, n.Name)
			}
		}
		for _, name := range names {
			if n, _ := o.inventory.Node(name); n.Alive && !j.Created.Before(n.Created) && askers[name] == nil {
				askers[name] = j
			}
		}
	}
	return askers
}
