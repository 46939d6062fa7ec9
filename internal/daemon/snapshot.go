package daemon

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/snapshot"
	"github.com/nodevouch/nodevouch/metal3"
)

const (
	// leaseLife is for how long a heartbeat shows a node to be alive.
	leaseLife = 40 * time.Second
	// leastSkew is within what the API server's time is known.
	leastSkew = 2 * time.Second
)

// viewer turns observations into snapshots. No verdict rests on what it remembers.
type viewer struct {
	tracker snapshot.Tracker
	// identity and networks were the cluster's when it was last there.
	identity string
	networks []string
	beats    map[string]seenBeat
	used     bool
}

// seenBeat is a Lease's revision, and when that was seen to change.
type seenBeat struct {
	revision uint64
	changed  time.Time
}

// snapshot leaves out each CSR's checks, which withChecks adds.
func (v *viewer) snapshot(o observation, csrs []snapshot.CSR, problems []string) snapshot.Snapshot {
	inv := o.inventory
	if o.url == "" {
		inv = v.listing(o)
		problems = slices.Concat(problems, slices.DeleteFunc(inv.Problems(), func(p string) bool { return slices.Contains(problems, p) }))
	} else {
		if v.identity != "" && v.identity != o.identity {
			*v = viewer{}
		}
		v.identity = o.identity
		v.networks, _ = inv.Networks()
	}
	slices.SortFunc(csrs, func(a, b snapshot.CSR) int { return strings.Compare(a.Name, b.Name) })
	s := snapshot.New(inv, csrs, problems)
	if s.Time = time.Now().UTC().Truncate(time.Millisecond); o.hasCluster {
		s.Cluster, s.Nodes, s.Decided = o.url, v.nodes(o), o.decided(csrs)
		for i, h := range inv.Hosts() {
			s.Hosts[i].Objects = o.objectsOf(h)
		}
	}
	for i, h := range s.Hosts {
		s.Hosts[i].NoLeases = !slices.ContainsFunc(o.records, func(r inventory.Records) bool {
			return r.Kind == inventory.LeaseFile || slices.ContainsFunc(r.Networks, func(n inventory.Network) bool {
				return n.DHCP && (slices.Contains(h.Networks, n.Name) || slices.Contains(h.Networks, n.Bridge) || h.Domain == "")
			})
		})
	}
	v.tracker.Annotate(&s)
	v.used = true
	return s
}

// listing shows the hosts while the cluster is away: those on its network if that
// can be told, and else all.
func (v *viewer) listing(o observation) *inventory.Inventory {
	opts, api := o.options, inventory.Cluster{APIName: o.server}
	if addr, err := netip.ParseAddr(o.server); err == nil {
		api.APIAddrs = []netip.Addr{addr.Unmap()}
	}
	guess := inventory.Join(o.records, opts, api, time.Now())
	if networks, _ := guess.Networks(); len(networks)+len(opts.Networks) > 0 {
		return guess
	}
	if opts.Networks = v.networks; len(v.networks) > 0 {
		if guess = inventory.Join(o.records, opts, api, time.Now()); len(guess.Problems()) == len(guess.Unread()) {
			return guess
		}
	}
	opts.Networks, opts.EveryNetwork = nil, true
	return inventory.Join(o.records, opts, api, time.Now())
}

// local moves a time of the API server's to our own clock.
func (o observation) local(t time.Time) time.Time {
	skew := o.nodes.At.Sub(o.now).Truncate(time.Second)
	if t.IsZero() || o.now.IsZero() || skew.Abs() <= leastSkew {
		return t.UTC()
	}
	return t.Add(skew).UTC()
}

func (v *viewer) nodes(o observation) []snapshot.Node {
	nodes, beats := []snapshot.Node{}, map[string]seenBeat{}
	for _, n := range o.nodes.States {
		beat := seenBeat{revision: o.evidence.Revisions[n.Name], changed: o.now}
		if last, known := v.beats[n.Name]; !known || last.revision == beat.revision {
			beat.changed = last.changed
		}
		beats[n.Name] = beat
		heard := o.evidence.Heartbeats[n.Name]
		if o.evidence.FrozenTimes {
			// The guest's own time will do, unless it is plainly wrong.
			for _, at := range []time.Time{beat.changed, o.nodes.Renewals[n.Name]} {
				if at.After(heard) && at.Before(o.now.Add(leaseLife)) {
					heard = at
				}
			}
		}
		node := snapshot.Node{Name: n.Name, UUID: n.UUID, Addresses: []string{}, Created: o.local(n.Created), Heartbeat: o.local(heard),
			Alive: o.now.Sub(cmp.Or(heard, n.Created)) < leaseLife, Ready: n.Ready, NotReady: n.NotReady, Machine: cmp.Or(n.Machine, o.machineOf(n.Name))}
		if !n.ReadyChanged.Before(n.Created) && !n.ReadyChanged.After(o.now.Add(leastSkew)) {
			node.ReadyChanged = o.local(n.ReadyChanged)
		}
		for _, addr := range n.Addrs {
			node.Addresses = append(node.Addresses, addr.String())
		}
		nodes = append(nodes, node)
	}
	v.beats = beats
	return nodes
}

