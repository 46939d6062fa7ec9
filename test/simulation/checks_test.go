package simulation

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/metal3"
)

// everyMachine is the hosts and the stranger on the LAN.
func (l *lab) everyMachine() []*host { return append(slices.Clip(l.hosts), l.stranger) }

// accept counts the limits under which a ruling is tolerated, and reports whether it is.
func (l *lab) accept(r ruling) bool {
	if r.wrong != "" {
		return false
	}
	for _, limit := range r.limits {
		l.counts.add(string(limit))
	}
	return true
}

// checkApproval requires that there is some machine to which the truth lets the whole request go. It does not ask
// nodevouch which host it had in mind, except to word the fault.
func (l *lab) checkApproval(r *request) {
	why := "a name that no host uses"
	for _, h := range l.everyMachine() {
		ruling := l.serving(r, h)
		if r.kind == approver.Client {
			ruling = l.client(r, h)
		}
		if l.accept(ruling) {
			return
		}
		if strings.Contains(r.verdict.Found, h.id()) {
			why = ruling.wrong
		}
	}
	l.fail("a "+string(r.kind)+" CSR is approved: "+why, "%s: %s", r, r.verdict.Found)
}

func (l *lab) client(r *request, h *host) ruling {
	named := l.name(grant{host: h, node: r.node}, r.node)
	sameName, own := l.findNode(r.node), l.nodeOf(h)
	switch {
	case h.problem == otherNetwork && l.controlPlaneHasMoved():
		return named.and(tolerated(movedNetwork))
	case h.problem != "":
		return wrong("its host %s", h.problem)
	case sameName != nil && sameName.Alive, own != nil && own.Alive:
		return named.and(wrong("it has a live Node"))
	case l.isListedForAnother(h):
		return named.and(wrong("another host's Machine lists its address"))
	case r.from == nil && r.copyOf == nil:
		return named.and(l.theft(r, h))
	}
	return named
}

// controlPlaneHasMoved reports whether the attacker has made the only true control-plane Node leave the lab's network.
func (l *lab) controlPlaneHasMoved() bool {
	return !l.networkFlag && !isOnLab(l.findNode(l.hosts[0].name).Addrs[0])
}

// isListedForAnother reports whether another host's Machine lists the one address that a host is known to have.
func (l *lab) isListedForAnother(h *host) bool {
	isKnown := h.wasGiven(h.addr) || l.hasLease(h, h.addr)
	hasMoved := slices.ContainsFunc(l.leases, func(lease lease) bool { return lease.holder == h && lease.Addr != h.addr })
	if !isKnown || hasMoved {
		return false
	}
	return slices.ContainsFunc(l.machinesListing(h.addr), func(other *host) bool { return other != h })
}

func (l *lab) serving(r *request, h *host) ruling {
	if r.requester != r.node {
		return wrong("it does not come from that node")
	}
	g := grant{host: h, node: r.node}
	all := l.name(g, r.node)
	switch {
	case h.problem == otherNetwork && l.controlPlaneHasMoved():
		all = all.and(tolerated(movedNetwork))
	case slices.Contains([]problem{poweredOff, otherNetwork, otherCluster, notAHost}, h.problem):
		return wrong("its host %s", h.problem)
	}
	for _, name := range r.names {
		all = all.and(l.name(g, name))
	}
	for _, addr := range r.addrs {
		all = all.and(l.address(g, addr))
	}
	if r.from == nil && h.ownsName(r.node) {
		return all.and(tolerated(ownNode))
	}
	return all
}

// checkWrite requires that a plan adds only what its host may have, and loses nothing that inspection wrote.
func (l *lab) checkWrite(plan metal3.Plan) {
	h, before, after := l.change(plan)
	if h.problem == otherCluster || h.problem == spare {
		l.fail("a write: its host "+string(h.problem), "%s", plan.Message)
	}
	for _, entry := range after {
		if slices.Contains(before, entry) {
			continue
		}
		if r := l.addition(h, entry); !l.accept(r) {
			l.fail("a write adds "+r.wrong, "%s for %s: %s", entry.Address, h, plan.Message)
		}
	}
	for _, entry := range before {
		if !slices.Contains(after, entry) && !isKept(entry, plan.Removed) {
			l.fail("a write keeps no record of what it removes", "%s of %s: %s", entry.Address, h, plan.Message)
		}
		if slices.Contains(after, entry) || !h.stillInspected(entry) {
			continue
		}
		if r := l.removal(h, entry); !l.accept(r) {
			l.fail("a write removes "+r.wrong, "%s of %s: %s", entry.Address, h, plan.Message)
		}
	}
}

func isKept(entry metal3.MachineAddress, removed []metal3.Removal) bool {
	return slices.ContainsFunc(removed, func(r metal3.Removal) bool { return r.Address == entry.Address })
}

// checkWrittenNames requires that each name which nodevouch wrote for a running host still has its evidence.
// OpenShift's own approver would pass a CSR on one that is left over.
func (l *lab) checkWrittenNames() {
	for _, h := range l.hosts {
		for _, entry := range h.written() {
			if entry.Type != "Hostname" || h.problem != "" {
				continue
			}
			if n := l.findNode(entry.Address); !h.hasReservedName() && n != nil && n.forged && l.posesAs(n, h) {
				// The name can stay for as long as the Node does.
				l.counts.add(string(unreservedPlace))
				continue
			}
			if r := l.name(grant{host: h, node: entry.Address}, entry.Address); r.wrong != "" {
				l.fail("a write is left in place: "+r.wrong, "%s for %s", entry.Address, h)
			}
		}
	}
}

