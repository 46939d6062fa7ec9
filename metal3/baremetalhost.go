package metal3

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// writableStates are those in which a write sticks and a node runs. Earlier,
// inspection would replace it, or the lease may be the ramdisk's.
var writableStates = []string{"provisioning", "provisioned", "externally provisioned", "unmanaged"}

// BareMetalHost is a Metal3 BareMetalHost.
type BareMetalHost struct {
	Namespace string
	Name      string
	Deleting  bool
	// State is status.provisioning.state.
	State     string
	PoweredOn bool
	// Offline is set if spec.online is false.
	Offline    bool
	BootMAC    string
	BMCAddress string
	// Consumer is spec.consumerRef.
	Consumer Ref
	// Cluster is the label cluster.x-k8s.io/cluster-name.
	Cluster string
	// NoInspection is set if inspection is turned off, and NoHardware if
	// status.hardware is absent.
	NoInspection, NoHardware bool
	Hostname                 string
	NICs                     []NIC
	// Detached and Paused are set by the annotations that make its operator leave it alone.
	Detached, Paused bool
	// ErrorType is status.errorType.
	ErrorType string
	// Written are the entries that nodevouch wrote, and Removed those that it took out.
	// Both come from its annotation.
	Written []MachineAddress
	Removed []Removal
	// Stub is set if nodevouch made status.hardware, and nobody has added to it.
	Stub bool
}

// NIC is an entry of a BareMetalHost's status.hardware.nics.
type NIC struct {
	MAC string
	IP  string
	// Name is only read. Inspection gives every entry one, and nodevouch none.
	Name string
	// Rest stands for the entry's other fields. Plans carry it along unread,
	// and copy it to a second entry for the same card.
	Rest string
}

func (n NIC) address() inventory.Address {
	return inventory.Address{Addr: parseIP(n.IP), MAC: inventory.CanonicalMAC(n.MAC)}
}

// sharesCard reports whether inspection found two interfaces with one MAC.
func (n NIC) sharesCard(other NIC) bool {
	return n.Name != "" && other.Name != "" && n.Name != other.Name && n.address().MAC == other.address().MAC
}

// Ref names the BareMetalHost.
func (b BareMetalHost) Ref() Ref { return Ref{KindBareMetalHost, b.Namespace, b.Name} }

// entries has the IPs in the order of the NICs, as the Machine gets them, and then the hostname.
func (b BareMetalHost) entries() []MachineAddress {
	var entries []MachineAddress
	for _, n := range b.NICs {
		entries = append(entries, MachineAddress{internalIP, n.IP})
	}
	return append(entries, MachineAddress{hostname, b.Hostname})
}

func (b BareMetalHost) whyLeft(x *index) string {
	consumer := x.consumers[b.Consumer]
	switch {
	case b.Deleting:
		return "it is being deleted"
	case !slices.Contains(writableStates, b.State):
		return fmt.Sprintf("no node runs in its state, %q", b.State)
	case consumer.elsewhere:
		return "it is linked to the Node " + consumer.node + ", which this cluster does not have"
	}
	return ""
}

func (b BareMetalHost) plan(x *index) Plan {
	left, unknown := b.whyLeft(x), x.whyUnknown(b.Ref())
	switch {
	case left != "":
		return Plan{Outcome: Leave, Found: left}
	case unknown != "":
		return Plan{Outcome: Wait, Found: unknown}
	}
	base, rest := x.withInspection(b.withStubAsOurs())
	t := x.targetFor(b.Ref(), x.consumers[b.Consumer].node, base.entries(), base.Written)
	after, held := base.corrected(t)
	if after.hasSameEntries(b) && rest == "" {
		return t.planNoWrite(after.entries(), held)
	}
	plan := t.planWrite(base.entries(), after.entries(), held)
	switch {
	case x.isOverwritten(b):
		return Plan{
			Outcome: Yield, Fix: "correct that object, or delete it", Command: deleteHardwareDataCommand(b.Ref()),
			Found: fmt.Sprintf("its addresses or its name are not those of %s, but inspection is off, "+
				"so the baremetal-operator would copy HardwareData %s over any write", t.host, b.Name),
		}
	case x.hasData[b.Ref()] && b.NoHardware:
		// The operator restores the inspection's result only into an absent field.
		return outcome(Wait, "the baremetal-operator has yet to copy HardwareData %s into its status", b.Name)
	case x.hasData[b.Ref()] && b.Stub:
		plan.Found = "HardwareData " + b.Name + " is copied into its status; " + plan.Found
	}
	plan.Hostname, plan.NICs, plan.Rest = after.Hostname, after.NICs, rest
	plan.Before, plan.After = showHardware(b.Hostname, b.NICs), showHardware(after.Hostname, after.NICs)
	plan.WasWritten, plan.WasRemoved = b.Written, b.Removed
	plan.Removed = withRemovals(b.Removed, removals(b.entries(), after.entries(), base.Written, b.NICs))
	return plan
}

