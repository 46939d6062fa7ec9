package inventory

import (
	"cmp"
	"net/netip"
	"slices"
)

// AddressTaken says what else has an address, if that keeps it from a host. h may be nil, for any host.
func (inv *Inventory) AddressTaken(addr netip.Addr, h *Host) (Taken, bool) {
	taken := inv.addressTaken(addr, applicantOf(h))
	return taken, !taken.isZero()
}

// AddressTakenFromNode is AddressTaken for a CSR that is filed under a node's name.
func (inv *Inventory) AddressTakenFromNode(addr netip.Addr, h *Host, node string) (Taken, bool) {
	taken := inv.addressTaken(addr, applicant{host: h, node: node, asking: true})
	return taken, !taken.isZero()
}

// addressTaken is rule 1 for addresses.
func (inv *Inventory) addressTaken(addr netip.Addr, a applicant) Taken {
	own := inv.claims.bestClaim(a.host, addr)
	if own.isGiven() {
		// Only the administrator's word can stand against the administrator's.
		return inv.claims.addressOfAnotherHost(own)
	}
	all := []Taken{
		inv.addressOfNetwork(own),
		inv.addressOfCluster(addr),
		inv.claims.addressOfAnotherHost(own),
		inv.addressOfAnotherNode(addr, a),
		inv.addressOfAnotherName(own, a),
	}
	// A lease with only a DUID may be this very host's, so it hides no other taker.
	sure := find(all, func(t Taken) bool { return !t.isZero() && t.By != ByDUID })
	return cmp.Or(sure, cmp.Or(all...))
}

// bearsOn reports whether the records of a network say anything of an address that a host
// claims. Subnets repeat, so those of a network that no host is on do not.
func (t *claimTable) bearsOn(n *network, own *addrClaim) bool {
	switch {
	case n == nil, own.rank == rankNone:
		return true
	case t.lab.scope.everyNetwork && own.net != nil:
		return t.lab.scope.sameLab(n, own.net)
	case t.lab.scope.everyNetwork:
		return own.host == nil || own.host.isOn(n)
	}
	return n.used
}

// addressOfAnotherHost lets the stronger claim win. Between two hosts, equal claims give the address to neither.
func (t *claimTable) addressOfAnotherHost(own *addrClaim) (taken Taken) {
	for _, c := range t.addrs[own.addr] {
		isOwn := c.host != nil && c.host == own.host
		wins := c.rank < own.rank || c.rank == own.rank && c.host != nil
		switch {
		case isOwn || !wins || !t.bearsOn(c.net, own):
		case c.rank == rankForgeable && (c.host == nil || len(c.host.MACs) == 0):
			taken = Taken{By: ByDUID, Why: c.use}
		default:
			return Taken{By: ByHost, Why: c.use}
		}
	}
	for _, h := range t.inspectedAddrs[own.addr] {
		if h != own.host && h.State != Off && !own.isGiven() {
			return Taken{By: ByInspection, Why: "in the BareMetalHost " + h.bareMetalHosts[0].Name + " of " + h.String()}
		}
	}
	return taken
}

func (inv *Inventory) addressOfNetwork(own *addrClaim) Taken {
	for _, n := range inv.src.libvirtNetworks {
		isGateway := slices.ContainsFunc(n.Gateways, func(p netip.Prefix) bool { return p.Addr() == own.addr })
		if isGateway && inv.claims.bearsOn(n, own) {
			return Taken{By: ByNetwork, Why: "the gateway of network " + n.Name}
		}
	}
	switch kernel := &inv.src.probes.Kernel; {
	case slices.Contains(kernel.Own, own.addr):
		return Taken{By: ByNetwork, Why: "this hypervisor's own"}
	case slices.Contains(kernel.DefaultGateways, own.addr):
		return Taken{By: ByNetwork, Why: "a router's"}
	}
	return Taken{}
}

func (inv *Inventory) addressOfCluster(addr netip.Addr) Taken {
	if f, floats := inv.floating[addr]; floats {
		return Taken{By: ByCluster, Why: f.Use}
	}
	if s, isServices := inv.cluster.serviceAt[addr]; isServices {
		return Taken{By: ByCluster, Why: "an address of the " + s.String()}
	}
	return Taken{}
}

// addressOfAnotherNode counts silent Nodes too. Sending a node's client id is enough to take
// over its lease, and a static address has none.
func (inv *Inventory) addressOfAnotherNode(addr netip.Addr, a applicant) Taken {
	for _, n := range inv.cluster.nodesAt[addr] {
		if n.Name == a.node || !a.asking && !inv.isOtherNode(n, a.host) {
			continue
		}
		if h := inv.matches.runsOn[n.Name]; h != nil {
			return Taken{By: ByNode, Why: "still in use by Node " + n.Name + " on " + h.String(), Node: n.Name}
		}
		return Taken{By: ByNode, Why: "reported by Node " + n.Name, Node: n.Name}
	}
	return Taken{}
}

