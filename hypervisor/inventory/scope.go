package inventory

import (
	"net/netip"
	"slices"
	"strings"
)

// scope is the cluster's part of the hypervisors: its networks, subnets and DNS
// domains. It is the second phase of Join.
type scope struct {
	networkChoice
	// everyNetwork is set for a listing that takes each network as a lab of its own.
	everyNetwork bool
	clusterName  clusterName
	// commonDomains are the DNS domains in which every host's name stands. dnsDomains
	// has those and the chosen networks' own.
	commonDomains, dnsDomains []string
	subnets                   []netip.Prefix
}

// chooseScope also marks the networks that it chooses.
func chooseScope(src sources, opts Options, cluster clusterFacts) scope {
	s := scope{
		networkChoice: chooseNetworks(src, opts, cluster),
		everyNetwork:  opts.EveryNetwork && len(opts.Networks) == 0,
		clusterName:   parseClusterName(cluster.apiName),
	}
	for _, n := range src.networks {
		if n.isFile() && n.DNSDomain != "" {
			s.commonDomains = append(s.commonDomains, n.DNSDomain)
		}
	}
	s.commonDomains = append(s.commonDomains, opts.DNSDomains...)
	if domain := s.clusterName.domain(); domain != "" {
		s.commonDomains = append(s.commonDomains, domain)
	}

	domains := slices.Clone(s.commonDomains)
	for _, n := range s.networks {
		n.chosen = true
		s.subnets = append(s.subnets, n.Gateways...)
		if n.local {
			s.subnets = append(s.subnets, src.probes.subnetsOn(n.Bridge)...)
		}
		if n.DNSDomain != "" {
			domains = append(domains, n.DNSDomain)
		}
	}
	for _, device := range s.devices {
		s.subnets = append(s.subnets, src.probes.subnetsOn(device)...)
	}
	s.dnsDomains = slices.Compact(slices.Sorted(slices.Values(domains)))
	return s
}

// holds reports whether addr is on the cluster's network. Any may be, while no subnet is known.
func (s *scope) holds(addr netip.Addr) bool { return len(s.subnets) == 0 || inAny(s.subnets, addr) }

// hasNIC reports whether a NIC is on the cluster's network.
func (s *scope) hasNIC(card nic) bool {
	switch {
	case s.everyNetwork || slices.ContainsFunc(card.nets, func(n *network) bool { return n.chosen }):
		return true
	case card.Network != "" && len(card.nets) > 0:
		// It is on another libvirt network, even if that has the same bridge.
		return false
	}
	return card.Device != "" && slices.Contains(s.devices, card.Device)
}

// fullNames are those in the lab's DNS domains that a node's name may stand for.
func (s *scope) fullNames(name string) (names []string) {
	label, domain, _ := strings.Cut(hostName(name), ".")
	for _, ours := range s.dnsDomains {
		if label != "" && (domain == "" || domain == ours) {
			names = append(names, label+"."+ours)
		}
	}
	return names
}

func (s *scope) isInDNSDomains(name string) bool {
	_, domain, _ := strings.Cut(name, ".")
	return slices.Contains(s.dnsDomains, domain)
}

// labOf returns nil for the files and the cluster's networks, which describe one
// lab between them. Any other network is a lab of its own.
func (s *scope) labOf(n *network) *network {
	if n.isFile() || n.chosen && !s.everyNetwork {
		return nil
	}
	return n
}

// sameLab reports whether an address means the same in the records of two networks.
// A record with no network holds everywhere.
func (s *scope) sameLab(a, b *network) bool {
	if a == nil || b == nil || s.labOf(a) == s.labOf(b) {
		return true
	}
	return a.isFile() && b.used || b.isFile() && a.used
}

// inTwoLabs reports whether two hosts of a listing share no network, so that they may have the same name.
func (s *scope) inTwoLabs(a, b *Host) bool {
	if !s.everyNetwork || len(a.Networks) == 0 || len(b.Networks) == 0 {
		return false
	}
	return !slices.ContainsFunc(a.Networks, func(name string) bool { return slices.Contains(b.Networks, name) })
}
