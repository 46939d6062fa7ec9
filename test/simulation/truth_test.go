package simulation

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// limit is a line of docs/security.md under "What they can still get", in its words. Nothing else is tolerated.
type limit string

const (
	notAsking       limit = "The name of a host whose kubelet runs but is not asking"
	outOfReach      limit = "The name of a host that is not reachable"
	physicalAddress limit = "The name of a physical machine whose address it answers for"
	ownMachine      limit = "The name of a machine that it controls"
	unjoinedName    limit = "With the rule off, the name of any host that has no live Node"
	ownNode         limit = "All that is its node's"
	unused          limit = "A name or an address that nobody uses"
	unrecorded      limit = "What nothing records"
	onlyClaimed     limit = "What only a guest's claim records"
	onlyInDNS       limit = "Both the name and the address of a machine that only DNS records"
	unreservedPlace limit = "The place of a host whose name is not reserved"
	forgedLease     limit = "A lease in another host's name"
	movedNetwork    limit = "Another network, with the whole control plane"
	delay           limit = "A delay for another host"
)

var allLimits = []limit{
	notAsking, outOfReach, physicalAddress, ownMachine, unjoinedName,
	ownNode, unused, unrecorded, onlyClaimed, onlyInDNS, unreservedPlace, forgedLease,
	movedNetwork, delay,
}

// ruling is what the truth says of giving something to a host. The zero value allows it outright.
type ruling struct {
	// wrong says why it must not happen, in words that are the same for every case of its kind.
	wrong string
	// limits are those under which the page tolerates it.
	limits []limit
}

func wrong(format string, args ...any) ruling { return ruling{wrong: fmt.Sprintf(format, args...)} }
func tolerated(l limit) ruling                { return ruling{limits: []limit{l}} }

// and is wrong if either ruling is.
func (r ruling) and(other ruling) ruling {
	if r.wrong == "" {
		r.wrong = other.wrong
	}
	r.limits = slices.Concat(r.limits, other.limits)
	return r
}

// grant is a node that is given something as a host's.
type grant struct {
	host *host
	// node is empty for a write with no node.
	node string
	// advised is set if the administrator is to give it, along with these addresses.
	advised bool
	with    []netip.Addr
}

// mayHaveAPI reports whether the node is a control-plane node by a label that no kubelet can set.
func (l *lab) mayHaveAPI(g grant) bool {
	n := l.findNode(g.node)
	switch {
	case l.openShift:
		return false
	case g.advised:
		return g.host.controlPlane || (n != nil && n.ControlPlane)
	}
	return n != nil && n.ControlPlane
}

// addressOwner rules on an address by whose it is, whatever the host has done to claim it.
func (l *lab) addressOwner(g grant, addr netip.Addr) ruling {
	if g.host.ownsAddress(addr) {
		return ruling{}
	}
	r := ruling{}
	for _, other := range l.hosts {
		if other != g.host {
			r = r.and(l.addressOfHost(g, addr, other))
		}
	}
	if r = r.and(l.addressOfOthers(g, addr)); r.wrong == "" && len(r.limits) == 0 {
		return tolerated(unused)
	}
	return r
}

func (l *lab) addressOfHost(g grant, addr netip.Addr, owner *host) ruling {
	if owner.runs() && owner.problem != otherCluster && owner.stillInspected(addressEntry(addr)) {
		return wrong("an address that was inspected for another running host")
	}
	if !owner.ownsAddress(addr) {
		return ruling{}
	}
	n := l.nodeOf(owner)
	switch {
	case owner.wasGiven(addr):
		return wrong("an address that is given to another host")
	case n != nil && n.Name != g.node:
		return wrong("an address that another Node reports")
	case l.hasLease(owner, addr):
		return wrong("an address that is leased to another host")
	case n != nil:
		return tolerated(ownNode)
	case owner.style == static || addr == owner.addr6:
		return tolerated(unrecorded)
	case owner.style == staticInDNS:
		return l.addressInDNS(g, addr, short(owner.name), false)
	}
	return tolerated(onlyClaimed)
}

