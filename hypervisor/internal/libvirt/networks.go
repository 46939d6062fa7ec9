package libvirt

import (
	"errors"
	"fmt"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"

	"github.com/digitalocean/go-libvirt"
)

// parsedNetwork spares the parsing of XML that is read at each look, and seldom changes.
type parsedNetwork struct {
	text string
	inventory.Network
	terms terms
}

func (l *Libvirt) networks() ([]inventory.Network, error) {
	var networks []inventory.Network
	seen := map[libvirt.UUID]parsedNetwork{}
	for _, state := range []libvirt.ConnectListAllNetworksFlags{libvirt.ConnectListNetworksActive, libvirt.ConnectListNetworksInactive} {
		listed, _, err := l.client.ConnectListAllNetworks(needResults, state)
		if err != nil {
			return nil, fmt.Errorf("list networks: %w", err)
		}
		for _, handle := range listed {
			n, err := l.readNetwork(handle, state == libvirt.ConnectListNetworksActive, seen)
			var refusal libvirt.Error
			if errors.As(err, &refusal) && refusal.Code == uint32(libvirt.ErrNoNetwork) {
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

func (l *Libvirt) readNetwork(handle libvirt.Network, active bool, seen map[libvirt.UUID]parsedNetwork) (inventory.Network, error) {
	text, err := l.client.NetworkGetXMLDesc(handle, 0)
	if err != nil {
		return inventory.Network{}, err
	}
	parsed := l.parsed[handle.UUID]
	if parsed.text != text {
		if parsed.Network, parsed.terms, err = parseNetwork(text); err != nil {
			return inventory.Network{}, err
		}
		parsed.text = text
	}
	seen[handle.UUID] = parsed
	n := parsed.Network
	// A stopped network still lists its leases, though no guest can use them.
	if n.Active = active; !active || len(n.Gateways) == 0 {
		return n, nil
	}
	leases, _, err := l.client.NetworkGetDhcpLeases(handle, nil, needResults, 0)
	var refusal libvirt.Error
	if errors.As(err, &refusal) && refusal.Code != uint32(libvirt.ErrNoNetwork) {
		// One bad entry fails the call. That must not stop the other networks.
		n.LeasesErr = err
		return n, nil
	}
	n.Leases = convertLeases(leases, parsed.terms)
	return n, err
}
