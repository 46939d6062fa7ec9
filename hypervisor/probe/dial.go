package probe

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// reach says who may answer a connection.
type reach int

const (
	// anyHost is whoever the packets are routed to.
	anyHost reach = iota
	// neighbourOnly is only the machine that gets the frames from this one.
	neighbourOnly
)

// portError says why a connection or a handshake failed. Its text is a clause about the port.
type portError struct {
	outcome inventory.Outcome
	error
}

func portErrorf(outcome inventory.Outcome, format string, args ...any) error {
	return portError{outcome, fmt.Errorf(format, args...)}
}

func outcomeOf(err error) inventory.Outcome {
	if err == nil {
		return inventory.Completed
	}
	failure, _ := errors.AsType[portError](err)
	return failure.outcome
}

// dial connects directly, never through a proxy. Its error is a [portError].
func dial(ctx context.Context, target netip.AddrPort, r reach) (net.Conn, error) {
	// The dialer closes its socket when it fails, and the details of an ICMP error would go with it.
	duplicate := -1
	dialer := net.Dialer{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		controlErr := raw.Control(func(socket uintptr) {
			if err = setOptions(int(socket), target.Addr(), r); err == nil {
				duplicate, err = unix.FcntlInt(socket, unix.F_DUPFD_CLOEXEC, 0)
			}
		})
		return errors.Join(controlErr, err)
	}}
	dialer.SetMultipathTCP(false)
	conn, err := dialer.DialContext(ctx, "tcp", target.String())
	var sender netip.Addr
	if duplicate >= 0 {
		sender = icmpSender(duplicate)
		_ = unix.Close(duplicate)
	}

	switch {
	case err == nil:
		return conn, nil
	case sender == target.Addr():
		return nil, portErrorf(inventory.Refused, "a firewall there rejects the port")
	// An ICMP error from this machine or from a router can look like a refusal too.
	case sender.IsValid(), errors.Is(err, syscall.EHOSTUNREACH), errors.Is(err, syscall.ENETUNREACH):
		return nil, portErrorf(inventory.NoRoute, "nothing can be reached")
	case errors.Is(err, syscall.ECONNREFUSED):
		return nil, portErrorf(inventory.Refused, "the port is closed")
	case isTimeout(err):
		return nil, portErrorf(inventory.TimedOut, "the port is silent")
	}
	return nil, portErrorf(inventory.NoRoute, "no connection can be made (%w)", errors.Unwrap(err))
}

// setOptions has the kernel keep the ICMP errors that the socket gets, and limits its reach.
func setOptions(socket int, to netip.Addr, r reach) error {
	level, hopLimit, keepErrors := unix.IPPROTO_IP, unix.IP_TTL, unix.IP_RECVERR
	if to.Is6() {
		level, hopLimit, keepErrors = unix.IPPROTO_IPV6, unix.IPV6_UNICAST_HOPS, unix.IPV6_RECVERR
	}
	if err := unix.SetsockoptInt(socket, level, keepErrors, 1); err != nil || r == anyHost {
		return err
	}
	// A node routes packets that are not for it. Without this limit it would pass ours on to
	// whoever lied that the address is at that node's MAC.
	if err := unix.SetsockoptInt(socket, level, hopLimit, 1); err != nil {
		return err
	}
	return dropOwnAnswers(socket)
}

// dropOwnAnswers keeps this machine's firewall, or a proxy on it, from answering in a neighbour's
// name. Such an answer comes in on the loopback interface.
func dropOwnAnswers(socket int) error {
	const (
		// interfaceIndex is SKF_AD_OFF + SKF_AD_IFINDEX in linux/filter.h.
		interfaceIndex = 0xfffff000 + 8
		loopback       = 1
		drop, keep     = 0, math.MaxUint32
	)
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: interfaceIndex},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: loopback, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: drop},
		{Code: unix.BPF_RET | unix.BPF_K, K: keep},
	}
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	err := unix.SetsockoptSockFprog(socket, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, program)
	if errors.Is(err, syscall.EPERM) {
		// A kernel may allow this only to root. No guest can set up such an answer, so the probe goes on.
		return nil
	}
	return err
}

// icmpSender returns who sent the ICMP error that ended a connection, or the zero address if none did.
func icmpSender(socket int) netip.Addr {
	control := make([]byte, 256)
	_, size, _, _, err := unix.Recvmsg(socket, nil, control, unix.MSG_ERRQUEUE|unix.MSG_DONTWAIT)
	if err != nil {
		return netip.Addr{}
	}
	messages, err := unix.ParseSocketControlMessage(control[:size])
	if err != nil || len(messages) == 0 {
		return netip.Addr{}
	}
	// The message is a sock_extended_err and then the sender's socket address, as ip(7) says.
	var v4 struct {
		Error  unix.SockExtendedErr
		Sender unix.RawSockaddrInet4
	}
	var v6 struct {
		Error  unix.SockExtendedErr
		Sender unix.RawSockaddrInet6
	}
	if _, err := binary.Decode(messages[0].Data, binary.NativeEndian, &v6); err == nil {
		return netip.AddrFrom16(v6.Sender.Addr)
	}
	if _, err := binary.Decode(messages[0].Data, binary.NativeEndian, &v4); err == nil {
		return netip.AddrFrom4(v4.Sender.Addr)
	}
	return netip.Addr{}
}

func isTimeout(err error) bool {
	failure, isNet := errors.AsType[net.Error](err)
	return isNet && failure.Timeout()
}
