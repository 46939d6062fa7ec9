package metal3

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

const (
	internalIP  = "InternalIP"
	internalDNS = "InternalDNS"
	hostname    = "Hostname"
)

// Machine is an OpenShift Machine.
type Machine struct {
	Namespace string
	Name      string
	Deleting  bool
	Phase     string
	// ProviderKind is the kind of spec.providerSpec.value.
	ProviderKind string
	ProviderID   string
	// InstanceID is status.providerStatus.instanceID: libvirt's domain UUID.
	InstanceID string
	// BareMetalHost is the annotation metal3.io/BareMetalHost.
	BareMetalHost string
	// Node is the name in status.nodeRef.
	Node      string
	Addresses []MachineAddress
	// Ours is set if nodevouch was the last to write Addresses.
	Ours bool
}

// MachineAddress is an entry of a Machine's status.addresses.
type MachineAddress struct {
	Type    string `json:"type"`
	Address string `json:"address"`
}

// Ref names the Machine.
func (m Machine) Ref() Ref { return Ref{KindMachine, m.Namespace, m.Name} }

func (m Machine) isLibvirt() bool { return strings.HasPrefix(m.ProviderKind, "Libvirt") }

func isIP(a MachineAddress) bool { return a.Type == internalIP }

func (m Machine) hasIP(addr netip.Addr) bool {
	isIt := func(a MachineAddress) bool { return isIP(a) && parseIP(a.Address) == addr }
	return slices.ContainsFunc(m.Addresses, isIt)
}

func (m Machine) hosts(in Input) []*inventory.Host {
	if m.whyLeft(in) != "" {
		return nil
	}
	return hostsThat(in.Inventory, func(h *inventory.Host) bool {
		if m.InstanceID != "" {
			return h.HasUUID(m.InstanceID)
		}
		// A source that does not answer may have a domain of that name too.
		return h.Domain == m.Name && len(in.Inventory.Unread()) == 0 && (m.ProviderID == "" || m.isLibvirt())
	})
}

// whyLeft guards against a trap: a Machine with an address counts as
// provisioned, and fails for good if its actuator then finds no instance.
func (m Machine) whyLeft(in Input) string {
	switch {
	case m.Deleting || m.Phase == "Deleting":
		return "it is being deleted"
	case m.Phase == "Failed":
		return "it has failed"
	case m.BareMetalHost != "", strings.HasPrefix(m.ProviderID, "baremetalhost:"),
		strings.HasPrefix(m.ProviderKind, "BareMetal"),
		slices.ContainsFunc(in.BareMetalHosts, func(b BareMetalHost) bool { return b.Consumer == m.Ref() }):
		return "its addresses come from a BareMetalHost"
	case m.ProviderKind != "" && !m.isLibvirt() && m.ProviderID == "" && len(m.Addresses) == 0:
		return "its provider has not reported an instance"
	}
	return ""
}

