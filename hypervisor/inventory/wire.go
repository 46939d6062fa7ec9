package inventory

import (
	"fmt"
	"net/netip"
	"slices"
)

// This file is rule 4: who answered on the wire. It also says why a host could not be asked.

// Answerer returns the running domain of this machine that gave an answer on the
// wire. If none did, it says what did, to complete "the address is answered ...".
func (inv *Inventory) Answerer(r Result) (h *Host, otherwise string) {
	h, _, otherwise = inv.hosts.answerer(r)
	return h, otherwise
}

// answerer goes by the bridge's port, which no guest can choose. The MAC may be that of the guest's own
// bond or bridge, but not another host's. It also returns the NIC of that port.
func (set *hostSet) answerer(r Result) (_ *Host, _ nic, otherwise string) {
	h := set.byPort[first(r.Ports)]
	var card nic
	if h != nil {
		card = find(h.nics, func(card nic) bool { return card.Port == r.Ports[0] })
	}
	isOnOwnPorts := h != nil && card.bridge() == r.Bridge &&
		!slices.ContainsFunc(r.Ports, func(port string) bool { return set.byPort[port] != h })
	other := find(set.byMAC[r.MAC], func(o *Host) bool { return o != h || !isOnOwnPorts })

	switch {
	case isOnOwnPorts && slices.Contains(h.MACs, r.MAC):
		// A clone that is off, or on another bridge, cannot be what answered.
		if clone := set.cloneOf(h, nic{NIC: NIC{MAC: r.MAC, Device: r.Bridge}}); clone != nil {
			return nil, nic{}, fmt.Sprintf("by %s, which is the MAC of both %s and %s", r.MAC, h, clone)
		}
	case other != nil && other.State == Running && other.isOnBridge(r.Bridge):
		return nil, nic{}, fmt.Sprintf("with the MAC of %s, but not from its port on %s", other, r.Bridge)
	case other != nil || !isOnOwnPorts:
		return nil, nic{}, fmt.Sprintf("by %s, which is no running domain's MAC on %s", r.MAC, r.Bridge)
	}
	return h, card, ""
}

// cloneOf returns another running domain that has the NIC's MAC on the same bridge, or nil.
func (set *hostSet) cloneOf(h *Host, card nic) *Host {
	isTwin := func(its nic) bool { return its.MAC == card.MAC && its.bridge() == card.bridge() }
	return find(set.byMAC[card.MAC], func(o *Host) bool {
		return o != h && o.State == Running && slices.ContainsFunc(o.nics, isTwin)
	})
}

// HasWire reports whether this machine can ask any host for an address.
func (inv *Inventory) HasWire() bool {
	return inv.whyNoProbes() == "" && len(inv.hosts.wiredSubnets) > 0
}

// WhyNoWire says why this machine cannot ask h whether it has addr. It is empty if it can.
func (inv *Inventory) WhyNoWire(h *Host, addr netip.Addr) string {
	isInSubnet := func(card nic) bool { return inAny(inv.src.probes.subnetsOn(card.bridge()), addr) }
	switch {
	case !h.isDomain():
		return "it is a physical machine"
	case !h.local:
		return "it runs on another hypervisor"
	case h.State != Running:
		return "it is not running"
	case inv.whyNoProbes() != "":
		return inv.whyNoProbes()
	case !slices.ContainsFunc(h.nics, isInSubnet):
		return "this machine has no address in that subnet on a bridge of that domain"
	}
	return ""
}

// IsAnswered reports whether anything answers for an address on the wire.
func (inv *Inventory) IsAnswered(addr netip.Addr) bool {
	return inv.HasResult(Query{Kind: WhoAnswers, Addr: addr})
}

// WhyNotAnswered says why the wire does not give an address to h, or to any host if h
// is nil. It is empty if all that is lacking is an answer.
func (inv *Inventory) WhyNotAnswered(h *Host, addr netip.Addr) string {
	switch taken := inv.takenFromWire(addr); {
	case inv.noGuestNames != "":
		return "no guest is asked, since " + inv.noGuestNames
	case !taken.isZero():
		return "it is " + taken.Why
	case h != nil && inv.WhyNoWire(h, addr) != "":
		return "it cannot be asked, since " + inv.WhyNoWire(h, addr)
	case inv.whyNoProbes() != "":
		return "no guest can be asked, since " + inv.whyNoProbes()
	case !inAny(inv.hosts.wiredSubnets, addr):
		return "no guest can be asked, since this machine has no address in that subnet on a bridge of theirs"
	case !inv.IsAnswered(addr):
		return ""
	}
	answerer, otherwise := inv.Answerer(inv.src.probes.byQuery[Query{Kind: WhoAnswers, Addr: addr}])
	switch taken, isTaken := inv.AddressTaken(addr, answerer); {
	case answerer == nil:
		return "it is answered " + otherwise
	case !answerer.inScope():
		return fmt.Sprintf("%s answers for it, but %s", answerer, answerer.Excluded.Why)
	case isTaken:
		return fmt.Sprintf("%s answers for it, but it is %s", answerer, taken.Why)
	}
	return answerer.String() + " answers for it"
}

func (inv *Inventory) whyNoProbes() string {
	switch probes := &inv.src.probes; {
	case !probes.AsksGuests:
		return "--probe=false sends nothing to guests"
	case probes.Kernel.Err != nil:
		return probes.Kernel.Err.Error()
	}
	return ""
}

// Ports returns the taps of a running domain, as far as libvirt names them.
func (inv *Inventory) Ports(h *Host) (ports []string) {
	for _, card := range filter(h.nics, func(card nic) bool { return card.Port != "" }) {
		ports = append(ports, card.Port)
	}
	return ports
}
