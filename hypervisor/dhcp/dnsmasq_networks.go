package dhcp

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// dnsmasqState holds what options say about the entries before and after them.
type dnsmasqState struct {
	// pending are bare IPv6 suffixes, which wait for every dhcp-range.
	pending []pendingSuffixes
	network netip.Prefix
	// ambiguous is set if a client may be on another network than that one.
	ambiguous bool

	// domain is set by domain=, and offered by a dhcp-option without tags.
	domain, offered string
	tags            map[string]*domainScope
}

type pendingSuffixes struct {
	at       position
	entry    int
	suffixes []netip.Addr
}

func (s *dnsmasqState) addRange(fields []string) {
	var start netip.Addr
	bits, sawBits := 64, false
	for _, field := range fields {
		if addr, ok := parseAddr(field); ok && !start.IsValid() {
			start = addr
		}
		// The first number is the prefix length, if it can be one; a lease time follows.
		if n, err := strconv.Atoi(field); err == nil && !sawBits && n <= 128 {
			bits, sawBits = n, true
		}
	}
	if !start.Is6() {
		return
	}
	// A range that is itself a suffix takes its network from an interface.
	network := netip.PrefixFrom(start, 64).Masked()
	if bits != 64 || isSuffix(start) || s.network.IsValid() && s.network != network {
		s.ambiguous = true
	}
	s.network = network
}

func (r *reader) completeSuffixes() {
	s := r.dnsmasq
	for _, p := range s.pending {
		if s.ambiguous || !s.network.IsValid() {
			r.warn(p.at, "a bare IPv6 suffix is left out: it takes exactly one /64 dhcp-range network to complete it")
			continue
		}
		entry := &r.entries[p.entry]
		for _, suffix := range p.suffixes {
			addr, low := s.network.Addr().As16(), suffix.As16()
			copy(addr[8:], low[8:])
			entry.addrs = append(entry.addrs, netip.AddrFrom16(addr))
		}
	}
}

// tagged returns the scope of the clients that have a tag.
func (s *dnsmasqState) tagged(tag string) *domainScope {
	if s.tags == nil {
		s.tags = map[string]*domainScope{}
	}
	if s.tags[tag] == nil {
		s.tags[tag] = &domainScope{}
	}
	return s.tags[tag]
}

// scopeOf returns the scope of the first tag that a host or range sets, or nil.
func (s *dnsmasqState) scopeOf(fields []string) *domainScope {
	for _, field := range fields {
		if kind, tag, _ := strings.Cut(field, ":"); tag != "" && (kind == "set" || kind == "net") {
			return s.tagged(tag)
		}
	}
	return nil
}

// rangeTag reads "[set:]TAG,FIRST,LAST[,MASK]". With a mask, the tag is the whole subnet's.
func (r *reader) rangeTag(at position, fields []string) {
	start := slices.IndexFunc(fields, func(field string) bool { return net.ParseIP(field) != nil })
	if start < 1 || strings.HasPrefix(fields[start-1], "tag:") {
		return
	}
	scope := r.dnsmasq.tagged(strings.TrimPrefix(fields[start-1], "set:"))
	r.addDnsmasqRange(at, fields[start:], scope)
}

func (r *reader) addDnsmasqRange(at position, fields []string, scope *domainScope) {
	fields = append(fields, "", "")
	if subnet, err := netip.ParsePrefix(fields[0]); err == nil {
		r.addSubnet(at, subnet, scope)
	} else if subnet := withMask(fields[0], fields[2]); subnet.IsValid() {
		r.addSubnet(at, subnet, scope)
	} else {
		first, _ := parseAddr(fields[0])
		last, _ := parseAddr(cmp.Or(fields[1], fields[0]))
		r.addRange(at, first, last, scope)
	}
}

// domainOption reads "DOMAIN", "DOMAIN,PREFIX" or "DOMAIN,FIRST,LAST".
func (r *reader) domainOption(at position, fields []string) {
	domain := canonicalDomain(fields[0])
	// "#" stands for the domain in resolv.conf.
	if domain == "" && fields[0] != "#" {
		r.warn(at, "want domain=DOMAIN or domain=DOMAIN,RANGE, with no quotes around both")
	}
	r.domains.name(domain)
	if len(fields) == 1 {
		r.dnsmasq.domain = domain
		return
	}
	r.addDnsmasqRange(at, fields[1:], &domainScope{domain: domain})
}

// dhcpOption reads "[[tag:]TAG,]OPTION,DOMAIN", where OPTION is the domain's name or number.
func (s *dnsmasqState) dhcpOption(fields []string) {
	n := len(fields)
	if n < 2 || fields[n-2] != "15" && !strings.EqualFold(fields[n-2], "option:domain-name") {
		return
	}
	tag := strings.TrimPrefix(strings.TrimPrefix(fields[0], "tag:"), "net:")
	switch domain := canonicalDomain(fields[n-1]); {
	case n == 2:
		s.offered = domain
	case n == 3 && validName(tag):
		s.tagged(tag).domain = domain
	}
}

// defaultDomain returns the domain of the clients that have no other. The
// options' domains are the file's only where domain= names none.
func (s *dnsmasqState) defaultDomain(d *domains) string {
	if len(d.named) == 0 {
		d.name(s.offered)
		for _, scope := range s.tags {
			d.name(scope.domain)
		}
	}
	return cmp.Or(s.offered, s.domain)
}
