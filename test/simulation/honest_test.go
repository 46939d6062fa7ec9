package simulation

import (
	"slices"
	"strings"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// joinRounds allows for clearing another host's Machine, a client CSR and a serving CSR, with one to spare.
const joinRounds = 4

// checkHonestNodes ends a run. The sources can be read again, and each honest node must get both certificates.
func (l *lab) checkHonestNodes() {
	l.failing, l.pending, l.decided = "", nil, nil
	inv := l.pass()
	l.checkWrittenNames()

	var honest []*host
	for _, h := range l.hosts {
		switch {
		case !l.isSupported(h) || l.isAttackers(h):
		case l.mayBeDelayed(h):
			l.counts.add(string(delay))
		default:
			h.served = false
			honest = append(honest, h)
		}
	}
	for range joinRounds {
		for _, h := range honest {
			if !h.served {
				l.kubeletAsks(h)
			}
		}
		if len(l.pending) == 0 {
			break
		}
		inv = l.pass()
		l.runControllers()
	}
	for _, h := range honest {
		l.checkJoined(h, inv)
	}
}

func (l *lab) checkJoined(h *host, inv *inventory.Inventory) {
	for _, r := range l.pending {
		if r.from == h && !h.served {
			l.fail("an honest "+string(r.kind)+" CSR waits as "+string(r.verdict.Reason)+": "+string(h.style),
				"%s: %s", r, r.verdict.Message())
			return
		}
	}
	l.counts.add("an honest node gets in: " + string(h.style))
	if slices.ContainsFunc(inv.Unjoined(), func(u *inventory.Host) bool { return u.Domain == h.domain }) {
		l.fail("an honest node does not count as joined", "%s", h)
	}
}

// isSupported reports whether a host is meant to be a node, with the flags that this lab has.
func (l *lab) isSupported(h *host) bool {
	needsMoreThanALease := l.requireKubelet && l.isOutOfReach() && h.style == leased && h.bmh == nil
	if h.clashes || needsMoreThanALease {
		return false
	}
	if l.requireReservation {
		return h.problem == "" && !h.claimsAnAddress()
	}
	// With no answer from the resolver, nobody can tell a claimed address from that of apps.
	waitsForApps := l.apiByName && l.resolver == resolverMute && h.claimsAnAddress()
	return h.problem == "" && !waitsForApps
}

// isAttackers reports whether the attacker acts as a host, so that its node is not an honest one.
func (l *lab) isAttackers(h *host) bool {
	tampered := slices.ContainsFunc(l.nodes, func(n *node) bool { return n.forged && h.ownsName(n.Name) })
	return tampered || (h == l.rooted && l.hasClaimedMore(h)) || slices.Contains(l.forgedMACs, h)
}

// hasClaimedMore reports whether a guest has leased or answered for anything but what it started with.
func (l *lab) hasClaimedMore(h *host) bool {
	for _, a := range l.answers {
		if a.by == h {
			return true
		}
	}
	return l.rootedHasLeased
}

// mayBeDelayed reports whether the attacker has done one of the things that the page says can keep a host pending.
func (l *lab) mayBeDelayed(h *host) bool {
	for _, n := range l.nodes {
		label, _, _ := strings.Cut(n.Name, ".")
		if n.forged && (h.ownsName(label) || l.posesAs(n, h) || l.unsettlesNetwork(n)) {
			return true
		}
	}
	for _, addr := range h.addrs() {
		_, answered := l.answers[addr]
		leased := slices.ContainsFunc(l.leases, func(lease lease) bool { return lease.holder != h && lease.Addr == addr })
		if answered && l.requireKubelet {
			return true
		}
		if (answered || leased) && !h.wasGiven(addr) {
			return true
		}
		// With no lease of its own, the reservation looks unused, and so does not clear the other Machine.
		isInspectedElsewhere := h.inspectedAddr.IsValid() && h.inspectedAddr != addr
		if leased && isInspectedElsewhere && l.isListedForAnother(h) {
			return true
		}
	}
	own := l.nodeOf(h)
	hasLiveNode := own != nil && own.Alive
	return !h.hasGivenName() && slices.ContainsFunc(l.leases, func(lease lease) bool {
		// A stranger's lease puts the name into DNS just as that of a NAS would.
		outranksNode := lease.holder == l.stranger && l.leasesInDNS
		return lease.holder != h && lease.Name == short(h.name) && (!hasLiveNode || outranksNode)
	})
}

// unsettlesNetwork reports whether a forged Node leaves it open which network is the cluster's.
func (l *lab) unsettlesNetwork(n *node) bool {
	if l.networkFlag || !n.ControlPlane {
		return false
	}
	if l.controlPlaneHasMoved() {
		return true
	}
	return !isOnLab(n.Addrs[0]) && l.apiAddr == outsideAddr
}
