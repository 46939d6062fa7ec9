package dhcp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
)

func isKeaConfig(src source) bool {
	c, _ := keaStart(src)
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

// keaServer holds the reservations of Dhcp4 or Dhcp6 back, since any subnet may enable the global ones.
type keaServer struct {
	*keaText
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

// keaList keeps its items undecoded, so that a bad one does not cost the others.
type keaList []json.RawMessage

// UnmarshalJSON appends, since a key that is given twice would otherwise lose its first list in silence.
func (l *keaList) UnmarshalJSON(text []byte) error {
	var items []json.RawMessage
	if json.Unmarshal(text, &items) != nil {
		// An error from here would end the decoding of the whole section. As an item, it gets a warning.
		items = []json.RawMessage{slices.Clone(text)}
	}
	*l = append(*l, items...)
	return nil
}

// keaSection has the keys that are read of a server, a shared network or a subnet.
type keaSection struct {
	keaObject
	Subnet         string  `json:"subnet"`
	SharedNetworks keaList `json:"shared-networks"`
	Subnet4        keaList `json:"subnet4"`
	Subnet6        keaList `json:"subnet6"`
	Reservations   keaList `json:"reservations"`
	Global         scalar  `json:"reservations-global"`
	InSubnet       scalar  `json:"reservations-in-subnet"`
	// Mode stood for the two settings above before Kea 1.9.1.
	Mode      string          `json:"reservation-mode"`
	Suffix    string          `json:"ddns-qualifying-suffix"`
	Options   keaOptions      `json:"option-data"`
	Database  json.RawMessage `json:"hosts-database"`
	Databases json.RawMessage `json:"hosts-databases"`
}

func (r *reader) keaConfig(src source) {
	if !r.firstTime(src.id, keaConfig) {
		return
	}
	text := r.keaPlainText(src)
	if r.err != nil || len(text.json) == 0 {
		return
	}
	var servers struct{ Dhcp4, Dhcp6 json.RawMessage }
	if err := json.Unmarshal(text.json, &servers); err != nil {
		r.fail(fmt.Errorf("%s: %s", text.position(0), describeJSONError(err)))
	}
	for _, server := range []json.RawMessage{servers.Dhcp4, servers.Dhcp6} {
		if server != nil {
			s := keaServer{keaText: text}
			s.section(server, nil)
			s.finish()
		}
	}
}

func (s *keaServer) section(text json.RawMessage, parent *keaScope) {
	var section keaSection
	err := json.Unmarshal(text, &section)
	at := s.position(section.Offset)
	if err != nil {
		// The other keys have been decoded.
		s.r.warn(at, describeJSONError(err))
	}
	if section.Database != nil || section.Databases != nil {
		s.r.warn(at, "reservations in a database are not read")
	}
	scope := &keaScope{parent: parent, inSubnet: string(section.InSubnet)}
	if parent != nil {
		scope.dns.parent = &parent.dns
	}
	if section.Mode != "" {
		scope.inSubnet = fmt.Sprint(section.Mode == "all" || section.Mode == "out-of-pool")
	}
	if section.Global == "true" || section.Mode == "global" {
		s.usesGlobal = true
	}
	suffix, offered := canonicalDomain(section.Suffix), section.Options.domain()
	s.r.domains.name(suffix)
	s.r.domains.name(offered)
	scope.dns.domain = cmp.Or(offered, suffix)
	if subnet, err := netip.ParsePrefix(strings.TrimSpace(section.Subnet)); err == nil {
		s.r.addSubnet(at, subnet, &scope.dns)
	}
	for _, entry := range section.Reservations {
		if s.r.err == nil {
			s.reservation(entry, scope)
		}
	}
	for _, inner := range slices.Concat(section.Subnet4, section.Subnet6, section.SharedNetworks) {
		if s.r.err == nil {
			s.section(inner, scope)
		}
	}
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

func (options keaOptions) domain() string { return canonicalDomain(options.text("domain-name", "15")) }

type keaReservation struct {
	keaObject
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

func (s *keaServer) reservation(text json.RawMessage, scope *keaScope) {
	var entry keaReservation
	err := json.Unmarshal(text, &entry)
	at := s.position(entry.Offset)
	if err != nil {
		s.r.warn(at, describeJSONError(err))
		return
	}
	// Kea never answers a client in this class.
	if slices.Contains(entry.Classes, "DROP") {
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
