package doctor

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// bootTime is how long a domain may run before it must have asked for a lease.
const bootTime = 5 * time.Minute

func checkHosts(g group, f Facts) {
	var hasHypervisor bool
	var unread string
	for _, s := range f.Sources {
		if s.Kind == inventory.Hypervisor || s.Kind == inventory.Absent {
			hasHypervisor = hasHypervisor || s.Kind == inventory.Hypervisor
			g.add("libvirt", checkLibvirt(s))
			if s.Err != nil {
				*g.obstacle = "libvirt cannot be read"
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
	virtual := hasHypervisor && (*g.obstacle != "" || len(networks)+len(findings(f, inventory.NoNetwork)) > 0)
	var unserved string
	if virtual {
		if *g.obstacle == "" && len(networks) == 0 && len(f.Options.Networks) == 0 && !f.NodesKnown {
			g.add("network", skipped("the cluster cannot be read; to check the hosts without it, add --network NAME"))
			*g.obstacle = "it is not known which network the cluster is on"
		} else {
			g.gate("network", "it is not known which network the cluster is on", func() []Check { return checkNetwork(f) })
		}
		if g.check("dhcp", func() []Check { return checkDHCP(f) }) {
			unserved = "the network's leases are not known"
		}
	}
	if len(f.Inventory.Unread()) > 0 {
		unread = cmp.Or(unread, "a network's leases cannot be read")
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
	if virtual {
		g.check("wire", func() []Check { return checkWire(f) })
		g.check("kvm", func() []Check { return checkKVM(f) })
	}
}

func findings(f Facts, kind inventory.ProblemKind) []inventory.Problem {
	isOther := func(p inventory.Problem) bool { return p.Kind != kind }
	return slices.DeleteFunc(slices.Clone(f.Inventory.AllProblems()), isOther)
}

func checkNetwork(f Facts) []Check {
	var found []Check
	for _, p := range findings(f, inventory.NoNetwork) {
		found = append(found, fault("%v", p).mend(p))
	}
	names, why := f.Inventory.Networks()
	return orElse(found, ok("the cluster is on %s, because %s", list(names), why))
}

func checkDHCP(f Facts) []Check {
	var checks []Check
	names, _ := f.Inventory.Networks()
	for _, name := range names {
		checks = append(checks, checkDHCPOn(f, name))
	}
	return checks
}

func checkDHCPOn(f Facts, name string) Check {
	const remedy = "give that LAN's leases with --leases FILE, or static addresses with --host DOMAIN=NAME,IP"
	lacking := fault("libvirt serves no DHCP on %s, so the hosts' addresses are not known", name).fix(remedy)
	var served, hasLeaseFile bool
	hasStatic := len(f.Options.ManualEntries) > 0
	for _, s := range f.Sources {
		hasStatic = hasStatic || s.Kind == inventory.ReservationFile
		hasLeaseFile = hasLeaseFile || s.Kind == inventory.LeaseFile
		at := slices.IndexFunc(s.Networks, func(n inventory.Network) bool { return n.Name == name })
		if s.Kind != inventory.Hypervisor || at < 0 {
			continue
		}
		switch n := s.Networks[at]; {
		case !n.Active:
			return fault("network %s is stopped", name).
				fix("start it:").run("virsh -c %s net-start --network %s", uriOf(s.Source), name)
		case n.LeasesErr != nil:
			return fault("libvirt cannot list the leases of %s: %v", name, n.LeasesErr).
				fix("on the hypervisor, correct or remove the bad entry in /var/lib/libvirt/dnsmasq/%s.status", n.Bridge)
		case n.DHCP:
			served = true
		default:
			if first, last, found := spareRange(n.Gateways); found {
				lacking = lacking.fix(remedy+". If it has no DHCP server at all, add one with a free range:").
					run("virsh -c %s net-update --network %s add ip-dhcp-range %s --live --config",
						uriOf(s.Source), name, fmt.Sprintf(`<range start="%s" end="%s"/>`, first, last))
			}
		}
	}
	elsewhere := func(h *inventory.Host) bool { return !isOn(h, name) }
	hosts := slices.DeleteFunc(slices.Clone(f.Inventory.Hosts()), elsewhere)
	switch {
	case served:
		return ok("libvirt serves DHCP on %s", name)
	case hasLeaseFile:
		return ok("libvirt serves no DHCP on %s, so the leases come from --leases", name)
	case slices.ContainsFunc(hosts, func(h *inventory.Host) bool { return len(h.Addresses) > 0 }):
		// The check of the leases names any host that has none.
		return ok("libvirt serves no DHCP on %s, so only static addresses are known", name)
	case hasStatic && len(hosts) == 0:
		return ok("libvirt serves no DHCP on %s, and no domain is on it yet", name)
	case f.Inventory.HasWire():
		return warning("libvirt serves no DHCP on %s, so a guest's address is known only once a CSR, DNS or its "+
			"Node gives it", name).fix("if the guests have static addresses, nothing. Otherwise, %s", lacking.Fix).
			command(lacking.Command)
	}
	return lacking
}

func isOn(h *inventory.Host, network string) bool { return slices.Contains(h.Networks, network) }

// spareRange is the half of an IPv4 subnet that its gateway is not in.
func spareRange(gateways []netip.Prefix) (first, last netip.Addr, found bool) {
	const widest, narrowest, maxSize = 1, 29, 1000
	for _, gateway := range gateways {
		if !gateway.Addr().Is4() || gateway.Bits() < widest || gateway.Bits() > narrowest {
			continue
		}
		bytes := gateway.Addr().As4()
		bytes[gateway.Bits()/8] ^= 0x80 >> (gateway.Bits() % 8)
		half := netip.PrefixFrom(netip.AddrFrom4(bytes), gateway.Bits()+1).Masked()
		first, last = half.Addr().Next(), half.Addr().Next()
		for size := 1; size < maxSize && half.Contains(last.Next().Next()); size++ {
			last = last.Next()
		}
		return first, last, true
	}
	return first, last, false
}

func checkScope(f Facts) []Check {
	var found []Check
	for _, p := range findings(f, inventory.Unmatched) {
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

func checkLeases(f Facts) []Check {
	var found []Check
	running := 0
	for _, h := range f.Inventory.Hosts() {
		if h.Domain == "" || h.State != inventory.Running {
			continue
		}
		running++
		// A lease that another has taken is for the check of the addresses.
		lost := slices.ContainsFunc(h.Rejected, func(s inventory.Rejection) bool {
			return s.Origin == inventory.FromLease && s.IsAddress()
		})
		if !lost && !slices.ContainsFunc(h.Addresses, func(a inventory.Address) bool { return isInUse(h, a) }) {
			found = append(found, withoutLease(h, f))
		}
	}
	if running == 0 {
		return ok("no domain is running").alone()
	}
	return orElse(found, ok("each running domain has a lease or a static address"))
}

func isInUse(h *inventory.Host, a inventory.Address) bool {
	isMerelyMeant := a.Origin == inventory.FromReservation || a.Origin == inventory.FromDNS
	return !isMerelyMeant || h.Node != nil && slices.Contains(h.Node.Addrs, a.Addr)
}

func withoutLease(h *inventory.Host, f Facts) Check {
	now := f.Now
	runs, first := "is running", ""
	if !h.Started.IsZero() {
		runs = "has run for " + span(now.Sub(h.Started))
	}
	booting := now.Sub(h.Started) < bootTime
	if booting {
		first = "give it time to boot. Then, "
	}
	name, reserved := "NAME", ""
	if len(h.Names) > 0 {
		name = h.Names[0].Name
	}
	vouch := f.Inventory.HowToAddEntry(h, name) + lo.Ternary(f.Options.ReadsStoredEntries, " --address IP", ",IP")
	if len(h.Addresses) > 0 {
		vouch = f.Inventory.HowToAddEntry(h, name, h.Addresses[0].Addr)
		reserved = fmt.Sprintf(", though %s is reserved for it", h.Addresses[0].Addr)
	}
	// Its CSRs pass without a lease if it has an address of the administrator's, or is static and can be asked.
	mayBeStatic := f.Inventory.HasWire() && !f.Inventory.AwaitsLease(h, netip.Addr{})
	return warning("%s %s, but has no lease%s", h, runs, reserved).faultIf(!booting && reserved == "" && !mayBeStatic).
		fix("%sif its address is static, %s. If it is not a node, leave it out with --only. "+
			"Otherwise, see why it does not boot:",
			first, vouch).
		run("virsh -c %s console --domain %s", uriOf(h.Source), h.Domain)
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
				run("virsh -c %s edit --domain %s", uriOf(s.Source), emulated[0]))
		}
	}
	return orElse(found, ok("no domain runs without KVM"))
}
