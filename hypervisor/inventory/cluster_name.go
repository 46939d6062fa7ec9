package inventory

import "strings"

// clusterName is what an API server called api.CLUSTER.BASE tells.
type clusterName struct{ cluster, base string }

func readClusterName(apiName string) clusterName {
	labels := strings.SplitN(apiName, ".", 3)
	if len(labels) < 3 || labels[0] != "api" && labels[0] != "api-int" {
		return clusterName{}
	}
	return clusterName{labels[1], labels[2]}
}

// domain is CLUSTER.BASE, or empty.
func (c clusterName) domain() string { return strings.TrimPrefix(c.cluster+"."+c.base, ".") }

// claimNamesInCluster gives a domain called CLUSTER-X the name X too, unless the
// administrator gave that name itself to another machine.
func (j *joiner) claimNamesInCluster() {
	for _, m := range j.machines {
		name, prefixed := strings.CutPrefix(hostName(m.Domain), j.clusterName.cluster+"-")
		taken := find(j.given[ShortName(name)], func(c *nameClaim) bool { return c.m != m && c.void == "" })
		if prefixed && hostName(name) != "" && !isShared(name) && taken == nil {
			j.claimName(fact{m: m, origin: FromDomain}, name)
		}
	}
}

// DNSDomains returns the lab's DNS domains, in which a resolver may be asked.
func (inv *Inventory) DNSDomains() []string { return inv.scope.dnsDomains }
