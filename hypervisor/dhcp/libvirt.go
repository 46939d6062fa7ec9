package dhcp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

var libvirtKeys = strings.Fields(`"ip-address" "mac-address" "expiry-time" "hostname" "client-id" "iaid" "server-duid"`)

func isLibvirtStatus(src source) bool {
	c := src.start()
	previous, _ := c.nextJSON()
	if previous != "[" {
		return false
	}
	// Kea's lists of reservations share the other keys, so those count only in
	// a file that is empty, or cut off before its first MAC.
	onlyOurs := true
	for i := range sampleSize {
		token, _ := c.nextJSON()
		switch {
		case token == "":
			return onlyOurs
		case token == ":" && (previous == `"mac-address"` || previous == `"expiry-time"`):
			return true
		case token == ":" && !slices.Contains(libvirtKeys, previous), token == "}",
			i == 0 && token != "{" && token != "]", previous == "]":
			onlyOurs = false
		}
		previous = token
	}
	return false
}

type libvirtEntry struct {
	Addr     string `json:"ip-address"`
	MAC      string `json:"mac-address"`
	Name     string `json:"hostname"`
	ClientID string `json:"client-id"`
	IAID     scalar `json:"iaid"`
	Expiry   scalar `json:"expiry-time"`
}

// libvirtStatus decodes the entries one by one, so that each has its line.
func (r *reader) libvirtStatus(src source) {
	decoder := json.NewDecoder(strings.NewReader(src.text))
	c := src.start()
	_, err := decoder.Token()
	for err == nil && r.err == nil && decoder.More() {
		var text json.RawMessage
		if err = decoder.Decode(&text); err != nil {
			break
		}
		start, passed := int(decoder.InputOffset())-len(text), len(src.text)-len(c.rest)
		c.take(start - passed)
		var entry libvirtEntry
		if err := json.Unmarshal(text, &entry); err != nil {
			r.warn(c.at, describeJSONError(err))
		} else {
			r.addLease(c.at, entry.lease())
		}
	}
	if err == nil && r.err == nil {
		_, err = decoder.Token()
	}
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		r.truncated(src.lastLine(), "the file ends before a bracket or a string is closed")
	case err != nil:
		r.fail(fmt.Errorf("%s: not valid JSON, in or after the entry that starts here", c.at))
	case decoder.More():
		r.warn(src.lastLine(), "text after the end of the document")
	}
}

func (e *libvirtEntry) lease() (l leaseFields) {
	l.setAddr("ip-address", e.Addr)
	l.setDnsmasqMAC("mac-address", e.MAC)
	// Older releases leave the key out of a lease that never ends.
	l.setExpiry("expiry-time", cmp.Or(string(e.Expiry), "0"))
	l.setHexID("client-id", e.ClientID)
	l.Name = e.Name
	l.Temporary = strings.HasPrefix(string(e.IAID), "T")
	return l
}