func (o observation) machineOf(node string) string {
	if at := slices.IndexFunc(o.objects.Machines, func(m metal3.Machine) bool { return m.Node == node }); at >= 0 {
		return o.objects.Machines[at].Namespace + "/" + o.objects.Machines[at].Name
	}
	return ""
}

var planWords = map[metal3.Outcome]string{metal3.Leave: "leave", metal3.Wait: "wait", metal3.Yield: "yield", metal3.Write: "write"}

func (o observation) objectsOf(h *inventory.Host) []snapshot.Object {
	var objects []snapshot.Object
	for _, plan := range o.plans {
		if plan.Host != h {
			continue
		}
		consumed := slices.ContainsFunc(o.objects.BareMetalHosts, func(b metal3.BareMetalHost) bool { return b.Ref() == plan.Ref && b.Consumer.Name != "" })
		objects = append(objects, snapshot.Object{Kind: plan.Ref.Kind, Namespace: plan.Ref.Namespace, Name: plan.Ref.Name,
			Links: consumed || plan.Ref.Kind == metal3.KindMachine, Plan: planWords[plan.Outcome], Message: plan.Message})
	}
	return objects
}

var fates = map[cluster.Fate]string{
	cluster.Unsigned: snapshot.Approved, cluster.Signed: snapshot.Approved, cluster.SignerFailed: snapshot.Failed, cluster.Denied: snapshot.Denied,
}

// decided leaves out the CSRs that this pass has judged.
func (o observation) decided(judged []snapshot.CSR) []snapshot.Decision {
	isJudged, decided := map[string]bool{}, []snapshot.Decision{}
	for _, csr := range judged {
		isJudged[csr.Name] = true
	}
	for _, d := range o.decisions() {
		if d.Joining && !isJudged[d.Name] {
			decided = append(decided, snapshot.Decision{Name: d.Name, Node: d.Node, Kind: string(d.Kind), Verdict: fates[d.Fate],
				Reason: d.Reason, Message: d.Message, Created: o.local(d.Created), At: o.local(d.At), Signed: d.Fate == cluster.Signed})
		}
	}
	return decided
}

func (o observation) describe(j judged, verdict string) snapshot.CSR {
	return snapshot.CSR{Name: j.Name, Node: j.Request.Node(), Kind: string(j.Request.Kind()), Verdict: verdict, Reason: string(j.Reason),
		Message: j.Message, Fix: j.Fix, Created: o.local(j.Created), Requester: j.Request.Requester(), SANs: snapshot.List(j.Request.SANs()), Checks: []snapshot.Check{}}
}

// verdicts describes the CSRs for one who only looks.
func (o observation) verdicts() []snapshot.CSR {
	csrs := make([]snapshot.CSR, len(o.csrs))
	for i, j := range o.csrs {
		if csrs[i] = o.describe(j, snapshot.Pending); j.Approves() {
			csrs[i].Verdict = snapshot.WouldApprove
		}
	}
	return csrs
}

func (o observation) checks(csr *cluster.CSR) []snapshot.Check {
	var checks []snapshot.Check
	for _, c := range approver.Explain(csr.Request, o.evidence, o.policy) {
		check := snapshot.Check{Name: c.Name, Outcome: snapshot.Passed, Found: c.Found}
		switch {
		case !c.Made:
			check.Outcome = snapshot.NotMade
		case c.Failure != nil:
			check.Outcome, check.Reason, check.Fix = snapshot.Failed, string(c.Failure.Reason), c.Failure.Fix
			check.Found = strings.TrimSuffix(c.Failure.Message, "; "+c.Failure.Fix)
		}
		checks = append(checks, check)
	}
	return checks
}

// withChecks reads only what never changes, so any goroutine may call it.
func (o observation) withChecks(s snapshot.Snapshot) snapshot.Snapshot {
	byName := map[string]*cluster.CSR{}
	for _, j := range o.csrs {
		byName[j.Name] = j.CSR
	}
	s.CSRs = snapshot.List(s.CSRs)
	for i, csr := range s.CSRs {
		if found := byName[csr.Name]; found != nil && len(csr.Checks) == 0 {
			s.CSRs[i].Checks = o.checks(found)
		}
	}
	return s
}
