package libvirt

import (
	"cmp"
	"encoding/xml"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/samber/lo"
	"libvirt.org/go/libvirtxml"

	"github.com/nodevouch/nodevouch/hypervisor/dhcp"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

func parseDomain(domainXML string) (inventory.Domain, error) {
	// libvirtxml drops the network's name from a running NIC that libvirt has
	// turned into a bridge or macvtap one, so this struct is our own.
	var domain struct {
		Type       string `xml:"type,attr"`
		HWUUID     string `xml:"hwuuid"`
		Interfaces []struct {
			MAC struct {
				Address string `xml:"address,attr"`
			} `xml:"mac"`
			Source struct {
				Network string `xml:"network,attr"`
				Bridge  string `xml:"bridge,attr"`
				Dev     string `xml:"dev,attr"`
			} `xml:"source"`
			Target struct {
				Dev string `xml:"dev,attr"`
			} `xml:"target"`
			Link struct {
				State string `xml:"state,attr"`
			} `xml:"link"`
		} `xml:"devices>interface"`
		Serials  []characterDevice `xml:"devices>serial"`
		Consoles []characterDevice `xml:"devices>console"`
	}
	if err := xml.Unmarshal([]byte(domainXML), &domain); err != nil {
		return inventory.Domain{}, err
	}
	var nics []inventory.NIC
	for _, iface := range domain.Interfaces {
		nics = append(nics, inventory.NIC{
			MAC:      inventory.CanonicalMAC(iface.MAC.Address),
			Network:  iface.Source.Network,
			Device:   cmp.Or(iface.Source.Bridge, iface.Source.Dev),
			Port:     iface.Target.Dev,
			LinkDown: iface.Link.State == "down",
		})
	}
	// libvirt prints every UUID in its canonical form.
	return inventory.Domain{
		HWUUID: domain.HWUUID, NICs: nics, Emulated: domain.Type == "qemu",
		ConsoleLog: consoleLogOf(append(domain.Serials, domain.Consoles...)),
	}, nil
}

// network is what a network's XML says.
type network struct {
	inventory.Network
	text string
	// warnings are about its options for dnsmasq.
	warnings []string
	// These are the lease times that the XML states, for a range and for one reserved address.
	// The key of rangeLeaseTimes is true for IPv4.
	rangeLeaseTimes map[bool]time.Duration
	hostLeaseTimes  map[netip.Addr]time.Duration
}

func parseNetwork(networkXML string) (*network, error) {
	var doc libvirtxml.Network
	if err := doc.Unmarshal(networkXML); err != nil {
		return nil, err
	}
	n := &network{
		text:            networkXML,
		rangeLeaseTimes: map[bool]time.Duration{},
		hostLeaseTimes:  map[netip.Addr]time.Duration{},
	}
	n.Name, n.Bridge, n.DNSDomain = doc.Name, lo.FromPtr(doc.Bridge).Name, lo.FromPtr(doc.Domain).Name
	for _, ip := range doc.IPs {
		if gateway := gatewayOf(ip); gateway.IsValid() {
			n.Gateways = append(n.Gateways, gateway)
		}
		if ip.DHCP == nil {
			n.WithoutDHCP = append(n.WithoutDHCP, gatewayOf(ip))
		}
		for _, r := range lo.FromPtr(ip.DHCP).Ranges {
			n.rangeLeaseTimes[parseAddr(r.Start).Is4()] = leaseTime(lo.FromPtr(r.Lease))
		}
		for _, h := range lo.FromPtr(ip.DHCP).Hosts {
			entry := inventory.Reservation{MAC: h.MAC, DUID: h.ID, Name: h.Name, Addr: parseAddr(h.IP)}
			n.Reservations = append(n.Reservations, entry)
			n.hostLeaseTimes[entry.Addr] = leaseTime(lo.FromPtr(h.Lease))
		}
	}
	n.DHCP = len(n.rangeLeaseTimes)+len(n.Reservations) > 0
	for _, h := range lo.FromPtr(doc.DNS).Host {
		for _, name := range h.Hostnames {
			n.DNS = append(n.DNS, inventory.DNSEntry{Name: strings.TrimSpace(name.Hostname), Addr: parseAddr(h.IP)})
		}
	}
	n.addOptions(lo.FromPtr(doc.DnsmasqOptions).Option)
	return n, nil
}

// addOptions reads what libvirt appends to the configuration of the network's dnsmasq.
func (n *network) addOptions(options []libvirtxml.NetworkDnsmasqOption) {
	lines := lo.Map(options, func(o libvirtxml.NetworkDnsmasqOption, _ int) string { return o.Value })
	parsed, err := dhcp.ParseDnsmasq("dnsmasq:options of network "+n.Name, strings.Join(lines, "\n"))
	if err != nil {
		// That must not stop the other networks.
		n.warnings = []string{err.Error()}
		return
	}
	more := parsed.Network
	n.Reservations = append(n.Reservations, more.Reservations...)
	n.DNS = append(n.DNS, more.DNS...)
	n.DNSDomain = cmp.Or(n.DNSDomain, more.DNSDomain)
	n.DNSRanges, n.warnings = more.DNSRanges, parsed.Warnings
}

func leaseTime(lease libvirtxml.NetworkDHCPLease) time.Duration {
	unit := map[string]time.Duration{"seconds": time.Second, "hours": time.Hour}[lease.Unit]
	return time.Duration(lease.Expiry) * cmp.Or(unit, time.Minute)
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

func (n *network) convertLeases(leases []libvirt.NetworkDhcpLease) []inventory.Lease {
	converted := make([]inventory.Lease, len(leases))
	for i, l := range leases {
		converted[i] = inventory.Lease{
			MAC:       inventory.CanonicalMAC(lo.FirstOrEmpty(l.Mac)),
			Addr:      parseAddr(l.Ipaddr),
			Name:      lo.FirstOrEmpty(l.Hostname),
			Temporary: strings.HasPrefix(lo.FirstOrEmpty(l.Iaid), "T"),
		}
		if l.Expirytime != 0 {
			converted[i].Expiry = time.Unix(l.Expirytime, 0)
		}
		converted[i].Renewed = n.renewal(converted[i], time.Now())
	}
	return converted
}

// renewal returns when a lease was last granted, or zero if that cannot be told. libvirt gives only its end.
func (n *network) renewal(l inventory.Lease, now time.Time) time.Time {
	// These are dnsmasq's defaults. Older versions give IPv6 an hour too.
	usual := time.Hour
	if l.Addr.Is6() && l.Expiry.Sub(now) > usual {
		usual = 24 * time.Hour
	}
	renewed := l.Expiry.Add(-cmp.Or(n.hostLeaseTimes[l.Addr], n.rangeLeaseTimes[l.Addr.Is4()], usual))
	if l.Expiry.IsZero() || renewed.After(now.Add(time.Minute)) {
		return time.Time{}
	}
	return renewed
}

// parseAddr returns the zero address, which nothing can claim, for bad text.
func parseAddr(s string) netip.Addr {
	addr, _ := netip.ParseAddr(s)
	return addr.Unmap().WithZone("")
}
