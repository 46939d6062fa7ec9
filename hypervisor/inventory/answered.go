package inventory

import (
	"net/netip"
	"slices"
)

// This file gives a running domain the addresses that it answers for. A guest
// chooses those itself, so every other claim to an address comes first.

// mostAnswered is how many addresses one host may have by answering for them.
const mostAnswered = 32

// claimAnswered reports whether any host has gained an address.
func (j *joiner) claimAnswered() (gained bool) {
	if j.noGuestNames != "" {
		return false
	}
	answered := map[*Host][]Address{}
	for _, a := range j.src.probes.ofKind(WhoAnswers) {
		m, _ := j.answerer(a)
		if m != nil && j.src.probes.AsksGuests && inAny(j.src.probes.subnetsOn(a.Bridge), a.Addr) {
			answered[m] = append(answered[m], Address{a.Addr, a.MAC, FromWire})
		}
	}
	for _, m := range j.hosts.all {
		before := len(m.addrs)
		if m.inScope() && m.State == Running {
			j.grantAll(m, append(answered[m], j.slaacOf(m)...))
		}
		gained = gained || len(m.addrs) > before
	}
	return gained
}

// slaacOf returns the IPv6 address that follows from a remote domain's MAC, in each /64 of its networks.
func (j *joiner) slaacOf(m *Host) (addrs []Address) {
	for _, card := range m.nics {
		for _, n := range card.nets {
			for _, subnet := range n.Gateways {
				if !m.local && n.Active && subnet.Addr().Is6() && subnet.Bits() == 64 && j.cloneOf(m, card) == nil {
					addrs = append(addrs, Address{slaac(subnet, card.MAC), card.MAC, FromSLAAC})
				}
			}
		}
	}
	return addrs
}

// grantAll gives a host each of the addresses that nothing speaks against.
func (j *joiner) grantAll(m *Host, addrs []Address) {
	isReported := func(a Address) bool { return len(j.reported[a.Addr]) > 0 }
	slices.SortStableFunc(addrs, func(a, b Address) int { return trueFirst(isReported(a), isReported(b)) })
	strangers := j.strangersAt(addrs)
	for _, a := range addrs[:min(len(addrs), mostAnswered)] {
		// Nothing shows that a guest uses its SLAAC address, until a Node reports it.
		implied := a.Origin == FromSLAAC && !isReported(a)
		switch use := j.useAgainst(m, a.Addr, strangers); {
		case m.Holds(a.Addr), use != "" && implied:
		case use != "":
			aside := Rejection{Value: a.Addr.String(), Origin: a.Origin, Why: "it is " + use, isAddress: true}
			m.Rejected = append(m.Rejected, aside)
		case implied:
			j.claimGranted(m, a)
			m.implied = append(m.implied, a)
		default:
			j.claimGranted(m, a)
			j.listAddress(m, a)
		}
	}
}

func (j *joiner) claimGranted(m *Host, a Address) {
	j.claimAddr(&addrClaim{fact: fact{m: m, origin: a.Origin}, addr: a.Addr, mac: a.MAC, use: "in use by " + m.String()})
}

// listAddress keeps the address that the host most likely uses first.
func (j *joiner) listAddress(m *Host, a Address) {
	slices.SortStableFunc(m.addrs, j.compareAddrs)
	place := func(a Address) int {
		return slices.IndexFunc(m.addrs, func(c *addrClaim) bool { return c.addr == a.Addr })
	}
	m.Addresses = sorted(append(m.Addresses, a), func(a, b Address) int { return place(a) - place(b) })
}

// strangersAt counts the Nodes that report one of the addresses, and are no known host.
func (j *joiner) strangersAt(addrs []Address) int {
	var names []string
	for _, a := range addrs {
		for _, n := range j.reported[a.Addr] {
			if j.runsOn[n.Name] == nil {
				names = appendNew(names, n.Name)
			}
		}
	}
	return len(names)
}

// useAgainst says what else an address is, if that keeps it from a host that only answers for it.
func (j *joiner) useAgainst(m *Host, addr netip.Addr, strangers int) string {
	switch {
	case j.cluster.FloatingErr != nil:
		return "perhaps a virtual or egress IP, and those cannot be read just now"
	case j.settledUse(addr) != "":
		return j.settledUse(addr)
	}
	isMaster := j.isControlPlane(m)
	for _, n := range j.reported[addr] {
		// One machine is not two Nodes.
		if !j.isOwn(n, m) && (strangers > 1 || !j.isShownByName(n, m, addr)) {
			return j.describeUse(n)
		}
		isMaster = isMaster || n.ControlPlane
	}
	if isMaster && slices.Contains(slices.Concat(j.src.apiAddrs(j.cluster), j.cluster.APICertAddrs), addr) {
		return ""
	}
	return j.sharedUse(addr)
}

// sharedUse says how an address is the API server's or the ingress's.
func (j *joiner) sharedUse(addr netip.Addr) string {
	if c := find(j.addrs[addr], func(c *addrClaim) bool { return c.virtual }); c != nil {
		return c.use
	}
	for _, q := range j.ClusterLookups() {
		if slices.Contains(j.src.probes.byQuery[q].Addrs, addr) {
			return "the address of " + q.Name
		}
	}
	return ""
}

func (j *joiner) isOwn(n Node, m *Host) bool {
	name, named := m.Name(n.Name)
	return j.runsOn[n.Name] == m || named && name.Origin.IsGiven()
}

// isShownByName reports whether a Node with no UUID is the machine that answers for
// addr, since its name leads there too.
func (j *joiner) isShownByName(n Node, m *Host, addr netip.Addr) bool {
	if j.runsOn[n.Name] != nil || m.canCompare(n) || m.Node != nil {
		return false
	}
	if namesake, _ := j.namesake(n.Name); namesake != nil {
		return namesake == m
	}
	return n.Name == addr.String() || slices.Contains(j.pointedAt(n.Name), addr)
}
