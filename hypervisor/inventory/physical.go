package inventory

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
)

// physicalFinder adds the machines that are no domains to a set of hosts.
type physicalFinder struct {
	hostSet
	src  sources
	opts Options
	// unread is why what is known of any physical machine may be incomplete, or empty.
	unread string
}

// withPhysicalHosts adds to the domains each machine that a BareMetalHost, a manual entry or a
// reservation has. Where libvirt is a source, a lease alone makes none: it may be a deleted domain's.
func withPhysicalHosts(domains hostSet, src sources, entries []ManualEntry, opts Options, cluster Cluster) hostSet {
	// While a hypervisor is down, such a machine may be one of its domains, and be off.
	f := physicalFinder{hostSet: domains, src: src, opts: opts, unread: src.domainsUnread}
	if cluster.BareMetalHostsErr != nil {
		f.unread = cluster.BareMetalHostsErr.Error()
	}
	f.sharedMACs = sharedMACs(cluster.BareMetalHosts)
	f.addBareMetalHosts(cluster.BareMetalHosts)
	for _, entry := range entries {
		f.hostWith(entry.mac).addLabels(entry.name)
	}
	f.addReserved()
	if !src.hasHypervisor {
		f.addReservedWithoutMAC()
	}
	f.addLeaseholders()
	slices.SortFunc(f.all[len(domains.all):], func(a, b *Host) int {
		return cmp.Or(trueFirst(len(a.MACs) > 0, len(b.MACs) > 0), strings.Compare(a.label, b.label))
	})
	return f.hostSet
}

// sharedMACs finds those that several BareMetalHosts report. Servers of one make
// may all have the same MAC on their BMC's USB port.
func sharedMACs(all []BareMetalHost) map[string]bool {
	shared, reporter := map[string]bool{}, map[string]int{}
	for i, b := range all {
		for _, text := range b.MACs {
			mac := CanonicalMAC(text)
			if other, seen := reporter[mac]; seen && other != i && mac != "" {
				shared[mac] = true
			}
			reporter[mac] = i
		}
	}
	return shared
}

func (f *physicalFinder) addBareMetalHosts(all []BareMetalHost) {
	for _, b := range sorted(all, func(a, b BareMetalHost) int { return slices.Compare(a.MACs, b.MACs) }) {
		for _, h := range f.hostsOf(b) {
			if !h.isDomain() {
				h.State = b.State
			}
			h.bareMetalHosts = append(h.bareMetalHosts, b)
			f.byBareMetalHost[b.Name] = append(f.byBareMetalHost[b.Name], h)
			h.otherCluster = cmp.Or(h.otherCluster, b.OtherCluster)
		}
	}
}

// hostsOf returns the domains that a BareMetalHost stands for, or else a physical machine.
func (f *physicalFinder) hostsOf(b BareMetalHost) []*Host {
	if h := f.byUUID[uuidKey(b.UUID)]; h != nil {
		return []*Host{h}
	}
	if h := f.hostWith(b.MACs...); h != nil {
		return []*Host{h}
	}
	var domains []*Host
	for _, text := range b.MACs {
		if mac := CanonicalMAC(text); !f.sharedMACs[mac] {
			domains = append(domains, f.byMAC[mac]...)
		}
	}
	return domains
}

// hostWith returns the physical machine with these MACs, and makes it if need be. It
// returns nil if one of them is a domain's, or if none is valid.
func (f *physicalFinder) hostWith(macs ...string) *Host {
	var h *Host
	var unknown []string
	for _, text := range macs {
		mac := CanonicalMAC(text)
		switch known := first(f.byMAC[mac]); {
		case known != nil && known.isDomain():
			return nil
		case known != nil:
			h = cmp.Or(h, known)
		case mac != "" && !f.sharedMACs[mac]:
			unknown = appendNew(unknown, mac)
		}
	}
	if h == nil && len(unknown) > 0 {
		h = f.newHost(unknown[0])
	}
	for _, mac := range unknown {
		h.addNIC(NIC{MAC: mac}, nil)
		f.byMAC[mac] = []*Host{h}
	}
	return h
}

func (f *physicalFinder) newHost(label string) *Host {
	h := &Host{State: Unknown, Unread: f.unread, label: label}
	f.all = append(f.all, h)
	return h
}

// addLabels keeps the names that are valid. h may be nil.
func (h *Host) addLabels(texts ...string) {
	for _, text := range texts {
		if name := hostName(text); h != nil && name != "" {
			h.givenLabels = append(h.givenLabels, name)
		}
	}
}

// mayMakeHost reports whether a lease, or a reservation of libvirt's, can be about a physical machine.
func (f *physicalFinder) mayMakeHost(n *network, mac string) bool {
	return !f.src.hasHypervisor || n.chosen && f.byMAC[mac] != nil
}

