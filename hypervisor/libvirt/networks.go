package libvirt

import (
	"fmt"
	"net/netip"

	"github.com/digitalocean/go-libvirt"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// readNetworks puts the networks, with their leases and warnings, into records.
func (l *Libvirt) readNetworks(records *inventory.Records) error {
	networks, err := l.listNetworks()
	// A daemon that has lost virtnetworkd finds it again only for a new connection.
	// So a refusal on a connection that has listed them before fails the read.
	if isRefusal(err) && !l.conn.listedNetworks {
		records.NetworksErr = l.endpoint.explainNetworks(err)
		return nil
	}
	if err != nil {
		return err
	}
	l.conn.listedNetworks = true
	records.Networks = networks
	for _, n := range networks {
		records.Warnings = append(records.Warnings, l.networks[n.Name].warnings...)
	}
	return nil
}

func (l *Libvirt) listNetworks() ([]inventory.Network, error) {
	var networks []inventory.Network
	parsed := map[string]*network{}
	const active, inactive = libvirt.ConnectListNetworksActive, libvirt.ConnectListNetworksInactive
	for _, state := range []libvirt.ConnectListAllNetworksFlags{active, inactive} {
		listed, _, err := l.conn.client.ConnectListAllNetworks(needResults, state)
		if err != nil {
			return nil, fmt.Errorf("list networks: %w", err)
		}
		for _, handle := range listed {
			n, err := l.readNetwork(handle, state == active, parsed)
			if hasCode(err, libvirt.ErrNoNetwork) {
				// It has been deleted since it was listed.
				continue
			}
			if err != nil {
				return nil, fmt.Errorf("read network %s: %w", handle.Name, err)
			}
			networks = append(networks, n)
		}
	}
	l.networks = parsed
	return networks, nil
}

// readNetwork also adds the network's XML to parsed. The XML is read each time, but seldom changes.
func (l *Libvirt) readNetwork(
	handle libvirt.Network, active bool, parsed map[string]*network,
) (inventory.Network, error) {
	text, err := l.conn.client.NetworkGetXMLDesc(handle, 0)
	if err != nil {
		return inventory.Network{}, err
	}
	definition := l.networks[handle.Name]
	if definition == nil || definition.text != text {
		definition, err = parseNetwork(text)
		if err != nil {
			return inventory.Network{}, err
		}
	}
	parsed[handle.Name] = definition
	n := definition.Network
	n.Active = active
	// A stopped network still lists its leases, though no guest can use them.
	if !active || len(n.Gateways) == 0 {
		return n, nil
	}
	leases, _, err := l.conn.client.NetworkGetDhcpLeases(handle, nil, needResults, 0)
	if isRefusal(err) && !hasCode(err, libvirt.ErrNoNetwork) {
		// One bad entry fails the call. That must not stop the other networks.
		n.LeasesErr = err
		return n, nil
	}
	n.Leases = definition.convertLeases(leases)
	return n, err
}

// leaseKey is the part of a lease that stays the same when it is renewed.
type leaseKey struct {
	mac  string
	addr netip.Addr
}

// unownedLeases returns the leases whose MAC no running domain has.
func unownedLeases(records inventory.Records) []leaseKey {
	running := map[string]bool{}
	for _, d := range records.Domains {
		for _, nic := range d.NICs {
			running[nic.MAC] = running[nic.MAC] || d.Running
		}
	}
	var unowned []leaseKey
	for _, n := range records.Networks {
		for _, lease := range n.Leases {
			if !running[lease.MAC] {
				unowned = append(unowned, leaseKey{lease.MAC, lease.Addr})
			}
		}
	}
	return unowned
}
