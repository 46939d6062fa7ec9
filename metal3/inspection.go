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
	// What inspection found is its word, even if nodevouch wrote the same before.
	b.Written = slices.DeleteFunc(slices.Clone(b.Written), func(entry MachineAddress) bool {
		return slices.Contains(canonical(inspected.entries()), entry)
	})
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
