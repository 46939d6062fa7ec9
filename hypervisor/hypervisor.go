// Package hypervisor opens the sources that know of hosts, and looks at them.
//
// A source, which is [Libvirt] or a [File], gives [Records]. [Sources] asks
// several at once. Package inventory makes hosts of their records.
package hypervisor

import (
	"github.com/nodevouch/nodevouch/hypervisor/internal/file"
	"github.com/nodevouch/nodevouch/hypervisor/internal/libvirt"
)

// Libvirt reads one libvirt daemon, and never writes to it.
type Libvirt = libvirt.Libvirt

// File reads one lease or reservation file, and the files that belong to it.
type File = file.File

// NewLibvirt checks a URI. It does not connect yet.
func NewLibvirt(uri string) (*Libvirt, error) { return libvirt.New(uri) }

// NewLeaseFile returns a source for what a DHCP server wrote.
func NewLeaseFile(path string) *File { return file.NewLeases(path) }

// NewReservationFile returns a source for a DHCP server's configuration, or for a hosts file.
func NewReservationFile(path string) *File { return file.NewReservations(path) }
