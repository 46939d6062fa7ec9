package dhcp

import (
	"net/netip"
	"regexp"
	"strings"
)

// odhcpdLease matches a lease of OpenWrt's server, which looks like a comment:
// "# INTERFACE ID IAID NAME EXPIRY NUMBER LENGTH ADDRESS/LENGTH...". The other
// lines repeat the guests' names as a hosts file.
var odhcpdLease = regexp.MustCompile(
	`^# \S+ ([[:xdigit:]:]+) (ipv4|[[:xdigit:]]+) (\S+) (-1|\d+) [[:xdigit:]]+ \d+((?: \S+/\d+)*)\s*$`)

func isOdhcpdLeases(src source) bool {
	for line := range strings.Lines(src.text[:min(len(src.text), maxLineLen)]) {
		if odhcpdLease.MatchString(line) {
			return true
		}
	}
	return false
}

func (r *reader) odhcpdLeases(src source) {
	at := position{path: src.path}
	for line := range strings.Lines(r.dropCutLine(src).text) {
		at.line++
		if r.err != nil || !strings.HasPrefix(line, "#") {
			continue
		}
		if fields := odhcpdLease.FindStringSubmatch(line); fields != nil {
			r.odhcpdLease(at, fields[1:])
		} else {
			r.warn(at, "not a lease of odhcpd")
		}
	}
}

func (r *reader) odhcpdLease(at position, fields []string) {
	client, iaid, name, expiry, prefixes := fields[0], fields[1], fields[2], fields[3], fields[4]
	if expiry == "0" {
		return // It has ended.
	}
	var l leaseFields
	id, ok := parseID(client)
	l.check(ok, "client id")
	if iaid == "ipv4" {
		l.setHardware("MAC", formatHex(id))
	}
	if expiry != "-1" {
		l.setExpiry("expiry", expiry)
	}
	if name != "-" {
		l.Name = strings.Clone(name)
	}
	for text := range strings.FieldsSeq(prefixes) {
		prefix, err := netip.ParsePrefix(text)
		l.check(err == nil, "address")
		l.Addr = prefix.Addr().Unmap()
		l.setID(id)
		// Anything wider is a delegated prefix.
		if err != nil || prefix.IsSingleIP() {
			r.addLease(at, l)
		}
	}
}
