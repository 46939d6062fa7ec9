package inventory

import (
	"net/netip"
	"slices"
	"strings"
)

// Floating is an address that moves between nodes: a VIP or an egress IP.
type Floating struct {
	// Use completes "the address is ...".
	Use string
	// Egress is set for an egress IP that is assigned.
	Egress bool
	// Node is the one node that holds the egress IP. It is empty if two
	// do, or if the address is also another machine's or the API server's.
	Node string
}

// Floating says whether addr moves between nodes.
func (inv *Inventory) Floating(addr netip.Addr) (Floating, bool) {
	f, ok := inv.floating[addr]
	return f, ok
}

// FloatingErr is why Floating may be incomplete, or nil.
func (inv *Inventory) FloatingErr() error { return inv.cluster.FloatingErr }

// claimFloating keeps VIPs and egress IPs from guests that lease them, and out
// of allowed ranges.
func (j *joiner) claimFloating() {
	holders := map[netip.Addr][]string{}
	for _, e := range j.cluster.Egress {
		holders[e.Addr] = appendNew(holders[e.Addr], e.Node)
	}
	for addr, nodes := range holders {
		f := Floating{Use: "an egress IP that no node holds"}
		nodes = slices.DeleteFunc(nodes, func(node string) bool { return node == "" })
		slices.Sort(nodes)
		if len(nodes) > 0 {
			f.Use = "the egress IP of node " + strings.Join(nodes, " and of node ")
		}
		if len(nodes) == 1 {
			if clash := j.egressClash(addr, nodes[0]); clash != "" {
				f.Use += ", and also " + clash
			} else {
				f.Node = nodes[0]
			}
		}
		f.Egress = len(nodes) > 0
		j.floating[addr] = f
	}
	for _, addr := range j.cluster.VIPs {
		j.floating[addr] = Floating{Use: "a virtual IP of the cluster"}
	}
	for addr, f := range j.floating {
		j.claimAddr(&addrClaim{addr: addr, use: f.Use})
	}
}

// egressClash says what else uses a node's egress IP. Its last holder may still
// report it, but never as its first address.
func (j *joiner) egressClash(addr netip.Addr, holder string) string {
	for _, c := range j.addrs[addr] {
		own := c.m != nil && c.m.hasName(holder)
		if !own && !c.passive && (c.net == nil || c.net.used) {
			return c.use
		}
	}
	for _, n := range j.reported[addr] {
		if n.Name != holder && n.Addrs[0] == addr {
			return "the address of Node " + n.Name
		}
	}
	return ""
}
