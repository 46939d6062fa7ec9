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
	if slices.ContainsFunc(fields[1:], func(name string) bool { return !validName(name) }) {
		return errors.New("a name is not a valid host name")
	}
	for _, name := range fields[1:] {
		r.addName(name, addr)
	}
	return nil
}

func judgeHostsLine(line string) (good, resembles bool) {
	first := strings.Fields(line)[0]
	return new(reader).hostsLine(line) == nil, strings.Count(first, ".") == 3 && allOf(first, decimalDigits+".")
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
	res := Reservation{MACs: []string{mac}}
	if addr, ok := parseAddr(fields[1]); ok {
		res.Addrs = []netip.Addr{addr}
	} else if validName(fields[1]) {
		res.Name = strings.Clone(fields[1])
	} else {
		return errors.New("the second field is neither a host name nor an IP address")
	}
	r.file.Reservations = append(r.file.Reservations, res)
	return nil
}

func judgeEthersLine(line string) (good, resembles bool) {
	return new(reader).ethersLine(line) == nil, resemblesMAC(strings.Fields(line)[0])
}
