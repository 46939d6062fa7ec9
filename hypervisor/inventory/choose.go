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
	for _, name := range slices.Sorted(slices.Values(j.opts.Networks)) {
		found := false
		for _, n := range networksOf(NIC{Network: name, Device: name}, j.networks) {
			j.choose(n)
			found = true
		}
		usesDevice := func(m *machine) bool {
			return slices.ContainsFunc(m.nics, func(card nic) bool { return card.Device == name })
		}
		switch {
		case found:
		case slices.ContainsFunc(j.machines, usesDevice):
			j.scope.names = appendNew(j.scope.names, name)
		case j.hypervisorDown == "":
			j.scope.problems = appendNew(j.scope.problems,
				fmt.Sprintf("libvirt has no network or bridge named %q; %s", name, askForNetwork(j.networks)))
		}
	}
}

// chooseByAddress takes the network of the API server, else of the control
// plane. Guessing between two could let in another cluster's guests.
func (j *joiner) chooseByAddress() {
	var controlPlane []netip.Addr
	for _, n := range j.cluster.Nodes {
		if n.ControlPlane && len(n.Addrs) > 0 {
			controlPlane = append(controlPlane, n.Addrs[0])
		}
	}
	for _, clue := range []struct {
		what  string
		addrs []netip.Addr
	}{
		{"the API server's address", j.apiAddrs()},
		{"a control-plane Node's address", controlPlane},
	} {
		var nets []*network
		var held netip.Addr
		for _, n := range j.networks {
			if at := slices.IndexFunc(clue.addrs, n.contains); at >= 0 && n.Active {
				nets, held = append(nets, n), clue.addrs[at]
			}
		}
		switch {
		case len(nets) == 0:
			continue
		case len(nets) == 1 && j.hypervisorDown != "" && !nets[0].local && !j.hasNodeOn(nets[0]):
			// Subnets repeat, and the one that is down may have the right one. On
			// this machine, the route to the subnet settles it.
			j.scope.problems = []string{"the cluster's network cannot be told while a hypervisor is down; " + askForNetwork(nets)}
		case len(nets) == 1:
			j.choose(nets[0])
			j.scope.why = fmt.Sprintf("it holds %s %s", clue.what, held)
		default:
			j.scope.problems = []string{fmt.Sprintf("more than one libvirt network holds %s; %s", clue.what, askForNetwork(nets))}
		}
		return
	}
	j.scope.problems = []string{"no libvirt network holds the address of the API server or of a control-plane Node; " +
		askForNetwork(j.networks)}
	if len(j.ledgers) > len(j.networks) {
		j.scope.problems[0] += " or, if no node is a VM, add --libvirt none"
	}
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
	addrs, name := slices.SortedFunc(slices.Values(j.cluster.APIAddrs), netip.Addr.Compare), hostName(j.cluster.APIName)
	if len(addrs) > 0 || name == "" {
		return addrs
	}
	for _, n := range j.ledgers {
		for _, entry := range n.DNS {
			if n.Active && hostName(entry.Name) == name {
				addrs = append(addrs, entry.Addr)
			}
		}
	}
	return addrs
}

func askForNetwork(nets []*network) string {
	var names []string
	for _, n := range nets {
		names = appendNew(names, n.Name)
	}
	if len(names) == 0 {
		return "create the cluster's network, or give its bridge with --network NAME"
	}
	return "give one of " + strings.Join(names, ", ") + " with --network NAME"
}

func (n *network) contains(addr netip.Addr) bool {
	return slices.ContainsFunc(n.Gateways, func(p netip.Prefix) bool { return p.Contains(addr) })
}