// withStubAsOurs counts all of a status that nodevouch made as its own, even where it could not write its annotation.
func (b BareMetalHost) withStubAsOurs() BareMetalHost {
	if b.Stub {
		b.Written = slices.DeleteFunc(canonical(b.entries()), func(e MachineAddress) bool { return e.Address == "" })
	}
	return b
}

// isOverwritten reports whether the operator copies a HardwareData over b's status on each of its passes.
func (x *index) isOverwritten(b BareMetalHost) bool { return x.hasData[b.Ref()] && b.NoInspection }

func (b BareMetalHost) hasSameEntries(other BareMetalHost) bool {
	isSame := func(a, b NIC) bool { return a.MAC == b.MAC && a.IP == b.IP && a.Name == b.Name }
	return b.Hostname == other.Hostname && slices.EqualFunc(b.NICs, other.NICs, isSame)
}

// corrected returns b as it should be. held is why the node's IP cannot be added, or nil.
func (b BareMetalHost) corrected(t *target) (_ BareMetalHost, held *inventory.Problem) {
	b.NICs = slices.Clone(b.NICs)
	for i, n := range b.NICs {
		if t.removesAddress(n.IP, n.MAC, slices.ContainsFunc(b.NICs, n.sharesCard)) {
			b.NICs[i].IP = ""
		}
	}
	addrs, held := t.additions(b.entries())
	for _, a := range addrs {
		isListed := lists(b.entries(), a.Addr)
		// The IP that inspection found on a card may be static, and the record unused.
		if !isListed && !t.isReported(a) && !hasRoom(b.NICs, a) {
			continue
		}
		b.NICs = place(b.NICs, a)
		if !isListed {
			t.ours = append(t.ours, ipEntry(a.Addr))
		}
	}
	b.NICs = toFront(b.NICs, t.placeOfNodeIP(b.entries()))
	b.Hostname = b.correctedName(t, held == nil)
	return b, held
}

// correctedName returns the hostname that b should have. A blank is filled only along with an address.
func (b BareMetalHost) correctedName(t *target, hasAddress bool) string {
	entry := MachineAddress{hostname, b.Hostname}
	if b.Consumer.Name == "" {
		// No Machine would get the name, and assisted-service writes no inventory for a host that has one.
		if t.isOurs(entry) && t.removes(b.Hostname, "the host has no consumer") {
			return ""
		}
		return b.Hostname
	}
	if b.Hostname == "" && hasAddress || t.removesName(entry, true) {
		return t.nameToAdd(true)
	}
	return b.Hostname
}

func showHardware(hostname string, nics []NIC) string {
	var parts []string
	if hostname != "" {
		parts = append(parts, "hostname:"+hostname)
	}
	for _, n := range nics {
		parts = append(parts, n.MAC+"="+n.IP)
	}
	return "[" + strings.Join(parts, " ") + "]"
}

// place puts an address on a blank entry of its card, or on a new one. One that is there already,
// perhaps on a bond or bridge under any MAC, is only spelt right.
func place(nics []NIC, a inventory.Address) []NIC {
	onCard := func(n NIC) bool { return n.address().MAC == a.MAC }
	at := slices.IndexFunc(nics, func(n NIC) bool { return parseIP(n.IP) == a.Addr })
	if at < 0 {
		at = slices.IndexFunc(nics, func(n NIC) bool { return onCard(n) && !parseIP(n.IP).IsValid() })
	}
	if at < 0 {
		entry := NIC{MAC: a.MAC}
		if twin := slices.IndexFunc(nics, onCard); twin >= 0 {
			entry = nics[twin]
		}
		nics, at = append(nics, entry), len(nics)
	}
	nics[at].IP = a.Addr.String()
	return nics
}
