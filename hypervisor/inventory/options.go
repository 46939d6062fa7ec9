package inventory

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// Options is what the administrator said on the command line.
type Options struct {
	// Networks are the cluster's networks, bridges or macvtap devices. With
	// none, the network is found from the cluster's addresses.
	Networks []string
	// EveryNetwork takes all networks where Networks is empty, each as a lab
	// of its own. It is for listing hosts, never for judging.
	EveryNetwork bool
	// Only keeps the domains that match one of these path.Match patterns.
	Only          []string
	ManualEntries []ManualEntry
	// StoredEntries are the cluster's statements, and ReadsStored is set if those may be read.
	StoredEntries      []StoredEntry
	ReadsStoredEntries bool
	// Service is the installed service that these options are from, if it is known.
	Service string
	// DNSDomains are canonical names, added to the networks' own DNS domains.
	DNSDomains []string
	// RequireReservation ignores the names that guests chose.
	RequireReservation bool
}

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

// ByMAC reports whether the statement names a MAC, and so perhaps a physical host.
func (s ManualEntry) ByMAC() bool { return s.mac != "" }

// nameFor returns the name that s gives to m, if s is about m.
func (s ManualEntry) nameFor(m *Host) (string, bool) {
	if s.uuid != "" {
		return s.name, m.HasUUID(s.uuid)
	}
	if s.mac != "" {
		return s.name, slices.Contains(m.MACs, s.mac)
	}
	prefix, suffix, isPattern := strings.Cut(s.domain, "*")
	if !isPattern || m.Domain == "" {
		return s.name, s.domain == m.Domain
	}
	rest, hasPrefix := strings.CutPrefix(m.Domain, prefix)
	middle, hasSuffix := strings.CutSuffix(rest, suffix)
	return strings.Replace(s.name, "*", middle, 1), hasPrefix && hasSuffix
}
