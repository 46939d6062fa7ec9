package metal3

import (
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// Evidence returns what the objects say of the hosts of the named cluster and of others.
// Nothing that nodevouch wrote is given as the result of an inspection.
func (in Input) Evidence(cluster string) (hosts []inventory.BareMetalHost, machines []inventory.Machine) {
	// nodes has each Node by what a BareMetalHost names as its consumer.
	nodes := map[Ref]string{}
	// Names repeat, so another cluster's link says nothing of a Node here.
	isOther := func(m ClusterMachine) bool { return m.Cluster != in.ClusterMachines[0].Cluster }
	managesOnlyOurs := in.Apart && !slices.ContainsFunc(in.ClusterMachines, isOther)
	for _, m := range in.ClusterMachines {
		if m.Cluster == cluster || managesOnlyOurs {
			nodes[m.Infrastructure] = m.Node
		}
	}
	// The OpenShift Machines in a management cluster are that cluster's own.
	if !in.Apart {
		consumed := in.consumedHosts()
		for _, m := range in.Machines {
			nodes[m.Ref()] = m.Node
			machines = append(machines, m.facts(consumed))
		}
	}
	others := otherClusters(cluster, in.BareMetalHosts, in.ClusterMachines)
	for _, b := range in.BareMetalHosts {
		if data, found := in.Inspections[b.Ref()]; found {
			b = b.asInspected(data)
		}
		h := b.Facts()
		h.Node = nodes[b.Consumer]
		h.OtherCluster = others[b.Ref()]
		hosts = append(hosts, h)
	}
	return hosts, machines
}

// consumedHosts has each BareMetalHost by its consumer.
func (in Input) consumedHosts() map[Ref]Ref {
	consumed := make(map[Ref]Ref, len(in.BareMetalHosts))
	for _, b := range in.BareMetalHosts {
		consumed[b.Consumer] = b.Ref()
	}
	return consumed
}

// facts has all of the Machine's addresses, whoever wrote them, since OpenShift links a Node by any.
func (m Machine) facts(consumed map[Ref]Ref) inventory.Machine {
	facts := inventory.Machine{Name: m.Ref().key(), Node: m.Node, Addrs: addrsOf(m.Addresses)}
	host, hasHost := m.bareMetalHost(consumed)
	switch {
	case hasHost:
		facts.BareMetalHost = host.key()
	case m.InstanceID != "":
		facts.UUID = m.InstanceID
	case m.isLibvirt(), m.ProviderID == "" && !m.isBareMetal():
		facts.Domain = m.Name
	}
	return facts
}

// bareMetalHost looks where the bare-metal actuator does, and then at the hosts' consumerRefs.
func (m Machine) bareMetalHost(consumed map[Ref]Ref) (Ref, bool) {
	key, hasID := strings.CutPrefix(m.ProviderID, "baremetalhost:///")
	if !hasID {
		key = m.BareMetalHost
	}
	// A providerID may end in the host's UID.
	if parts := strings.Split(key, "/"); len(parts) > 1 {
		return Ref{KindBareMetalHost, parts[0], parts[1]}, true
	}
	host, found := consumed[m.Ref()]
	return host, found
}

// addrsOf returns the valid InternalIPs among the entries.
func addrsOf(entries []MachineAddress) []netip.Addr {
	var addrs []netip.Addr
	for _, entry := range entries {
		if addr := parseIP(entry.Address); isIP(entry) && addr.IsValid() {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// Facts returns what b says of its machine, less what nodevouch wrote into it.
func (b BareMetalHost) Facts() inventory.BareMetalHost {
	h := inventory.BareMetalHost{
		Name: b.Ref().key(), MACs: b.inspectedMACs(), UUID: b.systemID(), State: b.power(), NotInService: b.notInService(),
	}
	written := b.withStubAsOurs().Written
	inspected := slices.DeleteFunc(canonical(b.entries()), func(e MachineAddress) bool {
		return slices.Contains(written, e)
	})
	h.InspectedAddrs = addrsOf(inspected)
	if slices.ContainsFunc(inspected, isName) {
		h.InspectedName = inventory.CanonicalName(b.Hostname)
	}
	return h
}

// inspectedMACs has the boot MAC first. It leaves out the entries with no name, which nodevouch adds.
func (b BareMetalHost) inspectedMACs() []string {
	macs := []string{b.BootMAC}
	for _, n := range b.NICs {
		if n.Name != "" {
			macs = append(macs, n.MAC)
		}
	}
	return macs
}

// notInService completes "its BareMetalHost ...". It is empty if a node can run on the host.
func (b BareMetalHost) notInService() string {
	if b.Deleting {
		return "is being deleted"
	}
	switch b.State {
	case "inspecting":
		return "is being inspected"
	case "preparing", "match profile":
		return "is being prepared"
	case "available", "ready":
		return "is " + b.State + ", and has not been provisioned"
	case "deprovisioning":
		return "is being deprovisioned"
	case "powering off before delete", "deleting":
		return "is being deleted"
	}
	return ""
}

// power is unknown unless the operator has read it, and is still reading it.
// Otherwise poweredOn is only the field's default, or an old value.
func (b BareMetalHost) power() inventory.State {
	unread := slices.Contains([]string{"", "registering", "unmanaged"}, b.State)
	unreachable := strings.HasSuffix(b.ErrorType, "registration error")
	switch {
	case b.State == "" && b.Offline:
		return inventory.Off
	case unread, unreachable, b.Detached, b.Paused:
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
