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
	// Hypervisor knows which machines exist, and whether they run.
	Hypervisor SourceKind = iota
	// LeaseFile is what a DHCP server wrote.
	LeaseFile
	// ReservationFile is what an administrator wrote.
	ReservationFile
	// Absent is a default source that this machine does not have.
	Absent
	// Asked is the resolver and the wire.
	Asked
)

// Records is what one source said in one look.
type Records struct {
	Kind SourceKind
	// Source names the source in messages. It holds no credentials.
	Source string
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
	// Warnings are about the lines of a file that were skipped.
	Warnings []string
	// Inquiry is all that a source of the kind Asked has.
	Inquiry *Inquiry
}

// Domain is a virtual machine. The administrator chose all of its fields.
type Domain struct {
	Name    string
	UUID    string
	Running bool
	// Paused is set if it has been started and does not run, as when it is suspended.
	Paused bool
	NICs   []NIC
	// Emulated is set if QEMU runs it without KVM.
	Emulated bool
	// Started is when it was powered on, or zero. Only a local libvirt shows that.
	Started time.Time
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
	// OtherMACs are further cards of the same machine.
	OtherMACs []string
	DUID      string
	Name      string
	Addr      netip.Addr
}

// DNSEntry gives a name an address. It reserves nothing.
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
	// half written. It still stands in others' way, and its own host waits.
	Vanished bool
}

// Cluster holds the facts that come from the cluster.
type Cluster struct {
	// APIName is the API server's host name, if it is reached by name.
	APIName string
	// APIAddrs are the addresses at which the API server is reached.
	APIAddrs []netip.Addr
	// APICertAddrs are the addresses in its certificate, such as its Service's.
	APICertAddrs []netip.Addr
	// VIPs are the API's and the ingress's addresses, which move between nodes.
	VIPs   []netip.Addr
	Egress []EgressIP
	// FloatingErr is why the VIPs or the egress IPs could not be read.
	FloatingErr error
	Nodes       []Node
	Hardware    []Hardware
	// HardwareErr is why the BareMetalHosts could not be read.
	HardwareErr error
	Links       []Link
	// LinksErr is why those, or the Hardware's, may be incomplete.
	LinksErr error
}

// Link says that a domain's Machine is linked to a Node.
type Link struct {
	// The domain has this UUID or, if that is empty, this name.
	UUID, Domain string
	Node         string
}

// EgressIP is an address that the network plugin puts on a node.
type EgressIP struct {
	Addr netip.Addr
	// Node is empty while it is not assigned.
	Node string
}

// Hardware is a machine that a BareMetalHost stands for.
type Hardware struct {
	MACs []string
	// UUID is the last part of its BMC's address, which may be a domain's UUID.
	UUID  string
	State State
	// Node is the one that its Machine is linked to, if any.
	Node string
	// OtherCluster names the cluster that it belongs to, if that is another.
	OtherCluster string
}

// Node is a Kubernetes Node. UUID and Addrs are its kubelet's own claims.
type Node struct {
	Name string
	UUID string
	// Addrs has the internal addresses first.
	Addrs        []netip.Addr
	ControlPlane bool
	Created      time.Time
	// Alive is set while its last heartbeat holds.
	Alive bool
}