func (m Machine) plan(in Input, host *inventory.Host) Plan {
	if m.isLibvirt() && host.Domain != m.Name {
		return outcome(Wait, "its actuator looks for a domain named %s, and would not find %s", m.Name, host)
	}
	mayBeIt := func(b BareMetalHost) bool { return slices.Contains(b.candidates(in), host) }
	if !m.isLibvirt() && slices.ContainsFunc(in.BareMetalHosts, mayBeIt) {
		// It may be the bare-metal provider's, and be yet to claim that host.
		return Plan{Outcome: Leave, Message: host.String() + " has a BareMetalHost"}
	}
	var present []string
	for _, a := range m.Addresses {
		if a.Type == internalDNS || a.Type == hostname {
			present = append(present, a.Address)
		}
	}
	t := targetFor(in, host, present...)
	nodeIP := t.addrs[0].Addr

	addresses := slices.DeleteFunc(slices.Clone(m.Addresses), func(a MachineAddress) bool {
		return isIP(a) && (isOutdated(in.Inventory, host, parseIP(a.Address)) || t.hasLeft(m, a))
	})
	named := t.name == "" || slices.Contains(present, t.name)
	if m.Node != "" && len(addresses) == len(m.Addresses) && m.hasIP(nodeIP) && named {
		return Plan{Outcome: Leave, Message: "it is linked, and " + t.describe()}
	}

	// What is outdated goes even while nothing can be added, or two Machines
	// that swapped addresses would wait for ever.
	idle := Plan{Outcome: Leave, Message: t.describe()}
	other, taken := otherMachineWith(in.Machines, m.Ref(), nodeIP)
	doubt := t.doubt(in.Inventory)
	switch {
	case taken:
		idle = t.stillListed(other)
	case doubt != "":
		idle = Plan{Outcome: Wait, Message: doubt}
	default:
		addresses = t.addTo(addresses, func(addr netip.Addr) bool {
			_, taken := otherMachineWith(in.Machines, m.Ref(), addr)
			return taken
		})
	}
	if slices.Equal(addresses, m.Addresses) {
		return idle
	}
	if idle.Outcome == Wait {
		idle.Message = "only outdated ones are removed, since " + idle.Message
	}
	// libvirt's actuator writes empty names for a lease that has none.
	addresses = slices.DeleteFunc(addresses, func(a MachineAddress) bool { return a.Address == "" })
	return Plan{Outcome: Write, Message: idle.Message, Addresses: addresses,
		Before: showAddresses(m.Addresses), After: showAddresses(addresses)}
}

// hasLeft reports whether a is the node's IP as nodevouch last wrote it, and the
// host has since moved to another. DHCP servers forget a lease that they replace.
func (t target) hasLeft(m Machine, a MachineAddress) bool {
	old, now := parseIP(a.Address), t.addrs[0]
	// Only a new lease on the host's only NIC outweighs what its Node reports.
	mayBeInUse := slices.Contains(t.reported, old) && (len(t.host.MACs) > 1 || now.Origin != inventory.FromLease)
	isFirst := a == m.Addresses[slices.IndexFunc(m.Addresses, isIP)]
	return m.Ours && isFirst && !t.host.Holds(old) && old.Is4() == now.Addr.Is4() && !mayBeInUse
}

func showAddresses(addresses []MachineAddress) string {
	parts := make([]string, len(addresses))
	for i, a := range addresses {
		parts[i] = a.Type + ":" + a.Address
	}
	return "[" + strings.Join(parts, " ") + "]"
}

// isOutdated reports whether there is evidence that addr is no longer the host's.
func isOutdated(inv *inventory.Inventory, host *inventory.Host, addr netip.Addr) bool {
	if owner, ok := inv.Owner(addr); ok && owner != host {
		return true
	}
	return slices.ContainsFunc(host.Replaced, func(a inventory.Address) bool { return a.Addr == addr })
}

func otherMachineWith(machines []Machine, own Ref, addr netip.Addr) (Ref, bool) {
	for _, other := range machines {
		if other.Ref() != own && other.hasIP(addr) {
			return other.Ref(), true
		}
	}
	return Ref{}, false
}

// addTo adds the missing entries. The node linker compares text, and is woken
// only through the first InternalIP, so the node's IP goes there in canonical form.
func (t target) addTo(addresses []MachineAddress, taken func(netip.Addr) bool) []MachineAddress {
	first := MachineAddress{internalIP, t.addrs[0].Addr.String()}
	if at := slices.IndexFunc(addresses, isIP); at < 0 || addresses[at] != first {
		addresses = slices.DeleteFunc(addresses, func(a MachineAddress) bool {
			return isIP(a) && parseIP(a.Address) == t.addrs[0].Addr
		})
		addresses = slices.Insert(addresses, 0, first)
	}
	var wanted []MachineAddress
	for _, a := range t.addrs[1:] {
		if !taken(a.Addr) {
			wanted = append(wanted, MachineAddress{internalIP, a.Addr.String()})
		}
	}
	if t.name != "" {
		wanted = append(wanted, MachineAddress{internalDNS, t.name}, MachineAddress{hostname, t.name})
	}
	for _, entry := range wanted {
		if !slices.Contains(addresses, entry) {
			addresses = append(addresses, entry)
		}
	}
	return addresses
}
