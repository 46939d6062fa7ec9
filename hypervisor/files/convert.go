package files

import (
	"strings"

	"github.com/nodevouch/nodevouch/hypervisor/dhcp"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// Convert gives what a file holds as the network of that name.
func Convert(path string, file dhcp.File) inventory.Network {
	n := inventory.Network{Name: path, Active: true, DNSDomain: file.DNSDomain}
	n.Leases = make([]inventory.Lease, len(file.Leases))
	for i, l := range file.Leases {
		n.Leases[i] = inventory.Lease{
			MAC: l.MAC, DUID: l.DUID, Addr: l.Addr, Name: l.Name, Expiry: l.Expiry, Temporary: l.Temporary,
		}
	}
	for _, r := range file.Reservations {
		entry := inventory.Reservation{DUID: r.DUID, Name: r.Name}
		if r.Name != "" && r.DNSDomain != "" && !strings.Contains(r.Name, ".") {
			entry.Name += "." + r.DNSDomain
		}
		if len(r.MACs) > 0 {
			entry.MAC, entry.OtherMACs = r.MACs[0], r.MACs[1:]
		}
		// The server gives it the addresses of these names, so they are its names too.
		for _, name := range r.AddrNames {
			named := entry
			named.Name = name
			n.Reservations = append(n.Reservations, named)
		}
		if len(r.Addrs) == 0 {
			n.Reservations = append(n.Reservations, entry)
		}
		for _, entry.Addr = range r.Addrs {
			n.Reservations = append(n.Reservations, entry)
		}
	}
	for _, domain := range file.Domains {
		n.DNSRanges = append(n.DNSRanges, inventory.DNSRange(domain))
	}
	for _, name := range file.Names {
		n.DNS = append(n.DNS, inventory.DNSEntry(name))
	}
	return n
}
