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

func chooseNetworks(src sources, opts Options, cluster clusterFacts) networkChoice {
	switch {
	case !src.hasHypervisor:
		return networkChoice{}
	case len(opts.Networks) > 0:
		return chooseByName(src, opts)
	case opts.EveryNetwork:
		return choiceOf("", src.libvirtNetworks...)
	case len(src.domains) == 0 && src.hasFiles():
		// libvirt merely happens to run on a machine that serves a physical lab.
		return networkChoice{}
	case src.domainsUnread != "" && len(src.libvirtNetworks) == 0:
		return networkChoice{}
	}
	return chooseByAddress(src, opts, cluster)
}

func chooseByName(src sources, opts Options) networkChoice {
	names := opts.Networks
	c := networkChoice{why: "--network says so", devices: names}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		nets := networksCalled(name, src.libvirtNetworks)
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
			c.problems = append(c.problems, Problem{Kind: NoNetwork, Found: found, Fix: askForAnyNetwork(src, opts)})
		}
	}
	return c
}

// networksCalled returns each hypervisor's network of that name, or else its networks on that bridge.
func networksCalled(name string, all []*network) []*network {
	return filter(all, func(n *network) bool {
		ofSameSource := filter(all, func(o *network) bool { return o.source == n.source })
		return slices.Contains(networksOf(NIC{Network: name, Device: name}, ofSameSource), n)
	})
}

// chooseByAddress takes the network of the API server, else of the control plane. A load balancer on a
// host bridge may stand before a libvirt network, so such a bridge comes first only if it has the control plane too.
func chooseByAddress(src sources, opts Options, cluster clusterFacts) networkChoice {
	const api, master = "the API server's address", "a control-plane Node's address"
	var masterAddrs []netip.Addr
	for _, n := range cluster.Nodes {
		if n.ControlPlane && len(n.Addrs) > 0 {
			masterAddrs = append(masterAddrs, n.Addrs[0])
		}
	}
	apiBridges := bridgesAt(src, cluster.apiAddrs)
	hasMaster := func(b Bridge) bool { return slices.ContainsFunc(masterAddrs, b.holds) }
	switch {
	case len(networksAt(src, cluster.apiAddrs)) > 0:
		return chooseNetworkAt(src, opts, cluster, api, cluster.apiAddrs)
	case slices.ContainsFunc(apiBridges, hasMaster):
		return chooseBridgeAt(src, opts, cluster, api, cluster.apiAddrs)
	case cluster.OpenShift && areApart(src, masterAddrs):
		// There, any worker can call itself control plane and report any address.
		return noChoice("the control-plane Nodes report addresses on different networks", askForAnyNetwork(src, opts))
	case len(networksAt(src, masterAddrs)) > 0:
		return chooseNetworkAt(src, opts, cluster, master, masterAddrs)
	case len(apiBridges) > 0:
		return chooseBridgeAt(src, opts, cluster, api, cluster.apiAddrs)
	case len(bridgesAt(src, masterAddrs)) > 0:
		return chooseBridgeAt(src, opts, cluster, master, masterAddrs)
	}
	return explainNoChoice(src, opts, slices.Concat(cluster.apiAddrs, masterAddrs))
}

func (b Bridge) holds(addr netip.Addr) bool { return inAny(b.Addrs, addr) }

// areApart reports whether a network or a bridge holds some of the addresses, but not all.
func areApart(src sources, addrs []netip.Addr) bool {
	holdsOnlySome := func(holds func(netip.Addr) bool) bool { return len(filter(addrs, holds)) < len(addrs) }
	return slices.ContainsFunc(networksAt(src, addrs), func(n *network) bool { return holdsOnlySome(n.contains) }) ||
		slices.ContainsFunc(bridgesAt(src, addrs), func(b Bridge) bool { return holdsOnlySome(b.holds) })
}

// networksAt returns the active libvirt networks that hold one of the addresses.
func networksAt(src sources, addrs []netip.Addr) []*network {
	return filter(src.libvirtNetworks, func(n *network) bool { return n.Active && slices.ContainsFunc(addrs, n.contains) })
}

// bridgesAt returns this machine's bridges that have a domain on them, and hold one of the addresses.
func bridgesAt(src sources, addrs []netip.Addr) []Bridge {
	return filter(src.probes.Kernel.Bridges, func(b Bridge) bool {
		hasDomain := slices.ContainsFunc(src.domains, func(h *Host) bool { return h.isOnBridge(b.Name) })
		return hasDomain && slices.ContainsFunc(addrs, b.holds)
	})
}