// addressOfAnotherName is about the API server, the ingress and DNS. Each of those may point straight at a node.
func (inv *Inventory) addressOfAnotherName(own *addrClaim, a applicant) Taken {
	taken := inv.addressInDNS(own, a)
	if !inv.isControlPlane(a) {
		taken = cmp.Or(inv.addressOfAPIServer(own), taken)
	}
	if taken.isZero() || inv.ownNameHasAddress(own, a) {
		return Taken{}
	}
	return taken
}

func (inv *Inventory) addressOfAPIServer(own *addrClaim) Taken {
	if inv.cluster.isAPIAddress(own.addr) {
		return Taken{By: ByAPIServer, Why: "the API server's"}
	}
	// A listing has no cluster, and so cannot tell which hosts are its control plane.
	for _, e := range inv.entriesAt(own) {
		if inv.isAPIOrIngressName(e.name) && !inv.opts.EveryNetwork {
			return Taken{By: ByAPIServer, Why: "the address of " + e.name + " " + e.net.place()}
		}
	}
	for _, q := range inv.ClusterLookups() {
		if slices.Contains(inv.src.probes.byQuery[q].Addrs, own.addr) {
			return Taken{By: ByAPIServer, Why: "the address of " + q.Name}
		}
	}
	return Taken{}
}

func (inv *Inventory) isAPIOrIngressName(name string) bool {
	return IsClusterName(name) || inv.cluster.isAPIName(name)
}

func (inv *Inventory) entriesAt(own *addrClaim) []dnsEntry {
	return filter(inv.claims.entriesAt[own.addr], func(e dnsEntry) bool { return inv.claims.bearsOn(e.net, own) })
}

// addressInDNS finds another machine's name that resolves back and forth to the address.
func (inv *Inventory) addressInDNS(own *addrClaim, a applicant) Taken {
	isAnothers := func(name string) bool { return !inv.isAPIOrIngressName(name) && !inv.mayBeOwnName(name, a) }
	for _, e := range inv.entriesAt(own) {
		if isAnothers(e.name) {
			return Taken{By: ByDNS, Why: "the address of " + e.name + " " + e.net.place()}
		}
	}
	for _, name := range inv.namesInReverse(own.addr) {
		leadsBack := slices.Contains(inv.src.probes.addressesOf(name), own.addr)
		if leadsBack && isAnothers(name) && !slices.Contains(inv.claims.leaseholders(name, own.addr), a.host) {
			return Taken{By: ByDNS, Why: "the address of " + name + " in DNS"}
		}
	}
	return Taken{}
}

// ownNameHasAddress reports whether a DNS entry or the resolver gives the address to the applicant's own name.
func (inv *Inventory) ownNameHasAddress(own *addrClaim, a applicant) bool {
	isOwn := func(e dnsEntry) bool { return !inv.isAPIOrIngressName(e.name) && inv.mayBeOwnName(e.name, a) }
	return slices.ContainsFunc(inv.entriesAt(own), isOwn) || inv.ownNameInResolver(own.addr, a) != ""
}

// ownNameInResolver returns a name of the applicant's that the resolver points at the address, or "". A guest
// can put its name into DNS with a lease, so an answer that a lease explains does not count. Nor does
// one that may have outlasted such a lease.
func (inv *Inventory) ownNameInResolver(addr netip.Addr, a applicant) string {
	if slices.Contains(inv.src.endedLeases, addr) {
		return ""
	}
	return find(inv.src.probes.namesAt[addr], func(name string) bool {
		isOwn := !inv.isAPIOrIngressName(name) && inv.mayBeOwnName(name, a)
		return isOwn && inv.scope.isInDNSDomains(name) && len(inv.claims.leaseholders(name, addr)) == 0
	})
}

// mayBeOwnName reports whether a name in DNS can be the applicant's. A host with
// neither a Node nor a reserved name may yet turn out to have any.
func (inv *Inventory) mayBeOwnName(name string, a applicant) bool {
	switch {
	case ShortName(name) == ShortName(a.node), inv.claims.isGivenTo(a.host, name):
		return true
	case a.host == nil || a.node != "":
		return false
	}
	hasNode := slices.ContainsFunc(a.host.Nodes, func(n Node) bool { return inv.matches.runsOn[n.Name] == a.host })
	return !hasNode && len(inv.claims.reservedNames(a.host)) == 0
}

// leaseholders returns who has leased an address under a name's first label, and so explains
// that DNS has the one for the other. A client that is no known machine is nil.
func (t *claimTable) leaseholders(name string, addr netip.Addr) (hosts []*Host) {
	for _, c := range t.addrs[addr] {
		if c.lease != nil && hostName(ShortName(c.lease.Name)) == ShortName(name) {
			hosts = append(hosts, c.host)
		}
	}
	return hosts
}
