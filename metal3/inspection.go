package metal3

import (
	"slices"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// Inspection is a HardwareData's spec.hardware.
type Inspection struct {
	Hostname string
	NICs     []NIC
	// Rest stands for its other fields, or is empty if it has none. Plans carry it along unread.
	Rest string
}

// without returns the entries that inspection did not find. What it found counts as its own,
// even if nodevouch wrote the same before.
func (data Inspection) without(entries []MachineAddress) []MachineAddress {
	found := canonical(BareMetalHost{Hostname: data.Hostname, NICs: data.NICs}.entries())
	return slices.DeleteFunc(slices.Clone(entries), func(e MachineAddress) bool { return slices.Contains(found, e) })
}

// asInspected returns b with its HardwareData in the place of a status that has nothing from an
// inspection. Any other status outranks the HardwareData, since it may have been corrected.
func (b BareMetalHost) asInspected(data Inspection) BareMetalHost {
	b.Written = data.without(b.Written)
	if b.NoHardware || b.Stub {
		b.Hostname, b.NICs, b.Stub = data.Hostname, data.NICs, false
	}
	return b
}

// withInspection returns b as its operator would have it, had nodevouch made no stub: the
// operator copies a HardwareData only into an absent status.hardware. To remove the stub instead
// would leave the Machine without addresses until the operator's next pass, or for good.
// rest is what the status then gains besides the hostname and the NICs.
func (x *index) withInspection(b BareMetalHost) (_ BareMetalHost, rest string) {
	data, found := x.Inspections[b.Ref()]
	if !found {
		return b, ""
	}
	inspected := BareMetalHost{Hostname: data.Hostname, NICs: slices.Clone(data.NICs)}
	b.Written = data.without(b.Written)
	if !b.Stub || b.NoInspection {
		return b, ""
	}
	// The stub's entries stay where inspection found nothing, or where a node goes by them.
	_, hasNode := x.Inventory.Node(b.Hostname)
	if data.Hostname != "" && !hasNode && !x.vouched[b.Hostname] {
		b.Hostname = data.Hostname
	}
	for _, n := range b.NICs {
		a := n.address()
		if a.Addr.IsValid() && (hasRoom(inspected.NICs, a) || len(x.Inventory.NodesAt(a.Addr)) > 0) {
			inspected.NICs = place(inspected.NICs, a)
		}
	}
	b.NICs = inspected.NICs
	return b, data.Rest
}

// hasRoom reports whether a's card has no IP of its family.
func hasRoom(nics []NIC, a inventory.Address) bool {
	return !slices.ContainsFunc(nics, func(n NIC) bool { return n.address().Addr.IsValid() && sameSlot(n.address(), a) })
}
