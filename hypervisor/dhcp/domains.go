package dhcp

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// maxDomainRanges bounds the search that each address needs.
const maxDomainRanges = 1000

// domainScope is a part of a configuration that may set the DNS domain.
type domainScope struct {
	parent *domainScope
	domain string
	// hasSubnets is set for one whose domain yields to that of a host's subnet.
	hasSubnets bool
}

// nearest returns the domain of the first scope outwards that has one. With own
// set, it stops short of those that are around subnets.
func (s *domainScope) nearest(own bool) string {
	for ; s != nil && (!own || !s.hasSubnets); s = s.parent {
		if s.domain != "" {
			return s.domain
		}
	}
	return ""
}

// domains collects the DNS domains of a configuration. They are applied at the end of
// the file, since a setting may come after the hosts that it is for.
type domains struct {
	// named are those that are set for more than one host or pool.
	named  []string
	ranges []scopedRange
}

type scopedRange struct {
	first, last netip.Addr
	scope       *domainScope
	at          position
}

// canonicalDomain returns "" for what is no domain. Of an old-style list, it takes the first.
func canonicalDomain(text string) string {
	domain, _, _ := strings.Cut(strings.TrimSpace(text), " ")
	if !validName(domain) {
		return ""
	}
	return strings.ToLower(strings.TrimSuffix(domain, "."))
}

// name notes a domain that is set for more than one host or pool.
func (d *domains) name(domain string) {
	// Only whether there is exactly one matters, so two are enough.
	if domain != "" && len(d.named) < 2 && !slices.Contains(d.named, domain) {
		d.named = append(d.named, domain)
	}
}

// addRange gives addresses to a scope. Of ranges that overlap, the last wins.
func (r *reader) addRange(at position, first, last netip.Addr, scope *domainScope) {
	if first.IsValid() && last.IsValid() {
		r.count(1)
		r.domains.ranges = append(r.domains.ranges, scopedRange{first, last, scope, at})
	}
}

func (r *reader) addSubnet(at position, subnet netip.Prefix, scope *domainScope) {
	last := subnet.Addr().AsSlice()
	for bit := max(subnet.Bits(), 0); bit < 8*len(last); bit++ {
		last[bit/8] |= 0x80 >> (bit % 8)
	}
	lastAddr, _ := netip.AddrFromSlice(last)
	r.addRange(at, subnet.Masked().Addr(), lastAddr, scope)
	for outer := scope.parent; outer != nil; outer = outer.parent {
		outer.hasSubnets = true
	}
}

// withMask returns an invalid prefix unless both are IPv4 addresses.
func withMask(addr, mask string) netip.Prefix {
	network, _ := parseAddr(addr)
	bits, size := net.IPMask(net.ParseIP(mask).To4()).Size()
	if size == 0 {
		return netip.Prefix{}
	}
	return netip.PrefixFrom(network, bits)
}

// applyDomains gives the file and its ranges their DNS domains, and turns the entries into reservations.
func (r *reader) applyDomains() {
	fallback := r.dnsmasq.defaultDomain(&r.domains)
	if len(r.domains.named) == 1 {
		r.file.DNSDomain = r.domains.named[0]
	}
	for _, s := range slices.Backward(r.domains.ranges) {
		domain := s.scope.nearest(false)
		if domain == "" || domain == r.file.DNSDomain {
			continue
		}
		if len(r.file.DNSRanges) == maxDomainRanges {
			r.warn(s.at, fmt.Sprintf("only the last %d subnets have a DNS domain of their own", maxDomainRanges))
			break
		}
		r.file.DNSRanges = append(r.file.DNSRanges, inventory.DNSRange{Name: domain, First: s.first, Last: s.last})
	}
	if fallback != "" && fallback != r.file.DNSDomain {
		everywhere := inventory.DNSRange{Name: fallback, First: netip.IPv4Unspecified(), Last: lastAddress}
		r.file.DNSRanges = append(r.file.DNSRanges, everywhere)
	}
	for _, e := range r.entries {
		domain := cmp.Or(e.domains.nearest(true), r.domainAt(e.addrs), e.domains.nearest(false), fallback)
		if domain == r.file.DNSDomain {
			// inventory completes short names with the network's domain.
			domain = ""
		}
		r.file.Reservations = append(r.file.Reservations, e.reservations(domain)...)
	}
}

// lastAddress sorts after every other, of either family.
var lastAddress = netip.MustParseAddr("ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff")

func (r *reader) domainAt(addrs []netip.Addr) string {
	for _, d := range r.file.DNSRanges {
		for _, addr := range addrs {
			if !addr.Less(d.First) && !d.Last.Less(addr) {
				return d.Name
			}
		}
	}
	return ""
}
