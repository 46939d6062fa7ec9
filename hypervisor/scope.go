package hypervisor

import (
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"
)

// scope is the choice of networks.
type scope struct {
	names    []string
	why      string
	problems []string
}

func (j *joiner) everyNetwork() bool { return j.opts.EveryNetwork && len(j.opts.Networks) == 0 }

func (j *joiner) chooseNetworks() {
	switch {
	case len(j.opts.Networks) > 0:
		j.chooseNamed()
	case j.opts.EveryNetwork:
		for _, n := range j.networks {
			j.choose(n)
		}
	case len(j.unread) == 0 || len(j.networks) > 0:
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
		case len(j.unread) == 0:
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
		switch len(nets) {
		case 0:
			continue
		case 1:
			j.choose(nets[0])
			j.scope.why = fmt.Sprintf("it holds %s %s", clue.what, held)
		default:
			j.scope.problems = []string{fmt.Sprintf("more than one libvirt network holds %s; %s", clue.what, askForNetwork(nets))}
		}
		return
	}
	j.scope.problems = []string{"no libvirt network holds the address of the API server or of a control-plane Node; " +
		askForNetwork(j.networks)}
}

// apiAddrs falls back on libvirt's DNS entries, since a hypervisor that reaches
// the API server through a proxy often cannot resolve its name.
func (j *joiner) apiAddrs() []netip.Addr {
	addrs, name := slices.SortedFunc(slices.Values(j.cluster.APIAddrs), netip.Addr.Compare), hostName(j.cluster.APIName)
	if len(addrs) > 0 || name == "" {
		return addrs
	}
	for _, n := range j.networks {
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

func (j *joiner) isChosen(card nic) bool {
	return j.everyNetwork() ||
		card.Device != "" && slices.Contains(j.opts.Networks, card.Device) ||
		slices.ContainsFunc(card.nets, func(n *network) bool { return n.chosen })
}

// markScope decides which machines are hosts, and notes the leases that they
// need but that could not be read.
func (j *joiner) markScope() {
	onChosen := map[string][]*machine{}
	for _, m := range j.machines {
		if m.inScope = j.admit(m); m.inScope {
			j.hosts = append(j.hosts, &m.Host)
		}
		for _, card := range m.nics {
			if j.isChosen(card) {
				onChosen[card.MAC] = appendNew(onChosen[card.MAC], m)
			}
			for _, n := range card.nets {
				n.nics[card.MAC] = appendNew(n.nics[card.MAC], m)
				n.used = n.used || m.inScope
			}
		}
	}
	if len(j.hosts) == 0 && slices.ContainsFunc(j.machines, func(m *machine) bool { return m.wayIn[0] == "--only" }) {
		j.oddities = append(j.oddities, "--only leaves out every domain")
	}
	for _, n := range j.networks {
		if n.chosen && !j.everyNetwork() {
			n.remoteNICs = onChosen
		}
		if n.used = n.used || n.chosen; !n.used || n.LeasesErr == nil {
			continue
		}
		unread := fmt.Sprintf("%s cannot list the leases of network %s: %v", n.source, n.Name, n.LeasesErr)
		j.unread = append(j.unread, unread)
		for _, m := range j.machines {
			if m.macOn(n) != "" {
				m.Unread = unread
			}
		}
	}
}

// admit reports whether m is in scope, and otherwise notes why not.
func (j *joiner) admit(m *machine) bool {
	names := []string{m.Domain}
	switch {
	case m.Domain == "":
		names = nil
		for _, s := range j.opts.Statements {
			if name, ok := s.nameFor(m); ok {
				names = append(names, hostName(name))
			}
		}
	case len(m.Networks) == 0 && !j.everyNetwork():
		m.outOfScope = "it is on no network"
		return false
	case !slices.ContainsFunc(m.nics, j.isChosen):
		m.outOfScope = "it is on another network (" + strings.Join(m.Networks, ", ") + ")"
		m.wayIn = [2]string{"--network", strings.Join(slices.Concat(j.scope.names, m.Networks), ",")}
		return false
	}
	matches := func(pattern string) bool {
		return slices.ContainsFunc(names, func(name string) bool { ok, _ := path.Match(pattern, name); return ok })
	}
	if len(j.opts.Only) > 0 && !slices.ContainsFunc(j.opts.Only, matches) {
		m.outOfScope, m.wayIn = "--only leaves it out", [2]string{"--only", names[0]}
		return false
	}
	return true
}

// apart reports whether two machines are in different labs, so that they may
// have the same name.
func (j *joiner) apart(a, b *machine) bool {
	if !j.everyNetwork() || a.Domain == "" || b.Domain == "" {
		return false
	}
	return !slices.ContainsFunc(a.Networks, func(name string) bool { return slices.Contains(b.Networks, name) })
}
