package hypervisor

import (
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// The types of package inventory, which documents them.
//
//nolint:revive // Each is documented there.
type (
	Address     = inventory.Address
	Cluster     = inventory.Cluster
	DNSEntry    = inventory.DNSEntry
	Domain      = inventory.Domain
	EgressIP    = inventory.EgressIP
	Floating    = inventory.Floating
	Hardware    = inventory.Hardware
	Host        = inventory.Host
	Inventory   = inventory.Inventory
	Lease       = inventory.Lease
	NIC         = inventory.NIC
	Name        = inventory.Name
	NearMiss    = inventory.NearMiss
	Network     = inventory.Network
	Node        = inventory.Node
	Options     = inventory.Options
	Origin      = inventory.Origin
	Outsider    = inventory.Outsider
	Records     = inventory.Records
	Reservation = inventory.Reservation
	SetAside    = inventory.SetAside
	SourceKind  = inventory.SourceKind
	State       = inventory.State
	Statement   = inventory.Statement
)

// The constants of package inventory.
const (
	Hypervisor      = inventory.Hypervisor
	LeaseFile       = inventory.LeaseFile
	ReservationFile = inventory.ReservationFile
	Absent          = inventory.Absent
	Running         = inventory.Running
	Off             = inventory.Off
	Unknown         = inventory.Unknown
	FromFlag        = inventory.FromFlag
	FromReservation = inventory.FromReservation
	FromDNS         = inventory.FromDNS
	FromDomain      = inventory.FromDomain
	FromLease       = inventory.FromLease
	FromNode        = inventory.FromNode
)

// Join is [inventory.Join].
func Join(records []Records, opts Options, cluster Cluster, now time.Time) *Inventory {
	return inventory.Join(records, opts, cluster, now)
}

// ParseStatement is [inventory.ParseStatement].
func ParseStatement(text string) (Statement, error) { return inventory.ParseStatement(text) }

// CanonicalMAC is [inventory.CanonicalMAC].
func CanonicalMAC(s string) string { return inventory.CanonicalMAC(s) }

// CanonicalName is [inventory.CanonicalName].
func CanonicalName(s string) string { return inventory.CanonicalName(s) }

// ShortName is [inventory.ShortName].
func ShortName(name string) string { return inventory.ShortName(name) }
