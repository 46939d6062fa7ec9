package inventory

import (
	"cmp"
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

// TakenAddressesErr is why it is not known which addresses are the cluster's or this machine's, or nil.
func (inv *Inventory) TakenAddressesErr() error {
	return cmp.Or(inv.cluster.FloatingErr, inv.cluster.ServicesErr, inv.OwnAddressesErr())
}

// OwnAddressesErr is the part of TakenAddressesErr that is about this machine.
func (inv *Inventory) OwnAddressesErr() error { return inv.src.probes.Kernel.ownErr() }

func (inv *Inventory) findFloating() map[netip.Addr]Floating {
	holders := map[netip.Addr][]string{}
	for _, e := range inv.cluster.Egress {
		holders[e.Addr] = appendNew(holders[e.Addr], e.Node)
	}
	floating := map[netip.Addr]Floating{}
	for addr, nodes := range holders {
		floating[addr] = inv.egressIP(addr, filter(nodes, func(node string) bool { return node != "" }))
	}
	for _, addr := range inv.cluster.VIPs {
		floating[addr] = Floating{Use: "a virtual IP of the cluster"}
	}
	return floating
}

func (inv *Inventory) egressIP(addr netip.Addr, holders []string) Floating {
	if len(holders) == 0 {
		return Floating{Use: "an egress IP that no node holds"}
	}
	slices.Sort(holders)
	f := Floating{Egress: true, Use: "the egress IP of node " + strings.Join(holders, " and of node ")}
	if len(holders) > 1 {
		return f
	}
	if clash := inv.egressClash(addr, holders[0]); clash != "" {
		f.Use += ", and also " + clash
		return f
	}
	f.Node = holders[0]
	return f
}

// egressClash says what else uses a node's egress IP. Its last holder may still answer
// for it and report it, but never as its first address.
func (inv *Inventory) egressClash(addr netip.Addr, holder string) string {
	for _, n := range inv.cluster.nodesAt[addr] {
		if n.Name != holder && n.Addrs[0] == addr {
			return "the address of Node " + n.Name
		}
	}
	h := cmp.Or(inv.claims.givenHolder(holder, nil), inv.matches.runsOn[holder])
	own := &addrClaim{claim: claim{host: h, rank: rankLeased}, addr: addr}
	return cmp.Or(
		inv.addressOfNetwork(own),
		inv.addressOfCluster(addr),
		inv.claims.addressOfAnotherHost(own),
		inv.addressOfAPIServer(own),
	).Why
}
