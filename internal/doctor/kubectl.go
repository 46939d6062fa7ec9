package doctor

import (
	"strings"

	"github.com/nodevouch/nodevouch/internal/snapshot"
)

// A bare kubectl acts on the reader's current cluster, which may be any. So each
// fix that uses it says which cluster is meant.

// flagInFormat is a part of a format for Check.run.
func flagInFormat(flag, value string) string {
	if value == "" {
		return ""
	}
	return " " + flag + " " + strings.ReplaceAll(snapshot.ShellWord(value), "%", "%%")
}

// sameFile makes kubectl use the same kubeconfig. A list of files can only come
// from KUBECONFIG, which kubectl reads too.
func sameFile(cf ClusterFacts) string {
	if strings.Contains(cf.Kubeconfig, ":") {
		return ""
	}
	return flagInFormat("--kubeconfig", cf.Kubeconfig)
}

func sameCluster(cf ClusterFacts) string { return sameFile(cf) + flagInFormat("--context", cf.Context) }

// asAdministrator is for a command that this kubeconfig's user may not run.
func asAdministrator(cf ClusterFacts) string {
	return "with kubectl logged in to " + cf.Route.Server.Host + " as its administrator"
}
