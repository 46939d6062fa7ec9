package wire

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

// Oversee calls talk, and returns the MAC and the port that all frames for addr were
// sent to meanwhile. A reply that depends on those frames confirms the neighbour
// better than ARP does, so an entry of any age will do.
func Oversee(addr netip.Addr, talk func()) (inventory.Result, error) {
	// A spoofer could take the address or the MAC and give it back between two
	// readings, so every change is listened for.
	changes, err := subscribe()
	if err != nil {
		talk()
		return inventory.Result{}, explain(err)
	}
	defer func() { _ = syscall.Close(changes) }()
	bridge, answer, err := destination(addr)
	talk()
	if err != nil {
		return inventory.Result{}, err
	}
	moves := func(n *netlink.Neigh) bool {
		sameMAC := n.HardwareAddr.String() == answer.MAC
		if n.Family == syscall.AF_BRIDGE {
			return n.MasterIndex == bridge.Index && sameMAC
		}
		return n.LinkIndex == bridge.Index && addrOf(n.IP) == addr && !sameMAC
	}
	heard, lost := drain(changes)
	_, redirected := bridgeTo(addr)
	if lost != nil || redirected != nil || slices.ContainsFunc(heard, moves) {
		return inventory.Result{}, errMoved
	}
	return answer, nil
}

// destination says where a frame for addr would go now.
func destination(addr netip.Addr) (*netlink.LinkAttrs, inventory.Result, error) {
	answer := inventory.Result{Query: inventory.Query{Kind: inventory.WhoAnswers, Addr: addr}}
	bridge, err := bridgeTo(addr)
	if err != nil {
		return nil, answer, err
	}
	neighbour, err := neighbourAt(bridge, addr)
	if err != nil {
		return nil, answer, err
	}
	answer.MAC, answer.Bridge = neighbour.HardwareAddr.String(), bridge.Name
	answer.Ports, err = portsOf(bridge, neighbour.HardwareAddr)
	if err == nil && len(answer.Ports) == 0 {
		err = errors.New(bridge.Name + " has not learnt on which port the address is")
	}
	return bridge, answer, err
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
