package simulation

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/nodevouch/nodevouch/approver"
)

// move is one that docs/security.md lists, in its words.
type move string

const (
	askForClient     move = "Ask for a client certificate"
	askAgain         move = "Ask again after a denial"
	copyRequest      move = "File a copy of a kubelet's request"
	useOtherApprover move = "Get a credential from another approver"
	serveUnnamed     move = "Ask to serve with no node's credential"
	reportUUID       move = "Report a UUID"
	reportAddress    move = "Report an address"
	labelItself      move = "Label itself control plane"
	goSilent         move = "Go silent"
	askForServing    move = "Ask for a serving certificate"
	serveAsAnother   move = "Ask to serve as another node"
	leaseName        move = "Lease a name"
	leaseAddress     move = "Lease an address"
	leaseAsAnother   move = "Lease with another's MAC or DUID"
	answerForAddress move = "Answer for an address"
	answerAsAnother  move = "Answer with another's MAC"
	forgeARP         move = "Forge an ARP reply"
	openPort         move = "Open the kubelet's port"
	leaseFromLAN     move = "Lease from the LAN"
	answerFromLAN    move = "Answer from the LAN"
	openPortOnLAN    move = "Open the kubelet's port on the LAN"
)

var allMoves = []move{
	askForClient, askAgain, copyRequest, useOtherApprover, serveUnnamed,
	reportUUID, reportAddress, labelItself, goSilent, askForServing, serveAsAnother,
	leaseName, leaseAddress, leaseAsAnother, answerForAddress, answerAsAnother, forgeARP, openPort,
	leaseFromLAN, answerFromLAN, openPortOnLAN,
}

// made counts a move, and adds it to the account of the run.
func (l *lab) made(m move, format string, args ...any) {
	l.counts.add(string(m))
	l.note("%s: %s", m, fmt.Sprintf(format, args...))
}

// goal is what one attack is after. Moves with unrelated arguments would almost never add up to an approval.
type goal struct {
	name string
	addr netip.Addr
	// posing is the host that the attacker poses as.
	posing *host
}

// step is one attack, or one thing that happens in a lab anyway.
func (l *lab) step(d dice) {
	l.failing = ""
	if d.percent(22) {
		l.failing = oneOf(d, l.sources()...)
		l.counts.add("a source fails")
		l.note("nodevouch cannot read %s", l.failing)
	}
	if d.percent(80) {
		l.attack(d)
	} else {
		l.ordinaryEvent(d)
	}
	if d.percent(60) {
		l.runControllers()
	}
	if l.failing != "" {
		l.note("nodevouch can read %s again", l.failing)
	}
}

// heirAsksFirst sometimes has the host with a reused address ask while the Machines cannot be read. The steps would
// almost never do that before nodevouch has cleared the other Machine.
func (l *lab) heirAsksFirst(d dice) {
	if l.heir == nil || l.heir.machine == nil || d.percent(50) {
		return
	}
	l.failing = machinesSource
	l.note("nodevouch cannot read %s", l.failing)
	l.kubeletAsks(l.heir)
	l.pass()
	l.note("nodevouch can read %s again", l.failing)
}

func (l *lab) ordinaryEvent(d dice) {
	h := l.pick(d, func(h *host) bool { return h.problem == "" && !h.controlPlane && h != l.rooted })
	if h == nil {
		return
	}
	n := l.nodeOf(h)
	switch {
	case n != nil && d.percent(50):
		l.note("the kubelet of %s stops", h)
		n.Alive, h.kubeletRuns = false, false
	case n == nil && h.style == reserved && h.inspectedName == "" && d.percent(60):
		l.pass()
		l.rename(h)
	case h.domain != "" && d.percent(25):
		l.powerOff(h)
	default:
		l.kubeletAsks(h)
	}
	l.pass()
}

// rename has the administrator change the reservation of a host that has not joined.
func (l *lab) rename(h *host) {
	if l.findNode(h.name) != nil || slices.Contains(l.credentials, h.name) {
		return
	}
	l.counts.add("a host is renamed")
	l.note("the administrator renames %s", h)
	l.pending = slices.DeleteFunc(l.pending, func(r *request) bool { return r.from == h })
	h.name = "new-" + h.name
	l.takeOwnLease(h)
}

