package inventory

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// ManualEntry is one --host value: a host's name and static addresses.
type ManualEntry struct {
	origin Origin
	text   string
	uuid   string
	domain string // may hold one '*'
	mac    string
	name   string // may hold a '*' if domain does
	addrs  []netip.Addr
}

// ParseManualEntry reads DOMAIN_OR_MAC=NAME[,IP...].
func ParseManualEntry(text string) (ManualEntry, error) {
	target, value, _ := strings.Cut(text, "=")
	target = strings.TrimSpace(target)
	if target == "" || strings.Count(text, "=") != 1 {
		return ManualEntry{}, errors.New("want one DOMAIN_OR_MAC=NAME[,IP...]")
	}
	fields := strings.Split(value, ",")
	s := ManualEntry{origin: FromFlag, text: text, mac: CanonicalMAC(target), name: strings.TrimSpace(fields[0])}
	if s.mac == "" {
		s.domain = target
	}
	stars := strings.Count(target, "*")
	switch {
	case stars > 1 || strings.Count(s.name, "*") != stars:
		return ManualEntry{}, errors.New("want one * on each side, or none")
	case stars == 1 && len(fields) > 1:
		return ManualEntry{}, errors.New("an address cannot be given to a pattern")
	case hostName(strings.ReplaceAll(s.name, "*", "x")) == "":
		return ManualEntry{}, fmt.Errorf("%q is not a valid host name", s.name)
	}
	for _, field := range fields[1:] {
		addr, err := netip.ParseAddr(strings.TrimSpace(field))
		if err != nil || addr.Zone() != "" || !addr.Unmap().IsGlobalUnicast() {
			return ManualEntry{}, fmt.Errorf("%q is not an IP address that a host can have", field)
		}
		s.addrs = append(s.addrs, addr.Unmap())
	}
	return s, nil
}

// ByMAC reports whether the entry names a MAC, and so perhaps a physical host.
func (s ManualEntry) ByMAC() bool { return s.mac != "" }

// nameFor returns the name that s gives to h, if s is about h.
func (s ManualEntry) nameFor(h *Host) (string, bool) {
	if s.uuid != "" {
		return s.name, h.HasUUID(s.uuid)
	}
	if s.mac != "" {
		return s.name, slices.Contains(h.MACs, s.mac)
	}
	prefix, suffix, isPattern := strings.Cut(s.domain, "*")
	if !isPattern || h.Domain == "" {
		return s.name, s.domain == h.Domain
	}
	rest, hasPrefix := strings.CutPrefix(h.Domain, prefix)
	middle, hasSuffix := strings.CutSuffix(rest, suffix)
	return strings.Replace(s.name, "*", middle, 1), hasPrefix && hasSuffix
}
