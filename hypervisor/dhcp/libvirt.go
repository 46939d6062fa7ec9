package dhcp

import (
	"fmt"
	"slices"
	"strings"
)

var libvirtKeys = []string{"ip-address", "mac-address", "expiry-time", "hostname", "client-id", "iaid", "server-duid"}

func isLibvirtStatus(text string) bool {
	offset, ok := jsonStart(text, '[')
	if !ok {
		return false
	}
	lex := newJSONLexer(source{text: text[offset:]})
	if lex.next().kind != '[' {
		return false
	}
	switch lex.next().kind {
	case jsonEnd:
		return offset == 0
	case ']':
		return offset == 0 && lex.next().kind == jsonEnd
	}
	// Kea's lists of reservations share the other keys, so those count only in
	// a file that is cut off before its first MAC.
	var previous jsonToken
	onlyOurs := strings.HasPrefix(strings.TrimLeft(text, "[ \t\r\n"), "{")
	for range sampleSize {
		switch tok := lex.next(); {
		case tok.kind == jsonEnd:
			return onlyOurs
		case tok.kind == ':' && (previous.text == "mac-address" || previous.text == "expiry-time"):
			return true
		case tok.kind == '}', tok.kind == ':' && !slices.Contains(libvirtKeys, previous.text):
			onlyOurs = false
		default:
			previous = tok
		}
	}
	return false
}

type libvirtEntry struct {
	addr, mac, name, clientID, iaid, expiry string
}

func (r *reader) libvirtStatus(src source) {
	r.walkJSON(src, '[', false, func(p *jsonParser) {
		p.array(func() {
			at, faults := p.tok.at, p.faults
			// Older releases leave the key out of a lease that never ends.
			e := libvirtEntry{expiry: "0"}
			if !p.object(func(key string) { e.read(p, key) }) || p.faults != faults {
				return
			}
			lease, err := e.lease()
			if err != nil {
				r.warn(at, err.Error())
				return
			}
			r.file.Leases = append(r.file.Leases, lease)
		})
	})
}

func (e *libvirtEntry) read(p *jsonParser, key string) {
	switch key {
	case "ip-address":
		e.addr = p.scalar()
	case "mac-address":
		e.mac = p.scalar()
	case "hostname":
		e.name = p.scalar()
	case "client-id":
		e.clientID = p.scalar()
	case "iaid":
		e.iaid = p.scalar()
	case "expiry-time":
		e.expiry = p.scalar()
	default:
		p.skip()
	}
}

func (e *libvirtEntry) lease() (Lease, error) {
	lease := Lease{Name: strings.Clone(e.name), Temporary: strings.HasPrefix(e.iaid, "T")}
	var ok bool
	if lease.Addr, ok = parseAddr(e.addr); !ok {
		return Lease{}, fmt.Errorf("bad ip-address %s", quote(e.addr))
	}
	if lease.MAC, ok = parseDnsmasqMAC(e.mac); !ok && !isOtherHardware(e.mac) {
		return Lease{}, fmt.Errorf("bad mac-address %s", quote(e.mac))
	}
	if lease.Expiry, ok = parseExpiry(e.expiry); !ok {
		return Lease{}, fmt.Errorf("bad expiry-time %s", quote(e.expiry))
	}
	if e.clientID != "" {
		id, ok := parseHex(e.clientID)
		if !ok {
			return Lease{}, fmt.Errorf("bad client-id %s", quote(e.clientID))
		}
		lease.setClientID(id)
	}
	return lease, nil
}
