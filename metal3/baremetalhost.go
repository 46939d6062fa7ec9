package metal3

import (
	"cmp"
	"fmt"
	"path"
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
	State      string
	PoweredOn  bool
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

// Ref names the BareMetalHost.
func (b BareMetalHost) Ref() Ref { return Ref{KindBareMetalHost, b.Namespace, b.Name} }

// Hardware returns what b says of its machine, less what nodevouch wrote into it.
func (b BareMetalHost) Hardware() inventory.Hardware {
	h := inventory.Hardware{MACs: []string{b.BootMAC}, UUID: b.systemID(), State: b.power()}
	for _, n := range b.NICs {
		if n.Name != "" {
			h.MACs = append(h.MACs, n.MAC)
		}
	}
	return h
}

// power is unknown unless the operator has read it, and is still reading it.
// Otherwise poweredOn is only the field's default, or an old reading.
func (b BareMetalHost) power() inventory.State {
	unread := slices.Contains([]string{"", "registering", "unmanaged"}, b.State)
	unreachable := strings.HasSuffix(b.ErrorType, "registration error")
	switch {
	case unread || unreachable || b.Detached || b.Paused:
		return inventory.Unknown
	case b.PoweredOn:
		return inventory.Running
	}
	return inventory.Off
}

// systemID ends a Redfish address. A virtual BMC uses the domain's UUID.
func (b BareMetalHost) systemID() string {
	address, _, _ := strings.Cut(b.BMCAddress, "?")
	return path.Base(address)
}

// candidates are the hosts that have any of b's MACs, or the UUID that ends its
// Redfish address. A domain out of scope with that UUID is a rival too.
func (b BareMetalHost) candidates(in Input) []*inventory.Host {
	uuid := b.systemID()
	hosts := hostsThat(in.Inventory, func(h *inventory.Host) bool {
		hasCard := func(n NIC) bool { return h.HasMAC(n.MAC) }
		return h.HasUUID(uuid) || h.HasMAC(b.BootMAC) || slices.ContainsFunc(b.NICs, hasCard)
	})
	domain, ok := in.Inventory.Domain(uuid)
	if ok && len(hosts) > 0 && !slices.Contains(hosts, domain) {
		return append(hosts, domain)
	}
	return hosts
}

func (b BareMetalHost) hosts(in Input) []*inventory.Host {
	if b.Deleting {
		return nil
	}
	return b.candidates(in)
}

func (b BareMetalHost) whyLeft(Input) string {
	switch {
	case b.Deleting:
		return "it is being deleted"
	case !slices.Contains(writableStates, b.State):
		return fmt.Sprintf("no node runs in its state, %q", b.State)
	}
	return ""
}

func (b BareMetalHost) plan(in Input, host *inventory.Host) Plan {
	t := targetFor(in, host, b.Hostname)
	name := cmp.Or(t.name, b.Hostname)
	hasNodeIP := func(n NIC) bool { return parseIP(n.IP) == t.addrs[0].Addr }
	// Cluster API's nodeRef shows which hosts are another cluster's.
	node := b.clusterMachine(in.ClusterMachines).Node
	if _, ours := in.Inventory.Node(node); node != "" && !ours {
		return Plan{Outcome: Leave, Message: "it is linked to the Node " + node + ", which this cluster does not have"}
	}
	isLinkedConsumer := func(m Machine) bool { return m.Ref() == b.Consumer && m.Node != "" }
	linked := node != "" || slices.ContainsFunc(in.Machines, isLinkedConsumer)
	hasOutdatedIP := func(n NIC) bool { return isOutdated(in.Inventory, t.host, parseIP(n.IP)) }
	outdated := slices.ContainsFunc(b.NICs, hasOutdatedIP)
	if linked && name == b.Hostname && slices.ContainsFunc(b.NICs, hasNodeIP) && !outdated {
		return Plan{Outcome: Leave, Message: "it is linked, and " + t.describe()}
	}

	if doubt := t.doubt(in.Inventory); doubt != "" {
		return Plan{Outcome: Wait, Message: doubt}
	}
	// Of two hosts that swapped addresses, one has to go first.
	other, taken := otherMachineWith(in.Machines, b.Consumer, t.addrs[0].Addr)
	if taken && !outdated && !slices.ContainsFunc(b.NICs, hasNodeIP) {
		return t.stillListed(other)
	}

	nics := slices.Clone(b.NICs)
	for _, a := range t.addrs {
		nics = t.place(nics, a)
	}
	for i := range nics {
		if hasOutdatedIP(nics[i]) {
			nics[i].IP = ""
		}
	}
	// The entries become the Machine's InternalIPs in this order.
	at := slices.IndexFunc(nics, hasNodeIP)
	nics = slices.Concat(nics[at:at+1], nics[:at], nics[at+1:])
	if name == b.Hostname && slices.Equal(nics, b.NICs) {
		return Plan{Outcome: Leave, Message: t.describe()}
	}
	hasData := slices.Contains(in.HardwareData, b.Ref())
	switch {
	case hasData && b.NoInspection:
		return outcome(Yield, "inspection is off, so the baremetal-operator would copy HardwareData %s over any "+
			"write; correct or delete that object: %s", b.Name, t.describe())
	case hasData && b.NoHardware:
		// The operator restores the inspection's result only into an absent field.
		return outcome(Wait, "the baremetal-operator has yet to copy HardwareData %s into its status", b.Name)
	}
	return Plan{Outcome: Write, Message: t.describe(), Hostname: name, NICs: nics,
		Before: showHardware(b.Hostname, b.NICs), After: showHardware(name, nics)}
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

// place puts an address on its card's entry for that family, or on a new one.
func (t target) place(nics []NIC, a inventory.Address) []NIC {
	onCard := func(n NIC) bool { return inventory.CanonicalMAC(n.MAC) == a.MAC }
	for _, fits := range []func(NIC) bool{
		// The address may be on a bond or bridge, under any MAC.
		func(n NIC) bool { return parseIP(n.IP) == a.Addr },
		func(n NIC) bool {
			old := parseIP(n.IP)
			// What the Node reports is in use, even if no record has it.
			inUse := slices.Contains(t.reported, old) && !t.host.Holds(old)
			placed := slices.ContainsFunc(t.addrs, func(o inventory.Address) bool { return o.Addr == old })
			return onCard(n) && old.IsValid() && old.Is4() == a.Addr.Is4() && !inUse && !placed
		},
		func(n NIC) bool { return onCard(n) && !parseIP(n.IP).IsValid() },
	} {
		if at := slices.IndexFunc(nics, fits); at >= 0 {
			nics[at].IP = a.Addr.String()
			return nics
		}
	}
	entry := NIC{MAC: a.MAC}
	if at := slices.IndexFunc(nics, onCard); at >= 0 {
		entry = nics[at]
	}
	entry.IP = a.Addr.String()
	return append(nics, entry)
}
