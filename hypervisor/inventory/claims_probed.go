package inventory

import (
	"fmt"
	"net/netip"
	"slices"
)

// This file turns what the wire and the resolver said into claims. A guest can answer for
// any address, and DHCP servers put guests' names into DNS, so both are a guest's word.

// mostAnswered is how many addresses one host may claim by answering for them.
const mostAnswered = 32

func (t *claimTable) addWireResults() {
	probes := &t.lab.src.probes
	if t.lab.noGuestNames != "" {
		return
	}
	answered := map[*Host][]Address{}
	for _, r := range probes.ofKind(WhoAnswers) {
		h, card, _ := t.lab.hosts.answerer(r)
		if h != nil && probes.AsksGuests && inAny(probes.subnetsOn(r.Bridge), r.Addr) {
			answered[h] = append(answered[h], Address{r.Addr, card.MAC, FromWire})
		}
	}
	isReported := func(a Address) bool { return len(t.lab.cluster.nodesAt[a.Addr]) > 0 }
	for _, h := range filter(t.lab.hosts.all, func(h *Host) bool { return h.State == Running }) {
		// An answer adds nothing to a record of the same address.
		isNew := func(a Address) bool { return t.bestClaim(h, a.Addr).rank == rankNone }
		addrs := filter(append(answered[h], t.slaacAddresses(h)...), isNew)
		slices.SortStableFunc(addrs, func(a, b Address) int { return trueFirst(isReported(a), isReported(b)) })
		for _, a := range addrs[:min(len(addrs), mostAnswered)] {
			t.addAddress(&addrClaim{claim: newClaim(h, nil, a.Origin), addr: a.Addr, mac: a.MAC, use: "in use by " + h.String()})
		}
	}
}

// slaacAddresses returns the IPv6 address that follows from a remote domain's MAC, in each /64 of its networks.
func (t *claimTable) slaacAddresses(h *Host) (addrs []Address) {
	if h.local || !h.inScope() {
		return nil
	}
	for _, card := range filter(h.nics, func(card nic) bool { return t.lab.hosts.cloneOf(h, card) == nil }) {
		for _, n := range card.nets {
			for _, subnet := range n.Gateways {
				if n.Active && subnet.Addr().Is6() && subnet.Bits() == 64 {
					addrs = append(addrs, Address{slaac(subnet, card.MAC), card.MAC, FromSLAAC})
				}
			}
		}
	}
	return addrs
}

func (t *claimTable) addResolverResults() {
	for _, r := range t.lab.src.probes.ofKind(AddressesOf) {
		if h, _ := hostAtAll(r.Addrs, &t.lab.scope, t.leadingHost); h != nil && t.lab.scope.isInDNSDomains(r.Name) {
			t.addName(newClaim(h, nil, FromResolver), r.Name)
		}
	}
}

// hostAtAll returns the host that has each of the addresses that is on the cluster's network.
// If there is none, it says why, to complete "the name resolves to ...".
func hostAtAll(addrs []netip.Addr, scope *scope, hostAt func(netip.Addr) *Host) (*Host, string) {
	home := filter(addrs, scope.holds)
	if len(home) == 0 {
		return nil, fmt.Sprintf("%s, which is not on the cluster's network", first(addrs))
	}
	h := hostAt(home[0])
	for _, addr := range addrs {
		switch other := hostAt(addr); {
		case other == nil && scope.holds(addr):
			return nil, fmt.Sprintf("%s, which no host is known to have", addr)
		case other != nil && h != nil && other != h:
			return nil, fmt.Sprintf("addresses of both %s and %s", h, other)
		}
	}
	return h, ""
}
