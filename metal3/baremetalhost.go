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
	// Written are the entries that its mark gives as nodevouch's.
	Written []MachineAddress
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

func (b BareMetalHost) macs() []string {
	macs := []string{inventory.CanonicalMAC(b.BootMAC)}
	for _, n := range b.NICs {
		macs = append(macs, inventory.CanonicalMAC(n.MAC))
	}
	return macs
}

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
	left, obstacle := b.whyLeft(x), x.obstacle(b.Ref())
	switch {
	case left != "":
		return Plan{Outcome: Leave, Message: left}
	case obstacle != "":
		return Plan{Outcome: Wait, Message: obstacle}
	}
	base, rest := x.withInspection(b)
	t := x.targetFor(b.Ref(), x.consumers[b.Consumer].node, base.entries(), base.Written)
	after, hold := base.corrected(t)
	isSame := func(a, b NIC) bool { return a.MAC == b.MAC && a.IP == b.IP && a.Name == b.Name }
	differs := after.Hostname != b.Hostname || !slices.EqualFunc(after.NICs, b.NICs, isSame) || rest != ""
	plan := t.conclude(base.entries(), after.entries(), differs, hold)
	switch {
	case plan.Outcome != Write:
		return plan
	case x.hasData[b.Ref()] && b.NoInspection:
		return outcome(Yield, "inspection is off, so the baremetal-operator would copy HardwareData %s over any "+
			"write; correct or delete that object: %s", b.Name, plan.Message)
	case x.hasData[b.Ref()] && b.NoHardware:
		// The operator restores the inspection's result only into an absent field.
		return outcome(Wait, "the baremetal-operator has yet to copy HardwareData %s into its status", b.Name)
	case x.hasData[b.Ref()] && b.Stub:
		plan.Message = "HardwareData " + b.Name + " is copied into its status; " + plan.Message
	}
	plan.Hostname, plan.NICs, plan.Rest = after.Hostname, after.NICs, rest
	plan.Before, plan.After = showHardware(b.Hostname, b.NICs), showHardware(after.Hostname, after.NICs)
	return plan
}

// corrected returns b as it should be. hold is why the node's IP cannot be added, or empty.
func (b BareMetalHost) corrected(t *target) (_ BareMetalHost, hold string) {
	hadName := b.Hostname != ""
	if t.removesName(MachineAddress{hostname, b.Hostname}, true) {
		b.Hostname = ""
	}
	b.NICs = slices.Clone(b.NICs)
	for i, n := range b.NICs {
		if t.removesAddress(n.IP, n.MAC, slices.ContainsFunc(b.NICs, n.sharesCard)) {
			b.NICs[i].IP = ""
		}
	}
	addrs, hold := t.additions(b.entries())
	for _, a := range addrs {
		isListed := slices.Contains(canonical(b.entries()), ipEntry(a.Addr))
		// The IP that inspection found on a card may be static, and the record unused.
		if !isListed && !t.isReported(a) && !hasRoom(b.NICs, a) {
			continue
		}
		b.NICs = place(b.NICs, a)
		if !isListed {
			t.ours = append(t.ours, ipEntry(a.Addr))
		}
	}
	if b.Hostname == "" && (hold == "" || hadName) {
		b.Hostname = t.nameToAdd(true)
	}
	b.NICs = toFront(b.NICs, t.toLead(b.entries()))
	return b, hold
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
