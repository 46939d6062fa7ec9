package dhcp

import (
	"encoding/hex"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

// noOrigin completes the relative names of a zone whose name is only in named.conf.
const noOrigin = "no-origin.invalid."

var (
	zoneLine = regexp.MustCompile(`(?i)^\$(ORIGIN|TTL|INCLUDE|GENERATE)\s|` +
		`^([\w@*.-]+\s+){1,3}(SOA\s|A\s+\d+\.\d|AAAA\s+\w*:|PTR\s+\S+\.(\s|$))`)
	// The library takes no quotes around a file's name, nor a name such as "ns" that is also a record's type.
	zoneInclude = regexp.MustCompile(`(?im)^\$INCLUDE[ \t]+"?(/?)([^\s";]+)"?`)
	// ISC dhcpd marks the names that it adds with a DHCID record, or with such a TXT.
	dhcpdMark = regexp.MustCompile(`^[[:xdigit:]]{34}$`)
)

func isZone(src source) bool {
	return slices.ContainsFunc(src.firstLines(sampleSize), zoneLine.MatchString)
}

// zone reads the A, AAAA and PTR records of a zone file. Like BIND, it refuses
// one with a mistake, since that may change what each later name means.
func (r *reader) zone(src source) {
	// The SOA record is the first, and has the zone's name.
	origin := noOrigin
	if soa, ok := r.zoneParser(src, origin).Next(); ok && soa.Header().Rrtype == dns.TypeSOA {
		origin = soa.Header().Name
	}
	var records []dns.RR
	fromDHCP := map[string]bool{}
	parser := r.zoneParser(src, origin)
	parser.SetIncludeAllowed(true)
	for record, ok := parser.Next(); ok && r.err == nil; record, ok = parser.Next() {
		records = append(records, record)
		r.check(len(records), maxRecords, "records")
		if isDHCPMark(record) {
			fromDHCP[strings.ToLower(record.Header().Name)] = true
		}
	}
	r.fail(parser.Err())

	// dhcpd does not mark its PTR records, so only BIND's journal shows that some may be a guest's.
	r.dependOn(src.path + ".jnl")
	_, err := r.fsys.Stat(src.path + ".jnl")
	updated := err == nil
	if updated {
		r.warn(position{src.path, 1}, "the zone takes updates, so its PTR records and its journal are left out")
	}
	for _, record := range records {
		header := record.Header()
		if !fromDHCP[strings.ToLower(header.Name)] && (!updated || header.Rrtype != dns.TypePTR) {
			r.zoneRecord(src, record)
		}
	}
}

func (r *reader) zoneParser(src source, origin string) *dns.ZoneParser {
	parser := dns.NewZoneParser(openZone(src), origin, src.id)
	parser.SetDefaultTTL(0)
	parser.SetIncludeFS(zoneIncludes{r, src.path})
	return parser
}

func isDHCPMark(record dns.RR) bool {
	txt, isTXT := record.(*dns.TXT)
	return record.Header().Rrtype == dns.TypeDHCID || isTXT && slices.ContainsFunc(txt.Txt, dhcpdMark.MatchString)
}

func (r *reader) zoneRecord(src source, record dns.RR) {
	owner := record.Header().Name
	name := owner
	var addr netip.Addr
	switch record := record.(type) {
	case *dns.A:
		addr, _ = parseAddr(record.A.String())
	case *dns.AAAA:
		addr, _ = parseAddr(record.AAAA.String())
	case *dns.PTR:
		name, addr = record.Ptr, parseReverseName(owner)
	default:
		return
	}
	if dns.IsSubDomain(noOrigin, owner) || dns.IsSubDomain(noOrigin, name) {
		r.fail(fmt.Errorf("%s has relative names, but not the name of its zone: "+
			`put "$ORIGIN ZONE." at its top, with the name that named.conf gives it`, src.path))
	}
	// A wildcard is no host's name.
	if validName(name) {
		r.addName(strings.TrimSuffix(name, "."), addr)
	}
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

// zoneIncludes puts $INCLUDE under the same rules as other includes.
type zoneIncludes struct {
	r    *reader
	zone string
}

// Open is given an absolute path without its first slash.
func (z zoneIncludes) Open(name string) (fs.File, error) {
	src, err := z.r.load("/" + name)
	z.r.miss(position{z.zone, 1}, err)
	z.r.countRepeat(src.id, len(src.text))
	return openZone(src), z.r.err
}

type openedZone struct{ *strings.Reader }

func openZone(src source) openedZone {
	return openedZone{strings.NewReader(zoneInclude.ReplaceAllString(src.text, "$$INCLUDE $1./$2") + "\n")}
}

func (openedZone) Stat() (fs.FileInfo, error) { return nil, fs.ErrInvalid }
func (openedZone) Close() error               { return nil }
