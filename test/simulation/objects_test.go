package simulation

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/nodevouch/nodevouch/metal3"
)

const namespace = "machines"

// addObjects gives a host the BareMetalHost and the Machine that such a lab has.
func (l *lab) addObjects(d dice, h *host) {
	if h.problem == otherNetwork {
		return
	}
	name := fmt.Sprintf("host-%d", h.index)
	if l.libvirtMachines {
		h.machine = &metal3.Machine{
			Namespace: namespace, Name: h.domain, Phase: "Provisioned",
			ProviderKind: "LibvirtMachineProviderConfig", InstanceID: h.uuid,
		}
	}
	if !l.bareMetalHosts {
		return
	}
	h.bmh = &metal3.BareMetalHost{
		Namespace: namespace, Name: name, State: "provisioned", PoweredOn: h.runs(), BootMAC: h.macs[0], NoHardware: true,
	}
	if d.percent(65) {
		// Inspection runs in a ramdisk, which may have had another lease than the node has.
		h.inspect(oneOf(d, h.addr, h.addr, h.addr, onLab(150+h.index)))
	}
	switch {
	case h.problem == spare:
		h.bmh.State = oneOf(d, "available", "inspecting", "preparing", "deprovisioning")
	case h.problem == "" && h.index > 0 && d.percent(10):
		// The assisted installer's hosts have no consumer.
	case l.openShift:
		h.bmh.Consumer = metal3.Ref{Kind: metal3.KindMachine, Namespace: namespace, Name: name}
		h.machine = &metal3.Machine{
			Namespace: namespace, Name: name, Phase: "Provisioned",
			ProviderKind: "BareMetalMachineProviderSpec", BareMetalHost: namespace + "/" + name,
		}
	default:
		h.bmh.Consumer = metal3.Ref{Kind: "Metal3Machine", Namespace: namespace, Name: name}
		h.bmh.Cluster = "lab"
		if h.problem == otherCluster {
			h.bmh.Cluster = "other"
		}
	}
}

func (h *host) inspect(addr netip.Addr) {
	h.inspectedName, h.inspectedAddr = h.name, addr
	h.bmh.NoHardware = false
	h.bmh.Hostname = h.name
	h.bmh.NICs = []metal3.NIC{{Name: "eth0", MAC: h.macs[0], IP: addr.String()}}
}

// reuseAddress has a new host's address still stand in the objects of another host that never joined.
func (l *lab) reuseAddress(d dice) {
	old := l.pick(d, func(h *host) bool { return h.bmh != nil && !h.paused && l.nodeOf(h) == nil })
	heir := l.pick(d, func(h *host) bool {
		return h != old && h.problem == "" && l.nodeOf(h) == nil && (h.style == reserved || h.style == leased)
	})
	if old == nil || heir == nil {
		return
	}
	old.inspect(heir.addr)
	l.heir, heir.clashes = heir, old.runs()
	if heir.inspectedAddr == heir.addr {
		heir.inspect(onLab(150 + heir.index))
	}
	l.counts.add("an address is reused")
}

// runControllers does what OpenShift's controllers do: it copies each BareMetalHost's entries to its Machine, and
// links each Node to the Machine that lists its first address.
func (l *lab) runControllers() {
	for _, h := range l.hosts {
		if h.machine != nil && h.bmh != nil {
			h.machine.Addresses = entriesOf(h.bmh)
		}
	}
	for _, n := range l.nodes {
		if len(n.Addrs) == 0 || slices.ContainsFunc(l.hosts, func(h *host) bool { return h.linkedTo(n.Name) }) {
			continue
		}
		if listing := l.machinesListing(n.Addrs[0]); len(listing) == 1 && listing[0].machine.Node == "" {
			listing[0].machine.Node = n.Name
		}
	}
}

func (h *host) linkedTo(node string) bool { return h.machine != nil && h.machine.Node == node }

// machinesListing returns the hosts whose Machine lists an address.
func (l *lab) machinesListing(addr netip.Addr) (hosts []*host) {
	for _, h := range l.hosts {
		if h.machine != nil && slices.Contains(h.machine.Addresses, addressEntry(addr)) {
			hosts = append(hosts, h)
		}
	}
	return hosts
}

