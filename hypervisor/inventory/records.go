// Package inventory works out which hosts exist, and which Node is which host.
// It does no input or output.
//
// Each source gives [Records]. [Join] makes an [Inventory] of them, in which
// each name and each address has one owner.
package inventory

import (
	"net/netip"
	"time"
)

// SourceKind says what a source is.
type SourceKind int

// The kinds of source.
const (
	// Hypervisor knows which domains exist, and whether they run.
	Hypervisor SourceKind = iota
	// LeaseFile is what a DHCP server wrote.
	LeaseFile
	// ReservationFile is what an administrator wrote.
	ReservationFile
	// Absent is a default source that this machine does not have.
	Absent
	// Probed is the resolver and the wire.
	Probed
)

// Records is what one source said in one read.
type Records struct {
	Kind SourceKind
	// Source names the source in messages. It holds no credentials.
	Source string
	// URI is a hypervisor's URI. It holds no credentials either.
	URI string
	// Local is set for a hypervisor on this machine.
	Local bool
	// Err is why the source did not answer. If it is set, the rest is ignored.
	Err error
	// Dormant is set along with Err for a default libvirt that is installed here, but
	// has had no socket. A host may be one of its domains, or it may not be in use.
	Dormant bool
	Domains []Domain
	// Networks has one entry if the source is a file.
	Networks []Network
	// NetworksErr is why a hypervisor refused to list its networks. Networks is then
	// empty, and the domains are still known.
	NetworksErr error
	// Unsettled is why a file's records may be incomplete or out of date. They
	// keep their hosts in the inventory, but no decision rests on them.
	Unsettled error
	// Partial is why a part of a reservation file cannot be read. The rest counts, but
	// nothing does that the unread part could overrule.
	Partial error
	// EndedLeases are the addresses whose lease has lately ended or lost its name. DNS may still have that name.
	EndedLeases []netip.Addr
	// Warnings are about the lines of a file that were skipped.
	Warnings []string
	// Probes is all that a source of the kind Probed has.
	Probes *Probes
}

// Domain is a virtual machine. The administrator chose all of its fields.
type Domain struct {
	Name string
	UUID string
	// HWUUID is the UUID that its guest sees, if that is another.
	HWUUID  string
	Running bool
	// Paused is set if it has been started and does not run, as when it is suspended.
	Paused bool
	// WasPaused is set if it has been paused or restored since it booted. Only a local libvirt is asked for that.
	WasPaused bool
	NICs      []NIC
	// ConsoleLog is the file on its hypervisor that gets what its serial console prints, if there is one.
	ConsoleLog string
	// Emulated is set if QEMU runs it without KVM.
	Emulated bool
	// Started is when it was powered on, or zero. Only a local libvirt shows that.
	Started time.Time
	// Unread is why its XML cannot be read just now, as while it is busy with a snapshot. Its name,
	// UUID and state are current. The rest is as it was last read: it keeps other hosts from
	// what is this domain's, but backs no approval and no write for it.
	Unread error
	// NeverRead is set along with Unread if its XML has never been read. NICs is then
	// empty, and any MAC may be this domain's.
	NeverRead bool
}

// NIC is a domain's network card.
type NIC struct {
	MAC string
	// Network is the libvirt network that the NIC names, if any.
	Network string
	// Device is the bridge or macvtap device that the NIC is on, if known.
	Device string
	// Port is its tap on that bridge, while the domain runs.
	Port string
	// LinkDown is set if the administrator has set its link down.
	LinkDown bool
}

// Network is a libvirt network and what its DHCP server knows.
type Network struct {
	Name      string
	Bridge    string
	Active    bool
	DNSDomain string
	// DNSRanges are further domains. A lease has the first whose range holds its address.
	DNSRanges []DNSRange
	// DHCP is set if libvirt hands out addresses on it.
	DHCP bool
	// WithoutDHCP are those of its subnets in which it hands out none.
	WithoutDHCP []netip.Prefix
	// Gateways are the hypervisor's own addresses, each with its subnet's length.
	Gateways     []netip.Prefix
	Reservations []Reservation
	DNS          []DNSEntry
	Leases       []Lease
	// LeasesErr is why the leases could not be read.
	LeasesErr error
}

// DNSRange is the DNS domain of the addresses from First to Last.
type DNSRange struct {
	Name        string
	First, Last netip.Addr
}

// Reservation is a fixed DHCP entry. With neither MAC nor DUID, it goes to any
// guest that sends its name.
type Reservation struct {
	MAC string
	// OtherMACs are further NICs of the same machine.
	OtherMACs []string
	DUID      string
	Name      string
	Addr      netip.Addr
	// Label is what the file calls the entry, as in "host LABEL {". It gives no name by itself.
	Label string
}

// DNSEntry gives a name an address. It reserves nothing. A network has them in the order
// of their file, and of their line.
type DNSEntry struct {
	Name string
	Addr netip.Addr
}

// Lease is an address that a DHCP server handed out.
type Lease struct {
	// MAC is the one that the server saw. Only without it does DUID count.
	MAC  string
	DUID string
	Addr netip.Addr
	// Name may be any text that the guest sent.
	Name string
	// Expiry is zero for a lease that never ends.
	Expiry    time.Time
	Temporary bool
	// Renewed is when it was last granted or renewed, or zero if that is not known.
	Renewed time.Time
	// Vanished marks a lease that has only just gone from its file, which may be
	// half written. No other host can have its address or its name,
	// and its own host waits.
	Vanished bool
}
