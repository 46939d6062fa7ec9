package wire

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/nodevouch/nodevouch/hypervisor/internal/errand"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

const (
	// timeout covers the 5 s for which the kernel sits on a stale entry, and its three tries after that.
	timeout = 9 * time.Second
	// The neighbour table is read again after a pause that doubles between these.
	firstPause, longestPause = 5 * time.Millisecond, 250 * time.Millisecond
	discardPort              = 9
)

// Ask has the kernel confirm who has an address. It returns an [errand.None] if nothing answers.
func Ask(ctx context.Context, q inventory.Query) (inventory.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	bridge, err := bridgeTo(q.Addr)
	if err != nil {
		return inventory.Result{}, err
	}
	neighbour, err := confirm(ctx, bridge, q.Addr)
	if err != nil {
		return inventory.Result{}, err
	}
	ports, err := portsOf(bridge, neighbour.HardwareAddr)
	return inventory.Result{Query: q, MAC: neighbour.HardwareAddr.String(), Bridge: bridge.Name, Ports: ports}, err
}

// bridgeTo returns the bridge on which addr is a neighbour. So no datagram is
// ever broadcast, or sent through a router.
func bridgeTo(addr netip.Addr) (*netlink.LinkAttrs, error) {
	const elsewhere = errand.None("this machine's route to it does not end on a bridge")
	routes, err := netlink.RouteGet(addr.AsSlice())
	if err != nil {
		return nil, explain(err)
	}
	if len(routes) != 1 || routes[0].Type != syscall.RTN_UNICAST || routes[0].Gw != nil || routes[0].Via != nil {
		return nil, elsewhere
	}
	link, err := netlink.LinkByIndex(routes[0].LinkIndex)
	if err != nil {
		return nil, explain(err)
	}
	if link.Type() != "bridge" {
		return nil, elsewhere
	}
	return link.Attrs(), nil
}

// confirm returns the neighbour once the kernel calls it reachable. An entry that is
// stale, or that somebody made permanent, is no answer.
func confirm(ctx context.Context, bridge *netlink.LinkAttrs, addr netip.Addr) (netlink.Neigh, error) {
	silence := errand.None("nothing on " + bridge.Name + " answers for it")
	const underWay = netlink.NUD_INCOMPLETE | netlink.NUD_DELAY | netlink.NUD_PROBE
	asked := false
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		n, err := neighbourAt(bridge, addr)
		switch {
		case err != nil, n.State == netlink.NUD_REACHABLE:
			return n, err
		case n.State&(netlink.NUD_PERMANENT|netlink.NUD_NOARP) != 0:
			return n, errand.None("this machine has a fixed neighbour entry for it, which shows nothing")
		case asked && n.State == netlink.NUD_FAILED:
			return n, silence
		case !asked || n.State&underWay == 0:
			asked = true
			poke(addr)
		}
		select {
		case <-ctx.Done():
			return n, silence
		case <-time.After(pause):
		}
	}
}

// poke sends an empty datagram, for the sake of the ARP or neighbour solicitation before it.
func poke(addr netip.Addr) {
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(addr, discardPort)))
	if err == nil {
		// The neighbour table shows how it went.
		_, _ = conn.Write(nil)
		_ = conn.Close()
	}
}

func neighbourAt(bridge *netlink.LinkAttrs, addr netip.Addr) (netlink.Neigh, error) {
	family := netlink.FAMILY_V6
	if addr.Is4() {
		family = netlink.FAMILY_V4
	}
	table, err := whole(func() ([]netlink.Neigh, error) { return netlink.NeighList(bridge.Index, family) })
	if err != nil {
		return netlink.Neigh{}, explain(err)
	}
	if at := slices.IndexFunc(table, func(n netlink.Neigh) bool { return addrOf(n.IP) == addr }); at >= 0 {
		return table[at], nil
	}
	return netlink.Neigh{}, nil
}

// portsOf returns the ports on which the bridge has a MAC, in any VLAN.
func portsOf(bridge *netlink.LinkAttrs, mac net.HardwareAddr) ([]string, error) {
	table, err := whole(func() ([]netlink.Neigh, error) { return netlink.NeighList(0, syscall.AF_BRIDGE) })
	if err != nil {
		return nil, explain(err)
	}
	var ports []string
	for _, entry := range table {
		if entry.MasterIndex != bridge.Index || !slices.Equal(entry.HardwareAddr, mac) {
			continue
		}
		port, err := netlink.LinkByIndex(entry.LinkIndex)
		if err != nil {
			return nil, fmt.Errorf("a port of %s has just gone", bridge.Name)
		}
		ports = append(ports, port.Attrs().Name)
	}
	slices.Sort(ports)
	return slices.Compact(ports), nil
}
