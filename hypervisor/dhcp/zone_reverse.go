package dhcp

import (
	"encoding/hex"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"
	"github.com/samber/lo"
)

func isReverseName(name string) bool {
	return dns.IsSubDomain("in-addr.arpa.", name) || dns.IsSubDomain("ip6.arpa.", name)
}

// parseReverseName returns the zero address for a name that stands for none.
func parseReverseName(name string) (addr netip.Addr) {
	labels := dns.SplitDomainName(strings.ToLower(name))
	slices.Reverse(labels)
	switch {
	case len(labels) == 2+4 && labels[0] == "arpa" && labels[1] == "in-addr":
		addr, _ = parseAddr(strings.Join(labels[2:], "."))
	case len(labels) == 2+32 && labels[0] == "arpa" && labels[1] == "ip6":
		b, _ := hex.DecodeString(strings.Join(labels[2:], ""))
		if len(b) == net.IPv6len {
			addr = netip.AddrFrom16([16]byte(b)).Unmap()
		}
	}
	return addr
}

// needsNetwork reports whether rec is a PTR record for the last part of an address.
func (rec zoneRecord) needsNetwork() bool {
	labels, relative := strings.CutSuffix(rec.owner, unknownOrigin)
	return rec.isPTR() && relative && allOf(labels, hexDigits+".")
}

// isReverse reports whether the zone has PTR records that need its name.
func (z *zone) isReverse() bool { return slices.ContainsFunc(z.records, zoneRecord.needsNetwork) }

// takeReversePart moves those PTR records to a zone of their own, since some labs give
// BIND one file for both the forward and the reverse zone.
func (z *zone) takeReversePart() *zone {
	reverse := *z
	reverse.records, z.records = lo.FilterReject(z.records, func(rec zoneRecord, _ int) bool {
		return rec.needsNetwork()
	})
	// BIND asks for the address of a name server with a relative name. That alone makes no forward zone.
	isServer := lo.Keyify(z.servers)
	isRelativeServer := func(rec zoneRecord) bool { return isRelative(rec.owner) && lo.HasKey(isServer, rec.owner) }
	if lo.EveryBy(z.records, isRelativeServer) {
		z.records = nil
	}
	return &reverse
}

// addReverseZones adds the reverse zones that do not state their names, after all other files.
func (r *reader) addReverseZones() {
	if len(r.reverseZones) == 0 {
		return
	}
	addrsOf := map[string]netip.Addr{}
	for _, entry := range r.file.DNS {
		addrsOf[forwardKey(entry.Name, entry.Addr.Is4())] = entry.Addr
	}
	for _, z := range r.reverseZones {
		origin := reverseOrigin(z, addrsOf)
		if origin == unknownOrigin {
			r.warn(position{z.path, 1}, "nothing shows which network this reverse zone is for, "+
				"so its relative PTR records are left out; to have them read, "+originFix)
		}
		r.addZone(z, origin)
	}
}

func forwardKey(name string, is4 bool) string {
	return dns.CanonicalName(name) + lo.Ternary(is4, " A", " AAAA")
}

// reverseOrigin returns unknownOrigin unless the file's name or the forward records show exactly one.
func reverseOrigin(z *zone, addrsOf map[string]netip.Addr) string {
	fromName := originInFileName(z.path)
	if isReverseName(fromName) {
		return fromName
	}
	named, shown := originsOfNumbers(fromName), z.originsOfForwardRecords(addrsOf)
	origins := shown
	switch {
	case len(shown) == 0:
		// Labs use private networks, which tells db.192.168.1 from db.1.168.192.
		origins = lo.Filter(named, func(origin string, _ int) bool { return isPrivateNetwork(origin) })
	case len(named) > 0:
		origins = lo.Intersect(shown, named)
	}
	if len(origins) != 1 {
		return unknownOrigin
	}
	return origins[0]
}

// originsOfForwardRecords returns the origins under which a PTR record agrees with an
// address record. "11 PTR kiwi" and "kiwi A 192.0.2.11" give 2.0.192.in-addr.arpa.
func (z *zone) originsOfForwardRecords(addrsOf map[string]netip.Addr) (origins []string) {
	for _, rec := range z.records {
		labels := strings.ToLower(strings.TrimSuffix(rec.owner, unknownOrigin))
		is4 := dns.CountLabel(labels) <= net.IPv4len
		reverse, _ := dns.ReverseAddr(addrsOf[forwardKey(rec.target, is4)].String())
		if origin, agrees := strings.CutPrefix(reverse, labels); agrees {
			origins = append(origins, origin)
		}
	}
	// A few records can agree by chance, when a host has the same number in two networks.
	if 2*len(origins) < len(z.records) {
		return nil
	}
	return lo.Uniq(origins)
}

// originsOfNumbers reads a name such as "192.0.2." in both directions, since people write both.
func originsOfNumbers(name string) []string {
	if !allOf(name, decimalDigits+".") {
		return nil
	}
	labels := dns.SplitDomainName(name)
	slices.Reverse(labels)
	return lo.Uniq([]string{name + "in-addr.arpa.", strings.Join(labels, ".") + ".in-addr.arpa."})
}

func isPrivateNetwork(origin string) bool {
	missing := max(0, 2+net.IPv4len-dns.CountLabel(origin))
	return parseReverseName(strings.Repeat("0.", missing) + origin).IsPrivate()
}
