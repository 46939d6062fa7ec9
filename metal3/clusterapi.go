package metal3

import (
	"cmp"
	"slices"
)

// ClusterMachine is a Cluster API Machine. It is only read: its controllers
// rebuild its addresses from the BareMetalHost.
type ClusterMachine struct {
	// Infrastructure is spec.infrastructureRef, which a BareMetalHost names as its consumer.
	Infrastructure Ref
	Cluster        string
	// Node is the name in status.nodeRef.
	Node string
}

// OfCluster leaves out the hosts that a management cluster has given to other
// clusters than the named one. If it knows none of that name, all are kept.
func OfCluster(name string, hosts []BareMetalHost, machines []ClusterMachine) []BareMetalHost {
	others := otherClusters(name, hosts, machines)
	return slices.DeleteFunc(slices.Clone(hosts), func(b BareMetalHost) bool { return others[b.Ref()] != "" })
}

// otherClusters has the cluster of each host that is not the named one's.
func otherClusters(name string, hosts []BareMetalHost, machines []ClusterMachine) map[Ref]string {
	clusters := map[Ref]string{}
	for _, m := range machines {
		clusters[m.Infrastructure] = m.Cluster
	}
	others, known := map[Ref]string{}, false
	for _, b := range hosts {
		cluster := cmp.Or(clusters[b.Consumer], b.Cluster)
		if cluster == name {
			known = name != ""
		} else {
			others[b.Ref()] = cluster
		}
	}
	if !known {
		return nil
	}
	return others
}
