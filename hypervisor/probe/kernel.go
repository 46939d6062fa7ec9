package probe

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"github.com/samber/lo"
	"github.com/vishvananda/netlink"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// readKernel returns this machine's bridges, addresses and gateways. It sends nothing to any guest.
func readKernel(withNeighbours, withPorts bool) inventory.Kernel {
	links, linksErr := dump(netlink.LinkList)
	addrs, addrsErr := dump(func() ([]netlink.Addr, error) { return netlink.AddrList(nil, netlink.FAMILY_ALL) })
	routes, routesErr := dump(func() ([]netlink.Route, error) { return netlink.RouteList(nil, netlink.FAMILY_ALL) })
	if err := cmp.Or(addrsErr, routesErr); err != nil {
		return inventory.Kernel{Err: netlinkError(err)}
	}
	k := inventory.Kernel{KnowsOwn: true, DefaultGateways: defaultGateways(routes)}
	subnets := map[int][]netip.Prefix{}
	for _, a := range addrs {
		bits, _ := a.Mask.Size()
		if addr := addrOf(a.IP); addr.IsGlobalUnicast() {
			k.Own = append(k.Own, addr)
			k.Subnets = append(k.Subnets, netip.PrefixFrom(addr, bits))
			subnets[a.LinkIndex] = append(subnets[a.LinkIndex], netip.PrefixFrom(addr, bits))
		}
	}
	if linksErr != nil {
		k.Err = netlinkError(linksErr)
		return k
	}
	for _, link := range links {
		switch attrs := link.Attrs(); {
		case link.Type() == "bridge":
			k.Bridges = append(k.Bridges, inventory.Bridge{Name: attrs.Name, Addrs: subnets[attrs.Index]})
		case link.Type() == "tuntap" && attrs.MasterIndex == 0:
			k.Unplugged = append(k.Unplugged, attrs.Name)
		}
	}
	if withNeighbours {
		k.Heard = neighboursByMAC()
	}
	if withPorts {
		k.HeardOn = neighboursByPort(links)
	}
	return k
}

// defaultGateways leaves out the next hops of all other routes, since such a hop may well be a node.
func defaultGateways(routes []netlink.Route) (gateways []netip.Addr) {
	for _, route := range routes {
		if !isDefault(route) {
			continue
		}
		gateways = append(gateways, nextHop(route.Gw, route.Via))
		for _, hop := range route.MultiPath {
			gateways = append(gateways, nextHop(hop.Gw, hop.Via))
		}
	}
	slices.SortFunc(gateways, netip.Addr.Compare)
	return slices.DeleteFunc(slices.Compact(gateways), func(addr netip.Addr) bool { return !addr.IsValid() })
}

func isDefault(route netlink.Route) bool {
	if route.Dst == nil {
		return true
	}
	bits, _ := route.Dst.Mask.Size()
	return bits == 0
}

// nextHop is in via if it is of another family than its route.
func nextHop(gateway net.IP, via netlink.Destination) netip.Addr {
	if other, isSet := via.(*netlink.Via); isSet {
		return addrOf(other.Addr)
	}
	return addrOf(gateway)
}

// neighboursByMAC is only a hint, so a failure leaves it empty.
func neighboursByMAC() map[string][]netip.Addr {
	byMAC := map[string][]netip.Addr{}
	neighbours, _ := netlink.NeighList(0, netlink.FAMILY_ALL)
	for _, n := range neighbours {
		if addr := addrOf(n.IP); addr.IsGlobalUnicast() && len(n.HardwareAddr) > 0 {
			byMAC[n.HardwareAddr.String()] = append(byMAC[n.HardwareAddr.String()], addr)
		}
	}
	return byMAC
}

// neighboursByPort leaves out the ports that lead to a LAN, whose neighbours change all the time.
// It too is only a hint.
func neighboursByPort(links []netlink.Link) map[string][]netip.Addr {
	guestPorts := map[int]string{}
	for _, link := range links {
		if attrs := link.Attrs(); attrs.MasterIndex != 0 && (link.Type() == "tuntap" || link.Type() == "veth") {
			guestPorts[attrs.Index] = attrs.Name
		}
	}
	if len(guestPorts) == 0 {
		return nil
	}
	byMAC, byPort := neighboursByMAC(), map[string][]netip.Addr{}
	entries, _ := netlink.NeighList(0, syscall.AF_BRIDGE)
	for _, entry := range entries {
		port, isGuests := guestPorts[entry.LinkIndex]
		if addrs := byMAC[entry.HardwareAddr.String()]; isGuests && len(addrs) > 0 {
			byPort[port] = slices.SortedFunc(slices.Values(lo.Union(byPort[port], addrs)), netip.Addr.Compare)
		}
	}
	return byPort
}

// dump reads a whole table, and again if it changed meanwhile.
func dump[T any](list func() ([]T, error)) (table []T, err error) {
	for range 5 {
		table, err = list()
		if !errors.Is(err, netlink.ErrDumpInterrupted) {
			break
		}
	}
	return table, err
}

func addrOf(ip net.IP) netip.Addr {
	addr, _ := netip.AddrFromSlice(ip)
	return addr.Unmap()
}

func netlinkError(err error) error {
	if !errors.Is(err, syscall.EAFNOSUPPORT) {
		return fmt.Errorf("the kernel's network tables cannot be read (%w)", err)
	}
	return inventory.Problem{
		Found: "nodevouch may not use netlink",
		Fix: "run nodevouch service install again with the same flags, " +
			"or add AF_NETLINK to the unit's RestrictAddressFamilies",
		Cause: err,
	}
}
