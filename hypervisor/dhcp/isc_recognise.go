package dhcp

import (
	"slices"
	"strings"
)

// iscSettings are enough of dhcpd.conf's simple statements to know one by.
var iscSettings = strings.Fields(`authoritative default-lease-time max-lease-time min-lease-time
	preferred-lifetime ddns-update-style ddns-updates ddns-domainname log-facility next-server
	use-host-decl-names ping-check omapi-port lease-file-name dhcpv6-lease-file-name server-identifier
	one-lease-per-client get-lease-hostnames db-time-format lease-id-format`)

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
		case marksISCLeases(st):
			found = iscLeases
			good++
		case marksISCConfig(st):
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

func marksISCLeases(st iscStatement) bool {
	return isISCLease(st) || st.is(iscSimple, "authoring-byte-order", 2) ||
		st.is(iscSimple, "server-duid", 2) && (st.words[1].quoted || strings.Contains(st.word(1), ":")) ||
		st.is(iscSimple, "dynamic", 1) || st.is(iscSimple, "deleted", 1) ||
		st.is(iscOpen, "failover", 4) && st.word(3) == "state"
}

func marksISCConfig(st iscStatement) bool {
	keyword, n := st.word(0), len(st.words)
	switch st.ending {
	case iscOpen:
		return n == 2 && st.opens("host", "subnet6", "shared-network") ||
			n == 2 && keyword == "class" && st.words[1].quoted ||
			keyword == "group" && n <= 2 || keyword == "subnet" && st.word(2) == "netmask"
	case iscSimple:
		return n <= 2 && slices.Contains(iscSettings, keyword) ||
			keyword == "include" && n == 2 && st.words[1].quoted ||
			keyword == "hardware" && st.word(1) == "ethernet" ||
			keyword == "option" && n > 2 && (strings.ContainsAny(st.word(1), "-.") || st.word(1) == "routers")
	}
	return false
}
