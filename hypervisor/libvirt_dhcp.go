package hypervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"libvirt.org/go/libvirtxml"
)

// ServesDHCP reports whether libvirt hands out addresses on a network. It needs
// the connection of a Look that succeeded.
func (l *Libvirt) ServesDHCP(ctx context.Context, network string) (bool, error) {
	conn := l.conn
	if conn == nil {
		return false, errors.New("there is no connection")
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var text string
	var doc libvirtxml.Network
	handle, err := l.client.NetworkLookupByName(network)
	if err == nil {
		text, err = l.client.NetworkGetXMLDesc(handle, 0)
	}
	if err == nil {
		err = doc.Unmarshal(text)
	}
	if err != nil {
		return false, fmt.Errorf("read network %s: %w", network, err)
	}
	return slices.ContainsFunc(doc.IPs, func(ip libvirtxml.NetworkIP) bool {
		return ip.DHCP != nil && len(ip.DHCP.Ranges)+len(ip.DHCP.Hosts) > 0
	}), nil
}
