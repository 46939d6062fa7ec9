package daemon

import (
	"cmp"
	"net/netip"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/metal3"
)

// This file puts the parts of an observation into a snapshot's terms.

func (o observation) describeNodes() []snapshot.Node {
	machines := map[string]string{}
	for _, m := range o.objects.Input.Machines {
		machines[m.Node] = m.Namespace + "/" + m.Name
	}
	in := o.objects.Input
	in.Inventory = o.inventory
	annotation := func(n cluster.NodeState) (string, string) { return n.Name, n.Machine }
	wrong := metal3.WrongLinks(in, lo.SliceToMap(o.nodes.States, annotation))
	nodes := []snapshot.Node{}
	for _, n := range o.nodes.States {
		joined, _ := o.inventory.Node(n.Name)
		node := snapshot.Node{
			Name: n.Name, UUID: n.UUID, Created: o.local(n.Created),
			Heartbeat: o.local(o.heard[n.Name]), Alive: joined.Alive,
			Ready: n.Ready, NotReady: n.NotReady, Machine: cmp.Or(n.Machine, machines[n.Name]),
			Proof: o.proofs.of[n.Name],
		}
		if !n.ReadyChanged.Before(n.Created) && !n.ReadyChanged.After(o.evidence.Now.Add(leastSkew)) {
			node.ReadyChanged = o.local(n.ReadyChanged)
		}
		node.Addresses = lo.Map(n.Addrs, func(addr netip.Addr, _ int) string { return addr.String() })
		if p, isWrong := wrong[n.Name]; isWrong {
			node.WrongLink = &snapshot.WrongLink{Why: p.Found, Fix: p.Fix, Command: p.Command}
		}
		nodes = append(nodes, node)
	}
	return nodes
}

var planWords = map[metal3.Outcome]string{
	metal3.Leave: "leave", metal3.Wait: "wait", metal3.Yield: "yield", metal3.Write: "write",
}

func (o observation) describeObjects() map[*inventory.Host][]snapshot.Object {
	consumed := map[metal3.Ref]bool{}
	for _, b := range o.objects.Input.BareMetalHosts {
		consumed[b.Ref()] = b.Consumer.Name != ""
	}
	objects := map[*inventory.Host][]snapshot.Object{}
	for _, plan := range o.plans {
		objects[plan.Host] = append(objects[plan.Host], snapshot.Object{
			Kind: plan.Ref.Kind, Namespace: plan.Ref.Namespace, Name: plan.Ref.Name,
			Links: consumed[plan.Ref] || plan.Ref.Kind == metal3.KindMachine,
			Plan:  planWords[plan.Outcome], Message: plan.Message,
		})
	}
	return objects
}

var fates = map[cluster.Fate]string{
	cluster.Unsigned:     snapshot.Approved,
	cluster.Signed:       snapshot.Approved,
	cluster.SignerFailed: snapshot.Failed,
	cluster.Denied:       snapshot.Denied,
}

// decided leaves out the CSRs that this pass has judged.
func (o observation) decided(judged []snapshot.CSR) []snapshot.Decision {
	isJudged := lo.SliceToMap(judged, func(c snapshot.CSR) (string, bool) { return c.Name, true })
	decided := []snapshot.Decision{}
	for _, d := range o.session.Decisions() {
		if d.Joining && !isJudged[d.Name] {
			decided = append(decided, snapshot.Decision{
				Name: d.Name, Node: d.Node, Kind: string(d.Kind), Created: o.local(d.Created), At: o.local(d.At),
				Verdict: fates[d.Fate], Signed: d.Fate == cluster.Signed, Reason: d.Reason, Message: d.Message,
			})
		}
	}
	return decided
}

func (o *observation) describe(j *judged, verdict string) snapshot.CSR {
	return snapshot.CSR{
		Name: j.Name, Node: j.Request.Node(), Kind: string(j.Request.Kind()), Created: o.local(j.Created),
		Verdict: verdict, Reason: string(j.Reason), Message: j.Message(), Fix: j.Fix,
		Requester: j.Request.Requester(), SANs: snapshot.List(j.Request.SANs()), Checks: []snapshot.Check{},
		Explain: func() []snapshot.Check { return o.checks(j) },
	}
}

// verdicts says what became of each CSR, but for those that another decided.
func (o observation) verdicts() (csrs []snapshot.CSR) {
	for _, j := range o.csrs {
		switch {
		case j.Approves() && j.approved:
			csrs = append(csrs, o.describe(j, snapshot.Approved))
		case j.tried:
		case j.Approves() && !o.approving:
			csrs = append(csrs, o.describe(j, snapshot.WouldApprove))
		default:
			csrs = append(csrs, o.describe(j, snapshot.Pending))
		}
	}
	return csrs
}

func (o observation) checks(j *judged) []snapshot.Check {
	var checks []snapshot.Check
	for _, c := range approver.Explain(j.Request, o.evidence, o.policy) {
		check := snapshot.Check{Name: c.Name, Outcome: snapshot.Passed, Found: c.Found}
		switch v := c.Failure; {
		case !c.Made:
			check.Outcome = snapshot.NotMade
		case v != nil:
			check.Found = v.Found
			check.Outcome, check.Reason, check.Fix = snapshot.Failed, string(v.Reason), v.Fix
		}
		checks = append(checks, check)
	}
	return checks
}