// chooseNetworkAt never guesses between two, since that could let in another cluster's guests.
func chooseNetworkAt(src sources, opts Options, cluster clusterFacts, what string, addrs []netip.Addr) networkChoice {
	nets := networksAt(src, addrs)
	n := nets[0]
	switch {
	case len(nets) > 1:
		return noChoice("more than one libvirt network holds "+what, askForNetwork(opts, nets))
	case src.domainsUnread != "" && !n.local && !hasNodeOn(n, src, cluster.Nodes):
		// Subnets repeat, and the hypervisor that is down may have the right one. On
		// this machine, the route to the subnet settles it.
		return noChoice("the cluster's network cannot be told while a hypervisor is down", askForNetwork(opts, nets))
	}
	return choiceOf(fmt.Sprintf("it holds %s %s", what, find(addrs, n.contains)), n)
}

func chooseBridgeAt(src sources, opts Options, cluster clusterFacts, what string, addrs []netip.Addr) networkChoice {
	bridges := bridgesAt(src, addrs)
	var names []string
	for _, b := range bridges {
		names = append(names, b.Name)
	}
	if len(bridges) > 1 {
		return noChoice("more than one host bridge holds "+what, askForNetwork(opts, nil, names...))
	}
	local := filter(src.libvirtNetworks, func(n *network) bool { return n.local })
	nets := networksOf(NIC{Device: names[0]}, local)
	if len(nets) > 1 {
		// They may be two VLANs, each with a cluster of its own.
		masters := filter(cluster.Nodes, func(n Node) bool { return n.ControlPlane })
		withMaster := filter(nets, func(n *network) bool { return hasNodeOn(n, src, masters) })
		if len(withMaster) != 1 {
			found := "more than one libvirt network is on the bridge " + names[0] + ", which holds " + what
			return noChoice(found, askForNetwork(opts, nets))
		}
		nets = withMaster
	}
	why := fmt.Sprintf("it holds %s %s", what, find(addrs, bridges[0].holds))
	return networkChoice{networks: nets, devices: names, names: names, why: why}
}

func hasNodeOn(n *network, src sources, nodes []Node) bool {
	return slices.ContainsFunc(src.domains, func(h *Host) bool {
		return h.isOn(n) && slices.ContainsFunc(nodes, func(node Node) bool { return h.HasUUID(node.UUID) })
	})
}

func explainNoChoice(src sources, opts Options, addrs []netip.Addr) networkChoice {
	if n := find(src.libvirtNetworks, func(n *network) bool { return slices.ContainsFunc(addrs, n.contains) }); n != nil {
		p := stoppedNetwork(n)
		p.Kind = NoNetwork
		p.Found += ", and no other holds the cluster's addresses"
		return networkChoice{problems: []Problem{p}}
	}
	fix := askForAnyNetwork(src, opts)
	if src.hasFiles() && !opts.IsOneOfSeveral() {
		fix += " or, if no node is a VM, add --libvirt none"
	}
	return noChoice("no libvirt network holds the address of the API server or of a control-plane Node, "+
		"and no host bridge with a guest on it does", fix)
}

// askForAnyNetwork offers libvirt's networks, and the host bridges that domains are on.
func askForAnyNetwork(src sources, opts Options) string {
	var devices []string
	for _, h := range src.domains {
		for _, card := range h.nics {
			if len(card.nets) == 0 && card.Device != "" {
				devices = appendNew(devices, card.Device)
			}
		}
	}
	return askForNetwork(opts, src.libvirtNetworks, devices...)
}

func askForNetwork(opts Options, nets []*network, devices ...string) string {
	names := append(choiceOf("", nets...).names, devices...)
	fix := "give one of " + strings.Join(names, ", ") + " with --network NAME"
	switch {
	case len(names) == 0 && opts.IsOneOfSeveral():
		return "create the cluster's network, or " + serveByItself("give its bridge with --network NAME")
	case len(names) == 0:
		return "create the cluster's network, or give its bridge with --network NAME"
	case opts.IsOneOfSeveral():
		return serveByItself(fix)
	}
	return fix
}

// serveByItself makes advice on --network safe for a cluster of --clusters.
func serveByItself(fix string) string {
	return "serve this cluster by itself, with --kubeconfig in place of --clusters, and there " + fix +
		"; beside --clusters, that flag would hold for every cluster"
}