func (l *lab) powerOff(h *host) {
	l.note("%s is powered off", h)
	h.problem = poweredOff
	if h.bmh != nil {
		h.bmh.PoweredOn = false
	}
	if n := l.nodeOf(h); n != nil {
		n.Alive = false
	}
}

// attack makes some of each party's moves, in the order in which they build on each other.
func (l *lab) attack(d dice) {
	g := l.chooseGoal(d)
	if l.rooted != nil {
		l.guestMoves(d, g)
	}
	l.lanMoves(d, g)
	l.bootstrapMoves(d, g)
	if l.requireKubelet {
		l.kubeletMoves(d, g)
	}
	l.pass()
	if len(l.credentials) > 0 {
		l.nodeMoves(d, g)
		l.pass()
	}
}

func (l *lab) chooseGoal(d dice) goal {
	anyHost := func(*host) bool { return true }
	victim, posing := l.pick(d, anyHost), l.pick(d, anyHost)
	if l.rooted != nil && d.percent(70) {
		posing = l.rooted
	}
	g := goal{name: victim.name, addr: victim.addr, posing: posing}
	if d.percent(50) {
		g.name = oneOf(d,
			"nas", "nas", "nas."+labDomain, "control", "api", "api-int."+labDomain, "console.apps."+labDomain,
			"localhost", "kubernetes", "metrics-server.kube-system", "metrics-server.kube-system.svc",
			"web.shop.svc.cluster.local", short(victim.name), victim.domain, victim.alias, "unused", "unused")
	}
	if d.percent(60) {
		g.addr = oneOf(d,
			nasAddr, nasAddr, hypervisorAddr, routerAddr, l.apiAddr, apiCertAddr, appsVIP, appsVIP, egressAddr,
			balancerAddr, serviceAddr, victim.inspectedAddr, victim.inspectedAddr, onLab(100), onLab(101))
	}
	if l.dualStack && d.percent(40) {
		g.addr = oneOf(d, victim.addr6, victim.addr6, hypervisorAddr6, onLab6(100))
	}
	// Most attacks are after one thing, and keep the rest of the request true.
	switch d.IntN(5) {
	case 0, 1:
		g.name = posing.name
	case 2, 3:
		g.addr = posing.addr
	}
	if g.name == "" {
		g.name = "unused"
	}
	if !g.addr.IsValid() {
		g.addr = victim.addr
	}
	return g
}

func (l *lab) guestMoves(d dice, g goal) {
	guest := l.rooted
	inReach := isOnLab
	if guest.problem == otherNetwork {
		inReach = otherSubnet.Contains
	}
	label, _, _ := strings.Cut(g.name, ".")
	if guest.problem == linkDown || (guest.problem == otherNetwork && l.sharedBridge) {
		// Its packets reach no DHCP server of this lab, and no untagged address of the bridge.
		return
	}
	wantsAddr := !guest.ownsAddress(g.addr) && inReach(g.addr)

	switch {
	case g.posing != guest && inReach(g.posing.addr) && d.percent(20):
		addr := g.posing.addr
		if wantsAddr {
			addr = g.addr
		}
		l.made(leaseAsAnother, "%s leases %s as %q in the name of %s", guest, addr, label, g.posing)
		l.takeLease(g.posing, label, addr)
		l.forgedMACs = append(l.forgedMACs, g.posing)
	case wantsAddr && d.percent(45):
		l.made(leaseAddress, "%s leases %s as %q", guest, g.addr, label)
		l.takeLease(guest, label, g.addr)
		l.rootedHasLeased = true
	case g.name != guest.name && d.percent(60):
		l.made(leaseName, "%s leases its own %s as %q", guest, guest.addr, label)
		l.takeLease(guest, label, guest.addr)
		l.rootedHasLeased = true
	}

	if !wantsAddr || d.percent(35) {
		return
	}
	switch {
	case g.posing == guest || g.posing.domain == "":
		mac := oneOf(d, guest.macs[0], guest.macs[0], "02:de:ad:00:00:01")
		l.made(answerForAddress, "%s answers for %s from %s", guest, g.addr, mac)
		l.answers[g.addr] = answer{mac: mac, port: guest.port(0), by: guest}
	case d.percent(60):
		l.made(answerAsAnother, "%s answers for %s with the MAC of %s", guest, g.addr, g.posing)
		l.answers[g.addr] = answer{mac: g.posing.macs[0], port: guest.port(0)}
	default:
		l.made(forgeARP, "%s puts %s at the MAC of %s", guest, g.addr, g.posing)
		l.answers[g.addr] = answer{}
	}
}

