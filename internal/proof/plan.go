// Package proof decides whether a node is the guest that it claims to be: whether the
// key of its serving certificate answers from that guest's own bridge port.
//
// The decision is pure, and is in plan.go, decide.go and certificate.go. The other files make the
// checks in the background. No verdict on a CSR rests on what they find.
package proof

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

const (
	kubeletPort = 10250
	// maxAddresses bounds the handshakes with one host, whose guest may have chosen its addresses.
	maxAddresses = 4
)

// Plan is where to look for a node's key, and whose it should be.
type Plan struct {
	// Targets are hosts' own addresses. A Node can at most put them in another order.
	Targets []netip.AddrPort
	// Problem is why there is no target.
	Problem string

	inv  *inventory.Inventory
	node inventory.Node
	// host is the one that the node should be. That is certain unless only a guest's word says so.
	host          *inventory.Host
	isHostCertain bool
	// namesake is another host that may have the name rightly too.
	namesake *inventory.Host
	// successor is the live Node that runs on that host in this silent one's place, if there is one.
	successor string
	// whyUnprovable says why not even an answer from that host would prove the node.
	whyUnprovable string
	// hostAt has the host of each target's address.
	hostAt map[netip.Addr]*inventory.Host
}

// NewPlan plans for a Node that says it listens on a port, which is 0 if it does not say.
func NewPlan(inv *inventory.Inventory, node inventory.Node, port int) Plan {
	p := Plan{inv: inv, node: node, hostAt: map[netip.Addr]*inventory.Host{}}
	second := p.chooseHost()
	p.successor = p.findSuccessor()
	for _, h := range []*inventory.Host{p.host, second} {
		if h != nil && h.State != inventory.Off {
			p.addTargets(h, p.portsAt(h, port))
		}
	}
	switch {
	case len(p.Targets) > 0:
	case p.host == nil && len(inv.Unread()) > 0:
		p.Problem = "its host cannot be known just now: " + inv.Unread()[0]
	case p.host == nil:
		p.Problem = "no host is known to be this node, so there is no address to ask"
	case p.host.State == inventory.Off:
		p.Problem = p.host.String() + " is not running"
	default:
		p.Problem = p.host.String() + " has no known address to ask"
	}
	return p
}

// chooseHost goes by the name first, since that is what a thief takes, and a Node can
// report any UUID. It returns a second host that is worth asking, or nil.
func (p *Plan) chooseHost() (second *inventory.Host) {
	name := p.node.Name
	claimed, _ := p.inv.HostOf(name)
	if !p.inv.InScope(claimed) {
		claimed = nil
	}
	others := slices.DeleteFunc(p.inv.Lookup(name, false), func(h *inventory.Host) bool {
		return h == claimed || !p.inv.InScope(h)
	})
	switch {
	case len(others) == 0:
		p.host, p.isHostCertain = claimed, true
		p.whyUnprovable = p.whyClaimIsUnprovable()
		return nil
	case claimed == nil && len(others) > 1:
		return nil
	case claimed == nil:
		p.host, p.isHostCertain = others[0], wasGiven(others[0], name)
		const format = "the Node reports the UUID %q and the addresses %v, which do not show it to be that host"
		p.whyUnprovable = fmt.Sprintf(format, p.node.UUID, p.node.Addrs[:min(len(p.node.Addrs), maxAddresses)])
		return nil
	case isRightfulHolder(others[0], claimed, name):
		p.host, p.isHostCertain = others[0], true
		p.whyUnprovable = "the Node says that it runs on " + claimed.String()
		return claimed
	}
	// A guest can take any name from DHCP, and must not get a real node accused by that.
	p.host, p.isHostCertain, p.namesake = claimed, true, others[0]
	p.whyUnprovable = others[0].String() + " has the name " + name
	return others[0]
}

// findSuccessor is empty for a Node that is alive, or that says it runs on another machine than its host.
func (p *Plan) findSuccessor() string {
	runsOnHost := func(node string) bool {
		h, isKnown := p.inv.HostOf(node)
		return isKnown && h == p.host
	}
	if p.node.Alive || !runsOnHost(p.node.Name) {
		return ""
	}
	for _, n := range p.host.Nodes {
		if n.Alive && n.Name != p.node.Name && runsOnHost(n.Name) {
			return n.Name
		}
	}
	return ""
}

// whyClaimIsUnprovable is for a Node whose name no other host is known to have.
func (p *Plan) whyClaimIsUnprovable() string {
	switch {
	case p.host == nil:
		return ""
	case p.host.Relation(p.node.Name) != inventory.Is:
		return "another Node says that it is that host too"
	case wasGiven(p.host, p.node.Name):
		return ""
	case len(p.inv.Unread()) > 0:
		return "the name may be another host's: " + p.inv.Unread()[0]
	}
	if addr, isAway := p.inv.PointsAway(p.node.Name, p.host); isAway {
		return fmt.Sprintf("the name may be another host's: DNS has that name for %s", addr)
	}
	return ""
}

// awaitingLookups returns the plan without its targets, for while the node's name is being looked up.
func (p Plan) awaitingLookups() Plan {
	if len(p.Targets) > 0 {
		p.Targets, p.Problem = nil, "the resolver is being asked whose name this is"
	}
	return p
}

// isRightfulHolder reports whether the administrator gave a name to the running host h, and not to other.
func isRightfulHolder(h, other *inventory.Host, name string) bool {
	return h.State == inventory.Running && wasGiven(h, name) && !wasGiven(other, name)
}

func wasGiven(h *inventory.Host, name string) bool {
	own, _ := h.Name(name)
	return own.IsGiven()
}

func (p *Plan) addTargets(h *inventory.Host, ports []uint16) {
	addrs := slices.DeleteFunc(slices.Clone(p.node.Addrs), func(addr netip.Addr) bool { return !h.Holds(addr) })
	for _, own := range h.Addresses {
		addrs = append(addrs, own.Addr)
	}
	room := maxAddresses
	for _, addr := range addrs {
		if room == 0 {
			return
		}
		if p.hostAt[addr] != nil || !addr.IsGlobalUnicast() {
			continue
		}
		room--
		p.hostAt[addr] = h
		for _, port := range ports {
			p.Targets = append(p.Targets, netip.AddrPortFrom(addr, port))
		}
	}
}

// portsAt always has the usual one, so that a Node cannot steer the check past it. The
// reported one is left out where it is a system service's, or a NodePort, which relays,
// and on a host that is another Node.
func (p *Plan) portsAt(h *inventory.Host, reported int) []uint16 {
	isNodePort := reported >= 30000 && reported <= 32767
	isAnothers := h.Node != nil && h.Relation(p.node.Name) != inventory.Is
	isUserPort := reported >= 1024 && reported <= 65535 && !isNodePort
	if !isUserPort || reported == kubeletPort || isAnothers {
		return []uint16{kubeletPort}
	}
	return []uint16{uint16(reported), kubeletPort}
}

// key is the same for two plans by which the same answers would give the same result.
func (p Plan) key() string {
	key := fmt.Sprint(p.Targets, p.Problem, p.whyUnprovable, p.isHostCertain, p.successor)
	for _, target := range p.Targets {
		h := p.hostAt[target.Addr()]
		key += fmt.Sprint(h, h == p.host, h.Started.Unix(), p.inv.Ports(h), p.inv.WhyNoWire(h, target.Addr()))
	}
	return key
}
