// Package wire asks this machine's kernel for its bridges, and for who answers on them. It needs no privilege.
package wire

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"github.com/vishvananda/netlink"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// ReadKernel returns the bridges, addresses and routers. It sends nothing to any guest.
func ReadKernel(withHeard bool) inventory.Kernel {
	links, linksErr := whole(netlink.LinkList)
	addrs, addrsErr := whole(func() ([]netlink.Addr, error) { return netlink.AddrList(nil, netlink.FAMILY_ALL) })
	routes, routesErr := whole(func() ([]netlink.Route, error) { return netlink.RouteList(nil, netlink.FAMILY_ALL) })
	if err := cmp.Or(linksErr, addrsErr, routesErr); err != nil {
		return inventory.Kernel{Err: explain(err)}
	}
	var k inventory.Kernel
	subnets := map[int][]netip.Prefix{}
	for _, a := range addrs {
		bits, _ := a.Mask.Size()
		if addr := addrOf(a.IP); addr.IsGlobalUnicast() {
			k.Own = append(k.Own, addr)
			subnets[a.LinkIndex] = append(subnets[a.LinkIndex], netip.PrefixFrom(addr, bits))
		}
	}
	for _, link := range links {
		switch attrs := link.Attrs(); {
		case link.Type() == "bridge":
			k.Bridges = append(k.Bridges, inventory.Bridge{Name: attrs.Name, Addrs: subnets[attrs.Index]})
		case link.Type() == "tuntap" && attrs.MasterIndex == 0:
			k.Unplugged = append(k.Unplugged, attrs.Name)
		}
	}
	k.DefaultGateways = routersOf(routes)
	if withHeard {
		k.Heard = heard()
	}
	return k
}

func routersOf(routes []netlink.Route) (routers []netip.Addr) {
	for _, route := range routes {
		routers = append(routers, addrOf(route.Gw))
		for _, hop := range route.MultiPath {
			routers = append(routers, addrOf(hop.Gw))
		}
	}
	slices.SortFunc(routers, netip.Addr.Compare)
	return slices.DeleteFunc(slices.Compact(routers), func(addr netip.Addr) bool { return !addr.IsValid() })
}

// heard is only a hint, so a failure leaves it empty.
func heard() map[string][]netip.Addr {
	byMAC := map[string][]netip.Addr{}
	neighbours, _ := netlink.NeighList(0, netlink.FAMILY_ALL)
	for _, n := range neighbours {
		if addr := addrOf(n.IP); addr.IsGlobalUnicast() {
			byMAC[n.HardwareAddr.String()] = append(byMAC[n.HardwareAddr.String()], addr)
		}
	}
	return byMAC
}

// whole reads a table again that changed while it was read.
func whole[T any](list func() ([]T, error)) (table []T, err error) {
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

func explain(err error) error {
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
