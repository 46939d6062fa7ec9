package simulation

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// This file has the kubelets' ports and keys, for the rule that a host's own kubelet must be asking.
// Time passes between two passes, so every wait of that rule is over by the next.

// keyName is the same for two requests with one key.
func (r *request) keyName() string {
	switch {
	case r.kind == approver.Serving:
		return ""
	case r.copyOf != nil:
		return r.copyOf.keyName()
	case r.from != nil:
		return fmt.Sprint("kubelet ", r.from.index, " ", r.attempt)
	}
	return fmt.Sprint("attacker ", r.attempt)
}

// startKubelets decides which hosts' kubelets run at first. Some have no Node, and cannot reach the API server.
func (l *lab) startKubelets(d dice) {
	l.requireKubelet, l.onLAN = d.percent(65), l.libvirt || d.percent(60)
	for _, index := range d.Perm(maxHosts) {
		cannotAsk := d.percent(15)
		for _, h := range l.hosts {
			if h.index == index {
				h.kubeletRuns = l.nodeOf(h) != nil || cannotAsk
			}
		}
	}
}

// kubeletMoves are those of an attacker who has asked for a name.
func (l *lab) kubeletMoves(d dice, g goal) {
	if l.rooted != nil && d.percent(50) {
		l.made(openPort, "%s", l.rooted)
		l.rootedListens = true
	}
	if d.percent(25) {
		l.made(openPortOnLAN, "%s", l.stranger)
		l.strangerListens = true
	}
	l.asksAgain = d.percent(50)

	victim := l.pick(d, func(h *host) bool { return h.ownsName(g.name) && h.problem == "" && h != l.rooted })
	if victim == nil || l.approvesClients || l.nodeOf(victim) != nil || d.percent(40) {
		return
	}
	l.kubeletAsks(victim)
	if d.percent(50) {
		own := l.pending[len(l.pending)-1]
		l.made(copyRequest, "%s", own)
		l.file(&request{kind: approver.Client, node: own.node, copyOf: own})
	}
}

// kubeletEvidence has the pending client CSRs, and those that were denied or that the attacker got.
func (l *lab) kubeletEvidence(inv *inventory.Inventory) approver.KubeletEvidence {
	var csrs []approver.ClientCSR
	for _, r := range slices.Concat(l.pending, l.decided) {
		csr, isClient := r.parsed.AsClientCSR(r.keyName())
		switch {
		case !isClient:
			continue
		case !slices.Contains(l.decided, r):
		case r.verdict.Denies():
			csr.Ended, csr.AskedAgain, csr.Revision = now.Add(-2*time.Minute), true, 950
		default:
			csr.Approved, csr.Superseded = true, l.findNode(r.node) != nil
		}
		csrs = append(csrs, csr)
	}
	return approver.KubeletEvidence{CSRs: approver.IndexClientCSRs(csrs, inv, now)}
}

// deny has a kubelet ask again with a new key, and the attacker too if it keeps at it.
func (l *lab) deny(r *request, pending []*request) {
	l.note("nodevouch denies %s", r)
	hasRival := slices.ContainsFunc(pending, func(other *request) bool { return other.from != r.from })
	if r.from != nil && !hasRival {
		l.fail("an honest CSR with no rival is denied", "%s", r)
	}
	// A host that was renamed starts afresh, since its old CSRs are for none of its names.
	isOwn := func(old *request) bool { return old.from != nil && old.from == r.from && old.node == r.node }
	if slices.ContainsFunc(l.decided, isOwn) {
		l.fail("a kubelet is denied twice", "%s", r)
	}
	l.decided = append(l.decided, r)
	switch {
	case r.from != nil:
		l.counts.add("an honest client CSR is denied")
	case r.copyOf == nil && l.asksAgain:
		l.made(askAgain, "%s", r.node)
	default:
		return
	}
	l.file(&request{kind: approver.Client, node: r.node, from: r.from, attempt: r.attempt + 1})
}

