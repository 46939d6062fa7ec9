package inventory

import (
	"cmp"
	"fmt"
	"slices"
)

// WrongNetwork is a NIC whose MAC is reserved on the cluster's network, and which is on another.
const WrongNetwork ProblemKind = "wrong network"

// MisplacedNICs returns a problem for each running domain that has such a NIC. Most of those domains are not in scope.
func (inv *Inventory) MisplacedNICs() map[*Host]Problem {
	problems := map[*Host]Problem{}
	for _, n := range filter(inv.src.networks, func(n *network) bool { return n.chosen && !n.isFile() }) {
		for _, r := range n.Reservations {
			// Two labs may use the same MACs, and then this is the other lab's guest.
			hosts := inv.hosts.byMAC[r.MAC]
			if len(hosts) != 1 || !inv.mayBeMisplaced(hosts[0]) {
				continue
			}
			card := find(hosts[0].nics, func(card nic) bool { return card.MAC == r.MAC })
			if !inv.scope.hasNIC(card) && !card.isReservedWhereItIs() {
				problems[hosts[0]] = wrongNetwork(hosts[0], card, n)
			}
		}
	}
	return problems
}

func (inv *Inventory) mayBeMisplaced(h *Host) bool {
	isWanted := len(inv.opts.Only) == 0 || matchesAny(inv.opts.Only, h.namesForPatterns())
	if !isWanted || matchesAny(inv.opts.Exclude, h.namesForPatterns()) {
		return false
	}
	isIt := func(other OtherNode) bool { return other.UUID == h.UUID }
	isAnothers := h.otherCluster != "" || slices.ContainsFunc(inv.opts.OtherNodes, isIt)
	return h.isDomain() && h.State == Running && !isAnothers
}

func (card nic) isReservedWhereItIs() bool {
	return slices.ContainsFunc(card.nets, func(n *network) bool {
		return slices.ContainsFunc(n.Reservations, func(r Reservation) bool { return r.MAC == card.MAC })
	})
}

func wrongNetwork(h *Host, card nic, reservedOn *network) Problem {
	command := "virsh edit " + ShellWord(h.Domain)
	return Problem{
		Kind: WrongNetwork,
		Found: fmt.Sprintf("its MAC %s is reserved on network %s, and that NIC is on %s",
			card.MAC, reservedOn.Name, cmp.Or(card.Network, card.Device, "none")),
		Fix: fmt.Sprintf("move that NIC to network %s, and then stop and start the domain: %s",
			reservedOn.Name, command),
		Command: command,
	}
}

// LinkProblem returns why no NIC of a running domain is up and plugged into the cluster's network, if none is.
func (inv *Inventory) LinkProblem(h *Host) (Problem, bool) {
	if h.State != Running {
		return Problem{}, false
	}
	return inv.whyCutOff(h)
}
