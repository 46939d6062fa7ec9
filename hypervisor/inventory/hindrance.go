package inventory

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// This file says what keeps a host from having an address or a name, so that advice can apply.

// NetworkProblem returns what is wrong with a domain's place on the cluster's network, if anything.
func (inv *Inventory) NetworkProblem(h *Host) (Problem, bool) {
	m := inv.hosts.byUUID[uuidKey(h.UUID)]
	if m == nil {
		return Problem{}, false
	}
	if m.Paused {
		return Problem{Kind: NetworkUnusable, Found: m.String() + " is paused", Fix: m.HowToStart()}, true
	}
	for _, card := range m.nics {
		if p := inv.hindranceOf(m, card); inv.scope.hasNIC(card) && p.Found != "" {
			p.Kind = cmp.Or(p.Kind, NetworkUnusable)
			return p, true
		}
	}
	return Problem{}, false
}

func (inv *Inventory) hindranceOf(m *Host, card nic) Problem {
	clone, net := inv.cloneOf(m, card), first(card.nets)
	switch {
	case clone != nil:
		return Problem{
			Found: fmt.Sprintf("%s and %s have the same MAC %s, as clones do", m, clone, card.MAC),
			Fix:   "stop the clone, and remove its <mac> line with virsh edit, so that it gets one of its own",
		}
	case net != nil && !net.Active:
		return stoppedNetwork(net)
	case m.local && card.bridge() != "" && slices.Contains(inv.src.probes.Kernel.Unplugged, card.Port):
		command := "sudo ip link set " + ShellWord(card.Port) + " master " + ShellWord(card.bridge())
		return Problem{
			Kind:    Unplugged,
			Found:   fmt.Sprintf("the tap %s of %s is on no bridge, as after a restart of its network", card.Port, m),
			Fix:     "plug it in again: " + command,
			Command: command,
		}
	}
	return Problem{}
}

// cloneOf returns another running domain that has the card's MAC on the same bridge.
func (inv *Inventory) cloneOf(m *Host, card nic) *Host {
	isTwin := func(its nic) bool { return its.MAC == card.MAC && its.bridge() == card.bridge() }
	return find(inv.hosts.byMAC[card.MAC], func(o *Host) bool {
		return o != m && o.State == Running && slices.ContainsFunc(o.nics, isTwin)
	})
}

func stoppedNetwork(n *network) Problem {
	command := "virsh net-start " + ShellWord(n.Name)
	return Problem{Found: "network " + n.Name + " is stopped", Fix: "start it: " + command, Command: command}
}

// AwaitsLease reports whether h has a NIC that could take a lease and has none. If addr
// is valid, the lease must be one that could be for that address.
func (inv *Inventory) AwaitsLease(h *Host, addr netip.Addr) bool {
	sameFamily := func(other netip.Addr) bool { return !addr.IsValid() || other.Is4() == addr.Is4() }
	m := inv.hosts.byUUID[uuidKey(h.UUID)]
	if m == nil {
		isLease := func(a Address) bool { return a.Origin == FromLease && sameFamily(a.Addr) }
		return inv.src.hasLeaseFile && !slices.ContainsFunc(h.Addresses, isLease)
	}
	serves := func(n *network) bool {
		return n.Active && n.DHCP && (!addr.IsValid() || n.contains(addr) && !inAny(n.WithoutDHCP, addr))
	}
	return slices.ContainsFunc(m.nics, func(card nic) bool {
		served := slices.ContainsFunc(card.nets, serves) || inv.src.hasLeaseFile && !card.hasGateway()
		isLease := func(c *addrClaim) bool { return c.lease != nil && c.mac == card.MAC && sameFamily(c.addr) }
		return served && !slices.ContainsFunc(m.addrs, isLease)
	})
}

// Unjoined returns the running and paused domains in scope that have no Node.
func (inv *Inventory) Unjoined() []*Host { return inv.unjoined }

func (j *joiner) listUnjoined() {
	j.unjoined = filter(j.hosts.inScope, func(h *Host) bool {
		return h.Domain != "" && (h.State == Running || h.Paused) && h.Node == nil
	})
}

// AwaitsName reports whether a lease that is yet to come could give a host a name.
func (inv *Inventory) AwaitsName() bool {
	awaits := func(h *Host) bool { return inv.AwaitsLease(h, netip.Addr{}) }
	takesNewcomers := inv.src.hasLeaseFile && len(inv.hosts.byUUID) == 0
	return inv.noGuestNames == "" && (takesNewcomers || slices.ContainsFunc(inv.unjoined, awaits))
}

// IsClusterName reports whether a name stands for the cluster or for any machine.
func IsClusterName(name string) bool { return isShared(name) }

// noteLinksWithoutLeases explains hosts that have no address because libvirt
// serves no DHCP where they are.
func (j *joiner) noteLinksWithoutLeases() {
	var links []string
	for _, m := range j.hosts.inScope {
		if j.src.hasLeaseFile || !m.isDomain() || len(m.Addresses) > 0 {
			continue
		}
		cards := filter(m.nics, j.scope.hasNIC)
		// Where the wire can be asked, a guest needs no lease.
		canAnswer := func(card nic) bool {
			return m.local && j.src.probes.AsksGuests && len(j.src.probes.subnetsOn(card.bridge())) > 0
		}
		if slices.ContainsFunc(cards, nic.hasGateway) || slices.ContainsFunc(cards, canAnswer) {
			continue
		}
		for _, card := range cards {
			if link := cmp.Or(card.Device, card.Network); link != "" {
				links = appendNew(links, link)
			}
		}
	}
	if len(links) > 0 {
		slices.Sort(links)
		const format = "libvirt has no leases on %s, so give that LAN's with --leases FILE"
		j.note(Problem{Kind: NoLeases, Found: fmt.Sprintf(format, strings.Join(links, ", "))})
	}
}
