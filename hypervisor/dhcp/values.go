package dhcp

import (
	"encoding/hex"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	macLen = 6
	// iaidLen is the length of the IAID that stands before a DUID in an IPv4
	// client id and in the key of an ISC IPv6 lease.
	iaidLen = 4
	// maxUnixTime is the end of the year 9999, past which time.Time misbehaves.
	maxUnixTime = 253402300799
)

// parseHex reads bytes separated by colons or by hyphens. A byte may lack its
// leading zero.
func parseHex(s string) ([]byte, bool) {
	sep := ":"
	if !strings.Contains(s, sep) {
		sep = "-"
	}
	b := make([]byte, 0, len(s)/3+1)
	for part := range strings.SplitSeq(s, sep) {
		n, err := strconv.ParseUint(part, 16, 8)
		if err != nil || len(part) > 2 {
			return nil, false
		}
		b = append(b, byte(n))
	}
	return b, true
}

// parseID takes 'text', or hex with colons, with spaces or in one run.
func parseID(s string) ([]byte, bool) {
	if len(s) >= 2 && s[0] == '\'' && s[len(s)-1] == '\'' {
		return []byte(s[1 : len(s)-1]), true
	}
	if strings.ContainsAny(s, ":- ") {
		return parseHex(strings.ReplaceAll(s, " ", ":"))
	}
	s = strings.TrimPrefix(strings.ToLower(s), "0x")
	id, err := hex.DecodeString(strings.Repeat("0", len(s)%2) + s)
	return id, err == nil
}

func formatHex(b []byte) string { return net.HardwareAddr(b).String() }

func parseMAC(s string) (string, bool) {
	b, ok := parseHex(s)
	if !ok || len(b) != macLen {
		return "", false
	}
	return formatHex(b), true
}

// clientIDAsDUID lets an IPv4 client id be compared with DUIDs.
func clientIDAsDUID(id []byte) string {
	switch {
	case len(id) == 0:
		return ""
	case id[0] == 0x01 && len(id) == 1+macLen:
		return "00:03:00:01:" + formatHex(id[1:])
	case id[0] == 0xff && len(id) > 1+iaidLen+2:
		return formatHex(id[1+iaidLen:])
	}
	return opaqueDUID(id)
}

// opaqueDUID uses a DUID type that is not assigned, so that no MAC or UUID is
// ever read out of the id.
func opaqueDUID(id []byte) string {
	return formatHex(append([]byte{0xff, 0xff}, id...))
}

// identifierAsDUID reads the value of the option by which a reservation is matched.
func identifierAsDUID(option string, id []byte) string {
	switch option {
	case "duid", "dhcp6.client-id":
		return formatHex(id)
	case "client-id", "dhcp-client-identifier":
		return clientIDAsDUID(id)
	}
	// A circuit id or the like must not match a client id with the same bytes.
	return opaqueDUID(append([]byte(option+"="), id...))
}

func parseAddr(s string) (netip.Addr, bool) {
	addr, err := netip.ParseAddr(s)
	return addr.WithZone("").Unmap(), err == nil
}

func parseUnixTime(s string) (time.Time, bool) {
	n, err := strconv.ParseUint(s, 10, 63)
	return time.Unix(int64(min(n, maxUnixTime)), 0).UTC(), err == nil
}

func allOf(s, chars string) bool { return s != "" && strings.Trim(s, chars) == "" }

const (
	decimalDigits = "0123456789"
	hexDigits     = decimalDigits + "abcdefABCDEF"
	lowerCase     = "abcdefghijklmnopqrstuvwxyz"
	nameChars     = lowerCase + "ABCDEFGHIJKLMNOPQRSTUVWXYZ" + decimalDigits + "-_."
)

// validName tells a typed name from a mistyped address or other text. It allows
// underscores, as dnsmasq does.
func validName(s string) bool {
	s = strings.TrimSuffix(s, ".")
	return len(s) <= 253 && allOf(s, nameChars) && s[0] != '.' && s[0] != '-' &&
		!strings.Contains(s+".", "..") && !allOf(s, decimalDigits+".")
}

// anyOf matches the whole of a text against each of the patterns.
func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile("^(?:" + strings.Join(patterns, "|") + ")$")
}
