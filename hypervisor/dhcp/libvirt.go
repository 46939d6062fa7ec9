package dhcp

import (
	"cmp"
	"slices"
	"strings"
)

var libvirtKeys = strings.Fields(`"ip-address" "mac-address" "expiry-time" "hostname" "client-id" "iaid" "server-duid"`)

func isLibvirtStatus(src source) bool {
	c, stray := jsonStart(src, "[")
	if c == nil {
		return false
	}
	// Kea's lists of reservations share the other keys, so those count only in
	// a file that is empty, or cut off before its first MAC.
	onlyOurs := stray.line == 0
	previous, _ := c.nextJSON()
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

func (r *reader) libvirtStatus(src source) {
	r.readJSON(src, "[", func(d *jsonDecoder) {
		d.items('[', func() {
			at := d.at()
			if e := decode[libvirtEntry](d); e != nil {
				r.addLease(at, e.lease())
			}
		})
	})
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