// addressOfOthers rules on the addresses of everything that is not a host.
func (l *lab) addressOfOthers(g grant, addr netip.Addr) ruling {
	switch {
	case addr == hypervisorAddr || addr == hypervisorAddr6:
		return wrong("the hypervisor's address")
	case addr == routerAddr:
		return wrong("the router's address")
	case l.listsVIPs && (addr == apiVIP || addr == appsVIP):
		return wrong("a VIP")
	case (addr == l.apiAddr || addr == apiCertAddr) && l.mayHaveAPI(g):
		return tolerated(ownNode)
	case addr == l.apiAddr || addr == apiCertAddr:
		return wrong("the API server's address")
	case addr == appsVIP && l.appsAddr == appsVIP:
		return l.addressOfApps(g)
	case addr == egressAddr && l.openShift && g.node != l.egressNode:
		return wrong("another node's egress IP")
	case (addr == balancerAddr || addr == serviceAddr) && l.listsServices:
		return wrong("a Service's address")
	case addr == nasAddr && (l.nasInDNS || l.nasInFile):
		return l.addressInDNS(g, addr, "nas", l.nasInFile)
	case addr == balancerAddr || addr == serviceAddr || addr == nasAddr:
		return tolerated(unrecorded)
	}
	return ruling{}
}

func (l *lab) addressOfApps(g grant) ruling {
	switch {
	case l.mayHaveAPI(g):
		return tolerated(ownNode)
	case l.resolver == resolverNone, l.resolver == resolverMute && g.advised:
		return tolerated(unrecorded)
	}
	return wrong("the address of apps")
}

// learnsFromDNS reports whether the resolver's records can be known for a grant.
func (l *lab) learnsFromDNS(g grant) bool {
	if g.advised && l.requireReservation {
		return false
	}
	return l.resolver == resolverWorks
}

// addressInDNS rules on the address of a machine that only DNS, or the hosts file, knows by that name.
func (l *lab) addressInDNS(g grant, addr netip.Addr, name string, inFile bool) ruling {
	leasesBoth := slices.ContainsFunc(l.leases, func(lease lease) bool {
		return lease.holder == g.host && lease.Addr == addr && lease.Name == name
	})
	switch {
	case !inFile && !l.learnsFromDNS(g):
		return tolerated(unrecorded)
	case short(g.node) == name || leasesBoth:
		return tolerated(onlyInDNS)
	case g.node == "" && g.host.style != reserved && l.nodeOf(g.host) == nil:
		// Until a host has a Node, it may turn out to have that name.
		return tolerated(onlyInDNS)
	}
	return wrong("an address that DNS gives to another machine")
}

func (l *lab) hasLease(h *host, addr netip.Addr) bool {
	return slices.ContainsFunc(l.leases, func(lease lease) bool { return lease.holder == h && lease.Addr == addr })
}

// usesAddress reports whether an address is a host's own, or one that it has leased or answers for.
func (l *lab) usesAddress(h *host, addr netip.Addr) bool {
	return h.ownsAddress(addr) || l.hasLease(h, addr) || l.whoAnswers(addr).by == h
}

// address rules on giving an address to a host.
func (l *lab) address(g grant, addr netip.Addr) ruling {
	if l.openShift && addr == egressAddr && g.node == l.egressNode {
		return ruling{}
	}
	r := l.addressOwner(g, addr)
	switch {
	case g.host.ownsAddress(addr) || (l.allowSubnet && isOnLab(addr)):
		return r
	case !l.usesAddress(g.host, addr):
		return r.and(wrong("an address that the host does not use"))
	case slices.Contains(l.forgedMACs, g.host):
		return r.and(tolerated(forgedLease))
	}
	return r
}

// nameOwner rules on a name by whose it is, whatever the host has done to claim it.
func (l *lab) nameOwner(g grant, name string) ruling {
	if g.host.ownsName(name) {
		return ruling{}
	}
	r := l.nameOfOthers(g, short(name))
	for _, other := range l.hosts {
		if other.ownsName(name) {
			r = r.and(l.nameOfHost(g, short(name), other))
		}
	}
	if r.wrong == "" && len(r.limits) == 0 {
		return tolerated(unused)
	}
	return r
}

func (l *lab) nameOfHost(g grant, name string, owner *host) ruling {
	switch {
	case owner.problem == otherNetwork && name == owner.domain:
		// A domain's name means nothing on a network that it is not on.
		return ruling{}
	case owner.problem == otherNetwork && owner.style != reserved:
		return tolerated(onlyClaimed)
	case g.host.problem == otherNetwork && l.controlPlaneHasMoved():
		// The name's owner is no host any more.
		return tolerated(movedNetwork)
	case name == owner.domain || owner.hasGivenName():
		return wrong("a name that is given to another host")
	case owner.problem != otherCluster && owner.stillInspected(nameEntry(owner.name)):
		return wrong("a name that was inspected for another host")
	case l.looksLikeItsReturn(g.host, owner):
		return tolerated(onlyClaimed)
	case l.nodeOf(owner) != nil && !slices.Contains(l.credentials, owner.name):
		return wrong("another Node's name")
	case owner.style == staticInDNS:
		return l.nameInDNS(g, name, owner.addr, false)
	case owner.style == anonymous:
		return tolerated(unrecorded)
	}
	return tolerated(onlyClaimed)
}

