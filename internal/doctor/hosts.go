package doctor

import (
	"cmp"
	"slices"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

func checkHosts(g group, f Facts) {
	var hasHypervisor bool
	var unread string
	for _, s := range f.Sources {
		if s.Kind == inventory.Hypervisor || s.Kind == inventory.Absent {
			hasHypervisor = hasHypervisor || s.Kind == inventory.Hypervisor
			g.add("libvirt", checkLibvirt(s)...)
			if s.Err != nil {
				*g.skipReason = "libvirt cannot be read"
			}
			continue
		}
		g.add("files", checkFile(s, f.Now)...)
		if s.Err != nil || s.Unsettled != nil {
			unread = "a lease or reservation file cannot be read in full"
		}
	}
	// Where no node is a VM, the libvirt that this machine happens to have chooses nothing.
	networks, _ := f.Inventory.Networks()
	hasNetworkToCheck := len(networks)+len(problemsOfKind(f, inventory.NoNetwork)) > 0
	libvirtFails := *g.skipReason != ""
	virtual := hasHypervisor && (libvirtFails || hasNetworkToCheck)
	var unserved string
	if virtual {
		const networkUnknown = "it is not known which network the cluster is on"
		needsCluster := len(networks)+len(f.Options.Networks) == 0 && !f.NodesKnown
		if needsCluster && !libvirtFails {
			flags := "--network NAME"
			if f.Options.IsOneOfSeveral() {
				flags = "--cluster " + snapshot.ShellWord(f.Options.Lab) + " " + flags
			}
			g.add("network", skipped("the cluster cannot be read; to check the hosts without it, add "+flags))
			*g.skipReason = networkUnknown
		} else {
			g.gate("network", networkUnknown, func() []Check { return checkNetwork(f) })
		}
		if g.check("dhcp", func() []Check { return checkDHCP(f) }) {
			unserved = "the network's leases are not known"
		}
	}
	if problems := f.Inventory.Unread(); len(problems) > 0 {
		unread = cmp.Or(unread, problems[0])
	}
	whole := g.unless(unread)
	whole.check("hosts", func() []Check { return checkScope(f) })
	if virtual {
		whole.unless(unserved).check("leases", func() []Check { return checkLeases(f) })
	}
	whole.check("names", func() []Check { return checkNames(f.Inventory) })
	if virtual {
		g.check("macs", func() []Check { return checkMACs(f) })
	}
	whole.check("addresses", func() []Check { return checkAddresses(f.Inventory) })
	g.check("resolver", func() []Check { return checkResolver(f) })
	if virtual || f.Inventory.OwnAddressesErr() != nil {
		g.check("wire", func() []Check { return checkWire(f) })
	}
	if virtual {
		g.check("guests", func() []Check { return checkGuests(f) })
		g.check("kvm", func() []Check { return checkKVM(f) })
	}
}

func problemsOfKind(f Facts, kind inventory.ProblemKind) []inventory.Problem {
	isOther := func(p inventory.Problem) bool { return p.Kind != kind }
	return slices.DeleteFunc(slices.Clone(f.Inventory.AllProblems()), isOther)
}

func checkNetwork(f Facts) []Check {
	var found []Check
	for _, p := range problemsOfKind(f, inventory.NoNetwork) {
		found = append(found, fault("%v", p).withFixOf(p))
	}
	names, why := f.Inventory.Networks()
	return orElse(found, ok("the cluster is on %s, because %s", list(names), why))
}

func checkScope(f Facts) []Check {
	var found []Check
	for _, p := range problemsOfKind(f, inventory.Unmatched) {
		found = append(found, warning("%v", p).fix("compare it with the output of:").run("nodevouch hosts"))
	}
	hosts := f.Inventory.Hosts()
	off := 0
	for _, h := range hosts {
		if h.State == inventory.Off {
			off++
		}
	}
	switch {
	case len(hosts) == 0:
		return orElse(found, warning("no VM or physical machine was found yet").
			fix("if you expect some, see which network they are on:").run("nodevouch hosts"))
	case off > 0:
		return orElse(found, ok("%s, of which %d%s off", snapshot.Count(len(hosts), "host"), off, isOrAre(off)))
	}
	return orElse(found, ok("%s", snapshot.Count(len(hosts), "host")))
}

func checkKVM(f Facts) []Check {
	var found []Check
	for _, s := range f.Sources {
		var emulated []string
		for _, d := range s.Domains {
			h, _ := f.Inventory.Domain(d.UUID)
			if d.Emulated && slices.Contains(f.Inventory.Hosts(), h) && h.Source == s.Source {
				emulated = append(emulated, d.Name)
			}
		}
		slices.Sort(emulated)
		if len(emulated) > 0 {
			found = append(found, warning("%s emulated without KVM, and may be too slow for an installer's time limits",
				list(emulated)+isOrAre(len(emulated))).
				fix("make `virt-host-validate qemu` pass on the hypervisor, and then set <domain type='kvm'> in each:").
				run("virsh -c %s edit --domain %s", s.URI, emulated[0]))
		}
	}
	return orElse(found, ok("no domain runs without KVM"))
}
