package probe

import (
	"errors"
	"net/netip"
	"slices"
	"syscall"

	"github.com/vishvananda/netlink"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// errMoved means that the frames did not surely all go to one place.
var errMoved = errors.New("the address or its MAC moved on the bridge meanwhile")

// trace calls send, and returns the MAC and the ports that all frames for addr went to meanwhile.
// Those must be known beforehand, since a bridge sends a frame for an unknown MAC to every port.
// An answer that depends on the frames then shows who has the address. ARP alone does not: anyone
// can say that an address is at any MAC.
func trace(b bridge, addr netip.Addr, send func()) (inventory.Result, error) {
	// A spoofer could take the address or the MAC and give it back between two reads, so every
	// change is listened for.
	socket, err := subscribe()
	if err != nil {
		send()
		return inventory.Result{}, netlinkError(err)
	}
	defer func() { _ = syscall.Close(socket) }()
	destination, err := b.locate(addr)
	send()
	if err != nil {
		return inventory.Result{}, err
	}

	isMove := func(change *netlink.Neigh) bool {
		sameMAC := change.HardwareAddr.String() == destination.MAC
		if change.Family == syscall.AF_BRIDGE {
			return change.MasterIndex == b.Index && sameMAC
		}
		return change.LinkIndex == b.Index && addrOf(change.IP) == addr && !sameMAC
	}
	changes, err := drain(socket)
	if err != nil || slices.ContainsFunc(changes, isMove) {
		return inventory.Result{}, errMoved
	}
	// An ICMP redirect changes the route without a notice.
	if link, err := directLink(addr); err != nil || link != b.Index {
		return inventory.Result{}, errMoved
	}
	return destination, nil
}

// subscribe returns a socket on which the kernel queues each change of a neighbour or
// of a bridge's table. netlink's own subscription cannot tell when all have been read.
func subscribe() (socket int, err error) {
	const kind = syscall.SOCK_RAW | syscall.SOCK_CLOEXEC | syscall.SOCK_NONBLOCK
	socket, err = syscall.Socket(syscall.AF_NETLINK, kind, syscall.NETLINK_ROUTE)
	if err != nil {
		return 0, err
	}
	err = syscall.Bind(socket, &syscall.SockaddrNetlink{Groups: 1 << (syscall.RTNLGRP_NEIGH - 1)})
	if err != nil {
		_ = syscall.Close(socket)
	}
	return socket, err
}

// drain fails if the kernel had to drop a change, or if they never end.
func drain(socket int) (changes []*netlink.Neigh, err error) {
	const most = 10_000
	for range most {
		// What is parsed points into the buffer.
		buffer := make([]byte, 1024)
		size, err := syscall.Read(socket, buffer)
		if errors.Is(err, syscall.EAGAIN) {
			return changes, nil
		}
		if err != nil {
			return nil, err
		}
		messages, err := syscall.ParseNetlinkMessage(buffer[:size])
		if err != nil {
			return nil, err
		}
		for _, message := range messages {
			change, err := netlink.NeighDeserialize(message.Data)
			if err != nil {
				return nil, err
			}
			changes = append(changes, change)
		}
	}
	return nil, syscall.ENOBUFS
}
