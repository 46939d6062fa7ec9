package inventory

import (
	"cmp"
	"net/netip"
	"slices"
)

// hostSet has every machine that the sources know of. It is the third phase of Join.
// A host that is out of scope gets nothing, but still keeps its names and addresses from guests.
type hostSet struct {
	// all has the domains by source and name, and then the physical machines.
	all     []*Host
	inScope []*Host

	// byUUID goes by libvirt's UUID, and byGuestUUID by each UUID that a guest may report.
	byUUID, byGuestUUID              map[string]*Host
	byDomain, byMAC, byBareMetalHost map[string][]*Host
	// byPort has the running domains of this machine, by their taps.
	byPort map[string]*Host
	// byKey has the physical machines that are known only by an opaque DUID or a name.
	byKey map[string]*Host
	// sharedMACs are those that several BareMetalHosts report. They are no host's.
	sharedMACs map[string]bool

	// wiredSubnets are those in which this machine can ask a host for an address.
	wiredSubnets []netip.Prefix
	problems     []Problem
}

func indexDomains(domains []*Host) hostSet {
	set := hostSet{
		all:    slices.Clone(domains),
		byUUID: map[string]*Host{}, byGuestUUID: map[string]*Host{}, byPort: map[string]*Host{}, byKey: map[string]*Host{},
		byDomain: map[string][]*Host{}, byMAC: map[string][]*Host{}, byBareMetalHost: map[string][]*Host{},
	}
	for _, h := range domains {
		set.byDomain[h.Domain] = append(set.byDomain[h.Domain], h)
		if h.UUID != "" {
			set.byUUID[uuidKey(h.UUID)] = h
		}
		for _, key := range h.guestUUIDs() {
			// Clones may share a hwuuid, and then it is the running one's.
			if other := set.byGuestUUID[key]; other == nil || other.State != Running {
				set.byGuestUUID[key] = h
			}
		}
		for _, mac := range h.MACs {
			set.byMAC[mac] = append(set.byMAC[mac], h)
		}
		for _, card := range h.nics {
			if card.Port != "" && h.local && h.State == Running {
				set.byPort[card.Port] = h
			}
		}
	}
	return set
}

// seeingUUID returns the domain whose guest would report that UUID, or nil.
func (set *hostSet) seeingUUID(uuid string) *Host { return set.byGuestUUID[uuidKey(uuid)] }

// ofMachine returns the hosts that an OpenShift Machine stands for.
func (set *hostSet) ofMachine(m Machine) []*Host {
	if m.BareMetalHost != "" {
		return set.byBareMetalHost[m.BareMetalHost]
	}
	if h := set.byUUID[uuidKey(m.UUID)]; h != nil {
		return []*Host{h}
	}
	return set.byDomain[m.Domain]
}

// findHosts also marks the networks that the hosts in scope use.
func findHosts(src sources, scope scope, entries []ManualEntry, opts Options, cluster Cluster) hostSet {
	set := withPhysicalHosts(indexDomains(src.domains), src, entries, opts, cluster)
	for _, h := range set.all {
		h.Excluded = exclusionOf(h, scope, opts)
		if h.inScope() {
			set.inScope = append(set.inScope, h)
		}
	}
	if src.domainsUnread == "" {
		set.problems = append(set.problems, set.unmatchedOnly(opts.Only)...)
	}
	for _, n := range src.networks {
		n.used = n.chosen || slices.ContainsFunc(set.inScope, func(h *Host) bool { return h.hasNICOn(n) })
		if n.used && n.unread != nil {
			set.markUnread(n)
		}
	}
	for _, b := range src.probes.Kernel.Bridges {
		if slices.ContainsFunc(set.inScope, func(h *Host) bool { return h.isOnBridge(b.Name) }) {
			set.wiredSubnets = append(set.wiredSubnets, b.Addrs...)
		}
	}
	return set
}

func (set *hostSet) markUnread(n *network) {
	set.problems = append(set.problems, *n.unread)
	for _, h := range set.all {
		if h.isOn(n) {
			h.Unread = n.unread.Found
		}
	}
}

// withMAC returns the hosts that a record of n with this MAC is about. A libvirt
// record is never about a NIC in another lab, where a guest could forge the MAC.
// Of clones that share a MAC, it is about those that run.
func (set *hostSet) withMAC(scope *scope, n *network, mac string) []*Host {
	isOnNetwork := func(_ *Host, card nic) bool { return n.carries(card) }
	// A network may span hypervisors, with DHCP on one of them.
	isOnOtherHypervisor := func(h *Host, card nic) bool {
		return scope.labOf(n) == nil && h.Source != n.source && scope.hasNIC(card)
	}
	isOnLAN := func(h *Host, _ nic) bool { return n.isFile() || !h.isDomain() && n.chosen }

	for _, fits := range []func(*Host, nic) bool{isOnNetwork, isOnOtherHypervisor, isOnLAN} {
		hosts := filter(set.byMAC[mac], func(h *Host) bool {
			return slices.ContainsFunc(h.nics, func(card nic) bool { return card.MAC == mac && fits(h, card) })
		})
		if running := filter(hosts, func(h *Host) bool { return h.State != Off }); len(running) > 0 {
			return running
		}
		if len(hosts) > 0 {
			return hosts
		}
	}
	return nil
}

// hostsOfRecord returns the hosts that a lease or reservation of n is about, and their
// NIC's MAC. Only a record with no MAC goes by what its DUID holds.
func (set *hostSet) hostsOfRecord(scope *scope, n *network, mac, duid string) ([]*Host, string) {
	if mac != "" {
		return set.withMAC(scope, n, mac), mac
	}
	mac, uuid := readDUID(duid)
	if hosts := set.withMAC(scope, n, mac); len(hosts) > 0 {
		return hosts, mac
	}
	// A DUID belongs to the machine, so its MAC may be another NIC's.
	candidates := append([]*Host{set.byGuestUUID[uuid], set.byKey[duid]}, set.byMAC[mac]...)
	hosts := filter(candidates, func(h *Host) bool { return h != nil && h.isOn(n) })
	if len(hosts) != 1 {
		return nil, ""
	}
	return hosts, cmp.Or(find(hosts[0].nics, n.carries).MAC, first(hosts[0].MACs))
}

// whyNoHost says why a record with this MAC is about no host.
func (set *hostSet) whyNoHost(mac, usually string) string {
	if set.sharedMACs[mac] {
		return "several BareMetalHosts report that MAC"
	}
	return usually
}
