package libvirt

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

func formatUUID(u libvirt.UUID) string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", u[:4], u[4:6], u[6:8], u[8:10], u[10:])
}

func parseDomain(domainXML string) (inventory.Domain, error) {
	// libvirtxml drops the network's name from a running NIC that libvirt has
	// turned into a bridge or macvtap one, so this struct is our own.
	var domain struct {
		Type       string `xml:"type,attr"`
		Interfaces []struct {
			MAC struct {
				Address string `xml:"address,attr"`
			} `xml:"mac"`
			Source struct {
				Network string `xml:"network,attr"`
				Bridge  string `xml:"bridge,attr"`
				Dev     string `xml:"dev,attr"`
			} `xml:"source"`
		} `xml:"devices>interface"`
	}
	if err := xml.Unmarshal([]byte(domainXML), &domain); err != nil {
		return inventory.Domain{}, err
	}
	var nics []inventory.NIC
	for _, iface := range domain.Interfaces {
		nics = append(nics, inventory.NIC{
			MAC:     inventory.CanonicalMAC(iface.MAC.Address),
			Network: iface.Source.Network,
			Device:  cmp.Or(iface.Source.Bridge, iface.Source.Dev),
		})
	}
	return inventory.Domain{NICs: nics, Emulated: domain.Type == "qemu"}, nil
}

func parseNetwork(networkXML string) (inventory.Network, terms, error) {
	var doc libvirtxml.Network
	if err := doc.Unmarshal(networkXML); err != nil {
		return inventory.Network{}, terms{}, err
	}
	n := inventory.Network{Name: doc.Name}
	if doc.Bridge != nil {
		n.Bridge = doc.Bridge.Name
	}
	if doc.Domain != nil {
		n.DNSDomain = doc.Domain.Name
	}
	for _, ip := range doc.IPs {
		if gateway := gatewayOf(ip); gateway.IsValid() {
			n.Gateways = append(n.Gateways, gateway)
		}
		if ip.DHCP == nil {
			continue
		}
		n.DHCP = n.DHCP || len(ip.DHCP.Ranges)+len(ip.DHCP.Hosts) > 0
		for _, h := range ip.DHCP.Hosts {
			entry := inventory.Reservation{MAC: h.MAC, DUID: h.ID, Name: h.Name, Addr: parseAddr(h.IP)}
			n.Reservations = append(n.Reservations, entry)
		}
	}
	if doc.DNS != nil {
		for _, h := range doc.DNS.Host {
			for _, name := range h.Hostnames {
				n.DNS = append(n.DNS, inventory.DNSEntry{Name: strings.TrimSpace(name.Hostname), Addr: parseAddr(h.IP)})
			}
		}
	}
	return n, termsOf(doc), nil
}

// gatewayOf follows libvirt in giving an address with no mask that of its class.
func gatewayOf(ip libvirtxml.NetworkIP) netip.Prefix {
	addr, mask := parseAddr(ip.Address), parseAddr(ip.Netmask)
	bits := int(ip.Prefix)
	switch {
	case bits > 0:
	case mask.IsValid():
		bits, _ = net.IPMask(mask.AsSlice()).Size()
	case addr.Is4():
		bits, _ = net.IP(addr.AsSlice()).DefaultMask().Size()
	default:
		bits = 64
	}
	return netip.PrefixFrom(addr, bits)
}

func convertLeases(leases []libvirt.NetworkDhcpLease, t terms) []inventory.Lease {
	converted := make([]inventory.Lease, len(leases))
	for i, l := range leases {
		converted[i] = inventory.Lease{
			MAC:       inventory.CanonicalMAC(optional(l.Mac)),
			Addr:      parseAddr(l.Ipaddr),
			Name:      optional(l.Hostname),
			Temporary: strings.HasPrefix(optional(l.Iaid), "T"),
		}
		if l.Expirytime != 0 {
			converted[i].Expiry = time.Unix(l.Expirytime, 0)
		}
		converted[i].Renewed = t.renewal(converted[i], time.Now())
	}
	return converted
}

func optional(s libvirt.OptString) string {
	if len(s) == 0 {
		return ""
	}
	return s[0]
}

// parseAddr returns the zero address, which nothing can claim, for bad text.
func parseAddr(s string) netip.Addr {
	addr, _ := netip.ParseAddr(s)
	return addr.Unmap().WithZone("")
}
