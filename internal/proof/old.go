package proof

import (
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/hypervisor/probe"
)

// Sighting is a handshake.
type Sighting = inventory.Handshake

// Standing is a Status.
type Standing = Status

// Lookups is probe.NameLookups.
func Lookups(inv *inventory.Inventory, node string) []inventory.Query {
	return probe.NameLookups(inv, node)
}
