package metal3

import (
	"slices"
	"strings"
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
	// Written are the entries that nodevouch wrote, and Removed those that it took out.
	// Both come from its annotation.
	Written []MachineAddress
	Removed []Removal
}

// Ref names the Machine.
func (m Machine) Ref() Ref { return Ref{KindMachine, m.Namespace, m.Name} }

func (m Machine) isLibvirt() bool { return strings.HasPrefix(m.ProviderKind, "Libvirt") }

// isBareMetal reports whether the bare-metal provider manages it, even if it has no host yet.
func (m Machine) isBareMetal() bool {
	hasID := strings.HasPrefix(m.ProviderID, "baremetalhost:")
	return hasID || m.BareMetalHost != "" || strings.HasPrefix(m.ProviderKind, "BareMetal")
}

// whyLeft guards against a trap: a Machine with an address counts as
// provisioned, and fails for good if its actuator then finds no instance.
func (m Machine) whyLeft(x *index) string {
	_, backed := x.backing[m.Ref()]
	switch {
	case m.Deleting || m.Phase == "Deleting":
		return "it is being deleted"
	case m.Phase == "Failed":
		return "it has failed"
	case backed, m.isBareMetal():
		return "its addresses come from a BareMetalHost"
	case m.ProviderKind != "" && !m.isLibvirt() && m.ProviderID == "" && len(m.Addresses) == 0:
		return "its provider has not reported an instance"
	}
	return ""
}

func (m Machine) plan(x *index) Plan {
	left, unknown, host := m.whyLeft(x), x.whyUnknown(m.Ref()), x.hostOf(m.Ref())
	switch {
	case left != "":
		return Plan{Outcome: Leave, Found: left}
	case unknown != "":
		return Plan{Outcome: Wait, Found: unknown}
	case m.isLibvirt() && host.Domain != m.Name:
		return outcome(Wait, "its actuator looks for a domain named %s, and would not find %s", m.Name, host)
	case !m.isLibvirt() && x.metal[host] != nil:
		// It may be the bare-metal provider's, and be yet to claim that host.
		return outcome(Leave, "%s has a BareMetalHost", host)
	}
	t := x.targetFor(m.Ref(), m.Node, m.Addresses, m.Written)
	// libvirt's actuator writes empty names for a lease that has none. Those alone call for no write.
	before := slices.DeleteFunc(slices.Clone(m.Addresses), func(a MachineAddress) bool { return a.Address == "" })
	after := slices.DeleteFunc(slices.Clone(before), func(a MachineAddress) bool {
		if isIP(a) {
			return t.removesAddress(a.Address, "", false)
		}
		return isName(a) && t.removesName(a, false)
	})
	addrs, held := t.additions(after)
	for _, a := range addrs {
		after = t.add(after, ipEntry(a.Addr))
	}
	if held == nil || slices.ContainsFunc(before, isName) {
		after = t.addName(after)
	}
	after = toFront(after, t.placeOfNodeIP(after))
	if slices.Equal(before, after) {
		return t.planNoWrite(after, held)
	}
	plan := t.planWrite(before, after, held)
	plan.Addresses, plan.Before, plan.After = after, showAddresses(m.Addresses), showAddresses(after)
	plan.WasWritten, plan.WasRemoved = m.Written, m.Removed
	plan.Removed = withRemovals(m.Removed, removals(before, after, m.Written, nil))
	return plan
}

// add puts an IP behind the other IPs, and a name at the end. One that is there is only spelt right.
func (t *target) add(entries []MachineAddress, entry MachineAddress) []MachineAddress {
	at := slices.Index(canonical(entries), entry)
	if at >= 0 {
		entries[at] = entry
		return entries
	}
	at = len(entries)
	for isIP(entry) && at > 0 && !isIP(entries[at-1]) {
		at--
	}
	t.ours = append(t.ours, entry)
	return slices.Insert(entries, at, entry)
}

func (t *target) addName(entries []MachineAddress) []MachineAddress {
	name := t.nameToAdd(!slices.ContainsFunc(entries, isName))
	isListed := func(a MachineAddress) bool { return isName(a) && a.Address == name }
	if name == "" || t.linked && slices.ContainsFunc(entries, isListed) {
		return entries
	}
	return t.add(t.add(entries, MachineAddress{internalDNS, name}), MachineAddress{hostname, name})
}

func showAddresses(addresses []MachineAddress) string {
	parts := make([]string, len(addresses))
	for i, a := range addresses {
		parts[i] = a.Type + ":" + a.Address
	}
	return "[" + strings.Join(parts, " ") + "]"
}
