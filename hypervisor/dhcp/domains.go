package dhcp

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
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

// domains waits for the end of the file, since a setting may follow what it is for.
type domains struct {
	// named are those that are set for more than one host or pool.
	named  []string
	ranges []scopedRange
	// hosts has the scopes of reservations, by their index.
	hosts map[int]*domainScope
}

type scopedRange struct {
	first, last netip.Addr
	scope       *domainScope
	at          position
}

// tidyDomain returns "" for what is no domain. Of an old-style list, it takes the first.
func tidyDomain(text string) string {
	domain, _, _ := strings.Cut(strings.TrimSpace(text), " ")
	if !validName(domain) {
		return ""
	}
	return strings.ToLower(strings.TrimSuffix(domain, "."))
}

func (d *domains) name(domain string) {
	// Two show that there is not just one.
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

func (r *reader) addReservation(res Reservation, scope *domainScope) {
	if scope != nil {
		r.domains.hosts[len(r.file.Reservations)] = scope
	}
	r.file.Reservations = append(r.file.Reservations, res)
}

func (r *reader) settleDomains() {
	fallback := r.dnsmasq.defaultDomain(&r.domains)
	if len(r.domains.named) == 1 {
		r.file.DNSDomain = r.domains.named[0]
	}
	for _, s := range slices.Backward(r.domains.ranges) {
		domain := s.scope.nearest(false)
		if domain == "" || domain == r.file.DNSDomain {
			continue
		}
		if len(r.file.Domains) == maxDomainRanges {
			r.warn(s.at, fmt.Sprintf("only the last %d subnets have a DNS domain of their own", maxDomainRanges))
			break
		}
		r.file.Domains = append(r.file.Domains, Domain{domain, s.first, s.last})
	}
	if fallback != "" && fallback != r.file.DNSDomain {
		r.file.Domains = append(r.file.Domains, Domain{fallback, netip.IPv4Unspecified(), lastAddress})
	}
	for i := range r.file.Reservations {
		res, scope := &r.file.Reservations[i], r.domains.hosts[i]
		domain := cmp.Or(scope.nearest(true), r.domainAt(res.Addrs), scope.nearest(false), fallback)
		if domain != r.file.DNSDomain {
			res.DNSDomain = domain
		}
	}
}

// lastAddress sorts after every other, of either family.
var lastAddress = netip.MustParseAddr("ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff")

func (r *reader) domainAt(addrs []netip.Addr) string {
	for _, d := range r.file.Domains {
		for _, addr := range addrs {
			if !addr.Less(d.First) && !d.Last.Less(addr) {
				return d.Name
			}
		}
	}
	return ""
}
