package dhcp

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// An IPv6 block is spelled out address by address, down to this prefix length.
const minBlockBits = 124

// dnsmasqHost is one dhcp-host entry.
type dnsmasqHost struct {
	hostEntry
	clientID string
	// suffixes are IPv6 addresses that still lack their first 64 bits.
	suffixes  []netip.Addr
	ignore    bool
	leaseTime bool
	wideBlock bool
	// unusable says why a well-formed entry cannot be tied to one machine.
	unusable string
}

func (r *reader) dnsmasqHost(at position, fields []string) error {
	h, err := parseDnsmasqHost(fields)
	switch {
	case err != nil, h.ignore:
		return err
	case h.unusable != "":
		return errors.New(h.unusable)
	case !h.identified() && h.Name == "":
		return errors.New("the entry has no MAC, client id or name")
	case !h.identified() && !h.addressed():
		return errors.New("the entry has a name, but no MAC, client id or address")
	}
	r.countEntry(hostEntry{Reservation: h.Reservation, addrs: slices.Concat(h.addrs, h.suffixes)})
	if len(h.suffixes) > 0 {
		r.dnsmasq.pending = append(r.dnsmasq.pending, pendingSuffixes{at, len(r.entries), h.suffixes})
	}
	r.addEntry(h.hostEntry, r.dnsmasq.scopeOf(fields))
	if h.wideBlock {
		return fmt.Errorf("an IPv6 block wider than /%d is left out", minBlockBits)
	}
	return nil
}

func (h *dnsmasqHost) addressed() bool { return len(h.addrs)+len(h.suffixes) > 0 || h.wideBlock }

// checkDnsmasqHost asks for more than a name, since any word is one.
func checkDnsmasqHost(line string) (good, resembles bool) {
	fields := splitDnsmasq(line)
	h, err := parseDnsmasqHost(fields)
	if err != nil {
		return false, len(fields) > 1 && slices.ContainsFunc(fields, func(field string) bool {
			_, isAddr := parseAddr(field)
			return isAddr || resemblesMAC(field)
		})
	}
	good = h.identified() || slices.ContainsFunc(fields, resemblesMAC) || h.Name != "" && h.addressed()
	return good, len(fields) > 1 && (h.ignore || h.leaseTime)
}

func parseDnsmasqHost(fields []string) (dnsmasqHost, error) {
	var h dnsmasqHost
	for i, field := range fields {
		if err := h.addField(field); err != nil {
			return h, fmt.Errorf("field %d %w", i+1, err)
		}
	}
	if h.clientID == "" {
		return h, nil
	}
	if !strings.Contains(h.clientID, ":") {
		h.DUID = opaqueDUID([]byte(h.clientID))
		return h, nil
	}
	id, ok := parseHex(h.clientID)
	if !ok {
		return h, errors.New("the client id has colons but is not hex")
	}
	// One syntax serves both families, so only the bytes and the addresses tell a DUID.
	onlyIPv4 := len(h.addrs) > 0 && len(h.suffixes) == 0 && !slices.ContainsFunc(h.addrs, netip.Addr.Is6)
	if !onlyIPv4 && len(id) > 2 && id[0] == 0 && id[1] >= 1 && id[1] <= 4 {
		h.DUID = formatHex(id)
	} else {
		h.DUID = clientIDAsDUID(id)
	}
	return h, nil
}

func (h *dnsmasqHost) addField(field string) error {
	if mac, ok := parseDnsmasqMAC(field); ok {
		h.addMAC(mac)
		return nil
	}
	if addr, ok := parseAddr(field); ok && addr.Is4() {
		if slices.ContainsFunc(h.addrs, netip.Addr.Is4) {
			return errors.New("is a second IPv4 address")
		}
		h.addrs = append(h.addrs, addr)
		return nil
	}
	kind, value, hasKind := strings.Cut(strings.ToLower(field), ":")
	if !hasKind {
		kind = ""
	}
	switch {
	case field == "", kind == "set", kind == "net", kind == "id" && value == "*":
	case kind == "id" && value == "":
		return errors.New("is an empty client id")
	case kind == "id":
		_, h.clientID, _ = strings.Cut(field, ":")
	case kind == "tag":
		h.unusable = "the entry holds only for clients with a tag"
	case field[0] == '[':
		return h.addIPv6(field)
	case strings.EqualFold(field, "ignore"):
		h.ignore = true
	case leaseTime.MatchString(field):
		// This also keeps a row of Kea's lease file from passing for an entry.
		if h.leaseTime {
			return errors.New("is a second lease time")
		}
		h.leaseTime = true
	case resemblesMAC(field) && strings.Contains(field, "*"):
		h.unusable = "a MAC with wildcards is not one machine"
	case resemblesMAC(field):
		h.unusable = "a hardware address is not an Ethernet MAC of six bytes"
	case !validName(field):
		return errors.New("is not a MAC, an address, a lease time or a host name")
	case h.Name != "":
		return errors.New("is a second name")
	default:
		h.Name = strings.Clone(field)
	}
	return nil
}

func (h *dnsmasqHost) addIPv6(field string) error {
	text, closed := strings.CutSuffix(field[1:], "]")
	if !strings.Contains(text, "/") {
		text += "/128"
	}
	block, err := netip.ParsePrefix(text)
	addr := block.Addr()
	if !closed || err != nil || !addr.Unmap().Is6() {
		return errors.New("is not an IPv6 address")
	}
	if block != block.Masked() {
		return errors.New("is not the start of an IPv6 block")
	}
	if block.Bits() < minBlockBits {
		h.wideBlock = true
		return nil
	}
	for ; block.Contains(addr); addr = addr.Next() {
		if isSuffix(addr) {
			h.suffixes = append(h.suffixes, addr)
		} else {
			h.addrs = append(h.addrs, addr)
		}
	}
	return nil
}

func isSuffix(addr netip.Addr) bool {
	return netip.PrefixFrom(netip.IPv6Unspecified(), 64).Contains(addr)
}

var leaseTime = anyOf(`(?i:infinite|\d+[smhdw]?)`)

// resemblesMAC keeps a mistyped MAC from becoming a name, which would give the
// entry to any guest that sends it.
func resemblesMAC(s string) bool {
	if len(s) == len("5254.00aa.0001") && s[4] == '.' && s[9] == '.' {
		return allOf(s, hexDigits+".")
	}
	separators := strings.Count(s, ":") + strings.Count(s, "-")
	return separators >= 4 && len(s) <= 3*separators+2 && !strings.Contains(s, "::") && allOf(s, hexDigits+":-*")
}