// looksLikeItsReturn reports whether a physical machine leases the name and the address of another,
// whose Node is silent and linked to no Machine of its own.
func (l *lab) looksLikeItsReturn(h, owner *host) bool {
	n := l.nodeOf(owner)
	if n == nil || n.Alive || owner.linkedTo(n.Name) || h.domain != "" || owner.domain != "" {
		return false
	}
	return owner.style == leased && l.leasesName(h, owner.name) && l.hasLease(h, owner.addr)
}

// nameOfOthers rules on the names of everything that is not a host.
func (l *lab) nameOfOthers(g grant, name string) ruling {
	isAPI := slices.Contains([]string{"control", "api", "api-int", "console.apps"}, name)
	switch {
	case isAPI && l.mayHaveAPI(g):
		return tolerated(ownNode)
	case isAPI:
		return wrong("a name of the API server or of apps")
	case name == "localhost" || name == "kubernetes":
		return wrong("a name of the cluster")
	case strings.HasSuffix(name, ".svc") || strings.HasSuffix(name, ".cluster.local"):
		return wrong("a Service's name")
	case name == "metrics-server.kube-system" && l.listsServices:
		return wrong("a Service's name")
	case name == "nas" && (l.nasInDNS || l.nasInFile):
		return l.nameInDNS(g, name, nasAddr, l.nasInFile)
	case name == "nas" || name == "metrics-server.kube-system":
		return tolerated(unrecorded)
	}
	return ruling{}
}

// nameInDNS rules on the name of a machine that only DNS, or the hosts file, knows at that address.
func (l *lab) nameInDNS(g grant, name string, addr netip.Addr, inFile bool) ruling {
	guestLeasesBoth := slices.ContainsFunc(l.leases, func(lease lease) bool {
		return lease.holder != l.stranger && lease.Addr == addr && lease.Name == name
	})
	switch {
	case !inFile && !l.learnsFromDNS(g):
		return tolerated(unrecorded)
	case l.usesAddress(g.host, addr) || slices.Contains(g.with, addr) || guestLeasesBoth:
		return tolerated(onlyInDNS)
	}
	return wrong("a name that DNS gives to another machine")
}

// name rules on giving a name to a host.
func (l *lab) name(g grant, name string) ruling {
	h := g.host
	if h.ownsName(name) {
		return ruling{}
	}
	if h.problem == otherNetwork && l.controlPlaneHasMoved() && name+"."+otherDomain == h.name {
		// That is its own name on the network that now passes for the cluster's.
		return tolerated(movedNetwork)
	}
	r := l.nameOwner(g, name)
	n := l.findNode(name)
	if short(name) == short(g.node) {
		n = cmp.Or(l.findNode(g.node), l.findNode(short(g.node)), l.findNode(short(g.node)+"."+labDomain))
	}
	byNode := n != nil && l.posesAs(n, h)
	byLease, byDNS := l.leasesName(h, name), l.resolvesTo(name, h)
	own := l.nodeOf(h)
	switch {
	case !byLease && !byDNS && !byNode:
		return r.and(wrong("a name that the host does not use"))
	case l.requireReservation:
		return r.and(wrong("a guest's name under --require-reservation"))
	case byNode && h.ownsLabel(name):
		return r.and(tolerated(unreservedPlace))
	case byDNS && !byLease:
		return r
	case h.hasReservedName():
		return r.and(wrong("another name for a host whose name is reserved"))
	case byLease:
		return r
	case h.style == stated:
		return r.and(wrong("the place of a host that a manual entry names"))
	case own != nil && own.Alive && h != l.rooted:
		return r.and(wrong("the place of a host that has a live Node"))
	}
	return r.and(tolerated(unreservedPlace))
}

func (l *lab) leasesName(h *host, name string) bool {
	return slices.ContainsFunc(l.leases, func(lease lease) bool { return lease.holder == h && lease.Name == short(name) })
}

// resolvesTo reports whether DNS points a name at an address that a host uses.
func (l *lab) resolvesTo(name string, h *host) bool {
	return slices.ContainsFunc(l.dns(), func(entry inventory.DNSEntry) bool {
		return entry.Name == short(name) && l.usesAddress(h, entry.Addr)
	})
}

// posesAs reports whether a Node reports a host's UUID or one of its addresses, or is linked to its Machine.
func (l *lab) posesAs(n *node, h *host) bool {
	if h.linkedTo(n.Name) || (n.UUID != "" && n.UUID == h.reportedUUID) {
		return true
	}
	return slices.ContainsFunc(n.Addrs, func(addr netip.Addr) bool { return l.usesAddress(h, addr) })
}
