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

// IsClusterName reports whether a name stands for the cluster or for any machine. Only --host gives it to a host.
func IsClusterName(name string) bool {
	return slices.Contains([]string{"localhost", "kubernetes", "api", "api-int"}, ShortName(name)) || isUnderApps(name)
}

func isUnderApps(name string) bool { return strings.Contains("."+name+".", ".apps.") }
