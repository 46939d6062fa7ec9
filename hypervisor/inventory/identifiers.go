package inventory

import (
	"bytes"
	"encoding/hex"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

const maxDNSLabel, maxDNSName = 63, 253

var dashedUUID = regexp.MustCompile(`^[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}$`)

// CanonicalName returns s in lower case and without a final dot. It returns ""
// if s is not a DNS name.
func CanonicalName(s string) string {
	s = strings.TrimSuffix(s, ".")
	// Validate first: lower-casing turns some non-ASCII letters into ASCII.
	for label := range strings.SplitSeq(s, ".") {
		if len(s) > maxDNSName || !isLabel(label) {
			return ""
		}
	}
	return strings.ToLower(s)
}

func isLabel(s string) bool {
	isOdd := func(r rune) bool {
		return r != '-' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	}
	return s != "" && len(s) <= maxDNSLabel && strings.Trim(s, "-") == s && !strings.ContainsFunc(s, isOdd)
}

// hostName is CanonicalName, except that an IP address is no name.
func hostName(s string) string {
	name := CanonicalName(s)
	if _, isAddress := asAddress(name); isAddress {
		return ""
	}
	return name
}

// asAddress reads a name that is an IPv4 address. No other kind is a valid name.
func asAddress(name string) (netip.Addr, bool) {
	if strings.Count(name, ".") != 3 {
		return netip.Addr{}, false
	}
	addr, err := netip.ParseAddr(name)
	return addr, err == nil
}

// ShortName returns the first label of name. An address has no shorter form.
func ShortName(name string) string {
	if _, isAddress := asAddress(name); isAddress {
		return name
	}
	short, _, _ := strings.Cut(name, ".")
	return short
}

// CanonicalMAC returns s in lower case with colons. It returns "" if s is not
// an Ethernet address with separators.
func CanonicalMAC(s string) string {
	if isCanonicalMAC(s) {
		return s
	}
	mac, err := net.ParseMAC(s)
	if err != nil || len(mac) != 6 || !strings.ContainsAny(s, ":-.") {
		return ""
	}
	return mac.String()
}

// isCanonicalMAC is true of nearly every one that a DHCP server writes.
func isCanonicalMAC(s string) bool {
	for i := range len(s) {
		isDigit := '0' <= s[i] && s[i] <= '9' || 'a' <= s[i] && s[i] <= 'f'
		if i%3 == 2 && s[i] != ':' || i%3 != 2 && !isDigit {
			return false
		}
	}
	return len(s) == len("52:54:00:00:00:00")
}

// uuidKey makes UUIDs comparable, whatever their case and hyphens.
func uuidKey(s string) string {
	return strings.ToLower(strings.ReplaceAll(s, "-", ""))
}

// swapUUID reverses the bytes of each of the first three fields of a UUID's key.
func swapUUID(key string) string {
	raw, err := hex.DecodeString(key)
	if err != nil || len(raw) != 16 {
		return key
	}
	slices.Reverse(raw[0:4])
	slices.Reverse(raw[4:6])
	slices.Reverse(raw[6:8])
	return hex.EncodeToString(raw)
}

func inAny(subnets []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(subnets, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// slaac returns the address that a canonical MAC makes in a /64, by RFC 4291.
func slaac(subnet netip.Prefix, mac string) netip.Addr {
	card, _ := net.ParseMAC(mac)
	addr := subnet.Addr().As16()
	copy(addr[8:], []byte{card[0] ^ 2, card[1], card[2], 0xff, 0xfe, card[3], card[4], card[5]})
	return netip.AddrFrom16(addr)
}

// readDUID returns the MAC or the UUID key that a DHCPv6 client id holds.
func readDUID(duid string) (mac, uuid string) {
	var raw []byte
	for part := range strings.SplitSeq(duid, ":") {
		// libvirt accepts bytes without their leading zero.
		if len(part) == 1 {
			part = "0" + part
		}
		b, err := hex.DecodeString(part)
		if err != nil {
			return "", ""
		}
		raw = append(raw, b...)
	}
	switch {
	case len(raw) == 14 && bytes.HasPrefix(raw, []byte{0, 1, 0, 1}), // Ethernet address and time
		len(raw) == 10 && bytes.HasPrefix(raw, []byte{0, 3, 0, 1}): // Ethernet address
		return net.HardwareAddr(raw[len(raw)-6:]).String(), ""
	case len(raw) == 18 && bytes.HasPrefix(raw, []byte{0, 4}):
		return "", hex.EncodeToString(raw[2:])
	}
	return "", ""
}
