// Package dhcp parses the lease and reservation files of DHCP servers, hosts
// files and zone files into the record types of package inventory. It says what
// a file holds, and leaves it to inventory to decide what may be trusted.
package dhcp

import "github.com/nodevouch/nodevouch/hypervisor/inventory"

// File is what one file holds, with the files that it includes or was rotated into.
type File struct {
	// Network has the records, in the order of the file, and is named after the path.
	//
	// MACs and DUIDs are lower-case hex bytes with colons. A client id that holds
	// neither a MAC nor a DUID starts with "ff:ff:". Names are as the file has them,
	// unescaped but not validated. A lease may have expired. DNSDomain is set only
	// if the configuration names exactly one domain for its networks.
	inventory.Network
	// Format names the format in words. It is empty for a file with no content.
	Format string
	// Warnings are about lines that were skipped. Each starts with "PATH:LINE: ".
	Warnings []string
	// Truncated is set if the file ends in the middle of something, so that records
	// may be missing. A journal's unfinished last record does not count.
	Truncated bool
	// Partial is the error of the first part that could not be read: an include
	// that this user may not open, or a file of a directory. Records may be missing.
	Partial error
	// Paths are the files and directories on which the result depends, including
	// those that are absent. While none of them changes, neither does the result.
	Paths []string
}