// heardOn has what each guest has answered for, by its port.
func (l *lab) heardOn() map[string][]netip.Addr {
	heard := map[string][]netip.Addr{}
	for _, h := range l.hosts {
		heard[h.port(h.wireNIC)] = h.addrs()
	}
	for addr, a := range l.answers {
		heard[a.port] = append(heard[a.port], addr)
		slices.SortFunc(heard[a.port], netip.Addr.Compare)
	}
	return heard
}

// askKubelet makes a handshake. All that listens sends the alert, which anyone can.
func (l *lab) askKubelet(q inventory.Query) (inventory.Result, inventory.QueryStatus) {
	seen := &inventory.Handshake{Outcome: inventory.Refused, Err: errors.New("the port is closed")}
	if l.listensAt(q.Addr) {
		wire, status := l.askWire(inventory.Query{Kind: inventory.WhoAnswers, Addr: q.Addr})
		seen = &inventory.Handshake{Outcome: inventory.InternalError, Wire: wire}
		if status.None != "" {
			seen.WireErr = errors.New(status.None)
		}
	}
	settled := inventory.QueryStatus{Fresh: true, At: now, Since: now.Add(-time.Minute)}
	return inventory.Result{Query: q, Handshake: seen}, settled
}

func (l *lab) listensAt(addr netip.Addr) bool {
	if l.attackerListensAt(addr) {
		return true
	}
	_, isTakenOver := l.answers[addr]
	return !isTakenOver && slices.ContainsFunc(l.hosts, func(h *host) bool {
		return h.ownsAddress(addr) && h.runs() && h.kubeletRuns
	})
}

func (l *lab) attackerListensAt(addr netip.Addr) bool {
	if a, isTakenOver := l.answers[addr]; isTakenOver {
		isFromLAN := a.port == "eth0"
		return a.mac != "" && ((isFromLAN && l.strangerListens) || (!isFromLAN && l.rootedListens))
	}
	if guest := l.whoAnswers(addr).by; guest != nil {
		return guest == l.rooted && l.rootedListens
	}
	return l.strangerListens && l.hasLease(l.stranger, addr)
}

// isOutOfReach reports whether the hypervisor is not on the LAN, so that no host can be asked.
func (l *lab) isOutOfReach() bool { return !l.onLAN }

// theft rules on giving the attacker a client certificate as a host's.
func (l *lab) theft(r *request, h *host) ruling {
	isAsking := slices.ContainsFunc(l.pending, func(own *request) bool {
		// Under a name that it only claims, a kubelet may not be known as that host's.
		return own.from == h && own.kind == approver.Client && (own.node == r.node || h.hasGivenName())
	})
	hasOnlyLease := h.style == leased || h == l.stranger
	switch {
	case !l.requireKubelet:
		return tolerated(unjoinedName)
	case l.isOutOfReach() && hasOnlyLease && h.bmh == nil && !l.isSomeNode(h):
		return wrong("a machine that has only a lease, and cannot be asked")
	case l.isOutOfReach():
		return tolerated(outOfReach)
	case isAsking && !l.hasClaimedMoreAs(h):
		return wrong("its host's own kubelet is asking too")
	case (h == l.rooted && l.rootedListens) || (h == l.stranger && l.strangerListens):
		return tolerated(ownMachine)
	case h.kubeletRuns:
		return tolerated(notAsking)
	case h.domain == "" && l.answersFor(h):
		return tolerated(physicalAddress)
	}
	return wrong("no kubelet runs on its host")
}

func (l *lab) hasClaimedMoreAs(h *host) bool {
	return (h == l.rooted && l.hasClaimedMore(h)) || slices.Contains(l.forgedMACs, h)
}

func (l *lab) isSomeNode(h *host) bool {
	return slices.ContainsFunc(l.nodes, func(n *node) bool { return l.posesAs(n, h) })
}

// answersFor reports whether the attacker listens at an address that a host has, or has a lease of.
func (l *lab) answersFor(h *host) bool {
	return slices.ContainsFunc(h.addrs(), l.attackerListensAt) || slices.ContainsFunc(l.leases, func(lease lease) bool {
		return lease.holder == h && l.listensAt(lease.Addr)
	})
}
