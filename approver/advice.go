package approver

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// This file says why no one host has a node's name, and what would mend that.

func (t *trial) ambiguousName(hosts []*inventory.Host) *Verdict {
	var names []string
	for _, h := range hosts {
		names = append(names, h.String())
	}
	found := strings.Join(names, " and ") + " have equal claims to the name " + inventory.ShortName(t.node)
	if v := t.hindered(AmbiguousName, found, hosts...); v != nil {
		return v
	}
	isGiven := func(s inventory.Rejection) bool { return t.isOwnName(s.Value) && s.Origin.IsGiven() }
	fix := "rename or stop all but one, or keep the right ones with --only GLOB"
	switch {
	case !slices.ContainsFunc(hosts[0].Rejected, isGiven):
		fix = "to say whose it is, " + t.Inventory.HowToAddEntry(nil, t.node)
	case hosts[0].Domain == "":
		fix = "rename all but one, keep the right one with --only MAC or, " +
			"if they are one machine, reserve both MACs in one entry"
	}
	return pending(AmbiguousName, found, fix)
}

// hindered is the verdict where one of the hosts cannot use its network, or nil.
func (t *trial) hindered(reason Reason, found string, hosts ...*inventory.Host) *Verdict {
	for _, h := range hosts {
		if p, hindered := t.Inventory.NetworkProblem(h); hindered {
			return pending(reason, found+", and "+p.Found, p.Fix)
		}
	}
	return nil
}

func (t *trial) unknownHost() *Verdict {
	networks, _ := t.Inventory.Networks()
	found, short := "no host is named "+t.node, inventory.ShortName(t.node)
	if short == "localhost" {
		return pending(UnknownHost, "the guest calls itself "+t.node+", so nothing has given it a host name",
			"give it one in its DHCP reservation, in reverse DNS or with hostnamectl, and then restart it")
	}
	if problems := t.Inventory.Problems(); len(networks) == 0 && len(problems) > 0 {
		return pending(UnknownHost, found, problems[0])
	}
	if len(networks) > 0 {
		found = fmt.Sprintf("no host on network %s is named %s", strings.Join(networks, ", "), t.node)
	}
	lookup, hasAnswer, unowned := t.describeLookup()
	if hosts := t.Inventory.Lookup(short, true); len(hosts) == 1 && !hasAnswer {
		found += fmt.Sprintf(", though %s is named %s", hosts[0], short)
		return pending(UnknownHost, found, t.adviseOnName(hosts[0], t.node))
	}
	if inventory.IsClusterName(t.node) {
		return pending(UnknownHost, found+", and that name is not for one host to have",
			"give the guest a name of its own, or delete the CSR")
	}
	if misses := t.Inventory.NearMisses(t.node); len(misses) > 0 && (!hasAnswer || misses[0].Host != nil) {
		return t.nearMiss(found, misses[0])
	}
	if addr, err := netip.ParseAddr(t.node); err == nil {
		lookup = t.describeWire(nil, addr)
	}
	found += aside(lookup)
	if fix := t.adviseOnLeftOver(t.Inventory.NodesAt(unowned)); fix != "" {
		return pending(UnknownHost, found, fix)
	}
	fix := t.adviseOnStranger(hasAnswer)
	if v := t.hindered(UnknownHost, found, t.Inventory.Unjoined()...); v != nil {
		// That domain may be a bystander.
		fix = strings.TrimPrefix(fix, "wait for its DHCP lease, or ")
		return pending(UnknownHost, v.Found, v.Fix+"; otherwise, "+fix)
	}
	return pending(UnknownHost, found, fix)
}

// adviseOnLeftOver is empty unless one of the Nodes that are in the way is silent.
func (t *trial) adviseOnLeftOver(nodes []inventory.Node) string {
	for _, n := range nodes {
		if !n.Alive {
			return fmt.Sprintf("Node %s is silent, so if it is left over, run: kubectl delete node %[1]s", n.Name)
		}
	}
	return ""
}

func aside(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}

func (t *trial) nearMiss(found string, miss inventory.NearMiss) *Verdict {
	found += ": " + miss.Text
	switch {
	case miss.Flag != "":
		return pending(UnknownHost, found, "if it belongs to this cluster, add "+flag(miss.Flag, miss.Value))
	case miss.Host != nil:
		return pending(UnknownHost, found, "if a host here is that node, "+t.Inventory.HowToAddEntry(miss.Host, t.node))
	}
	return pending(UnknownHost, found, "if a host here is that node, "+t.Inventory.HowToAddEntry(nil, t.node))
}

// adviseOnStranger says what could give a name to a host, where nothing has it yet.
func (t *trial) adviseOnStranger(resolves bool) string {
	var ways []string
	unjoined := t.Inventory.Unjoined()
	switch {
	case resolves:
	case t.Inventory.NoLeases() != "":
		ways = append(ways, t.Inventory.NoLeases())
	case t.Inventory.AwaitsName():
		ways = append(ways, "wait for its DHCP lease")
	}
	_, dnsDomain, _ := strings.Cut(t.node, ".")
	lookups := t.Inventory.Lookups(t.node)
	failed := slices.ContainsFunc(lookups, func(q inventory.Query) bool { return t.QueryStatuses[q].Failed })
	switch asked := len(lookups) > 0; {
	case failed:
		ways = append(ways, "mend the resolver or choose another with --dns-server")
	case asked && !resolves:
		ways = append(ways, "put its name into DNS")
	case !asked && t.Inventory.CouldLookUp(t.node):
		ways = append(ways, "add "+flag("--dns-domain", dnsDomain)+" if DNS has its name")
	}
	if len(unjoined) == 1 {
		ways = append(ways, "if "+unjoined[0].String()+" is that node, "+t.Inventory.HowToAddEntry(unjoined[0], t.node))
	} else {
		ways = append(ways, t.Inventory.HowToAddEntry(nil, t.node))
	}
	return strings.Join(ways, ", or ")
}

// adviseOnName says how to give a host a name that it lacks.
func (t *trial) adviseOnName(h *inventory.Host, name string) string {
	short, dnsDomain, _ := strings.Cut(name, ".")
	own, hasShort := h.Name(short)
	// No DNS domain gives a name under apps, or adds to the resolver's answers.
	isApps := slices.Contains(strings.Split(dnsDomain, "."), "apps")
	if hasShort && dnsDomain != "" && !isApps && own.Origin != inventory.FromResolver {
		return "if that is the lab's DNS domain, add " + flag("--dns-domain", dnsDomain)
	}
	return "if the name is that host's, " + t.Inventory.HowToAddEntry(h, name)
}

// lacksAddress is the verdict where nothing gives the host the addresses.
func (t *trial) lacksAddress(reason Reason, found string, addrs ...netip.Addr) *Verdict {
	fix := "if it has a static address, " + t.Inventory.HowToAddEntry(t.host, t.node, addrs...)
	if len(addrs) == 0 {
		return pending(reason, found, fix)
	}
	found += aside(t.describeWire(t.host, addrs[0]))
	if v := t.hindered(reason, found, t.host); v != nil {
		return v
	}
	switch {
	case t.Inventory.NoLeases() != "" && len(t.host.Addresses) == 0:
		fix = t.Inventory.NoLeases() + " or, " + fix
	case t.Inventory.AwaitsLease(t.host, addrs[0]):
		fix = "wait for its DHCP lease or, " + fix
	}
	return pending(reason, found, fix)
}
