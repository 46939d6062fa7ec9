package inventory

import (
	"slices"
	"strings"
)

// clusterName is what an API server called api.CLUSTER.BASE tells.
type clusterName struct{ cluster, base string }

func parseClusterName(apiName string) clusterName {
	labels := strings.SplitN(apiName, ".", 3)
	if len(labels) < 3 || labels[0] != "api" && labels[0] != "api-int" {
		return clusterName{}
	}
	return clusterName{labels[1], labels[2]}
}

// domain is CLUSTER.BASE, or empty.
func (c clusterName) domain() string { return strings.TrimPrefix(c.cluster+"."+c.base, ".") }

// claimNamesInCluster gives a domain called CLUSTER-X the name X too, unless that is another machine's.
func (j *joiner) claimNamesInCluster() {
	prefix := j.scope.clusterName.cluster + "-"
	for _, m := range j.hosts.all {
		name, prefixed := strings.CutPrefix(hostName(m.Domain), prefix)
		if prefixed && hostName(name) != "" && !isShared(name) && !j.isAnothers(ShortName(name), m) {
			j.claimName(fact{m: m, origin: FromDomain}, name)
		}
	}
}

// isAnothers reports whether the administrator, or the Node of a domain that runs, gives a label to another machine.
func (j *joiner) isAnothers(label string, m *Host) bool {
	isGiven := func(c *nameClaim) bool { return c.m != m && c.void == "" }
	runsElsewhere := func(node string) bool {
		other := j.hosts.byUUID[uuidKey(j.nodes[node].UUID)]
		return other != nil && other != m && other.State == Running
	}
	return slices.ContainsFunc(j.given[label], isGiven) || slices.ContainsFunc(j.nodesNamed[label], runsElsewhere)
}

// DNSDomains returns the lab's DNS domains, in which a resolver may be asked.
func (inv *Inventory) DNSDomains() []string { return inv.scope.dnsDomains }
