package dhcp

import (
	"net/netip"
	"strings"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// hostEntry is one host of a server's configuration. It becomes a reservation for
// each of its addresses once the whole file has been read, since the settings that
// complete its name and its addresses may come after it.
type hostEntry struct {
	// Reservation has what all of those reservations share, and so no address.
	inventory.Reservation
	addrs []netip.Addr
	// addrNames are DNS names that the server looks up for further addresses.
	addrNames []string
	// domains is the scope that gives the host its DNS domain. It may be nil.
	domains *domainScope
}

func (e *hostEntry) addMAC(mac string) {
	if e.MAC == "" {
		e.MAC = mac
		return
	}
	e.OtherMACs = append(e.OtherMACs, mac)
}

// identified reports whether the server knows the host by more than the name that it sends.
func (e *hostEntry) identified() bool { return e.MAC != "" || e.DUID != "" }

// reservations puts a short name into domain, unless that is empty.
func (e *hostEntry) reservations(domain string) (all []inventory.Reservation) {
	res := e.Reservation
	isShort := res.Name != "" && !strings.Contains(res.Name, ".")
	if isShort && domain != "" {
		res.Name += "." + domain
	}
	// The server gives the host the addresses of these names, so they are its names too.
	for _, name := range e.addrNames {
		named := res
		named.Name = name
		all = append(all, named)
	}
	if len(e.addrs) == 0 {
		return append(all, res)
	}
	for _, addr := range e.addrs {
		res.Addr = addr
		all = append(all, res)
	}
	return all
}

func (r *reader) addEntry(entry hostEntry, domains *domainScope) {
	entry.domains = domains
	r.entries = append(r.entries, entry)
}
