package doctor

import (
	"net/netip"
	"slices"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// A duplicate is a fault where it costs a host that may be running what it needs.
// Between hosts that are off it is a warning.

func mayRun(h *inventory.Host) bool { return h.State != inventory.Off }

func describe(hosts ...*inventory.Host) string {
	names := make([]string, len(hosts))
	for i, h := range hosts {
		names[i] = h.String()
		if !mayRun(h) {
			names[i] += " (off)"
		}
	}
	return list(names)
}

func nameFlag(h *inventory.Host) string { return "--host " + snapshot.ShellWord(h.ID()+"=NAME") }

func checkNames(inv *inventory.Inventory) []Check {
	var found []Check
	tied := map[string]bool{}
	for _, h := range inv.Hosts() {
		var unusable []inventory.Rejection
		contested := false
		for _, s := range h.Rejected {
			if s.IsAddress() {
				continue
			}
			owners := inv.Lookup(s.Value, false)
			short := inventory.ShortName(s.Value)
			switch {
			case len(owners) > 1 && slices.Contains(owners, h):
				contested = true
				if !tied[short] {
					tied[short] = true
					found = append(found, warning("%s have the name %s, so no CSR for that name is approved",
						describe(owners...), short).faultIf(mayRun(h)).
						fix("give all but one another host name, in the guest and in any reservation or --host%s",
							// Under --clusters, that would take them from their own cluster too.
							lo.Ternary(inv.IsOneOfSeveral(), "", ", or leave them out with --exclude")))
				}
			case len(owners) > 0 && !slices.Contains(owners, h):
				contested = true
				found = append(found, warning("%s has the name %s from %s, but %s has a stronger claim to it",
					describe(h), s.Value, s.Origin.Phrase(), describe(owners...)).
					faultIf(mayRun(h) && len(h.Names) == 0).
					fix("give it another host name, in the guest or with %s", nameFlag(h)))
			default:
				unusable = append(unusable, s)
			}
		}
		if contested || len(h.Names) > 0 {
			continue
		}
		// A LAN's lease file is full of nameless things that are no nodes, and are not known to run.
		if h.State == inventory.Running && len(h.Addresses)+len(unusable) > 0 {
			found = append(found, nameless(h, unusable))
		}
	}
	return orElse(found, ok("no two hosts have the same name"))
}

func nameless(h *inventory.Host, unusable []inventory.Rejection) Check {
	c := warning("%s has no name, so its kubelet cannot be approved", h)
	if len(unusable) > 0 {
		c = warning("%s has no name: %q from %s is not used, because %s",
			h, unusable[0].Value, unusable[0].Origin.Phrase(), unusable[0].Why)
	}
	return c.fix("if it is to be a node, reserve its name in DHCP or add %s", nameFlag(h))
}

func checkMACs(f Facts) []Check {
	// A twin that --only leaves out is on the wire all the same.
	holders := map[string][]*inventory.Host{}
	for _, s := range f.Sources {
		for _, d := range s.Domains {
			h, known := f.Inventory.Domain(d.UUID)
			if !known || h.Source != s.Source {
				continue
			}
			for _, mac := range h.MACs {
				holders[mac] = append(holders[mac], h)
			}
		}
	}
	var found []Check
	for _, h := range f.Inventory.Hosts() {
		for _, mac := range h.MACs {
			twins := slices.DeleteFunc(slices.Clone(holders[mac]), func(o *inventory.Host) bool {
				shares := slices.ContainsFunc(o.Networks, func(name string) bool { return isOn(h, name) })
				return o.UUID == h.UUID || !shares
			})
			if len(twins) == 0 {
				continue
			}
			delete(holders, mac)
			twins = append(twins, h)
			slices.SortFunc(twins, byRunningThenName)
			spare := twins[len(twins)-1]
			found = append(found, warning("%s have the MAC %s", describe(twins...), mac).faultIf(mayRun(twins[1])).
				fix("remove the <mac> line from all but one, and libvirt picks a new MAC for its next start:").
				run("virsh -c %s edit --domain %s", f.uriOf(spare), spare.Domain))
		}
	}
	return orElse(found, ok("no two domains on a network have the same MAC"))
}

func byRunningThenName(a, b *inventory.Host) int {
	// "running" sorts after "off".
	return slices.Compare([]string{string(b.State), a.Domain}, []string{string(a.State), b.Domain})
}

func checkAddresses(inv *inventory.Inventory) []Check {
	var found []Check
	at := map[string]int{}
	for _, h := range inv.Hosts() {
		for _, s := range h.Rejected {
			if !s.IsAddress() {
				continue
			}
			is4 := netip.MustParseAddr(s.Value).Is4()
			sameFamily := func(a inventory.Address) bool { return a.Addr.Is4() == is4 }
			harmful := mayRun(h) && !slices.ContainsFunc(h.Addresses, sameFamily)
			c := warning("%s has the address %s from %s, but %s", describe(h), s.Value, s.Origin.Phrase(), s.Why).
				faultIf(harmful)
			if s.Origin == inventory.FromLease {
				c = c.fix("reserve another address for %s in DHCP, and make it renew its lease", h)
			} else {
				c = c.fix("change %s, so that the address has one owner", s.Origin.Phrase())
			}
			// Of two that tie, each would name the other.
			if i, seen := at[s.Value]; !seen {
				at[s.Value] = len(found)
				found = append(found, c)
			} else if harmful && found[i].Status != Fault {
				found[i] = c
			}
		}
	}
	return orElse(found, ok("no address has two owners"))
}
