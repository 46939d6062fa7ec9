package metal3

import (
	"slices"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// Evidence returns what the objects say of the hosts of the named cluster and of
// others: their power, their cluster, and the Nodes that they are linked to.
func (in Input) Evidence(cluster string) (hardware []inventory.BareMetalHost, links []inventory.Machine) {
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
	for _, m := range in.Machines {
		nodes[m.Ref()] = m.Node
		switch {
		case m.Node == "":
		case m.InstanceID != "":
			links = append(links, inventory.Machine{UUID: m.InstanceID, Node: m.Node})
		case m.isLibvirt() || m.ProviderID == "" && m.BareMetalHost == "":
			links = append(links, inventory.Machine{Domain: m.Name, Node: m.Node})
		}
	}
	others := otherClusters(cluster, in.BareMetalHosts, in.ClusterMachines)
	for _, b := range in.BareMetalHosts {
		h := b.Facts()
		h.Node = nodes[b.Consumer]
		h.OtherCluster = others[b.Ref()]
		hardware = append(hardware, h)
	}
	return hardware, links
}
