package dhcp

import (
	"fmt"
	"strings"
)

// No clock that was ever set gives an expiry before this, in 2001.
const earliestExpiry = 1_000_000_000

func (r *reader) dnsmasqLeases(src source) {
	whole, rest := src.wholeLines()
	warnedOfClock := false
	for at, line := range whole.lines() {
		if isDnsmasqExtra(line) {
			continue
		}
		lease, err := parseDnsmasqLease(line)
		if err != nil {
			r.warn(at, err.Error())
			continue
		}
		if !warnedOfClock && !lease.Expiry.IsZero() && lease.Expiry.Unix() < earliestExpiry {
			warnedOfClock = true
			r.warn(at, "the expiry looks like a lease's length, which dnsmasq writes on hardware without a clock; such leases count as expired")
		}
		r.file.Leases = append(r.file.Leases, lease)
	}
	if rest != "" {
		r.tear(src.lastLine(), "the last line has no newline, so it may be cut off")
	}
}

// isDnsmasqExtra knows the lines of a lease file that are not leases.
func isDnsmasqExtra(line string) bool {
	keyword, rest, _ := strings.Cut(line, " ")
	return (keyword == "duid" || keyword == "vendorclass" || keyword == "agent-info") &&
		allOf(rest, hexDigits+":. ")
}

func judgeDnsmasqLease(line string) (good, resembles bool) {
	_, err := parseDnsmasqLease(line)
	return err == nil || isDnsmasqExtra(line), allOf(strings.Fields(line)[0], decimalDigits)
}

func parseDnsmasqLease(line string) (Lease, error) {
	var fields [5]string
	n := 0
	for field := range strings.FieldsSeq(line) {
		if n < len(fields) {
			fields[n] = field
		}
		n++
	}
	if n != len(fields) {
		return Lease{}, fmt.Errorf("want %d fields, found %d", len(fields), n)
	}
	expiry, hardware, addr, name, clientID := fields[0], fields[1], fields[2], fields[3], fields[4]

	var lease Lease
	var ok bool
	if lease.Expiry, ok = parseExpiry(expiry); !ok {
		return Lease{}, fmt.Errorf("bad expiry %s", quote(expiry))
	}
	if lease.Addr, ok = parseAddr(addr); !ok {
		return Lease{}, fmt.Errorf("bad address %s", quote(addr))
	}
	if lease.Addr.Is6() {
		var iaid string
		if iaid, lease.Temporary = strings.CutPrefix(hardware, "T"); !allOf(iaid, decimalDigits) {
			return Lease{}, fmt.Errorf("bad IAID %s", quote(hardware))
		}
	} else if lease.MAC, ok = parseDnsmasqMAC(hardware); !ok && !isOtherHardware(hardware) {
		return Lease{}, fmt.Errorf("bad MAC %s", quote(hardware))
	}
	if name != "*" {
		lease.Name = strings.Clone(name)
	}
	if clientID != "*" {
		id, ok := parseHex(clientID)
		if !ok {
			return Lease{}, fmt.Errorf("bad client id %s", quote(clientID))
		}
		lease.setClientID(id)
	}
	return lease, nil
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

// isOtherHardware knows a hardware type with an address, which InfiniBand leaves empty.
func isOtherHardware(s string) bool {
	kind, addr, found := strings.Cut(s, "-")
	return found && len(kind) == 2 && allOf(kind, hexDigits) && (addr == "" || allOf(addr, hexDigits+":"))
}
