package probe

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// This file asks the kernel where a frame for an address would go. It asks for single entries, so
// that the cost does not grow with the kernel's tables.

const errNoBridge = noResult("this machine's route to it does not end on a bridge")

// bridge is a Linux bridge of this machine.
type bridge struct{ *netlink.Bridge }

// bridgeTo returns the bridge on which addr is a neighbour.
func bridgeTo(addr netip.Addr) (bridge, error) {
	index, err := directLink(addr)
	if err != nil {
		return bridge{}, err
	}
	link, err := netlink.LinkByIndex(index)
	if err != nil {
		return bridge{}, netlinkError(err)
	}
	found, isBridge := link.(*netlink.Bridge)
	if !isBridge {
		return bridge{}, errNoBridge
	}
	return bridge{found}, nil
}

// directLink returns the index of the link on which addr is reached with no router.
func directLink(addr netip.Addr) (int, error) {
	routes, err := netlink.RouteGet(addr.AsSlice())
	if err != nil {
		return 0, netlinkError(err)
	}
	if len(routes) != 1 || routes[0].Type != syscall.RTN_UNICAST {
		return 0, errNoBridge
	}
	if nextHop(routes[0].Gw, routes[0].Via).IsValid() {
		return 0, errNoBridge
	}
	return routes[0].LinkIndex, nil
}

// locate says to which MAC and ports a frame for addr would go now.
func (b bridge) locate(addr netip.Addr) (inventory.Result, error) {
	mac, err := b.macOf(addr)
	if err != nil {
		return inventory.Result{}, err
	}
	if len(mac) == 0 {
		return inventory.Result{}, noResult("this machine has no MAC for the address on " + b.Name)
	}
	ports, err := b.portsOf(mac)
	if err != nil {
		return inventory.Result{}, err
	}
	if len(ports) == 0 {
		return inventory.Result{}, noResult(b.Name + " has not learnt on which port the address is")
	}
	query := inventory.Query{Kind: inventory.WhoAnswers, Addr: addr}
	return inventory.Result{Query: query, MAC: mac.String(), Bridge: b.Name, Ports: ports}, nil
}

// macOf returns the MAC in the neighbour table, or nil if there is none.
func (b bridge) macOf(addr netip.Addr) (net.HardwareAddr, error) {
	family := nl.GetIPFamily(addr.AsSlice())
	header := unix.NdMsg{Family: uint8(family), Ifindex: int32(b.Index)}
	entries, err := getNeighbour(header, nl.NewRtAttr(netlink.NDA_DST, addr.AsSlice()))
	if errors.Is(err, syscall.EOPNOTSUPP) {
		entries, err = dump(func() ([]netlink.Neigh, error) { return netlink.NeighList(b.Index, family) })
	}
	if err != nil {
		return nil, netlinkError(err)
	}
	for _, entry := range entries {
		if addrOf(entry.IP) == addr {
			return entry.HardwareAddr, nil
		}
	}
	return nil, nil
}

// portsOf returns the ports on which the bridge has a MAC, in any VLAN.
func (b bridge) portsOf(mac net.HardwareAddr) ([]string, error) {
	entries, err := b.forwardingEntries(mac)
	if err != nil {
		return nil, netlinkError(err)
	}
	var ports []string
	for _, entry := range entries {
		if entry.MasterIndex != b.Index || !slices.Equal(entry.HardwareAddr, mac) {
			continue
		}
		port, err := netlink.LinkByIndex(entry.LinkIndex)
		if err != nil {
			return nil, fmt.Errorf("a port of %s has just gone", b.Name)
		}
		ports = append(ports, port.Attrs().Name)
	}
	slices.Sort(ports)
	return slices.Compact(ports), nil
}

// forwardingEntries returns at least the bridge's entries for a MAC. A bridge that filters VLANs
// has one for each VLAN, so its whole table is read.
func (b bridge) forwardingEntries(mac net.HardwareAddr) ([]netlink.Neigh, error) {
	if filtersVLANs := b.VlanFiltering != nil && *b.VlanFiltering; !filtersVLANs {
		entries, err := getNeighbour(unix.NdMsg{Family: syscall.AF_BRIDGE},
			nl.NewRtAttr(netlink.NDA_MASTER, nl.Uint32Attr(uint32(b.Index))), nl.NewRtAttr(netlink.NDA_LLADDR, mac))
		if !errors.Is(err, syscall.EOPNOTSUPP) {
			return entries, err
		}
	}
	return dump(func() ([]netlink.Neigh, error) { return netlink.NeighList(0, syscall.AF_BRIDGE) })
}

// getNeighbour returns the one entry with that key, or none. Before Linux 5.0 it fails with EOPNOTSUPP.
func getNeighbour(header unix.NdMsg, key ...*nl.RtAttr) ([]netlink.Neigh, error) {
	// netlink's own type for the header leaves its padding unset, and the kernel refuses that here.
	encoded, err := binary.Append(nil, binary.NativeEndian, header)
	if err != nil {
		return nil, err
	}
	request := nl.NewNetlinkRequest(syscall.RTM_GETNEIGH, 0)
	request.AddRawData(encoded)
	for _, attribute := range key {
		request.AddRawData(attribute.Serialize())
	}
	messages, err := request.Execute(syscall.NETLINK_ROUTE, syscall.RTM_NEWNEIGH)
	if errors.Is(err, syscall.ENOENT) {
		return nil, nil
	}
	if err != nil || len(messages) == 0 {
		return nil, err
	}
	entry, err := netlink.NeighDeserialize(messages[0])
	if err != nil {
		return nil, err
	}
	return []netlink.Neigh{*entry}, nil
}
