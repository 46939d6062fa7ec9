package dhcp

import (
	"encoding/hex"
	"net/netip"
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

func formatHex(b []byte) string {
	var s strings.Builder
	s.Grow(3 * len(b))
	var digits [2]byte
	for i := range b {
		if i > 0 {
			s.WriteByte(':')
		}
		hex.Encode(digits[:], b[i:i+1])
		s.Write(digits[:])
	}
	return s.String()
}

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

// relayDUID keeps ids that are not the client's own, such as a circuit id, from
// matching a client id with the same bytes.
func relayDUID(kind string, id []byte) string {
	return opaqueDUID(append([]byte(kind+"="), id...))
}

// setClientID must be called after Addr and MAC are set. Beside a MAC, an IPv4
// client id adds nothing but the guest's word.
func (l *Lease) setClientID(id []byte) {
	switch {
	case l.Addr.Is6():
		l.DUID = formatHex(id)
	case l.MAC == "":
		l.DUID = clientIDAsDUID(id)
	}
}

func parseAddr(s string) (netip.Addr, bool) {
	addr, err := netip.ParseAddr(s)
	return addr.WithZone("").Unmap(), err == nil
}

func parseUnixTime(s string) (time.Time, bool) {
	n, err := strconv.ParseUint(s, 10, 63)
	return time.Unix(int64(min(n, maxUnixTime)), 0).UTC(), err == nil
}

// parseExpiry reads a Unix time in which 0 stands for never.
func parseExpiry(s string) (time.Time, bool) {
	t, ok := parseUnixTime(s)
	if t.Unix() == 0 {
		return time.Time{}, ok
	}
	return t, ok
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

// quote makes text from a lease file safe for a terminal and short enough for a log.
func quote(s string) string {
	const most = 64
	if len(s) > most {
		return strconv.Quote(s[:most]) + "..."
	}
	return strconv.Quote(s)
}

// journal keeps the last record for each key, in the order of first appearance.
type journal[K comparable, V Lease | Reservation] struct {
	index   map[K]int
	records []V
	live    []bool
}

func (j *journal[K, V]) put(key K, record V, live bool) {
	if i, ok := j.index[key]; ok {
		j.records[i], j.live[i] = record, live
		return
	}
	if !live {
		return
	}
	if j.index == nil {
		j.index = map[K]int{}
	}
	j.index[key] = len(j.records)
	j.records, j.live = append(j.records, record), append(j.live, true)
}

// finish returns the live records and uses the journal up.
func (j *journal[K, V]) finish() []V {
	kept := j.records[:0]
	for i, record := range j.records {
		if j.live[i] {
			kept = append(kept, record)
		}
	}
	if len(kept) == 0 {
		return nil
	}
	return kept
}

type leaseJournal = journal[netip.Addr, Lease]