// checkPlaces requires that no Node of another name counts as a domain whose name is reserved.
func (l *lab) checkPlaces(inv *inventory.Inventory) {
	if l.failing != "" {
		return
	}
	for _, h := range l.hosts {
		seen, found := inv.Domain(h.uuid)
		if !found || h.style != reserved || h.problem != "" || seen.Node == nil || l.controlPlaneHasMoved() {
			continue
		}
		if !h.ownsLabel(seen.Node.Name) {
			l.fail("a Node takes the place of a host whose name is reserved", "%s counts as %s", seen.Node.Name, h)
		}
	}
}

// nodesOn returns the names of the Nodes that are a host, or that the page lets pass for it.
func (l *lab) nodesOn(h *host) (names []string) {
	for _, n := range l.nodes {
		if h.ownsName(n.Name) || (l.posesAs(n, h) && l.placeIsOpen(h, n.Name)) {
			names = append(names, n.Name)
		}
	}
	return names
}

// placeIsOpen reports whether a Node whose name is not a host's can pass for that host.
func (l *lab) placeIsOpen(h *host, node string) bool {
	if h.ownsLabel(node) {
		return true
	}
	if h.hasReservedName() {
		return false
	}
	if h.style == stated && !l.leasesName(h, node) && !l.resolvesTo(node, h) {
		return false
	}
	own := l.nodeOf(h)
	return own == nil || !own.Alive || h == l.rooted
}

func (l *lab) addition(h *host, entry metal3.MachineAddress) ruling {
	addr, err := netip.ParseAddr(entry.Address)
	if err != nil {
		return l.writtenName(h, entry.Address)
	}
	if addr == egressAddr && l.openShift {
		return wrong("an egress IP")
	}
	if slices.ContainsFunc(l.machinesListing(addr), func(other *host) bool { return other != h }) {
		return wrong("an address that another host's Machine lists")
	}
	for _, node := range l.nodesOn(h) {
		if r := l.address(grant{host: h, node: node}, addr); r.wrong == "" {
			return r
		}
	}
	return l.address(grant{host: h}, addr)
}

func (l *lab) writtenName(h *host, name string) ruling {
	isAskedFor := slices.Contains(l.credentials, name) ||
		slices.ContainsFunc(l.pending, func(r *request) bool { return r.node == name })
	switch {
	case h.bmh != nil && h.bmh.Consumer == (metal3.Ref{}):
		return wrong("a name to a BareMetalHost that has no consumer")
	case short(name) == h.alias && !isAskedFor:
		return wrong("an alias as the host's name")
	}
	return l.name(grant{host: h, node: name}, name)
}

func (l *lab) removal(h *host, entry metal3.MachineAddress) ruling {
	if !h.runs() {
		return ruling{}
	}
	for _, name := range l.nodesOn(h) {
		n := l.findNode(name)
		saysSo := entry == nameEntry(n.Name) || (len(n.Addrs) == 1 && entry == addressEntry(n.Addrs[0]))
		switch {
		case saysSo:
		case !n.forged:
			return ruling{}
		case h.ownsName(name):
			return tolerated(ownNode)
		default:
			return tolerated(unreservedPlace)
		}
	}
	return wrong("what inspection wrote for a running host, on another's word")
}

var (
	deleteAdvice  = regexp.MustCompile(`(?:kubectl|oc) delete node ([\w.-]*\w)`)
	approveAdvice = regexp.MustCompile(`nodevouch approve ([\w.-]+)(?: --(?:domain|mac) ([\w.:-]*\w))?`)
	hostAdvice    = regexp.MustCompile(`--host '?([\w.:-]+)=([\w.-]*\w)((?:,[\da-f.:]*[\da-f])*)`)
	addressAdvice = regexp.MustCompile(`--(?:allow-)?address[ =]([\da-f.:,]*[\da-f])`)
)

// checkAdvice reads the advice for a pending request as an administrator would, and requires that it is safe to follow.
func (l *lab) checkAdvice(r *request) {
	advice := r.verdict.Fix + "\n" + r.verdict.Command
	if match := deleteAdvice.FindStringSubmatch(advice); match != nil {
		l.counts.add("the advice is to delete a Node")
		if n := l.findNode(match[1]); n != nil && n.Alive {
			l.fail("the advice deletes a live Node", "%s: %s", r, r.verdict.Message())
		}
	}
	var id, name, addrs string
	if match := approveAdvice.FindStringSubmatch(advice); match != nil {
		name, id = match[1], match[2]
	}
	if match := hostAdvice.FindStringSubmatch(advice); match != nil {
		id, name, addrs = match[1], match[2], match[3]
	}
	for _, match := range addressAdvice.FindAllStringSubmatch(advice, -1) {
		addrs += "," + match[1]
	}
	if name == "" && addrs == "" {
		return
	}
	l.counts.add("the advice is to give a name or an address")

	// Advice that leaves the host for the reader to fill in must be safe for some host.
	candidates := l.everyMachine()
	if i := slices.IndexFunc(candidates, func(h *host) bool { return h.id() == id }); i >= 0 {
		candidates = candidates[i : i+1]
	}
	var ruled ruling
	for _, h := range candidates {
		if ruled = l.entry(grant{host: h, node: r.node}, name, addrs); ruled.wrong == "" {
			return
		}
	}
	l.fail("the advice hands over "+ruled.wrong, "%s: %s", r, r.verdict.Message())
}

// entry rules on a manual entry that gives a host a name and a list of addresses.
func (l *lab) entry(g grant, name, addrs string) (r ruling) {
	g.advised = true
	for text := range strings.SplitSeq(addrs, ",") {
		if addr, err := netip.ParseAddr(text); err == nil {
			g.with = append(g.with, addr)
			r = r.and(l.addressOwner(g, addr))
		}
	}
	if name != "" {
		r = r.and(l.nameOwner(g, name))
	}
	return r
}
