package dhcp

import (
	"cmp"
	"strings"
)

// iscParameters hold for a whole scope, wherever in it they stand. Each is the
// word that set it, or empty where the scope around it decides.
type iscParameters struct {
	hostName string
	// labelIsName is "on", "true", "off" or "false".
	labelIsName string
	// booting is "allow", "deny" or "ignore".
	booting string
}

type iscScope struct {
	iscParameters
	parent *iscScope
	dns    domainScope
	// narrow is set in a host or a pool.
	narrow bool
}

func (s *iscScope) child(narrow bool) *iscScope {
	return &iscScope{parent: s, dns: domainScope{parent: &s.dns}, narrow: narrow || s.narrow}
}

// read takes the parameters, and ignores other statements.
func (s *iscScope) read(r *reader, st iscStatement) {
	keyword, subject, n := st.word(0), st.word(1), len(st.words)
	// dhcpd writes the options of an OMAPI host as "supersede NAME = VALUE".
	isOption := keyword == "option" || keyword == "supersede" || keyword == "send" || keyword == "default"
	subject = strings.TrimPrefix(subject, "dhcp.")
	switch {
	case keyword == "use-host-decl-names":
		s.labelIsName = subject
	case subject == "booting" && (keyword == "allow" || keyword == "deny" || keyword == "ignore"):
		s.booting = keyword
	case isOption && subject == "server.allow-booting":
		s.booting = "deny"
		if strings.TrimLeft(st.word(n-1), "0") == "1" {
			s.booting = "allow"
		}
	case !isOption || subject != "host-name" && subject != "domain-name":
	case n != 3 && (n != 4 || st.word(2) != "=" || !st.words[3].quoted):
		r.warn(st.at, "a "+subject+" that is not one plain string is left out")
	case subject == "host-name":
		s.hostName = st.words[n-1].value()
	default:
		s.dns.domain = canonicalDomain(st.words[n-1].value())
		if !s.narrow {
			r.domains.name(s.dns.domain)
		}
	}
}

func (s *iscScope) effective() (p iscParameters) {
	for ; s != nil; s = s.parent {
		p.hostName = cmp.Or(p.hostName, s.hostName)
		p.labelIsName = cmp.Or(p.labelIsName, s.labelIsName)
		p.booting = cmp.Or(p.booting, s.booting)
	}
	return p
}

// iscHost is a host block, of dhcpd.conf or of the lease file.
type iscHost struct {
	hostEntry
	at    position
	scope *iscScope
	// dropped is set for a deleted host, and for one whose mistake has been reported.
	dropped bool
}

func newISCHost(head iscStatement, parent *iscScope) *iscHost {
	h := &iscHost{at: head.at, scope: parent.child(true)}
	h.Label = head.words[1].value()
	return h
}

func (h *iscHost) drop(r *reader, at position, why string) {
	h.dropped = true
	r.warn(at, why+", so the host is left out")
}

func (h *iscHost) read(r *reader, st iscStatement) {
	switch keyword, n := st.word(0), len(st.words); {
	case st.ending == iscBroken:
		h.drop(r, st.at, iscBrokenWhy)
	case st.ending != iscSimple:
	case keyword == "deleted":
		h.dropped = true
	case keyword == "hardware":
		mac, ok := parseMAC(st.word(2))
		if !ok || n != 3 || st.word(1) != "ethernet" {
			h.drop(r, st.at, "the hardware address is not an Ethernet MAC of six bytes")
			return
		}
		// dhcpd keeps one hardware address for a host.
		h.MAC = mac
	case keyword == "fixed-address", keyword == "fixed-address6":
		for _, word := range st.words[1:] {
			if addr, ok := parseAddr(word.text); ok {
				h.addrs = append(h.addrs, addr)
			} else if validName(word.text) {
				h.addrNames = append(h.addrNames, word.value())
			} else if word.text != "," {
				r.warn(st.at, "a "+keyword+" that is neither an IP address nor a name is left out")
			}
		}
		if st.tooLong || len(h.addrs)+len(h.addrNames) > maxHostAddresses {
			r.fail(r.limitError(maxHostAddresses, "addresses for one host"))
		}
	case keyword == "uid":
		h.identify(r, st, "dhcp-client-identifier", 1)
	case keyword == "option" && st.word(1) == "dhcp-client-identifier":
		h.identify(r, st, st.word(1), 2)
	case keyword == "host-identifier" && st.word(1) == "v6relopt":
		h.identify(r, st, "v6relopt "+st.word(3), 4)
	case keyword == "host-identifier":
		h.identify(r, st, st.word(2), 3)
	default:
		h.scope.read(r, st)
	}
}

// identify reads the value of an option by which the host is matched.
func (h *iscHost) identify(r *reader, st iscStatement, option string, valueAt int) {
	if st.word(valueAt) == "=" {
		valueAt++
	}
	var id []byte
	if len(st.words) == valueAt+1 {
		id, _ = st.words[valueAt].bytes()
	}
	if len(id) == 0 {
		h.drop(r, st.at, "the identifier is neither hex nor a string")
	}
	h.DUID = identifierAsDUID(option, id)
}

// entry must wait until the scopes around the host have been read.
func (h *iscHost) entry(r *reader) (hostEntry, bool) {
	p := h.scope.effective()
	if h.dropped || p.booting == "deny" || p.booting == "ignore" {
		return hostEntry{}, false
	}
	// Unlike dnsmasq, dhcpd never matches a host by the name that a client sends.
	if !h.identified() {
		r.warn(h.at, "the host has no hardware address or identifier")
		return hostEntry{}, false
	}
	h.Name = p.hostName
	if h.Name == "" && (p.labelIsName == "on" || p.labelIsName == "true") {
		h.Name = h.Label
	}
	return h.hostEntry, true
}
