package inventory

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// This file is rule 5: a client CSR needs a host that can become this cluster's node.

// WhyCannotJoin returns what keeps a running host from becoming the node of that name, if anything.
func (inv *Inventory) WhyCannotJoin(h *Host, node string) (Problem, bool) {
	if p, isCutOff := inv.whyCutOff(h); isCutOff {
		return p, true
	}
	for _, b := range h.bareMetalHosts {
		found := fmt.Sprintf("the BareMetalHost %s of %s ", b.Name, h)
		switch {
		case b.NotInService != "":
			const fix = "it passes once that host is provisioned"
			return Problem{Kind: NotInService, Found: found + b.NotInService, Fix: fix}, true
		case b.State == Off:
			return Problem{Kind: NotInService, Found: found + "is off", Fix: "it passes once that object is powered on"}, true
		}
	}
	// OpenShift goes by what the Node will report, whether or not rule 1 lets the host have that address.
	var addrs []netip.Addr
	for _, c := range inv.claims.addrsOf[h] {
		addrs = append(addrs, c.addr)
	}
	for _, answer := range filter(inv.KubeletAnswers(h), PortAnswer.isOwn) {
		addrs = append(addrs, answer.Addr)
	}
	for _, addr := range addrs {
		if m, isListed := inv.otherMachineAt(addr, h, node); isListed {
			const format = "%s has the address %s, which the Machine %s of another host still lists, " +
				"so OpenShift would link the Node to that Machine and delete it with that Machine"
			return Problem{
				Kind: AddressListed, Found: fmt.Sprintf(format, h, addr, m.Name),
				Fix: "it passes once that Machine no longer lists the address; if that lasts, correct that Machine's " +
					"BareMetalHost and HardwareData, or give this host another address",
			}, true
		}
	}
	return Problem{}, false
}

// JoinErr is why it cannot be told whether a host can join, or nil.
func (inv *Inventory) JoinErr() error {
	if !inv.cluster.OpenShift {
		return nil
	}
	return inv.cluster.MachinesErr
}

// whyCutOff has a problem if no NIC of a domain is up and plugged into the cluster's network.
func (inv *Inventory) whyCutOff(h *Host) (Problem, bool) {
	var problems []Problem
	for _, card := range filter(h.nics, inv.scope.hasNIC) {
		p, isDown := inv.whyDown(h, card)
		if !isDown {
			return Problem{}, false
		}
		problems = append(problems, p)
	}
	return first(problems), len(problems) > 0
}

func (inv *Inventory) whyDown(h *Host, card nic) (Problem, bool) {
	net := first(card.nets)
	switch {
	case net != nil && !net.Active:
		return stoppedNetwork(net), true
	case card.LinkDown:
		command := "virsh domif-setlink " + ShellWord(h.Domain) + " " + card.MAC + " up"
		found := fmt.Sprintf("the link of the NIC %s of %s is set down", card.MAC, h)
		return Problem{Kind: LinkDown, Found: found, Fix: "set it up: " + command, Command: command}, true
	case h.local && card.bridge() != "" && slices.Contains(inv.src.probes.Kernel.Unplugged, card.Port):
		command := "sudo ip link set " + ShellWord(card.Port) + " master " + ShellWord(card.bridge())
		found := fmt.Sprintf("the tap %s of %s is on no bridge, as after a restart of its network", card.Port, h)
		return Problem{Kind: Unplugged, Found: found, Fix: "plug it in again: " + command, Command: command}, true
	}
	return Problem{}, false
}

func stoppedNetwork(n *network) Problem {
	command := "virsh net-start " + ShellWord(n.Name)
	found := "network " + n.Name + " is stopped"
	return Problem{Kind: NetworkUnusable, Found: found, Fix: "start it: " + command, Command: command}
}

// NetworkProblem returns what keeps a domain from using the cluster's network as it should, if anything.
func (inv *Inventory) NetworkProblem(h *Host) (Problem, bool) {
	if h.Paused {
		command := h.StartCommand()
		return Problem{Kind: NetworkUnusable, Found: h.String() + " is paused", Fix: h.HowToStart(), Command: command}, true
	}
	for _, card := range filter(h.nics, inv.scope.hasNIC) {
		if clone := inv.hosts.cloneOf(h, card); clone != nil {
			return Problem{
				Kind:  NetworkUnusable,
				Found: fmt.Sprintf("%s and %s have the same MAC %s, as clones do", h, clone, card.MAC),
				Fix:   "stop the clone, and remove its <mac> line with virsh edit, so that it gets one of its own",
			}, true
		}
	}
	return inv.whyCutOff(h)
}

// UnjoinedProblem returns the NetworkProblem of the first of the Unjoined domains that has one.
func (inv *Inventory) UnjoinedProblem() (Problem, bool) {
	return inv.unjoinedProblem, inv.unjoinedProblem.Found != ""
}

// findUnjoined is done once for a Join, since the advice for each CSR of a flood needs its results.
func (inv *Inventory) findUnjoined() (hosts []*Host, firstProblem Problem) {
	hosts = slices.Clip(filter(inv.src.domains, (*Host).isUnjoined))
	for _, h := range hosts {
		if p, has := inv.NetworkProblem(h); has {
			return hosts, p
		}
	}
	return hosts, Problem{}
}

// otherMachineAt returns an OpenShift Machine that lists an address on the cluster's network, and
// is not that of the host which would be the named node.
func (inv *Inventory) otherMachineAt(addr netip.Addr, h *Host, node string) (Machine, bool) {
	for _, m := range inv.cluster.machinesAt[addr] {
		if inv.scope.holds(addr) && !inv.isMachineOf(m, h, node) {
			return m, true
		}
	}
	return Machine{}, false
}

func (inv *Inventory) isMachineOf(m Machine, h *Host, node string) bool {
	if hosts := inv.hosts.ofMachine(m); len(hosts) > 0 || m.BareMetalHost != "" {
		return slices.Contains(hosts, h)
	}
	// Its domain is gone, and may have been made anew. Or it has no provider, and only its names say whose it is.
	_, name, _ := strings.Cut(m.Name, "/")
	hasOwnName := h.isDomain() && name == h.Domain || ShortName(name) == ShortName(node)
	isLinkedHere := m.Node == node || h.Relation(m.Node) == Is
	return hasOwnName || isLinkedHere
}

// QueriesBehindJoin returns the queries that show whether a host with no lease has an address that
// another host's Machine lists. That matters even if a record gives the address to that other host.
// No guest can add Machines, so all of their addresses are asked about.
func (inv *Inventory) QueriesBehindJoin(h *Host, node string) (queries []Query) {
	if h.Leased || !h.local {
		return nil
	}
	for _, addr := range inv.cluster.listedWithoutLiveNode {
		_, isListed := inv.otherMachineAt(addr, h, node)
		if isListed && inv.canAskFor(h, addr) && inv.takenFromEveryGuest(addr).isZero() {
			queries = append(queries, Query{Kind: WhoAnswers, Addr: addr})
		}
	}
	return queries
}
