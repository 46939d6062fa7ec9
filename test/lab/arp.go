package lab

import (
	"bytes"
	"encoding/binary"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"
)

// ForgeARP has the port reply to each ARP request for an IPv4 address that the address is at
// another machine's MAC, until the test ends. The frames still come from the port's own MAC.
func (p *Port) ForgeARP(t T, ip, mac string) {
	t.Helper()
	claimedMAC, err := net.ParseMAC(mac)
	check(t, err)
	claimedIP := netip.MustParseAddr(ip).AsSlice()
	var socket *os.File
	var own *net.Interface
	p.inside(t, func() (err error) {
		if own, err = net.InterfaceByName("eth0"); err == nil {
			socket, err = openARP(own.Index)
		}
		return err
	})
	t.Cleanup(func() { _ = socket.Close() })

	// These are the Ethernet type, and the fixed start of an ARP packet up to its operation.
	request, reply := []byte{8, 6, 0, 1, 8, 0, 6, 4, 0, 1}, []byte{8, 6, 0, 1, 8, 0, 6, 4, 0, 2}
	go func() {
		frame := make([]byte, 64)
		for {
			if _, err := socket.Read(frame); err != nil {
				return
			}
			kind, askerMAC, askerIP, askedIP := frame[12:22], frame[22:28], frame[28:32], frame[38:42]
			if bytes.Equal(kind, request) && bytes.Equal(askedIP, claimedIP) {
				_, _ = socket.Write(slices.Concat(askerMAC, own.HardwareAddr, reply, claimedMAC, claimedIP, askerMAC, askerIP))
			}
		}
	}()
}

// openARP returns a socket for the whole ARP frames of one link.
func openARP(link int) (*os.File, error) {
	socket, err := syscall.Socket(syscall.AF_PACKET, syscall.SOCK_RAW|syscall.SOCK_NONBLOCK|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	protocol := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, syscall.ETH_P_ARP))
	err = syscall.Bind(socket, &syscall.SockaddrLinklayer{Protocol: protocol, Ifindex: link})
	return os.NewFile(uintptr(socket), "arp"), err
}
