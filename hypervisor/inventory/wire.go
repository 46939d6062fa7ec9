package inventory

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
)

// This file says who answered on the wire, and why a host could not be asked.

// Answerer returns the running domain of this machine that gave an answer on the
// wire. If none did, it says what did, to complete "the address is answered ...".
func (inv *Inventory) Answerer(a Result) (h *Host, otherwise string) {
	m, otherwise := inv.answerer(a)
	if m == nil {
		return nil, otherwise
	}
	return m, ""
}

func (inv *Inventory) answerer(a Result) (*Host, string) {
	isCard := func(card nic) bool { return card.MAC == a.MAC && card.bridge() == a.Bridge }
	owners := filter(inv.hosts.byMAC[a.MAC], func(m *Host) bool {
		return m.local && m.State == Running && slices.ContainsFunc(m.nics, isCard)
	})
	switch {
	case len(owners) == 0:
		return nil, fmt.Sprintf("by %s, which is no running domain's MAC on %s", a.MAC, a.Bridge)
	case len(owners) > 1:
		return nil, fmt.Sprintf("by %s, which is the MAC of both %s and %s", a.MAC, owners[0], owners[1])
	case !slices.Equal(a.Ports, []string{find(owners[0].nics, isCard).Port}):
		return nil, fmt.Sprintf("with the MAC of %s, but not from its port on %s", owners[0], a.Bridge)
	}
	return owners[0], ""
}

// HasWire reports whether this machine can ask any host for an address.
func (inv *Inventory) HasWire() bool {
	return inv.whyNoProbes() == "" && len(inv.hosts.wiredSubnets) > 0
}

// WhyNoWire says why this machine cannot ask h whether it has addr. It is empty if it can.
func (inv *Inventory) WhyNoWire(h *Host, addr netip.Addr) string {
	m := inv.hosts.byUUID[uuidKey(h.UUID)]
	switch {
	case m == nil:
		return "it is a physical machine"
	case !m.local:
		return "it runs on another hypervisor"
	case m.State != Running:
		return "it is not running"
	case inv.whyNoProbes() != "":
		return inv.whyNoProbes()
	case !slices.ContainsFunc(m.nics, func(card nic) bool { return inAny(inv.src.probes.subnetsOn(card.bridge()), addr) }):
		return "this machine has no address in that subnet on a bridge of that domain"
	}
	return ""
}

// WhyNotAnswered says why the wire does not give an address to h, or to any host if h
// is nil. It is empty if all that is lacking is an answer.
func (inv *Inventory) WhyNotAnswered(h *Host, addr netip.Addr) string {
	a, answered := inv.src.probes.byQuery[Query{Kind: WhoAnswers, Addr: addr}]
	m, otherwise := inv.answerer(a)
	isAside := func(s Rejection) bool { return s.Origin == FromWire && s.Value == addr.String() }
	switch {
	case inv.noGuestNames != "":
		return "no guest is asked, since " + inv.noGuestNames
	case inv.settledUse(addr) != "":
		return "it is " + inv.settledUse(addr)
	case h != nil && inv.WhyNoWire(h, addr) != "":
		return "it cannot be asked, since " + inv.WhyNoWire(h, addr)
	case inv.whyNoProbes() != "":
		return "no guest can be asked, since " + inv.whyNoProbes()
	case !inAny(inv.hosts.wiredSubnets, addr):
		return "no guest can be asked, since this machine has no address in that subnet on a bridge of theirs"
	case !answered:
		return ""
	case m == nil:
		return "it is answered " + otherwise
	case !m.inScope():
		return fmt.Sprintf("%s answers for it, but %s", m, m.Excluded.Why)
	case slices.ContainsFunc(m.Rejected, isAside):
		return fmt.Sprintf("%s answers for it, but %s", m, find(m.Rejected, isAside).Why)
	}
	return m.String() + " answers for it"
}

func (inv *Inventory) whyNoProbes() string {
	switch {
	case !inv.src.probes.AsksGuests:
		return "--probe=false sends nothing to guests"
	case inv.src.probes.Kernel.Err != nil:
		return inv.src.probes.Kernel.Err.Error()
	}
	return ""
}

// Bridges returns those that a domain's taps belong on.
func (inv *Inventory) Bridges(h *Host) (bridges []string) {
	if m := inv.hosts.byUUID[uuidKey(h.UUID)]; m != nil {
		for _, card := range m.nics {
			bridges = appendNew(bridges, card.bridge())
		}
	}
	return bridges
}

// Ports returns the taps of a running domain, as far as libvirt names them.
func (inv *Inventory) Ports(h *Host) (ports []string) {
	if m := inv.hosts.byUUID[uuidKey(h.UUID)]; m != nil {
		for _, card := range m.nics {
			ports = append(ports, card.Port)
		}
	}
	return filter(ports, func(port string) bool { return port != "" })
}

// noteNoWire tells, where it would be of use, that the wire cannot be asked.
func (j *joiner) noteNoWire() {
	err := j.src.probes.Kernel.Err
	if err == nil || !j.src.probes.AsksGuests || !slices.ContainsFunc(j.hosts.all, func(m *Host) bool { return m.local }) {
		return
	}
	p := Problem{Found: err.Error()}
	errors.As(err, &p)
	p.Kind = NoWire
	p.Found = "guests cannot be asked for their static addresses: " + p.Found
	j.note(p)
}
