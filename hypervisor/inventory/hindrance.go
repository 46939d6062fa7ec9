package inventory

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
)

// This file says what keeps a host from having an address or a name, so that advice can apply.

// NetworkProblem returns what is wrong with a domain's place on the cluster's network, if anything.
func (inv *Inventory) NetworkProblem(h *Host) (Problem, bool) {
	m := inv.byUUID[uuidKey(h.UUID)]
	if m == nil {
		return Problem{}, false
	}
	if m.Paused {
		return Problem{Kind: NetworkUnusable, Found: m.String() + " is paused", Fix: m.HowToStart()}, true
	}
	for _, card := range m.nics {
		if p := inv.hindranceOf(m, card); card.chosen && p.Found != "" {
			p.Kind = cmp.Or(p.Kind, NetworkUnusable)
			return p, true
		}
	}
	return Problem{}, false
}

func (inv *Inventory) hindranceOf(m *machine, card nic) Problem {
	clone, net := inv.cloneOf(m, card), first(card.nets)
	switch {
	case clone != nil:
		return Problem{
			Found: fmt.Sprintf("%s and %s have the same MAC %s, as clones do", m, clone, card.MAC),
			Fix:   "stop the clone, and remove its <mac> line with virsh edit, so that it gets one of its own",
		}
	case net != nil && !net.Active:
		return stopped(net)
	case m.local && card.bridge() != "" && slices.Contains(inv.inquiry.Kernel.Unplugged, card.Port):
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
func (inv *Inventory) cloneOf(m *machine, card nic) *machine {
	isTwin := func(its nic) bool { return its.MAC == card.MAC && its.bridge() == card.bridge() }
	return find(inv.byMAC[card.MAC], func(o *machine) bool {
		return o != m && o.State == Running && slices.ContainsFunc(o.nics, isTwin)
	})
}

func stopped(n *network) Problem {
	command := "virsh net-start " + ShellWord(n.Name)
	return Problem{Found: "network " + n.Name + " is stopped", Fix: "start it: " + command, Command: command}
}

// AwaitsLease reports whether h has a NIC that could take a lease and has none. If addr
// is valid, the lease must be one that could be for that address.
func (inv *Inventory) AwaitsLease(h *Host, addr netip.Addr) bool {
	sameFamily := func(other netip.Addr) bool { return !addr.IsValid() || other.Is4() == addr.Is4() }
	m := inv.byUUID[uuidKey(h.UUID)]
	if m == nil {
		isLease := func(a Address) bool { return a.Origin == FromLease && sameFamily(a.Addr) }
		return inv.hasLeaseFile && !slices.ContainsFunc(h.Addresses, isLease)
	}
	serves := func(n *network) bool {
		return n.Active && n.DHCP && (!addr.IsValid() || n.contains(addr) && !inAny(n.WithoutDHCP, addr))
	}
	return slices.ContainsFunc(m.nics, func(card nic) bool {
		served := slices.ContainsFunc(card.nets, serves) || inv.hasLeaseFile && !card.isServed()
		isLease := func(c *addrClaim) bool { return c.lease != nil && c.mac == card.MAC && sameFamily(c.addr) }
		return served && !slices.ContainsFunc(m.addrs, isLease)
	})
}

// Unjoined returns the running and paused domains in scope that have no Node.
func (inv *Inventory) Unjoined() []*Host { return inv.unjoined }

func (j *joiner) listUnjoined() {
	j.unjoined = filter(j.hosts, func(h *Host) bool {
		return h.Domain != "" && (h.State == Running || h.Paused) && h.Node == nil
	})
}

// AwaitsName reports whether a lease that is yet to come could give a host a name.
func (inv *Inventory) AwaitsName() bool {
	awaits := func(h *Host) bool { return inv.AwaitsLease(h, netip.Addr{}) }
	takesNewcomers := inv.hasLeaseFile && len(inv.byUUID) == 0
	return inv.noGuestNames == "" && (takesNewcomers || slices.ContainsFunc(inv.unjoined, awaits))
}

// IsClusterName reports whether a name stands for the cluster or for any machine.
func IsClusterName(name string) bool { return isShared(name) }
