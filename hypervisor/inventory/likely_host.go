package inventory

import (
	"encoding/hex"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// This file tells which host an unknown name or lease probably belongs to. That is good
// enough for advice and for the screens, and no verdict or write may rest on it.

// defaultNames are what common images call themselves until something gives them a name.
var defaultNames = []string{"localhost", "fedora", "ubuntu", "ubuntu-server", "debian", "archlinux", "alpine", "nixos"}

// IsDefaultName reports whether every guest of some image has this name, so that it suits no node.
func IsDefaultName(name string) bool { return slices.Contains(defaultNames, ShortName(name)) }

var withoutSeparators = strings.NewReplacer("-", "", ":", "", ".", "")

// LikelyHost returns the one host without a Node whose MAC is in a node's name, or whose
// domain's name ends with it, as lab_worker_0 does with worker-0. It is nil if there is none.
func (inv *Inventory) LikelyHost(name string) *Host {
	hosts := filter(inv.src.domains, func(h *Host) bool { return endsWithName(h.Domain, name) })
	for _, mac := range macsInName(name) {
		hosts = append(hosts, inv.hosts.byMAC[mac]...)
	}
	hosts = distinct(filter(hosts, func(h *Host) bool { return h.inScope() && h.State != Off && h.Node == nil }))
	if len(hosts) != 1 {
		return nil
	}
	return hosts[0]
}

// macsInName returns each run of a name's digits that could be an Ethernet address.
func macsInName(name string) (macs []string) {
	const digits = 12
	packed := withoutSeparators.Replace(name)
	for start := 0; start+digits <= len(packed); start++ {
		if mac, err := hex.DecodeString(packed[start : start+digits]); err == nil {
			macs = append(macs, net.HardwareAddr(mac).String())
		}
	}
	return macs
}

// leasesOfUnknownMACs returns what a domain's networks have leased since it started, to MACs that are no
// host's. A guest takes such a lease for a bond or a bridge of its own.
func (inv *Inventory) leasesOfUnknownMACs(h *Host) (addrs []netip.Addr) {
	if h.Started.IsZero() {
		return nil
	}
	for _, n := range h.networks() {
		for _, l := range n.leases {
			isUnknown := l.MAC != "" && len(inv.hosts.byMAC[l.MAC]) == 0
			if isUnknown && l.Renewed.Unix() >= h.Started.Unix() {
				addrs = append(addrs, l.Addr)
			}
		}
	}
	return addrs
}

// mayHaveLeased reports whether a lease of another MAC may be the one that a host seems to lack.
func (inv *Inventory) mayHaveLeased(h *Host, addr netip.Addr) bool {
	if addr.IsValid() {
		return slices.ContainsFunc(inv.claims.addrs[addr], func(c *addrClaim) bool { return c.lease != nil })
	}
	return len(inv.leasesOfUnknownMACs(h)) > 0
}
