package doctor

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// bootTime is how long a domain may run before it must have asked for a lease.
const bootTime = 5 * time.Minute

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
				fix("start it:").run("virsh -c %s net-start --network %s", s.URI, name)
		case n.LeasesErr != nil:
			return fault("libvirt cannot list the leases of %s: %v", name, n.LeasesErr).
				fix("on the hypervisor, correct or remove the bad entry in /var/lib/libvirt/dnsmasq/%s.status", n.Bridge)
		case n.DHCP:
			served = true
		default:
			if first, last, found := spareRange(n.Gateways); found {
				lacking = lacking.fix(remedy+". If it has no DHCP server at all, add one with a free range:").
					run("virsh -c %s net-update --network %s add ip-dhcp-range %s --live --config",
						s.URI, name, fmt.Sprintf(`<range start="%s" end="%s"/>`, first, last))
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
		hasAddress := slices.ContainsFunc(h.Addresses, func(a inventory.Address) bool { return isInUse(h, a) })
		if !lost && !hasAddress && !f.isAccountedFor(h) {
			found = append(found, withoutLease(h, f))
		}
	}
	if running == 0 {
		return ok("no domain is running").asList()
	}
	return orElse(found, ok("each running domain has a lease or a static address%s",
		lo.Ternary(len(f.Guests.Stuck()) > 0, ", or is stuck for a cause that is named below", "")))
}

func isInUse(h *inventory.Host, a inventory.Address) bool {
	isMerelyMeant := a.Origin == inventory.FromReservation || a.Origin == inventory.FromDNS
	return !isMerelyMeant || h.Node != nil && slices.Contains(h.Node.Addrs, a.Addr)
}

func withoutLease(h *inventory.Host, f Facts) Check {
	runs := "is running"
	if !h.Started.IsZero() {
		runs = "has run for " + span(f.Now.Sub(h.Started))
	}
	c := warning("%s %s, but has no lease", h, runs)
	isBooting := f.Now.Sub(h.Started) < bootTime
	isReserved := len(h.Addresses) > 0
	if isReserved {
		c.Message += fmt.Sprintf(", though %s is reserved for it", h.Addresses[0].Addr)
	}
	// Its CSRs pass without a lease if it has an address of the administrator's, or is static and can be asked.
	mayBeStatic := f.Inventory.HasWire() && !f.Inventory.AwaitsLease(h, netip.Addr{})
	mayPass := isReserved || mayBeStatic
	return c.faultIf(!isBooting && !mayPass).
		fix("%sif its address is static, %s. If it is not a node, leave it out with --exclude. "+
			"Otherwise, see why it does not boot:",
			lo.Ternary(isBooting, "give it time to boot. Then, ", ""), howToAddStaticAddress(h, f)).
		run("virsh -c %s console --domain %s", f.uriOf(h), h.Domain)
}

// howToAddStaticAddress advises a manual entry. Such an entry outranks all other evidence, so the advice
// names no address that is taken. It leaves a placeholder if the host has no other.
func howToAddStaticAddress(h *inventory.Host, f Facts) string {
	name := "NAME"
	if len(h.Names) > 0 && !inventory.IsDefaultName(h.Names[0].Name) {
		name = h.Names[0].Name
	}
	for _, a := range h.Addresses {
		if _, isTaken := f.Inventory.AddressTaken(a.Addr, h); !isTaken {
			return f.Inventory.HowToAddEntry(h, name, a.Addr)
		}
	}
	return f.Inventory.HowToAddEntry(h, name) + lo.Ternary(f.Options.ReadsApprovedEntries, " --address IP", ",IP")
}
