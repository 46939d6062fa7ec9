package libvirt

import (
	"errors"
	"fmt"

	"github.com/digitalocean/go-libvirt"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// networkCache is by name. It spares the parsing of XML that is read at each look and seldom changes.
type networkCache map[string]*network

func (l *Libvirt) networks() ([]inventory.Network, error) {
	var networks []inventory.Network
	seen := networkCache{}
	const active, inactive = libvirt.ConnectListNetworksActive, libvirt.ConnectListNetworksInactive
	for _, state := range []libvirt.ConnectListAllNetworksFlags{active, inactive} {
		listed, _, err := l.client.ConnectListAllNetworks(needResults, state)
		if err != nil {
			return nil, fmt.Errorf("list networks: %w", err)
		}
		for _, handle := range listed {
			n, err := l.readNetwork(handle, state == active, seen)
			if isGone(err) {
				continue
			}
			if err != nil {
				return nil, fmt.Errorf("read network %s: %w", handle.Name, err)
			}
			networks = append(networks, n)
		}
	}
	l.parsed = seen
	return networks, nil
}

func (l *Libvirt) readNetwork(handle libvirt.Network, active bool, seen networkCache) (inventory.Network, error) {
	text, err := l.client.NetworkGetXMLDesc(handle, 0)
	if err != nil {
		return inventory.Network{}, err
	}
	parsed := l.parsed[handle.Name]
	if parsed == nil || parsed.text != text {
		parsed, err = parseNetwork(text)
		if err != nil {
			return inventory.Network{}, err
		}
		parsed.inherit(l.parsed[handle.Name])
	}
	seen[handle.Name] = parsed
	n := parsed.Network
	n.Active = active
	// A stopped network still lists its leases, though no guest can use them.
	if !active || len(n.Gateways) == 0 {
		return n, nil
	}
	n.Leases, err = parsed.leases.get(l.leaseFile(n.Bridge), func() ([]inventory.Lease, error) {
		leases, _, err := l.client.NetworkGetDhcpLeases(handle, nil, needResults, 0)
		return parsed.convertLeases(leases), err
	})
	if isRefusal(err) && !isGone(err) {
		// One bad entry fails the call. That must not stop the other networks.
		n.LeasesErr = err
		return n, nil
	}
	return n, err
}

// inherit keeps the slices of the last reading where they still hold. The XML also
// changes in parts that are not read, as with each NIC that comes or goes.
func (n *network) inherit(last *network) {
	if last != nil {
		n.Network = unlessSame(n.Network, last.Network)
		n.leases.last = last.leases.last
	}
}

// isGone reports whether the network has just been deleted.
func isGone(err error) bool {
	refusal, ok := errors.AsType[libvirt.Error](err)
	return ok && refusal.Code == uint32(libvirt.ErrNoNetwork)
}
