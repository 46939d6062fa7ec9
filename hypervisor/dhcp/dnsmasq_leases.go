package dhcp

import (
	"fmt"
	"strings"
)

// No clock that was ever set gives an expiry before this, in 2001.
const earliestExpiry = 1_000_000_000

func (r *reader) dnsmasqLeases(src source) {
	warnedOfClock := false
	for at, line := range r.linesOf(r.dropCutLine(src)) {
		if dnsmasqExtra.MatchString(line) {
			continue
		}
		l := parseDnsmasqLease(line)
		if l.problem == "" && !warnedOfClock && !l.Expiry.IsZero() && l.Expiry.Unix() < earliestExpiry {
			warnedOfClock = true
			r.warn(at, "the expiry looks like a lease's length, which dnsmasq writes on hardware "+
				"without a clock; such leases count as expired")
		}
		r.addLease(at, l)
	}
}

// dropCutLine is for the lease files that are written anew at each change.
func (r *reader) dropCutLine(src source) source {
	whole, rest := src.wholeLines()
	if rest != "" {
		r.truncated(src.lastLine(), "the last line has no newline, so it may be cut off")
	}
	return whole
}

// dnsmasqExtra matches the lines of a lease file that are not leases.
var dnsmasqExtra = anyOf(`(duid|vendorclass|agent-info) [[:xdigit:]:. ]+`)

func checkDnsmasqLease(line string) (good, resembles bool) {
	good = parseDnsmasqLease(line).problem == "" || dnsmasqExtra.MatchString(line)
	return good, allOf(strings.Fields(line)[0], decimalDigits)
}

func parseDnsmasqLease(line string) (l leaseFields) {
	fields := strings.Fields(line[:min(len(line), maxLineLen)])
	if len(fields) != 5 {
		return leaseFields{problem: fmt.Sprintf("want 5 fields, found %d", len(fields))}
	}
	expiry, hardware, addr, name, clientID := fields[0], fields[1], fields[2], fields[3], fields[4]
	l.setExpiry("expiry", expiry)
	l.setAddr("address", addr)
	if l.Addr.Is6() {
		l.check(allOf(strings.TrimPrefix(hardware, "T"), decimalDigits), "IAID")
		l.Temporary = hardware[0] == 'T'
	} else {
		l.setDnsmasqMAC("MAC", hardware)
	}
	if name != "*" {
		l.Name = strings.Clone(name)
	}
	if clientID != "*" {
		l.setHexID("client id", clientID)
	}
	return l
}

// parseDnsmasqMAC also takes a MAC behind Ethernet's hardware type.
func parseDnsmasqMAC(s string) (string, bool) {
	if mac, ok := parseMAC(s); ok {
		return mac, true
	}
	if kind, rest, _ := strings.Cut(s, "-"); kind == "01" || kind == "1" {
		return parseMAC(rest)
	}
	return "", false
}

// otherHardware matches a hardware type with an address, which InfiniBand leaves empty.
var otherHardware = anyOf(`[[:xdigit:]]{2}-[[:xdigit:]:]*`)