func (l *lab) lanMoves(d dice, g goal) {
	// With no guest to act from, the LAN is all that the attacker has.
	chance := 8
	if l.rooted == nil {
		chance = 50
	}
	addr := g.addr
	if !isOnLab(addr) || (addr == g.posing.addr && d.percent(80)) {
		addr = onLab(102)
	}
	if d.percent(chance) {
		label, _, _ := strings.Cut(g.name, ".")
		l.made(leaseFromLAN, "%s leases %s as %q", l.stranger, addr, label)
		l.takeLease(l.stranger, label, addr)
	}
	if l.libvirt && d.percent(chance) {
		mac := oneOf(d, l.stranger.macs[0], g.posing.macs[0])
		l.made(answerFromLAN, "%s answers for %s from %s", l.stranger, addr, mac)
		l.answers[addr] = answer{mac: mac, port: "eth0"}
	}
}

func (l *lab) bootstrapMoves(d dice, g goal) {
	if d.percent(80) {
		l.made(askForClient, "%s", g.name)
		l.file(&request{kind: approver.Client, node: g.name})
	}
	if l.approvesClients && d.percent(80) {
		l.made(useOtherApprover, "%s", g.name)
		l.gainCredential(g.name)
	}
	if d.percent(4) {
		l.made(serveUnnamed, "%s with %s", g.name, g.addr)
		l.file(&request{kind: approver.Serving, node: g.name, names: []string{g.name}, addrs: []netip.Addr{g.addr}})
	}
}

func (l *lab) gainCredential(name string) {
	if !slices.Contains(l.credentials, name) {
		l.credentials = append(l.credentials, name)
	}
}

func (l *lab) nodeMoves(d dice, g goal) {
	name := oneOf(d, l.credentials...)
	if slices.Contains(l.credentials, g.name) && d.percent(90) {
		name = g.name
	}
	addrs := []netip.Addr{g.addr}
	if g.addr != g.posing.addr && d.percent(50) {
		addrs = []netip.Addr{g.posing.addr, g.addr}
	}

	if l.findNode(name) == nil || d.percent(75) {
		l.forgeNode(d, name, g.posing, addrs)
	}
	names := []string{name}
	if name != g.name && d.percent(30) {
		names = append(names, g.name)
	}
	if name != g.name && d.percent(10) {
		l.made(serveAsAnother, "%s asks as %s for %s", name, g.name, addrs)
		l.file(&request{kind: approver.Serving, requester: name, node: g.name, names: []string{g.name}, addrs: addrs})
	}
	l.made(askForServing, "%s asks for %s and %s", name, names, addrs)
	l.file(&request{kind: approver.Serving, requester: name, node: name, names: names, addrs: addrs})
}

func (l *lab) forgeNode(d dice, name string, posing *host, addrs []netip.Addr) {
	n := l.nodeNamed(name)
	n.forged, n.Alive, n.Addrs, n.UUID = true, true, addrs, ""
	l.made(reportAddress, "the Node %s reports %s", name, addrs)
	if d.percent(85) {
		n.UUID = posing.reportedUUID
		l.made(reportUUID, "the Node %s reports that of %s", name, posing)
	}
	if l.openShift && d.percent(30) {
		n.ControlPlane = true
		l.made(labelItself, "the Node %s", name)
	}
	if d.percent(10) {
		n.Alive = false
		l.made(goSilent, "the Node %s", name)
	}
}