func addressEntry(addr netip.Addr) metal3.MachineAddress {
	return metal3.MachineAddress{Type: "InternalIP", Address: addr.String()}
}

func nameEntry(name string) metal3.MachineAddress {
	return metal3.MachineAddress{Type: "Hostname", Address: name}
}

func entriesOf(b *metal3.BareMetalHost) (entries []metal3.MachineAddress) {
	for _, nic := range b.NICs {
		if nic.IP != "" {
			entries = append(entries, metal3.MachineAddress{Type: "InternalIP", Address: nic.IP})
		}
	}
	if b.Hostname != "" {
		entries = append(entries, nameEntry(b.Hostname))
	}
	return entries
}

// stillInspected reports whether an entry that inspection wrote for a host is still in its BareMetalHost.
func (h *host) stillInspected(entry metal3.MachineAddress) bool {
	if h.inspectedName == "" {
		return false
	}
	wasInspected := entry == nameEntry(h.inspectedName) || entry == addressEntry(h.inspectedAddr)
	return wasInspected && slices.Contains(entriesOf(h.bmh), entry) && !slices.Contains(h.bmh.Written, entry)
}

// written returns the entries that nodevouch has marked as its own in a host's objects.
func (h *host) written() []metal3.MachineAddress {
	switch {
	case h.bmh != nil:
		return h.bmh.Written
	case h.machine != nil:
		return h.machine.Written
	}
	return nil
}

// objects returns what the cluster serves of Machines and BareMetalHosts.
func (l *lab) objects() metal3.Input {
	in := metal3.Input{Apart: l.managementCluster()}
	for _, h := range l.hosts {
		if h.machine != nil && l.failing != machinesSource {
			in.Machines = append(in.Machines, *h.machine)
		}
		if h.bmh == nil || l.failing == bareMetalHostsSource {
			continue
		}
		in.BareMetalHosts = append(in.BareMetalHosts, *h.bmh)
		if h.bmh.Cluster != "" {
			machine := metal3.ClusterMachine{Infrastructure: h.bmh.Consumer, Cluster: h.bmh.Cluster}
			if l.nodeOf(h) != nil {
				machine.Node = h.name
			}
			in.ClusterMachines = append(in.ClusterMachines, machine)
		}
	}
	return in
}

// change returns the host of a plan's object, and the object's entries before and after the write.
func (l *lab) change(plan metal3.Plan) (h *host, before, after []metal3.MachineAddress) {
	for _, h := range l.hosts {
		if h.bmh != nil && h.bmh.Ref() == plan.Ref {
			return h, entriesOf(h.bmh), entriesOf(&metal3.BareMetalHost{Hostname: plan.Hostname, NICs: plan.NICs})
		}
		if h.machine != nil && h.machine.Ref() == plan.Ref {
			return h, h.machine.Addresses, plan.Addresses
		}
	}
	panic("a plan is for " + plan.Ref.String() + ", which does not exist")
}

func (l *lab) apply(plan metal3.Plan) {
	h, before, after := l.change(plan)
	l.note("nodevouch writes the %s of %s: %v becomes %v", plan.Ref.Kind, h, before, after)
	l.counts.add("a " + plan.Ref.Kind + " is written")
	for _, entry := range before {
		switch {
		case slices.Contains(after, entry):
		case h.stillInspected(entry):
			l.counts.add("an inspected entry is removed")
		case entry.Type == "Hostname":
			l.counts.add("a name that nodevouch wrote is removed")
		}
	}
	if plan.Ref.Kind == metal3.KindMachine {
		h.machine.Addresses, h.machine.Written, h.machine.Removed = plan.Addresses, plan.Written, plan.Removed
		return
	}
	h.bmh.Stub = h.bmh.Stub || h.bmh.NoHardware
	h.bmh.Hostname, h.bmh.NICs, h.bmh.NoHardware = plan.Hostname, plan.NICs, false
	h.bmh.Written, h.bmh.Removed = plan.Written, plan.Removed
}
