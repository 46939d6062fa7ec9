package inventory

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// networkChoice says which networks are the cluster's. If none could be chosen, it has a problem that says why.
type networkChoice struct {
	networks []*network
	// devices are the chosen bridges and macvtap devices.
	devices []string
	// names are those that the screens show, and why says how they were chosen.
	names    []string
	why      string
	problems []Problem
}

func choiceOf(why string, nets ...*network) networkChoice {
	c := networkChoice{networks: nets, why: why}
	for _, n := range nets {
		c.names = appendNew(c.names, n.Name)
	}
	return c
}

func noChoice(found, fix string) networkChoice {
	return networkChoice{problems: []Problem{{Kind: NoNetwork, Found: found, Fix: fix}}}
}

func chooseNetworks(src sources, opts Options, cluster Cluster) networkChoice {
	switch {
	case !src.hasHypervisor:
		return networkChoice{}
	case len(opts.Networks) > 0:
		return chooseByName(src, opts.Networks)
	case opts.EveryNetwork:
		return choiceOf("", src.libvirtNetworks...)
	case len(src.domains) == 0 && src.hasFiles():
		// libvirt merely happens to run on a machine that serves a physical lab.
		return networkChoice{}
	case src.domainsUnread != "" && len(src.libvirtNetworks) == 0:
		return networkChoice{}
	}
	return chooseByAddress(src, cluster)
}

func chooseByName(src sources, names []string) networkChoice {
	c := networkChoice{why: "--network says so", devices: names}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		nets := networksOf(NIC{Network: name, Device: name}, src.libvirtNetworks)
		for _, n := range nets {
			c.networks, c.names = appendNew(c.networks, n), appendNew(c.names, n.Name)
		}
		usesDevice := func(h *Host) bool {
			return slices.ContainsFunc(h.nics, func(card nic) bool { return card.Device == name })
		}
		switch {
		case len(nets) > 0:
		case slices.ContainsFunc(src.domains, usesDevice):
			c.names = appendNew(c.names, name)
		case src.domainsUnread == "":
			found := fmt.Sprintf("libvirt has no network or bridge named %q", name)
			c.problems = append(c.problems, Problem{Kind: NoNetwork, Found: found, Fix: askForAnyNetwork(src)})
		}
	}
	return c
}

// chooseByAddress takes the network of the API server, else of the control plane.
func chooseByAddress(src sources, cluster Cluster) networkChoice {
	const api, master = "the API server's address", "a control-plane Node's address"
	apiAddrs := src.apiAddrs(cluster)
	var masterAddrs []netip.Addr
	for _, n := range cluster.Nodes {
		if n.ControlPlane && len(n.Addrs) > 0 {
			masterAddrs = append(masterAddrs, n.Addrs[0])
		}
	}
	// A load balancer on a host bridge may stand before a libvirt network, so those come first.
	switch {
	case len(networksAt(src, apiAddrs)) > 0:
		return chooseNetworkAt(src, cluster, api, apiAddrs)
	case len(networksAt(src, masterAddrs)) > 0:
		return chooseNetworkAt(src, cluster, master, masterAddrs)
	case len(bridgesAt(src, apiAddrs)) > 0:
		return chooseBridgeAt(src, api, apiAddrs)
	case len(bridgesAt(src, masterAddrs)) > 0:
		return chooseBridgeAt(src, master, masterAddrs)
	}
	return explainNoChoice(src, slices.Concat(apiAddrs, masterAddrs))
}

// networksAt returns the active libvirt networks that hold one of the addresses.
func networksAt(src sources, addrs []netip.Addr) []*network {
	return filter(src.libvirtNetworks, func(n *network) bool { return n.Active && slices.ContainsFunc(addrs, n.contains) })
}

// bridgesAt returns this machine's bridges that have a domain on them, and hold one of the addresses.
func bridgesAt(src sources, addrs []netip.Addr) []Bridge {
	return filter(src.probes.Kernel.Bridges, func(b Bridge) bool {
		hasDomain := slices.ContainsFunc(src.domains, func(h *Host) bool { return h.isOnBridge(b.Name) })
		return hasDomain && slices.ContainsFunc(addrs, func(addr netip.Addr) bool { return inAny(b.Addrs, addr) })
	})
}

// chooseNetworkAt never guesses between two, since that could let in another cluster's guests.
func chooseNetworkAt(src sources, cluster Cluster, what string, addrs []netip.Addr) networkChoice {
	nets := networksAt(src, addrs)
	n := nets[0]
	switch {
	case len(nets) > 1:
		return noChoice("more than one libvirt network holds "+what, askForNetwork(nets))
	case src.domainsUnread != "" && !n.local && !hasNodeOn(n, src, cluster):
		// Subnets repeat, and the hypervisor that is down may have the right one. On
		// this machine, the route to the subnet settles it.
		return noChoice("the cluster's network cannot be told while a hypervisor is down", askForNetwork(nets))
	}
	return choiceOf(fmt.Sprintf("it holds %s %s", what, find(addrs, n.contains)), n)
}

func chooseBridgeAt(src sources, what string, addrs []netip.Addr) networkChoice {
	bridges := bridgesAt(src, addrs)
	var names []string
	for _, b := range bridges {
		names = append(names, b.Name)
	}
	if len(bridges) > 1 {
		return noChoice("more than one host bridge holds "+what, askForNetwork(nil, names...))
	}
	held := find(addrs, func(addr netip.Addr) bool { return inAny(bridges[0].Addrs, addr) })
	local := filter(src.libvirtNetworks, func(n *network) bool { return n.local })
	return networkChoice{
		networks: networksOf(NIC{Device: names[0]}, local),
		devices:  names, names: names, why: fmt.Sprintf("it holds %s %s", what, held),
	}
}

func hasNodeOn(n *network, src sources, cluster Cluster) bool {
	return slices.ContainsFunc(src.domains, func(h *Host) bool {
		return h.isOn(n) && slices.ContainsFunc(cluster.Nodes, func(node Node) bool { return h.HasUUID(node.UUID) })
	})
}

func explainNoChoice(src sources, addrs []netip.Addr) networkChoice {
	if n := find(src.libvirtNetworks, func(n *network) bool { return slices.ContainsFunc(addrs, n.contains) }); n != nil {
		p := stoppedNetwork(n)
		p.Kind = NoNetwork
		p.Found += ", and no other holds the cluster's addresses"
		return networkChoice{problems: []Problem{p}}
	}
	fix := askForAnyNetwork(src)
	if src.hasFiles() {
		fix += " or, if no node is a VM, add --libvirt none"
	}
	return noChoice("no libvirt network holds the address of the API server or of a control-plane Node, "+
		"and no host bridge with a guest on it does", fix)
}

// askForAnyNetwork offers libvirt's networks, and the host bridges that domains are on.
func askForAnyNetwork(src sources) string {
	var devices []string
	for _, h := range src.domains {
		for _, card := range h.nics {
			if len(card.nets) == 0 && card.Device != "" {
				devices = appendNew(devices, card.Device)
			}
		}
	}
	return askForNetwork(src.libvirtNetworks, devices...)
}

func askForNetwork(nets []*network, devices ...string) string {
	names := append(choiceOf("", nets...).names, devices...)
	if len(names) == 0 {
		return "create the cluster's network, or give its bridge with --network NAME"
	}
	return "give one of " + strings.Join(names, ", ") + " with --network NAME"
}
