package inventory

import (
	"fmt"
	"slices"
)

// This file weighs what kubelets say of themselves.

// findNodes gives each host the Nodes that have its names or report its UUID.
func (j *joiner) findNodes() {
	for _, n := range j.cluster.Nodes {
		reported := j.byUUID[uuidKey(n.UUID)]
		var named *machine
		for _, c := range j.names[ShortName(n.Name)] {
			if c.whyNot() == "" && slices.Contains(c.forms, n.Name) {
				named = c.m
			}
		}
		owner := reported
		if named != nil {
			// A name from a lease may have been taken from the domain that the
			// Node reports. The administrator's word holds whatever it reports.
			if name, _ := named.Name(n.Name); reported == nil || name.Origin.Administrator() {
				owner = named
			}
		}
		if owner != nil {
			owner.Nodes = append(owner.Nodes, n)
		}
	}
}

// defendNodeAddresses stops a guest from gaining a running node's address by
// DHCP. Sending the node's client id is enough to take over its lease.
func (j *joiner) defendNodeAddresses() {
	own := map[*machine][]*addrClaim{}
	for _, claims := range j.addrs {
		for _, c := range claims {
			own[c.m] = append(own[c.m], c)
		}
	}
	for _, m := range j.machines {
		for _, node := range m.Nodes {
			for _, addr := range node.Addrs {
				for _, c := range j.addrs[addr] {
					if m.State != Off && c.m != m && c.Origin == FromLease && !c.defensive && m.isOn(c.net) && !j.hasMovedOn(node, own[m], c) {
						j.claimAddr(&addrClaim{m: m, net: c.net, Address: c.Address, defensive: true,
							use: fmt.Sprintf("still in use by Node %s on %s", node.Name, m)})
					}
				}
			}
		}
	}
}

// hasMovedOn reports whether a node has another address in place of the one
// that rival leases: one that it reports too, or that it leased later.
func (j *joiner) hasMovedOn(node Node, own []*addrClaim, rival *addrClaim) bool {
	return slices.ContainsFunc(own, func(c *addrClaim) bool {
		return j.sameLAN(c.net, rival.net) && c.Addr.Is4() == rival.Addr.Is4() &&
			(slices.Contains(node.Addrs, c.Addr) || c.Origin == FromLease && !c.lease.isWeak() && endsLater(c.lease, rival.lease) < 0)
	})
}

// claimNodeNames lets a host go by the name of the one Node that reports its
// UUID and an address of it. With cloud-init, the lease often has the image's name.
func (j *joiner) claimNodeNames() {
	for _, m := range j.machines {
		for _, n := range m.Nodes {
			if _, has := m.Name(n.Name); has || !m.HasUUID(n.UUID) || !slices.ContainsFunc(n.Addrs, m.Holds) {
				continue
			}
			c := j.claimName(m, nil, n.Name, FromNode)
			if at := slices.IndexFunc(m.Nodes, func(o Node) bool { return o.Name != n.Name }); at >= 0 && c != nil && c.void == "" {
				c.void = fmt.Sprintf("it also has the Node %s, and one of the two must be deleted", m.Nodes[at].Name)
			}
		}
	}
}