// addReserved makes a machine of each reservation in a file.
func (f *physicalFinder) addReserved() {
	// Entries that differ only in their MAC are for the NICs of one bond.
	type entry struct {
		name string
		addr netip.Addr
		// mac is set if it lacks a name or an address, and so shows no bond.
		mac string
	}
	var entries []entry
	macs, namesInDNS := map[entry][]string{}, map[netip.Addr][]string{}
	for _, n := range f.src.networks {
		for _, dns := range n.DNS {
			namesInDNS[dns.Addr] = append(namesInDNS[dns.Addr], dns.Name)
		}
		for _, r := range n.Reservations {
			mac := macOf(r.MAC, r.DUID)
			if n.kind != ReservationFile && !f.mayMakeHost(n, mac) {
				continue
			}
			e := entry{name: hostName(r.Name), addr: r.Addr}
			if e.name == "" || !e.addr.IsValid() || slices.ContainsFunc(f.byMAC[mac], (*Host).isDomain) {
				e.mac = mac
			}
			if macs[e] == nil {
				entries = append(entries, e)
			}
			macs[e] = slices.Concat(macs[e], []string{mac}, r.OtherMACs)
		}
	}
	// Those with several MACs come first, to make one machine of each.
	slices.SortStableFunc(entries, func(a, b entry) int { return len(macs[b]) - len(macs[a]) })
	for _, e := range entries {
		f.hostWith(macs[e]...).addLabels(append([]string{e.name}, namesInDNS[e.addr]...)...)
	}
}

// macOf returns a record's MAC, else the one in its DUID, else "".
func macOf(mac, duid string) string {
	if mac == "" {
		mac, _ = readDUID(duid)
	}
	return mac
}

// addLeaseholders makes a machine of each DHCP client where libvirt is no source. It
// also notes the names that physical machines chose.
func (f *physicalFinder) addLeaseholders() {
	for _, n := range f.src.networks {
		for _, l := range n.leases {
			if h := f.leaseholder(n, l); h != nil && len(f.opts.Only)+len(f.opts.Exclude) > 0 {
				h.leaseLabels = append(h.leaseLabels, hostName(ShortName(l.Name)))
			}
		}
	}
}

func (f *physicalFinder) leaseholder(n *network, l *Lease) *Host {
	switch mac := macOf(l.MAC, l.DUID); {
	case !f.mayMakeHost(n, mac):
		return nil
	case mac != "":
		return f.hostWith(mac)
	case l.DUID != "" && f.byKey[l.DUID] == nil:
		f.byKey[l.DUID] = f.newHost(l.DUID)
	}
	return f.byKey[l.DUID]
}

// key is what a reservation with no MAC is known by.
func (r Reservation) key() string { return cmp.Or(r.DUID, hostName(r.Name)) }

// addReservedWithoutMAC makes a machine of each reservation that reveals no
// MAC, unless its name or a lease shows which machine it is for.
func (f *physicalFinder) addReservedWithoutMAC() {
	// exact has each name as it was given, and byShort each first label too.
	exact, byShort := map[string]*Host{}, map[string]*Host{}
	index := func(h *Host) {
		for _, label := range h.givenLabels {
			exact[label], byShort[ShortName(label)] = h, h
		}
	}
	for _, h := range f.all {
		index(h)
	}
	reservations := f.reservationsWithoutMAC()
	leased := f.leasedKeys(reservations)
	for _, r := range reservations {
		name := hostName(r.Name)
		h := cmp.Or(f.byKey[r.key()], byShort[name], exact[name], exact[ShortName(name)])
		if h == nil && leased[r.key()] {
			continue
		}
		if h == nil {
			h = f.newHost(cmp.Or(name, r.DUID))
		}
		f.byKey[r.key()] = h
		h.addLabels(name)
		index(h)
	}
}

func (f *physicalFinder) reservationsWithoutMAC() (found []Reservation) {
	for _, n := range f.src.networks {
		for _, r := range n.Reservations {
			// One with only a name goes to any guest that sends that name. It is listed, but
			// is no sign that a machine exists.
			showsMachine := r.DUID != "" || f.opts.EveryNetwork
			if macOf(r.MAC, r.DUID) == "" && r.key() != "" && showsMachine {
				found = append(found, r)
			}
		}
	}
	return found
}

// leasedKeys returns the keys of those reservations whose address a guest has leased.
func (f *physicalFinder) leasedKeys(reservations []Reservation) map[string]bool {
	if len(reservations) == 0 {
		return nil
	}
	leaseMACs := map[netip.Addr]string{}
	for _, n := range f.src.networks {
		for _, l := range n.leases {
			leaseMACs[l.Addr] = l.MAC
		}
	}
	leased := map[string]bool{}
	for _, r := range reservations {
		mac, hasLease := leaseMACs[r.Addr]
		leaseShowsMachine := r.DUID == "" || mac != "" && !f.opts.RequireReservation
		if hasLease && leaseShowsMachine {
			leased[r.key()] = true
		}
	}
	return leased
}
