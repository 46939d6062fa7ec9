// Package dhcp reads the lease and reservation files of DHCP servers. It says
// what a file holds, not what may be trusted.
package dhcp

import (
	"net/netip"
	"time"
)

// File is what one file holds, with the files that it includes or was rotated into.
type File struct {
	// Format names the format in words. It is empty for a file with no content.
	Format       string
	Leases       []Lease
	Reservations []Reservation
	// Names are the entries of a hosts or zone file, and DNS entries in a configuration.
	Names []Name
	// DNSDomain is set if the configuration names exactly one for its networks.
	DNSDomain string
	// Domains are the others. An address has the first whose range holds it.
	Domains []Domain
	// Warnings are about lines that were skipped. Each starts with "PATH:LINE: ".
	Warnings []string
	// Torn is set if the file ends in the middle of something, so that records
	// may be missing. A journal's unfinished last record does not count.
	Torn bool
	// Unreadable is the error of an included file that this user may not open. Its
	// server may, so records may be missing.
	Unreadable error
	// Paths are the files and directories on which the result depends, those
	// that are absent too. While none of them changes, neither does the result.
	Paths []string
}

// Lease is an address that a server has handed out and not taken back. It may
// have expired.
type Lease struct {
	// MAC is the one that the server saw, in lower case with colons, or empty.
	MAC string
	// DUID is the client's id, as lower-case hex bytes with colons, or empty.
	// An IPv4 lease has one only if it has no MAC. Ids that hold neither a MAC
	// nor a DUID start with "ff:ff:".
	DUID string
	Addr netip.Addr
	// Name is as the file has it, unescaped but not validated.
	Name string
	// Expiry is zero for a lease that never ends.
	Expiry    time.Time
	Temporary bool
}

// Reservation is a fixed entry. With neither MACs nor DUID, it goes to any
// client that sends its name.
type Reservation struct {
	// MACs are those of one machine.
	MACs []string
	DUID string
	// Name is as the file has it, or empty.
	Name  string
	Addrs []netip.Addr
	// AddrNames are DNS names that the server looks up for further addresses.
	AddrNames []string
	// DNSDomain is the one in scope for it, unless that is the file's.
	DNSDomain string
}

// Name gives a name an address.
type Name struct {
	Name string
	Addr netip.Addr
}

// Domain is the DNS domain of the addresses from First to Last.
type Domain struct {
	Name        string
	First, Last netip.Addr
}
