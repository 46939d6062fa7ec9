package dhcp

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
)

func fieldsBeforeComment(line string) []string {
	line, _, _ = strings.Cut(line, "#")
	return strings.Fields(line)
}

func (r *reader) hostsLine(line string) error {
	fields := fieldsBeforeComment(line)
	if len(fields) < 2 {
		return errors.New("want an address and its names")
	}
	addr, ok := parseAddr(fields[0])
	if !ok {
		return errors.New("the first field is not an IP address")
	}
	return r.addNames(fields[1:], addr)
}

func checkHostsLine(line string) (good, resembles bool) {
	fields := fieldsBeforeComment(line)
	_, isAddr := parseAddr(fields[0])
	good = isAddr && slices.ContainsFunc(fields[1:], validName)
	return good, strings.Count(fields[0], ".") == 3 && allOf(fields[0], decimalDigits+".")
}

func (r *reader) ethersLine(line string) error {
	fields := fieldsBeforeComment(line)
	if len(fields) != 2 {
		return errors.New("want a MAC and one name or address")
	}
	mac, ok := parseMAC(fields[0])
	if !ok {
		return errors.New("the first field is not a MAC")
	}
	var entry hostEntry
	entry.MAC = mac
	if addr, ok := parseAddr(fields[1]); ok {
		entry.addrs = []netip.Addr{addr}
	} else if validName(fields[1]) {
		entry.Name = strings.Clone(fields[1])
	} else {
		return errors.New("the second field is neither a host name nor an IP address")
	}
	r.count(1)
	r.addEntry(entry, nil)
	return nil
}

func checkEthersLine(line string) (good, resembles bool) {
	return new(reader).ethersLine(line) == nil, resemblesMAC(strings.Fields(line)[0])
}
