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
	// mostAddresses bounds the handshakes with one host, whose guest may have chosen its addresses.
	mostAddresses = 4
)

// Plan is where to look for a node's key, and whose it should be.
type Plan struct {
	// Targets are hosts' own addresses. A Node can at most put them in another order.
	Targets []netip.AddrPort
	// Obstacle is why there is no target.
	Obstacle string

	inv  *inventory.Inventory
	node inventory.Node
	// home is the host that the node should be. It is firm unless only a guest's word says so.
	home *inventory.Host
	firm bool
	// namesake is another host that may have the name rightly too.
	namesake *inventory.Host
	// doubt is why not even an answer from home would prove the node.
	doubt string
	// holders has the host of each target's address.
	holders map[netip.Addr]*inventory.Host
}

// NewPlan plans for a Node that says it listens on a port, which is 0 if it does not say.
func NewPlan(inv *inventory.Inventory, node inventory.Node, port int) Plan {
	p := Plan{inv: inv, node: node, holders: map[netip.Addr]*inventory.Host{}}
	second := p.chooseHome()
	for _, h := range []*inventory.Host{p.home, second} {
		if h != nil && h.State != inventory.Off {
			p.aimAt(h, p.portsAt(h, port))
		}
	}
	switch {
	case len(p.Targets) > 0:
	case p.home == nil && len(inv.Unread()) > 0:
		p.Obstacle = "its host cannot be known just now: " + inv.Unread()[0]
	case p.home == nil:
		p.Obstacle = "no host is known to be this node, so there is no address to ask"
	case p.home.State == inventory.Off:
		p.Obstacle = p.home.String() + " is not running"
	default:
		p.Obstacle = p.home.String() + " has no known address to ask"
	}
	return p
}

// chooseHome goes by the name first, since that is what a thief takes, and a Node can
// report any UUID. It returns a second host that is worth asking, or nil.
func (p *Plan) chooseHome() (second *inventory.Host) {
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
		p.home, p.firm = claimed, true
		p.doubt = p.doubtOfClaim()
		return nil
	case claimed == nil && len(others) > 1:
		return nil
	case claimed == nil:
		p.home, p.firm = others[0], wasGiven(others[0], name)
		p.doubt = fmt.Sprintf("the Node reports the UUID %q and the addresses %v, which do not show it to be that host",
			p.node.UUID, p.node.Addrs[:min(len(p.node.Addrs), mostAddresses)])
		return nil
	case wasGiven(others[0], name) && !wasGiven(claimed, name) && others[0].State == inventory.Running:
		p.home, p.firm = others[0], true
		p.doubt = "the Node says that it runs on " + claimed.String()
		return claimed
	}
	// A guest can take any name from DHCP, and must not get a real node accused by that.
	p.home, p.firm, p.namesake = claimed, true, others[0]
	p.doubt = others[0].String() + " has the name " + name
	return others[0]
}

// doubtOfClaim is for a Node whose name no other host is known to have.
func (p *Plan) doubtOfClaim() string {
	switch {
	case p.home == nil:
		return ""
	case p.home.Relation(p.node.Name) != inventory.Is:
		return "another Node says that it is that host too"
	case wasGiven(p.home, p.node.Name):
		return ""
	case len(p.inv.Unread()) > 0:
		return "the name may be another host's: " + p.inv.Unread()[0]
	}
	if addr, isAway := p.inv.PointsAway(p.node.Name, p.home); isAway {
		return fmt.Sprintf("the name may be another host's: DNS has that name for %s", addr)
	}
	return ""
}

// Held returns the plan without its targets, for while a reply to Lookups is due.
func (p Plan) Held() Plan {
	if len(p.Targets) > 0 {
		p.Targets, p.Obstacle = nil, "the resolver is being asked whose name this is"
	}
	return p
}

func wasGiven(h *inventory.Host, name string) bool {
	own, _ := h.Name(name)
	return own.Origin.IsGiven()
}

func (p *Plan) aimAt(h *inventory.Host, ports []uint16) {
	addrs := slices.DeleteFunc(slices.Clone(p.node.Addrs), func(addr netip.Addr) bool { return !h.Holds(addr) })
	for _, own := range h.Addresses {
		addrs = append(addrs, own.Addr)
	}
	room := mostAddresses
	for _, addr := range addrs {
		if room == 0 || p.holders[addr] != nil || !addr.IsGlobalUnicast() {
			continue
		}
		room--
		p.holders[addr] = h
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
	if reported < 1024 || reported > 65535 || reported == kubeletPort || isNodePort || isAnothers {
		return []uint16{kubeletPort}
	}
	return []uint16{uint16(reported), kubeletPort}
}

// Key is the same for two plans by which the same answers would give the same result.
func (p Plan) Key() string {
	key := fmt.Sprint(p.Targets, p.Obstacle, p.doubt, p.firm)
	for _, target := range p.Targets {
		h := p.holders[target.Addr()]
		key += fmt.Sprint(h, h == p.home, h.Started.Unix(), p.inv.Ports(h), p.inv.WhyNoWire(h, target.Addr()))
	}
	return key
}
