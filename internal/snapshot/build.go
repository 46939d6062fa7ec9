package snapshot

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/metal3"
)

// Build makes the snapshot of one pass. It is pure, and no list in its result is nil.
// The hosts have no progress until the snapshot has been through [Timeline.Add].
func Build(in Input) Snapshot {
	networks, _ := in.Inventory.Networks()
	misplaced := in.Inventory.MisplacedNICs()
	// A domain that is on the wrong network is no host, but it is meant to be one and is shown as one.
	meant, others := lo.FilterReject(in.Inventory.ExcludedDomains(), func(h *inventory.Host, _ int) bool {
		return lo.HasKey(misplaced, h)
	})
	s := Snapshot{
		Version:  snapshotVersion,
		Time:     in.Now.UTC().Truncate(time.Millisecond),
		Networks: List(networks),
		Problems: in.problems(),
		Hosts:    in.hosts(slices.Concat(in.Inventory.Hosts(), meant), misplaced),
		Others:   each(others, newOther),
		CSRs:     in.csrs(),
		Nodes:    []Node{},
		Decided:  []Decision{},
	}
	s.Lab, s.Context, s.Server = in.Options.Lab, in.Context, in.Server
	if in.Cluster == nil {
		return s
	}
	s.Certificates = in.certificates()
	s.Cluster = in.Cluster.URL
	s.ClusterID = fmt.Sprintf("%.8x", sha256.Sum256([]byte(in.Cluster.Identity)))
	s.ReadsApprovals = in.Options.ReadsApprovedEntries
	s.Service = in.Options.Service
	s.Nodes = in.nodes()
	s.Decided = in.decided()
	s.TakenNames = in.takenNames()
	s.ExpectsServingCSRs = in.Cluster.OpenShift || s.hasServingCSR()
	return s
}

func (in Input) problems() []Problem {
	all := slices.Clone(in.Problems)
	// Without the cluster it is no news that its network is not known, and the advice could name another lab's.
	isNews := func(p inventory.Problem) bool {
		return p.Kind != inventory.NoNetwork || in.Cluster != nil || len(in.Options.Networks) > 0 || p.Command != ""
	}
	for _, kind := range []inventory.ProblemKind{inventory.Unread, inventory.NoNetwork} {
		isShown := func(p inventory.Problem) bool { return p.Kind == kind && isNews(p) }
		all = append(all, keep(in.Inventory.AllProblems(), isShown)...)
	}
	return lo.UniqBy(each(all, newProblem), Problem.String)
}

func (s Snapshot) hasServingCSR() bool {
	return slices.ContainsFunc(s.Decided, func(d Decision) bool { return d.Kind == string(approver.Serving) }) ||
		slices.ContainsFunc(s.CSRs, func(c CSR) bool { return c.Kind == string(approver.Serving) && c.isAwaited() })
}

func (in Input) hosts(hosts []*inventory.Host, misplaced map[*inventory.Host]inventory.Problem) []Host {
	objects, askedAs, firstNode := in.objectsByHost(), in.askedAs(), in.firstNode()
	return each(hosts, func(h *inventory.Host) Host {
		host := newHost(h)
		host.Objects, host.AskedAs = objects[h], askedAs[h]
		host.NoLeases = !in.hasLeasesFor(h)
		host.Console, host.signs = newConsole(h, in.Activities[h.UUID]), in.signsOf(h, misplaced[h], firstNode)
		for i, possible := range host.MayBe {
			taken, isTaken := in.Inventory.NameTaken(possible.Node, h)
			host.MayBe[i].NameIsTaken = isTaken && taken.Node != possible.Node
			host.MayBe[i].FreeAddrs = in.freeAddrs(h, possible.Node)
		}
		return host
	})
}

// freeAddrs leaves out what is taken, since a Node may report any address, and a manual
// entry outranks all other evidence.
func (in Input) freeAddrs(h *inventory.Host, node string) []netip.Addr {
	n, _ := in.Inventory.Node(node)
	return keep(n.Addrs, func(addr netip.Addr) bool {
		_, isTaken := in.Inventory.AddressTakenFromNode(addr, h, node)
		return !isTaken
	})
}

// hasLeasesFor reports whether any source has the leases of the host's LAN.
func (in Input) hasLeasesFor(h *inventory.Host) bool {
	servesHost := func(n inventory.Network) bool {
		if !n.DHCP {
			return false
		}
		return h.Domain == "" || lo.Some(h.Networks, []string{n.Name, n.Bridge})
	}
	return slices.ContainsFunc(in.Records, func(r inventory.Records) bool {
		return r.Kind == inventory.LeaseFile || slices.ContainsFunc(r.Networks, servesHost)
	})
}

func newOther(h *inventory.Host) Other {
	other := Other{Domain: h.Domain, State: string(h.State), Names: List(h.ClaimedNames()), Why: h.Excluded.Why}
	other.Fix = h.Excluded.Fix
	if h.Excluded.Flag != "" {
		other.Flag = h.Excluded.Flag + " " + ShellWord(h.Excluded.Value)
	}
	return other
}

