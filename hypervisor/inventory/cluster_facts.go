package inventory

import (
	"cmp"
	"net/netip"
	"slices"
)

// clusterFacts is a Cluster in a fixed order, with its objects indexed.
type clusterFacts struct {
	Cluster
	// apiName is the API server's canonical name, or empty.
	apiName string
	// apiAddrs are the addresses at which it is reached.
	apiAddrs []netip.Addr

	nodeNamed    map[string]Node
	nodesByLabel map[string][]Node
	nodesAt      map[netip.Addr][]Node
	// serviceNamed has each Service by NAME.NAMESPACE.
	serviceNamed map[string]Service
	serviceAt    map[netip.Addr]Service
	machinesAt   map[netip.Addr][]Machine
	// listedWithoutLiveNode are the addresses that a Machine lists and no live Node reports.
	listedWithoutLiveNode []netip.Addr
}

func indexCluster(c Cluster, src sources) clusterFacts {
	c.Nodes = sorted(c.Nodes, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	f := clusterFacts{
		Cluster: c, apiName: hostName(c.APIName),
		nodeNamed: map[string]Node{}, nodesByLabel: map[string][]Node{}, nodesAt: map[netip.Addr][]Node{},
		serviceNamed: map[string]Service{}, serviceAt: map[netip.Addr]Service{},
	}
	f.apiAddrs = sorted(c.APIAddrs, netip.Addr.Compare)
	if len(f.apiAddrs) == 0 {
		// A hypervisor that reaches the API server through a proxy often cannot resolve its name.
		f.apiAddrs = addrsInEntries(f.apiName, src.networks)
	}
	for _, n := range c.Nodes {
		f.nodeNamed[n.Name] = n
		f.nodesByLabel[ShortName(n.Name)] = append(f.nodesByLabel[ShortName(n.Name)], n)
		for _, addr := range n.Addrs {
			f.nodesAt[addr] = append(f.nodesAt[addr], n)
		}
	}
	for _, s := range sorted(c.Services, func(a, b Service) int { return cmp.Compare(a.String(), b.String()) }) {
		f.serviceNamed[s.Name+"."+s.Namespace] = s
		for _, addr := range s.Addrs {
			f.serviceAt[addr] = s
		}
	}
	f.indexMachines()
	return f
}

func (f *clusterFacts) indexMachines() {
	f.machinesAt = map[netip.Addr][]Machine{}
	for _, m := range sorted(f.Machines, func(a, b Machine) int { return cmp.Compare(a.Name, b.Name) }) {
		for _, addr := range m.Addrs {
			isFirst := len(f.machinesAt[addr]) == 0
			if isFirst && !slices.ContainsFunc(f.nodesAt[addr], func(n Node) bool { return n.Alive }) {
				f.listedWithoutLiveNode = append(f.listedWithoutLiveNode, addr)
			}
			f.machinesAt[addr] = append(f.machinesAt[addr], m)
		}
	}
}

func (s Service) String() string { return "Service " + s.Namespace + "/" + s.Name }

func addrsInEntries(name string, nets []*network) (addrs []netip.Addr) {
	for _, n := range nets {
		for _, entry := range n.DNS {
			if n.Active && name != "" && hostName(entry.Name) == name {
				addrs = append(addrs, entry.Addr)
			}
		}
	}
	return addrs
}

// isAPIName reports whether a name has the first label of the API server's.
func (f *clusterFacts) isAPIName(name string) bool {
	return f.apiName != "" && ShortName(name) == ShortName(f.apiName)
}

func (f *clusterFacts) isAPIAddress(addr netip.Addr) bool {
	return slices.Contains(f.apiAddrs, addr) || slices.Contains(f.APICertAddrs, addr)
}
