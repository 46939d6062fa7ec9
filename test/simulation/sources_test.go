package simulation

import (
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// source is something that can fail to be read. No earlier answer is at hand then, as after a restart of nodevouch.
type source string

const (
	libvirtSource        source = "libvirt"
	leasesSource         source = "the leases"
	reservationsSource   source = "the reservation file"
	hostsFileSource      source = "the hosts file"
	resolverSource       source = "the resolver"
	wireSource           source = "the wire"
	floatingSource       source = "the VIPs and egress IPs"
	servicesSource       source = "the Services"
	bareMetalHostsSource source = "the BareMetalHosts"
	machinesSource       source = "the Machines"
	heartbeatsSource     source = "the heartbeats"
)

var errUnread = errors.New("connection refused")

// sources are those that this lab has.
func (l *lab) sources() []source {
	sources := []source{leasesSource, heartbeatsSource}
	add := func(has bool, more ...source) {
		if has {
			sources = append(sources, more...)
		}
	}
	add(l.libvirt, libvirtSource, wireSource)
	add(!l.libvirtDHCP, reservationsSource, hostsFileSource)
	add(l.resolver == resolverWorks, resolverSource)
	add(l.openShift, floatingSource)
	add(l.listsServices, servicesSource)
	add(l.bareMetalHosts, bareMetalHostsSource)
	add(l.hosts[0].machine != nil, machinesSource)
	return sources
}

func (l *lab) errOf(s source) error {
	if l.failing == s {
		return errUnread
	}
	return nil
}

// dhcp returns what the DHCP server knows that serves the addresses for which serves is true.
func (l *lab) dhcp(serves func(netip.Addr) bool) (reservations []inventory.Reservation, leases []inventory.Lease) {
	for _, h := range l.hosts {
		if !serves(h.addr) {
			continue
		}
		switch h.style {
		case reserved:
			reservations = append(reservations, inventory.Reservation{MAC: h.macs[0], Name: h.name, Addr: h.addr})
			if h.addr6.IsValid() {
				reservations = append(reservations, inventory.Reservation{DUID: h.duid(), Name: h.name, Addr: h.addr6})
			}
		case hostsFile:
			reservations = append(reservations, inventory.Reservation{MAC: h.macs[0], Addr: h.addr})
		}
	}
	for _, lease := range l.leases {
		if serves(lease.Addr) {
			leases = append(leases, lease.Lease)
		}
	}
	return reservations, leases
}

// fileEntries are those of the hosts file, or of libvirt's DNS.
func (l *lab) fileEntries() (entries []inventory.DNSEntry) {
	for _, h := range l.hosts {
		if h.style == hostsFile {
			entries = append(entries,
				inventory.DNSEntry{Name: h.name, Addr: h.addr}, inventory.DNSEntry{Name: h.alias, Addr: h.addr})
		}
	}
	if l.nasInFile {
		entries = append(entries, inventory.DNSEntry{Name: "nas." + labDomain, Addr: nasAddr})
	}
	return entries
}

// records returns what libvirt and the files say.
func (l *lab) records() (records []inventory.Records) {
	reservations, leases := l.dhcp(isOnLab)
	file := func(kind inventory.SourceKind, s source, content inventory.Network) {
		r := inventory.Records{Kind: kind, Source: string(s), Err: l.errOf(s)}
		if r.Err == nil {
			r.Networks = []inventory.Network{content}
		}
		records = append(records, r)
	}
	home := inventory.Network{Name: "lab", Bridge: labBridge, Active: true}
	if l.libvirtDHCP {
		home.DHCP, home.DNSDomain = true, labDomain
		home.Gateways = l.bridgeAddrs()
		home.Reservations, home.DNS = reservations, l.fileEntries()
		if home.LeasesErr = l.errOf(leasesSource); home.LeasesErr == nil {
			home.Leases = leases
		}
	} else {
		file(inventory.LeaseFile, leasesSource, inventory.Network{Leases: leases})
		file(inventory.ReservationFile, reservationsSource, inventory.Network{Reservations: reservations})
		file(inventory.ReservationFile, hostsFileSource, inventory.Network{DNS: l.fileEntries()})
	}
	if !l.libvirt {
		return records
	}
	libvirt := inventory.Records{Kind: inventory.Hypervisor, Source: "qemu:///system", Local: true}
	if libvirt.Err = l.errOf(libvirtSource); libvirt.Err == nil {
		libvirt.Networks = []inventory.Network{home, l.otherNetwork()}
		libvirt.Domains = l.domains()
	}
	return append(records, libvirt)
}

func (l *lab) otherNetwork() inventory.Network {
	if l.sharedBridge {
		return inventory.Network{Name: "other", Bridge: labBridge, Active: true}
	}
	other := inventory.Network{
		Name: "other", Bridge: "br1", Active: true, DHCP: true, DNSDomain: otherDomain,
		Gateways: []netip.Prefix{netip.PrefixFrom(onOther(1), 24)},
	}
	other.Reservations, other.Leases = l.dhcp(otherSubnet.Contains)
	return other
}

// bridgeAddrs are the hypervisor's on the lab's bridge.
func (l *lab) bridgeAddrs() []netip.Prefix {
	addrs := []netip.Prefix{netip.PrefixFrom(hypervisorAddr, 24)}
	if l.dualStack {
		addrs = append(addrs, netip.PrefixFrom(hypervisorAddr6, 64))
	}
	return addrs
}

func (l *lab) bridgeOf(h *host) string {
	if h.problem == otherNetwork && !l.sharedBridge {
		return "br1"
	}
	return labBridge
}

func (l *lab) domains() (domains []inventory.Domain) {
	for _, h := range l.hosts {
		if h.domain == "" {
			continue
		}
		domain := inventory.Domain{Name: h.domain, UUID: h.uuid, HWUUID: h.hwUUID, Running: h.runs(), Paused: h.paused}
		for i, mac := range h.macs {
			nic := inventory.NIC{MAC: mac, Network: "lab", Device: l.bridgeOf(h)}
			nic.LinkDown = h.problem == linkDown && !h.unplugged
			if h.problem == otherNetwork {
				nic.Network = "other"
			}
			if l.namesBridge {
				nic.Network = ""
			}
			if h.runs() {
				nic.Port = h.port(i)
			}
			domain.NICs = append(domain.NICs, nic)
		}
		domains = append(domains, domain)
	}
	return domains
}

func (l *lab) options() inventory.Options {
	opts := inventory.Options{RequireReservation: l.requireReservation, ReadsApprovedEntries: l.storesEntries}
	if l.networkFlag {
		opts.Networks = []string{"lab"}
	}
	if !l.libvirtDHCP {
		opts.DNSDomains = []string{labDomain}
	}
	for _, h := range l.hosts {
		if h.style != stated {
			continue
		}
		if l.storesEntries && h.domain != "" {
			entry := inventory.ApprovedEntry{Node: h.name, UUID: h.uuid, Domain: h.domain, Addrs: h.addrs()}
			opts.ApprovedEntries = append(opts.ApprovedEntries, entry)
			continue
		}
		text := h.id() + "=" + h.name
		for _, addr := range h.addrs() {
			text += "," + addr.String()
		}
		entry, err := inventory.ParseManualEntry(text)
		if err != nil {
			panic(err)
		}
		opts.ManualEntries = append(opts.ManualEntries, entry)
	}
	return opts
}

// id is what the administrator calls a host in a flag.
func (h *host) id() string {
	if h.domain == "" {
		return h.macs[0]
	}
	return h.domain
}

// cluster returns what the API server says.
func (l *lab) cluster() inventory.Cluster {
	c := inventory.Cluster{
		OpenShift:    l.openShift,
		APIAddrs:     []netip.Addr{l.apiAddr},
		APICertNames: []string{"kubernetes", "kubernetes.default", "kubernetes.default.svc", "control"},
		APICertAddrs: []netip.Addr{netip.MustParseAddr("10.96.0.1"), apiCertAddr},

		FloatingErr:       l.errOf(floatingSource),
		ServicesErr:       l.errOf(servicesSource),
		BareMetalHostsErr: l.errOf(bareMetalHostsSource),
		MachinesErr:       l.errOf(machinesSource),
	}
	c.BareMetalHostsNeverRead = c.BareMetalHostsErr != nil
	if l.apiByName {
		c.APIName = "api." + labDomain
		c.APICertNames = append(c.APICertNames, c.APIName)
	} else {
		c.APICertAddrs = append(c.APICertAddrs, l.apiAddr)
	}
	if !l.openShift {
		// kubeadm puts the control-plane node into the API server's certificate.
		c.APICertNames = append(c.APICertNames, l.hosts[0].name)
		c.APICertAddrs = append(c.APICertAddrs, l.hosts[0].addr)
	}
	if l.openShift && c.FloatingErr == nil {
		c.Egress = []inventory.EgressIP{{Addr: egressAddr, Node: l.egressNode}}
		if l.listsVIPs {
			c.VIPs = []netip.Addr{apiVIP, appsVIP}
		}
	}
	if l.listsServices && c.ServicesErr == nil {
		c.Services = []inventory.Service{
			{Namespace: "kube-system", Name: "metrics-server", Addrs: []netip.Addr{serviceAddr, balancerAddr}},
		}
	}
	for _, n := range l.nodes {
		read := n.Node
		read.Alive = n.Alive && l.failing != heartbeatsSource
		c.Nodes = append(c.Nodes, read)
	}
	c.BareMetalHosts, c.Machines = l.objects().Evidence("lab")
	return c
}

// probes returns what this machine knows before it has asked anything.
func (l *lab) probes() inventory.Probes {
	p := inventory.Probes{
		AsksDNS: l.resolver != resolverNone, NoResolver: l.resolver == resolverMute, AsksGuests: true,
		Kernel: inventory.Kernel{
			Own: []netip.Addr{hypervisorAddr, hypervisorAddr6}, DefaultGateways: []netip.Addr{routerAddr},
		},
	}
	if l.onLAN {
		p.Kernel.Subnets = l.bridgeAddrs()
	}
	if l.libvirt {
		p.Kernel.HeardOn = l.heardOn()
		p.Kernel.Own = append(p.Kernel.Own, onOther(1))
		p.Kernel.Bridges = []inventory.Bridge{
			{Name: labBridge, Addrs: l.bridgeAddrs()},
			{Name: "br1", Addrs: []netip.Prefix{netip.PrefixFrom(onOther(1), 24)}},
		}
	}
	for _, h := range l.hosts {
		for i := range h.macs {
			if h.unplugged {
				p.Kernel.Unplugged = append(p.Kernel.Unplugged, h.port(i))
			}
		}
	}
	return p
}

// zone has the records that the administrator put in the resolver, by short name.
func (l *lab) zone() (zone []inventory.DNSEntry) {
	for _, entry := range l.fileEntries() {
		zone = append(zone, inventory.DNSEntry{Name: short(entry.Name), Addr: entry.Addr})
	}
	for _, h := range l.hosts {
		if h.style == staticInDNS {
			zone = append(zone, inventory.DNSEntry{Name: short(h.name), Addr: h.addr})
		}
	}
	if l.nasInDNS && !l.nasInFile {
		zone = append(zone, inventory.DNSEntry{Name: "nas", Addr: nasAddr})
	}
	if l.apiByName {
		zone = append(zone,
			inventory.DNSEntry{Name: "api", Addr: l.apiAddr}, inventory.DNSEntry{Name: "api-int", Addr: l.apiAddr})
	}
	return zone
}

// dns is the zone, and then each further name that a lease has. As in dnsmasq, a reservation's name is for its own
// host, and any other goes to the newest lease.
func (l *lab) dns() []inventory.DNSEntry {
	entries := l.zone()
	if !l.leasesInDNS {
		return entries
	}
	add := func(name string, addr netip.Addr) {
		known := slices.ContainsFunc(entries, func(e inventory.DNSEntry) bool { return e.Name == name })
		if name != "" && !known && isOnLab(addr) {
			entries = append(entries, inventory.DNSEntry{Name: name, Addr: addr})
		}
	}
	for _, h := range l.hosts {
		if h.style == reserved {
			add(short(h.name), h.addr)
		}
	}
	for _, lease := range slices.Backward(l.leases) {
		add(lease.Name, lease.Addr)
	}
	return entries
}

// ask answers a query from the truth, as a resolver or the wire would.
func (l *lab) ask(q inventory.Query) (inventory.Result, inventory.QueryStatus) {
	if q.Kind == inventory.WhoAnswers {
		return l.askWire(q)
	}
	if q.Kind == inventory.KubeletAt {
		return l.askKubelet(q)
	}
	result := inventory.Result{Query: q}
	if l.resolver != resolverWorks || l.failing == resolverSource {
		return result, inventory.QueryStatus{None: "the resolver does not answer", Failed: true}
	}
	name, inLab := strings.CutSuffix(q.Name, "."+labDomain)
	for _, entry := range l.dns() {
		if q.Kind == inventory.NamesOf && entry.Addr == q.Addr {
			result.Names = append(result.Names, entry.Name+"."+labDomain)
		}
		if inLab && entry.Name == name {
			result.Addrs = append(result.Addrs, entry.Addr)
		}
	}
	if q.Kind == inventory.ClusterAddresses && inLab && strings.HasSuffix(name, ".apps") && l.apiByName {
		result.Addrs = []netip.Addr{l.appsAddr}
	}
	return result, inventory.QueryStatus{Fresh: true}
}

func (l *lab) askWire(q inventory.Query) (inventory.Result, inventory.QueryStatus) {
	if l.failing == wireSource {
		return inventory.Result{}, inventory.QueryStatus{None: "the kernel cannot be asked", Failed: true}
	}
	a := l.whoAnswers(q.Addr)
	if a.mac == "" {
		return inventory.Result{}, inventory.QueryStatus{None: "nothing answers"}
	}
	bridge := labBridge
	if otherSubnet.Contains(q.Addr) {
		bridge = "br1"
	}
	result := inventory.Result{Query: q, MAC: a.mac, Bridge: bridge, Ports: []string{a.port}}
	return result, inventory.QueryStatus{Fresh: true}
}

func (l *lab) whoAnswers(addr netip.Addr) answer {
	if a, taken := l.answers[addr]; taken {
		return a
	}
	for _, h := range l.hosts {
		if !h.ownsAddress(addr) || !h.runs() || h.problem == linkDown {
			continue
		}
		if h.domain == "" {
			return answer{mac: h.wireMAC, port: "eth0"}
		}
		return answer{mac: h.wireMAC, port: h.port(h.wireNIC), by: h}
	}
	if addr == nasAddr || addr == routerAddr {
		return answer{mac: "02:00:00:00:0a:00", port: "eth0"}
	}
	return answer{}
}
