package approver

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// findHost sets t.host to the one host that has the node's name.
func (t *trial) findHost() *Verdict {
	hosts := t.Inventory.Lookup(t.node, t.kind == Serving)
	switch unread := t.Inventory.Unread(); {
	case len(hosts) == 1 && hosts[0].Unread != "":
		return stale(hosts[0].Unread)
	case len(hosts) == 1 && hosts[0].State != inventory.Off:
		t.host = hosts[0]
		return nil
	case len(unread) > 0:
		// The right host may be among what could not be read.
		return stale(unread[0])
	case len(hosts) == 0:
		return t.unknownHost()
	case len(hosts) > 1:
		return t.ambiguousName(hosts)
	}
	t.host = hosts[0]
	return nil
}

func (t *trial) checkPower() *Verdict {
	if t.host.State != inventory.Off {
		return nil
	}
	fix := "power on its BareMetalHost"
	if domain := t.host.Domain; domain != "" {
		fix = "start or resume it, for example with: " + flag("virsh start", domain)
	}
	return pending(HostOff, fmt.Sprintf("%s has the name %s, but is not running", t.host, t.node), fix)
}

func (t *trial) ambiguousName(hosts []*inventory.Host) *Verdict {
	var names []string
	for _, h := range hosts {
		names = append(names, h.String())
	}
	fix := "rename or stop all but one, or keep the right ones with --only GLOB"
	if hosts[0].Domain == "" {
		fix = "rename all but one, keep the right one with --only MAC or, if they are one machine, reserve both MACs in one entry"
	}
	if !slices.ContainsFunc(hosts[0].SetAside, func(s inventory.SetAside) bool {
		return t.isOwnName(s.Value) && s.Origin.Administrator()
	}) {
		fix = "say whose it is with " + t.hostFlag(nil)
	}
	return pending(AmbiguousName,
		fmt.Sprintf("%s have equal claims to the name %s", strings.Join(names, " and "), inventory.ShortName(t.node)), fix)
}

func (t *trial) unknownHost() *Verdict {
	networks, _ := t.Inventory.Networks()
	if problems := t.Inventory.Problems(); len(networks) == 0 && len(problems) > 0 {
		return pending(UnknownHost, "no host is named "+t.node, problems[0])
	}
	found := "no host is named " + t.node
	if len(networks) > 0 {
		found = fmt.Sprintf("no host on network %s is named %s", strings.Join(networks, ", "), t.node)
	}

	short := inventory.ShortName(t.node)
	if hosts := t.Inventory.Lookup(short, t.kind == Serving); len(hosts) == 1 {
		return pending(UnknownHost, fmt.Sprintf("%s, though %s is named %s", found, hosts[0], short), adviseOnName(hosts[0], t.node))
	}
	if misses := t.Inventory.NearMisses(t.node); len(misses) > 0 {
		miss := misses[0]
		if miss.Flag != "" {
			return pending(UnknownHost, found+": "+miss.Text, "if it belongs to this cluster, add "+flag(miss.Flag, miss.Value))
		}
		return pending(UnknownHost, found+": "+miss.Text, "if a host here is that node, add "+t.hostFlag(miss.Host))
	}
	return pending(UnknownHost, found, t.awaitLease()+", or add "+t.hostFlag(nil))
}

func (t *trial) awaitLease() string { return cmp.Or(t.Inventory.NoLeases(), "wait for its DHCP lease") }

// adviseOnName says how to give a host a name that it lacks.
func adviseOnName(h *inventory.Host, name string) string {
	short, dnsDomain, _ := strings.Cut(name, ".")
	// Nothing but --host gives a name under apps.
	if _, hasShort := h.Name(short); hasShort && dnsDomain != "" && !slices.Contains(strings.Split(dnsDomain, "."), "apps") {
		return "if that is the lab's DNS domain, add " + flag("--dns-domain", dnsDomain)
	}
	return "if the name is that host's, add " + flag("--host", h.ID()+"="+name)
}

// hostFlag is the --host that would give the node's name to h, or to a host
// that the reader has to fill in.
func (t *trial) hostFlag(h *inventory.Host) string {
	if h == nil {
		if networks, _ := t.Inventory.Networks(); len(networks) == 0 {
			return "--host MAC=" + t.node
		}
		return "--host DOMAIN=" + t.node
	}
	return flag("--host", h.ID()+"="+t.node)
}