var planNames = map[metal3.Outcome]string{
	metal3.Leave: "leave", metal3.Wait: "wait", metal3.Yield: "yield", metal3.Write: "write",
}

func (in Input) objectsByHost() map[*inventory.Host][]Object {
	hasConsumer := map[metal3.Ref]bool{}
	for _, b := range in.Objects.BareMetalHosts {
		hasConsumer[b.Ref()] = b.Consumer.Name != ""
	}
	objects := map[*inventory.Host][]Object{}
	for _, plan := range in.Plans {
		objects[plan.Host] = append(objects[plan.Host], Object{
			Kind: plan.Ref.Kind, Namespace: plan.Ref.Namespace, Name: plan.Ref.Name,
			Links: hasConsumer[plan.Ref] || plan.Ref.Kind == metal3.KindMachine,
			Plan:  planNames[plan.Outcome], Message: plan.Message,
		})
	}
	return objects
}

func (in Input) nodes() []Node {
	objects := in.Objects
	objects.Inventory = in.Inventory
	annotations := lo.SliceToMap(in.Cluster.Nodes, func(n ClusterNode) (string, string) { return n.Name, n.Machine })
	wrongLinks := metal3.WrongLinks(objects, annotations)
	machines := metal3.LinkedMachines(objects, annotations)
	return each(in.Cluster.Nodes, func(n ClusterNode) Node {
		joined, _ := in.Inventory.Node(n.Name)
		node := Node{
			Name: n.Name, UUID: n.UUID, Addresses: each(n.Addrs, netip.Addr.String),
			Created: in.Clock.ToLocal(n.Created), Heartbeat: in.Clock.ToLocal(n.Heartbeat), Alive: joined.Alive,
			Ready: n.Ready, ReadyChanged: in.readyChanged(n), NotReady: n.NotReady,
			Machine: machines[n.Name], Proof: n.Proof,
		}
		if !n.Renewed.IsZero() {
			node.clockError = n.Renewed.Sub(n.Heartbeat)
		}
		if p, isWrong := wrongLinks[n.Name]; isWrong {
			node.WrongLink = &WrongLink{Why: p.Found, Fix: p.Fix, Command: p.Command}
		}
		return node
	})
}

// readyChanged is zero where the guest's clock cannot be right.
func (in Input) readyChanged(n ClusterNode) time.Time {
	isInTheFuture := n.ReadyChanged.After(in.Clock.Server.Add(clockPrecision))
	if isInTheFuture || n.ReadyChanged.Before(n.Created) {
		return time.Time{}
	}
	return in.Clock.ToLocal(n.ReadyChanged)
}

// decided leaves out the CSRs that this pass judged, so that none is listed twice.
func (in Input) decided() []Decision {
	isJudged := lo.SliceToMap(in.CSRs, func(c JudgedCSR) (string, bool) { return c.Name, true })
	decided := []Decision{}
	for _, d := range in.Cluster.Decided {
		if !isJudged[d.Name] {
			d.Created, d.At = in.Clock.ToLocal(d.Created), in.Clock.ToLocal(d.At)
			decided = append(decided, d)
		}
	}
	return decided
}

func (in Input) csrs() []CSR {
	csrs := each(in.CSRs, func(c JudgedCSR) CSR {
		if c.Provisional && (c.Verdict.WouldPass() || c.Verdict.Routine) {
			// Most joins go through this for a moment. It is no reason to wait, and needs no fix.
			c.Verdict = approver.Verdict{Found: c.Verdict.Found}
		}
		return CSR{
			Name: c.Name, Node: c.Request.Node(), Kind: string(c.Request.Kind()), Created: in.Clock.ToLocal(c.Created),
			Verdict: c.Outcome, Reason: string(c.Verdict.Reason), Message: c.Verdict.Message(),
			Found: c.Verdict.Found, Fix: c.Verdict.Fix, Command: c.Verdict.Command,
			Requester: c.Request.Requester(), SANs: List(c.Request.SANs()),
			Checks: []Check{}, Explain: c.checks,
		}
	})
	slices.SortFunc(csrs, func(a, b CSR) int { return cmp.Compare(a.Name, b.Name) })
	return csrs
}

func (c JudgedCSR) checks() []Check {
	return each(approver.Explain(c.Request, *c.Evidence, c.Policy), newCheck)
}

func newCheck(c approver.Check) Check {
	switch failure := c.Failure; {
	case !c.Made:
		return Check{Name: c.Name, Outcome: NotMade, Found: c.Found}
	case failure != nil:
		return Check{
			Name: c.Name, Outcome: Failed, Reason: string(failure.Reason),
			Found: failure.Found, Advice: Advice{failure.Fix, failure.Command},
		}
	}
	return Check{Name: c.Name, Outcome: Passed, Found: c.Found}
}
