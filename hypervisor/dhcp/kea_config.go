package dhcp

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
)

func isKeaConfig(src source) bool {
	c, _ := jsonStart(src, "{")
	if c == nil {
		// Of the known formats, only Kea's has a comment that can be left open.
		return strings.HasPrefix(strings.TrimSpace(src.text), "/*") && !strings.Contains(src.text, "*/")
	}
	for depth := 0; depth <= maxDepth; {
		switch token, _ := c.nextJSON(); {
		case token == "":
			return false
		case token == "{", token == "[":
			depth++
		case token == "}", token == "]":
			depth--
		case depth <= 1 && (token == `"Dhcp4"` || token == `"Dhcp6"` || keaInclude.MatchString(token)):
			return true
		}
	}
	return false
}

// keaScope is a server, a shared network or a subnet.
type keaScope struct {
	parent *keaScope
	// inSubnet is "true", "false", or empty where the parent decides.
	inSubnet string
	dns      domainScope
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
	*jsonDecoder
	entries    []keaEntry
	usesGlobal bool
}

type keaEntry struct {
	hostEntry
	at    position
	scope *keaScope
	// domain is from its own options.
	domain string
}

func (r *reader) keaConfig(src source) {
	if !r.firstTime(src.id, keaConfig) {
		return
	}
	r.readJSON(src, "{", func(d *jsonDecoder) {
		d.object(func(key string) {
			if key != "Dhcp4" && key != "Dhcp6" {
				d.skip()
				return
			}
			s := keaServer{jsonDecoder: d}
			s.scope(nil)
			s.finish()
		})
	})
}

func (s *keaServer) scope(parent *keaScope) {
	scope := &keaScope{parent: parent}
	if parent != nil {
		scope.dns.parent = &parent.dns
	}
	var suffix string
	s.object(func(key string) {
		switch key {
		case "subnet":
			at := s.at()
			subnet, _ := netip.ParsePrefix(strings.TrimSpace(s.scalar()))
			s.r.addSubnet(at, subnet, &scope.dns)
		case "shared-networks", "subnet4", "subnet6":
			s.items('[', func() { s.scope(scope) })
		case "reservations":
			s.items('[', func() { s.reservation(scope) })
		case "reservations-global":
			s.usesGlobal = s.scalar() == "true" || s.usesGlobal
		case "reservations-in-subnet":
			scope.inSubnet = s.scalar()
		case "reservation-mode":
			// Before Kea 1.9.1, this one setting stood for the two above.
			mode := s.scalar()
			s.usesGlobal = s.usesGlobal || mode == "global"
			scope.inSubnet = fmt.Sprint(mode == "all" || mode == "out-of-pool")
		case "ddns-qualifying-suffix":
			suffix = tidyDomain(s.scalar())
		case "option-data":
			if options := decode[keaOptions](s.jsonDecoder); options != nil {
				scope.dns.domain = options.domain()
			}
		case "hosts-database", "hosts-databases":
			s.r.warn(s.at(), "reservations in a database are not read")
			s.skip()
		default:
			s.skip()
		}
	})
	s.r.domains.name(suffix)
	s.r.domains.name(scope.dns.domain)
	scope.dns.domain = cmp.Or(scope.dns.domain, suffix)
}

type keaOptions []struct {
	Name, Code, Space, Data scalar
	CSV                     scalar `json:"csv-format"`
}

// text returns the value of a DHCPv4 option, which may be given by its code.
func (options keaOptions) text(name, code scalar) string {
	for _, o := range options {
		if o.Name != name && (o.Name != "" || o.Code != code) || o.Space != "" && o.Space != "dhcp4" {
			continue
		}
		if o.CSV != "false" {
			return string(o.Data)
		}
		data, _ := parseID(string(o.Data))
		return string(data)
	}
	return ""
}

func (options keaOptions) domain() string { return tidyDomain(options.text("domain-name", "15")) }

type keaReservation struct {
	HWAddress scalar     `json:"hw-address"`
	DUID      scalar     `json:"duid"`
	ClientID  scalar     `json:"client-id"`
	CircuitID scalar     `json:"circuit-id"`
	FlexID    scalar     `json:"flex-id"`
	Hostname  string     `json:"hostname"`
	Address   string     `json:"ip-address"`
	Addresses []string   `json:"ip-addresses"`
	Classes   []string   `json:"client-classes"`
	Options   keaOptions `json:"option-data"`
}

func (s *keaServer) reservation(scope *keaScope) {
	at := s.at()
	entry := decode[keaReservation](s.jsonDecoder)
	// Kea never answers a client in this class.
	if entry == nil || slices.Contains(entry.Classes, "DROP") {
		return
	}
	res, err := entry.parse()
	if err != nil {
		s.r.warn(at, err.Error())
		return
	}
	s.r.countEntry(res)
	s.entries = append(s.entries, keaEntry{res, at, scope, entry.Options.domain()})
}

func (e *keaReservation) parse() (hostEntry, error) {
	var res hostEntry
	res.Name = strings.TrimSpace(cmp.Or(e.Hostname, e.Options.text("host-name", "12")))
	for _, text := range append(e.Addresses, e.Address) {
		addr, ok := parseAddr(strings.TrimSpace(text))
		if ok && !addr.IsUnspecified() {
			res.addrs = append(res.addrs, addr)
		} else if !ok && text != "" {
			return res, errors.New("not an IP address")
		}
	}
	identifiers := map[string]scalar{
		"hw-address": e.HWAddress, "duid": e.DUID, "client-id": e.ClientID,
		"circuit-id": e.CircuitID, "flex-id": e.FlexID,
	}
	maps.DeleteFunc(identifiers, func(_ string, text scalar) bool { return text == "" })
	if len(identifiers) != 1 {
		return res, errors.New("a reservation needs exactly one of hw-address, duid, client-id, circuit-id and flex-id")
	}
	for kind, text := range identifiers {
		switch id, ok := parseID(strings.TrimSpace(string(text))); {
		case !ok || len(id) == 0:
			return res, fmt.Errorf("%s is neither hex nor text in single quotes", kind)
		case kind != "hw-address":
			res.DUID = identifierAsDUID(kind, id)
		case len(id) != macLen:
			return res, errors.New("hw-address is not an Ethernet MAC of six bytes")
		default:
			res.MAC = formatHex(id)
		}
	}
	return res, nil
}

func (s *keaServer) finish() {
	r := s.r
	for _, e := range s.entries {
		switch global := e.scope.parent == nil; {
		case global && !s.usesGlobal:
			r.warn(e.at, "Kea does not use this reservation, since reservations-global is not true")
		case !global && !e.scope.usesSubnetReservations():
			r.warn(e.at, "Kea does not use this reservation, since reservations-in-subnet is false")
		default:
			r.addEntry(e.hostEntry, &domainScope{parent: &e.scope.dns, domain: e.domain})
		}
	}
}
