package approver

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// findHost sets t.host to the one host that has the node's name.
func (t *trial) findHost() *Verdict {
	hosts, unread := t.Inventory.Lookup(t.node, true), t.Inventory.Unread()
	switch {
	case len(hosts) == 1 && hosts[0].Unread != "":
		return stale(hosts[0].Unread)
	case len(unread) > 0 && (len(hosts) != 1 || hosts[0].State == inventory.Off):
		// The right host may be among what could not be read.
		return stale(unread[0])
	case len(hosts) == 0:
		return t.unknownHost()
	case len(hosts) > 1:
		return t.ambiguousName(hosts)
	}
	t.host = hosts[0]
	if name, _ := t.host.Name(t.node); name.Origin == inventory.FromNode {
		return t.checkNodesName()
	}
	return nil
}

// checkNodesName says whether a name will do that the host has only from its Node.
func (t *trial) checkNodesName() *Verdict {
	found := fmt.Sprintf("%s has the name %s only from its Node, which ", t.host, t.node)
	state := "add " + hostFlag(t.host.ID(), t.node)
	switch {
	case t.kind == Client && t.host.Domain == "":
		return pending(UnknownHost, found+"counts for a physical machine's serving CSRs alone", "if it is that node, "+state)
	case t.kind == Serving && !slices.ContainsFunc(t.host.Node.Addrs, t.host.Holds):
		state = "add " + hostFlag(t.host.ID(), t.node, t.addrs...)
		return pending(UnknownHost, found+"reports none of its addresses", t.awaitLease()+" or, if they are static, "+state)
	}
	return nil
}

func (t *trial) checkPower() *Verdict {
	if t.host.State != inventory.Off {
		return nil
	}
	return pending(HostOff, fmt.Sprintf("%s has the name %s, but is not running", t.host, t.node), t.host.HowToStart())
}

func (t *trial) ambiguousName(hosts []*inventory.Host) *Verdict {
	var names []string
	for _, h := range hosts {
		names = append(names, h.String())
	}
	isGiven := func(s inventory.SetAside) bool { return t.isOwnName(s.Value) && s.Origin.Administrator() }
	fix := "rename or stop all but one, or keep the right ones with --only GLOB"
	switch {
	case !slices.ContainsFunc(hosts[0].SetAside, isGiven):
		fix = "say whose it is with " + hostFlag(t.anyHost(), t.node)
	case hosts[0].Domain == "":
		fix = "rename all but one, keep the right one with --only MAC or, " +
			"if they are one machine, reserve both MACs in one entry"
	}
	found := strings.Join(names, " and ") + " have equal claims to the name " + inventory.ShortName(t.node)
	return pending(AmbiguousName, found, fix)
}

func (t *trial) unknownHost() *Verdict {
	networks, _ := t.Inventory.Networks()
	found := "no host is named " + t.node
	if problems := t.Inventory.Problems(); len(networks) == 0 && len(problems) > 0 {
		return pending(UnknownHost, found, problems[0])
	}
	if len(networks) > 0 {
		found = fmt.Sprintf("no host on network %s is named %s", strings.Join(networks, ", "), t.node)
	}

	short := inventory.ShortName(t.node)
	if hosts := t.Inventory.Lookup(short, true); len(hosts) == 1 {
		found += fmt.Sprintf(", though %s is named %s", hosts[0], short)
		return pending(UnknownHost, found, adviseOnName(hosts[0], t.node))
	}
	misses := t.Inventory.NearMisses(t.node)
	if len(misses) == 0 {
		return pending(UnknownHost, found, t.awaitLease()+", or add "+hostFlag(t.anyHost(), t.node))
	}
	miss, host := misses[0], t.anyHost()
	found += ": " + miss.Text
	if miss.Flag != "" {
		return pending(UnknownHost, found, "if it belongs to this cluster, add "+flag(miss.Flag, miss.Value))
	}
	if miss.Host != nil {
		host = miss.Host.ID()
	}
	return pending(UnknownHost, found, "if a host here is that node, add "+hostFlag(host, t.node))
}

func (t *trial) awaitLease() string { return cmp.Or(t.Inventory.NoLeases(), "wait for its DHCP lease") }

// adviseOnName says how to give a host a name that it lacks.
func adviseOnName(h *inventory.Host, name string) string {
	short, dnsDomain, _ := strings.Cut(name, ".")
	_, hasShort := h.Name(short)
	// Nothing but --host gives a name under apps.
	if hasShort && dnsDomain != "" && !slices.Contains(strings.Split(dnsDomain, "."), "apps") {
		return "if that is the lab's DNS domain, add " + flag("--dns-domain", dnsDomain)
	}
	return "if the name is that host's, add " + hostFlag(h.ID(), name)
}

// anyHost stands for a host that the reader has to fill in.
func (t *trial) anyHost() string {
	if networks, _ := t.Inventory.Networks(); len(networks) == 0 {
		return "MAC"
	}
	return "DOMAIN"
}

// hostFlag is the --host that gives a host a name and addresses.
func hostFlag(host, name string, addrs ...netip.Addr) string {
	if addr, err := netip.ParseAddr(name); err == nil {
		// A node that is named by its address needs only that, but --host takes a name too.
		name = "NAME"
		addrs = slices.Compact(append([]netip.Addr{addr}, addrs...))
	}
	value := host + "=" + name
	for _, addr := range addrs {
		value += "," + addr.String()
	}
	return flag("--host", value)
}
