package inventory

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// chooseNetworks marks the cluster's libvirt networks.
func (j *joiner) chooseNetworks() {
	switch {
	case !j.hasHypervisor:
	case len(j.opts.Networks) > 0:
		j.chooseNamed()
	case j.opts.EveryNetwork:
		for _, n := range j.networks {
			j.choose(n)
		}
	case len(j.machines) == 0 && len(j.ledgers) > len(j.networks):
		// libvirt merely happens to run on a machine that serves a physical lab.
	case j.hypervisorDown == "" || len(j.networks) > 0:
		j.chooseByAddress()
	}
}

func (j *joiner) choose(n *network) {
	n.chosen = true
	j.scope.names = appendNew(j.scope.names, n.Name)
}

func (j *joiner) chooseNamed() {
	j.scope.why = "--network says so"
	j.scope.devices = j.opts.Networks
	for _, name := range slices.Sorted(slices.Values(j.opts.Networks)) {
		nets := networksOf(NIC{Network: name, Device: name}, j.networks)
		for _, n := range nets {
			j.choose(n)
		}
		usesDevice := func(m *machine) bool {
			return slices.ContainsFunc(m.nics, func(card nic) bool { return card.Device == name })
		}
		switch {
		case len(nets) > 0:
		case slices.ContainsFunc(j.machines, usesDevice):
			j.scope.names = appendNew(j.scope.names, name)
		case j.hypervisorDown == "":
			j.noNetwork(fmt.Sprintf("libvirt has no network or bridge named %q", name), j.askForAnyNetwork())
		}
	}
}

func (j *joiner) noNetwork(sentence, fix string) {
	j.note(Problem{Kind: NoNetwork, Found: sentence, Fix: fix})
}

// chooseByAddress takes the network of the API server, else of the control plane.
func (j *joiner) chooseByAddress() {
	var controlPlane []netip.Addr
	for _, n := range j.cluster.Nodes {
		if n.ControlPlane && len(n.Addrs) > 0 {
			controlPlane = append(controlPlane, n.Addrs[0])
		}
	}
	// A load balancer on a host bridge may stand before a libvirt network, so those come first.
	for _, choose := range []func(string, []netip.Addr) bool{j.chooseHolder, j.chooseBridge} {
		if choose("the API server's address", j.apiAddrs()) || choose("a control-plane Node's address", controlPlane) {
			return
		}
	}
	addrs := append(j.apiAddrs(), controlPlane...)
	if n := find(j.networks, func(n *network) bool { return slices.ContainsFunc(addrs, n.contains) }); n != nil {
		p := stopped(n)
		p.Kind, p.Found = NoNetwork, p.Found+", and no other holds the cluster's addresses"
		j.note(p)
		return
	}
	fix := j.askForAnyNetwork()
	if len(j.ledgers) > len(j.networks) {
		fix += " or, if no node is a VM, add --libvirt none"
	}
	const sentence = "no libvirt network holds the address of the API server or of a control-plane Node"
	j.noNetwork(sentence+", and no host bridge with a guest on it does", fix)
}

// chooseHolder reports whether any network holds one of the addresses. Guessing
// between two could let in another cluster's guests.
func (j *joiner) chooseHolder(what string, addrs []netip.Addr) bool {
	nets := slices.DeleteFunc(slices.Clone(j.networks), func(n *network) bool {
		return !n.Active || !slices.ContainsFunc(addrs, n.contains)
	})
	switch {
	case len(nets) == 0:
		return false
	case len(nets) > 1:
		j.noNetwork("more than one libvirt network holds "+what, askForNetwork(nets))
	case j.hypervisorDown != "" && !nets[0].local && !j.hasNodeOn(nets[0]):
		// Subnets repeat, and the one that is down may have the right one. On
		// this machine, the route to the subnet settles it.
		j.noNetwork("the cluster's network cannot be told while a hypervisor is down", askForNetwork(nets))
	default:
		j.choose(nets[0])
		j.scope.why = fmt.Sprintf("it holds %s %s", what, find(addrs, nets[0].contains))
	}
	return true
}

// chooseBridge is chooseHolder for the bridges that this machine's domains are on.
func (j *joiner) chooseBridge(what string, addrs []netip.Addr) bool {
	var names []string
	for _, b := range j.inquiry.Kernel.Bridges {
		held := find(addrs, func(addr netip.Addr) bool { return inAny(b.Addrs, addr) })
		if held.IsValid() && slices.ContainsFunc(j.machines, func(m *machine) bool { return m.isOnBridge(b.Name) }) {
			names = append(names, b.Name)
			j.scope.why = fmt.Sprintf("it holds %s %s", what, held)
		}
	}
	switch len(names) {
	case 0:
	case 1:
		j.scope.names, j.scope.devices = names, names
		for _, n := range networksOf(NIC{Device: names[0]}, filter(j.networks, func(n *network) bool { return n.local })) {
			n.chosen = true
		}
	default:
		j.scope.why = ""
		j.noNetwork("more than one host bridge holds "+what, askForNetwork(nil, names...))
	}
	return len(names) > 0
}

func (j *joiner) hasNodeOn(n *network) bool {
	return slices.ContainsFunc(j.cluster.Nodes, func(node Node) bool {
		m := j.byUUID[uuidKey(node.UUID)]
		return m != nil && m.isOn(n)
	})
}

// apiAddrs falls back on the sources' DNS entries, since a hypervisor that reaches
// the API server through a proxy often cannot resolve its name.
func (j *joiner) apiAddrs() []netip.Addr {
	addrs := sorted(j.cluster.APIAddrs, netip.Addr.Compare)
	if len(addrs) > 0 || j.apiName == "" {
		return addrs
	}
	for _, n := range j.ledgers {
		for _, entry := range n.DNS {
			if n.Active && hostName(entry.Name) == j.apiName {
				addrs = append(addrs, entry.Addr)
			}
		}
	}
	return addrs
}

// askForAnyNetwork offers libvirt's networks, and the host bridges that domains are on.
func (j *joiner) askForAnyNetwork() string {
	var devices []string
	for _, m := range j.machines {
		for _, card := range m.nics {
			if len(card.nets) == 0 && card.Device != "" {
				devices = appendNew(devices, card.Device)
			}
		}
	}
	return askForNetwork(j.networks, devices...)
}

func askForNetwork(nets []*network, devices ...string) string {
	var names []string
	for _, n := range nets {
		names = appendNew(names, n.Name)
	}
	names = append(names, devices...)
	if len(names) == 0 {
		return "create the cluster's network, or give its bridge with --network NAME"
	}
	return "give one of " + strings.Join(names, ", ") + " with --network NAME"
}
