package dhcp

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

func isKeaConfig(text string) bool {
	offset, ok := jsonStart(text, '{')
	lex := newJSONLexer(source{text: text[offset:]})
	if !ok {
		// Of the known formats, only Kea's has a comment that can be left open.
		return offset == len(text) && strings.HasPrefix(strings.TrimSpace(text), "/*") && !strings.Contains(text, "*/")
	}
	for depth := 0; depth <= maxDepth; {
		switch tok := lex.next(); tok.kind {
		case jsonEnd:
			return false
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case jsonInclude, jsonString:
			if depth <= 1 && (tok.kind == jsonInclude || tok.text == "Dhcp4" || tok.text == "Dhcp6") {
				return true
			}
		}
	}
	return false
}

// keaScope is a server, a shared network or a subnet.
type keaScope struct {
	parent *keaScope
	// inSubnet is "true", "false", or empty where the parent decides.
	inSubnet string
}

func (s *keaScope) usesSubnetReservations() bool {
	for ; s != nil; s = s.parent {
		if s.inSubnet != "" {
			return s.inSubnet == "true"
		}
	}
	return true
}

// keaServer holds reservations back, since the switches that enable them may follow.
type keaServer struct {
	p          *jsonParser
	entries    []keaEntry
	usesGlobal bool
}

type keaEntry struct {
	Reservation
	at    position
	scope *keaScope
}

func (r *reader) keaConfig(src source) {
	first := r.enter(src, keaConfig)
	defer r.leave()
	if !first {
		return
	}
	r.walkJSON(src, '{', true, func(p *jsonParser) {
		p.object(func(key string) {
			if key != "Dhcp4" && key != "Dhcp6" {
				p.skip()
				return
			}
			s := keaServer{p: p}
			s.scope(nil)
			s.finish()
		})
	})
}

func (s *keaServer) scope(parent *keaScope) {
	p, scope := s.p, &keaScope{parent: parent}
	p.object(func(key string) {
		switch key {
		case "shared-networks", "subnet4", "subnet6":
			p.array(func() { s.scope(scope) })
		case "reservations":
			p.array(func() { s.reservation(scope) })
		case "reservations-global":
			s.usesGlobal = p.scalar() == "true" || s.usesGlobal
		case "reservations-in-subnet":
			scope.inSubnet = p.scalar()
		case "reservation-mode":
			// Before Kea 1.9.1, this one setting stood for the two above.
			mode := p.scalar()
			s.usesGlobal = s.usesGlobal || mode == "global"
			scope.inSubnet = fmt.Sprint(mode == "all" || mode == "out-of-pool")
		case "ddns-qualifying-suffix":
			p.r.addDomain(p.scalar())
		case "option-data":
			p.array(s.option)
		case "hosts-database", "hosts-databases":
			p.r.warn(p.tok.at, "reservations in a database are not read")
			p.skip()
		default:
			p.skip()
		}
	})
}

func (s *keaServer) option() {
	var name, data string
	closed := s.p.object(func(key string) {
		switch key {
		case "name":
			name = s.p.scalar()
		case "data":
			data = s.p.scalar()
		default:
			s.p.skip()
		}
	})
	if closed && name == "domain-name" {
		s.p.r.addDomain(data)
	}
}

func (s *keaServer) reservation(scope *keaScope) {
	p := s.p
	e := keaEntry{at: p.tok.at, scope: scope}
	faults, identifiers, dropped := p.faults, 0, false
	address := func() {
		at, text := p.tok.at, strings.TrimSpace(p.scalar())
		if addr, ok := parseAddr(text); ok && !addr.IsUnspecified() {
			e.Addrs = append(e.Addrs, addr)
		} else if !ok && text != "" {
			p.fault(at, "not an IP address")
		}
	}
	closed := p.object(func(key string) {
		switch at := p.tok.at; key {
		case "hw-address", "duid", "client-id", "circuit-id", "flex-id":
			identifiers++
			if err := e.identify(key, strings.TrimSpace(p.scalar())); err != nil {
				p.fault(at, err.Error())
			}
		case "hostname":
			e.Name = strings.Clone(strings.TrimSpace(p.scalar()))
		case "ip-address":
			address()
		case "ip-addresses":
			p.array(address)
		case "client-classes":
			// Kea never answers a client in this class.
			p.array(func() { dropped = p.scalar() == "DROP" || dropped })
		default:
			p.skip()
		}
	})
	switch {
	case !closed, p.faults != faults, dropped:
	case identifiers != 1:
		p.r.warn(e.at, "a reservation needs exactly one of hw-address, duid, client-id, circuit-id and flex-id")
	default:
		s.entries = append(s.entries, e)
	}
}

func (e *keaEntry) identify(kind, text string) error {
	id, ok := parseKeaID(text)
	switch {
	case !ok || len(id) == 0:
		return fmt.Errorf("%s is neither hex nor text in single quotes", kind)
	case kind == "hw-address" && len(id) != macLen:
		return errors.New("hw-address is not an Ethernet MAC of six bytes")
	case kind == "hw-address":
		e.MACs = []string{formatHex(id)}
	case kind == "duid":
		e.DUID = formatHex(id)
	case kind == "client-id":
		e.DUID = clientIDAsDUID(id)
	default:
		e.DUID = relayDUID(kind, id)
	}
	return nil
}

// parseKeaID takes 'text', or hex with colons, with spaces or in one run.
func parseKeaID(s string) ([]byte, bool) {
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

func (s *keaServer) finish() {
	r := s.p.r
	for _, e := range s.entries {
		switch global := e.scope.parent == nil; {
		case global && !s.usesGlobal:
			r.warn(e.at, "Kea does not use this reservation, since reservations-global is not true")
		case !global && !e.scope.usesSubnetReservations():
			r.warn(e.at, "Kea does not use this reservation, since reservations-in-subnet is false")
		default:
			r.file.Reservations = append(r.file.Reservations, e.Reservation)
		}
	}
}
