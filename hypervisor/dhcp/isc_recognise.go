package dhcp

import (
	"cmp"
	"strings"

	"github.com/samber/lo"
)

// These match enough statements to know a file by, as iscStatement.shape writes them.
var (
	iscLeasesMark = anyOf(`(lease|ia-na|ia-ta|ia-pd) \S+ {`, `failover \S+ \S+ state {`,
		`(authoring-byte-order \S+|server-duid ("|\S*:\S*)|dynamic|deleted) ;`)
	iscConfigMark = anyOf(`((host|subnet6|shared-network) \S+|class "|group( \S+)?|subnet \S+ netmask( .*)?) {`,
		`(include "|hardware ethernet( .*)?|option (\S*[-.]\S*|routers) .+) ;`,
		`(authoritative|(default|max|min)-lease-time|preferred-lifetime|ddns-(update-style|updates|domainname)|`+
			`log-facility|next-server|use-host-decl-names|ping-check|omapi-port|(dhcpv6-)?lease-file-name|`+
			`server-identifier|one-lease-per-client|get-lease-hostnames|db-time-format|lease-id-format)( \S+)? ;`)
)

// shape writes a statement with single spaces, and one quote for each string.
func (s iscStatement) shape() string {
	words := lo.Times(len(s.words), func(i int) string { return cmp.Or(s.word(i), `"`) })
	return strings.Join(append(words, map[iscEnding]string{iscSimple: ";", iscOpen: "{"}[s.ending]), " ")
}

// recogniseISC returns "" for a file that is not one of dhcpd's.
func recogniseISC(src source) format {
	s := iscScanner{cursor: src.start()}
	found, good, bad := iscConfig, 0, 0
	for range sampleSize {
		st := s.next()
		switch {
		case st.is(iscOpen, "lease", 1), st.is(iscOpen, "lease6", 1):
			// dhclient's lease file has the syntax and the options of dhcpd.conf.
			return ""
		case iscLeasesMark.MatchString(st.shape()):
			found = iscLeases
			good++
		case iscConfigMark.MatchString(st.shape()):
			good++
		case len(st.words) > 0 && (st.ending == iscBroken || st.ending == iscEOF):
			bad += st.lines
		}
		if st.ending == iscEOF {
			break
		}
	}
	if !convincing(good, bad) {
		return ""
	}
	return found
}

func isISCLease(st iscStatement) bool {
	return st.opens("lease", "ia-na", "ia-ta", "ia-pd") && len(st.words) == 2
}
