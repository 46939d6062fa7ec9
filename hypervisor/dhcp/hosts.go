package dhcp

import (
	"errors"
	"net/netip"
	"strings"
)

func fieldsBeforeComment(line string) []string {
	line, _, _ = strings.Cut(line, "#")
	return strings.Fields(line)
}

func parseHostsLine(line string) ([]Name, error) {
	fields := fieldsBeforeComment(line)
	if len(fields) < 2 {
		return nil, errors.New("want an address and its names")
	}
	addr, ok := parseAddr(fields[0])
	if !ok {
		return nil, errors.New("the first field is not an IP address")
	}
	var names []Name
	for _, name := range fields[1:] {
		if !validName(name) {
			return nil, errors.New("a name is not a valid host name")
		}
		names = append(names, Name{Name: strings.Clone(name), Addr: addr})
	}
	return names, nil
}

func judgeHostsLine(line string) (good, resembles bool) {
	_, err := parseHostsLine(line)
	first := strings.Fields(line)[0]
	return err == nil, strings.Count(first, ".") == 3 && allOf(first, decimalDigits+".")
}

func (r *reader) hostsLine(at position, line string) {
	names, err := parseHostsLine(line)
	if err != nil {
		r.warn(at, err.Error())
	}
	r.file.Names = append(r.file.Names, names...)
}

func parseEthersLine(line string) (Reservation, error) {
	fields := fieldsBeforeComment(line)
	if len(fields) != 2 {
		return Reservation{}, errors.New("want a MAC and one name or address")
	}
	mac, ok := parseMAC(fields[0])
	if !ok {
		return Reservation{}, errors.New("the first field is not a MAC")
	}
	if addr, ok := parseAddr(fields[1]); ok {
		return Reservation{MACs: []string{mac}, Addrs: []netip.Addr{addr}}, nil
	}
	if !validName(fields[1]) {
		return Reservation{}, errors.New("the second field is neither a host name nor an IP address")
	}
	return Reservation{MACs: []string{mac}, Name: strings.Clone(fields[1])}, nil
}

func judgeEthersLine(line string) (good, resembles bool) {
	_, err := parseEthersLine(line)
	return err == nil, resemblesMAC(strings.Fields(line)[0])
}

func (r *reader) ethersLine(at position, line string) {
	res, err := parseEthersLine(line)
	if err != nil {
		r.warn(at, err.Error())
		return
	}
	r.file.Reservations = append(r.file.Reservations, res)
}
