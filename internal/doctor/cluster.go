package doctor

import (
	"cmp"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/internal/cluster"
)

const (
	// No verdict rests on our clock, but guests start with the hypervisor's. A
	// signer dates its certificates back by five minutes, so from there on a new
	// one may not be valid yet.
	noticeableSkew = 10 * time.Second
	harmfulSkew    = 5 * time.Minute

	syncClock = "sudo timedatectl set-ntp true"
)

func checkCluster(g group, f Facts, cf ClusterFacts, readErr error) {
	const unreached = "the API server cannot be reached"
	serverNow := f.Now.Add(cf.Route.Skew)
	g.gate("kubeconfig", "there is no kubeconfig to use", func() []Check { return checkKubeconfig(cf).asList() })
	// A credential's dates can be read without the server.
	offline := g.unless("")
	g.gate("dns", unreached, func() []Check { return checkName(f, cf.Route).asList() })
	g.gate("port", unreached, func() []Check { return checkPort(cf.Route) })
	g.gate("tls", unreached, func() []Check { return checkTLS(cf, f.Now).asList() })
	g.check("clock", func() []Check { return checkClock(cf.Route).asList() })
	offline.check("credential", func() []Check { return checkCredential(cf, serverNow).asList() })
	if cf.CredentialErr != nil {
		g = g.unless("the credential does not work")
	}
	g.gate("server", "the API server does not work", func() []Check { return checkServer(cf).asList() })
	g.check("permissions", func() []Check { return checkPermissions(cf) })
	g.unless(mayNotRead(cf, "")).check("objects", func() []Check { return checkObjects(readErr).asList() })
	if !cf.Jobs.Nodes {
		return
	}
	g.check("approver", func() []Check { return checkOtherApprovers(cf) })
	g = g.unless(mayNotRead(cf, "certificatesigningrequests"))
	if cf.DecidedErr != nil {
		g = g.unless("the CSRs cannot be read")
	}
	g.check("signer", func() []Check { return checkSigner(cf) })
	g.check("denials", func() []Check { return checkDenials(cf, f.Inventory) })
}

// freshKubeconfig says where a working kubeconfig is to be had.
func freshKubeconfig(cf ClusterFacts) string {
	if !cf.Jobs.Nodes {
		return "give the management cluster's current kubeconfig with --machines-kubeconfig FILE"
	}
	return "give this cluster's current kubeconfig with --kubeconfig FILE: the installer's auth/kubeconfig, " +
		"or kubeadm's /etc/kubernetes/admin.conf"
}

func checkKubeconfig(cf ClusterFacts) Check {
	contextFlag := "--context"
	if !cf.Jobs.Nodes {
		contextFlag = "--machines-context"
	}
	p := problemIn(cf.KubeconfigErr)
	switch {
	case cf.KubeconfigErr == nil && cf.Kubeconfig == "":
		return ok("this pod's service account, for %s", cf.Route.Server)
	case cf.KubeconfigErr == nil:
		return ok("%s has cluster %s at %s", cf.Kubeconfig, cf.Cluster, cf.Route.Server)
	case p.Kind == cluster.BadProxy:
		return fault("the proxy-url in %s is not valid", cf.Kubeconfig).withFixOf(p)
	case p.Kind == cluster.BadContext:
		return fault("%v", p).fix("name one of its contexts with %s NAME:", contextFlag).
			run("kubectl" + sameFile(cf) + " config get-contexts")
	}
	return fault("%v", p).fix("%s", cmp.Or(p.Fix, freshKubeconfig(cf)))
}

func checkClock(r Route) Check {
	sure := r.Skew.Abs() - r.SkewMargin
	way := "ahead of"
	if r.Skew < 0 {
		way = "behind"
	}
	switch {
	case r.SkewMargin == 0:
		return skipped("the API server does not give its time")
	case sure < noticeableSkew:
		return ok("the API server's clock agrees with this machine's")
	}
	return warning("the API server's clock is %s %s this machine's", span(r.Skew), way).faultIf(sure >= harmfulSkew).
		fix("turn on NTP on whichever is wrong. A guest that was suspended is behind by that long:").run(syncClock)
}

func checkServer(cf ClusterFacts) Check {
	const readyz = "/readyz?verbose"
	getRaw := "kubectl get --raw %s" + sameCluster(cf)
	p := problemIn(cf.ServerErr)
	switch {
	case cf.ServerErr == nil && cf.Unready:
		return warning("Kubernetes %s answers, but is not ready", cf.Version).
			fix("wait if it is starting. This shows the part that fails:").run(getRaw, readyz)
	case cf.ServerErr == nil:
		return ok("Kubernetes %s", cf.Version)
	case p.Fix != "":
		return fault("%v", p).withFixOf(p)
	case cf.Version == "":
		return fault("%s does not give its version: %v", cf.Route.Server.Host, cf.ServerErr).
			fix("check that the kubeconfig's server is the API server, and wait if it is starting")
	}
	return fault("the API server answers, but cannot read its stored objects: %v", cf.ServerErr).
		fix("check that etcd is running. This shows the part that fails:").run(getRaw, readyz)
}

// mayNotRead gives the reason to skip a check if the permission to read the resource is missing.
// An empty resource stands for any.
func mayNotRead(cf ClusterFacts, resource string) string {
	if slices.ContainsFunc(cf.Reviews, func(r cluster.Review) bool {
		reads := r.Verbs[0] == "list" || r.Verbs[0] == "watch"
		if !reads || r.Optional || !isMissing(r) {
			return false
		}
		return resource == "" || r.Resource == resource
	}) {
		return "a permission is missing"
	}
	return ""
}

func checkObjects(readErr error) Check {
	if readErr != nil {
		return fault("%v", readErr).
			fix("see the API server's log. A custom resource may need its conversion webhook to be up")
	}
	return ok("CSRs, Nodes and everything else that nodevouch watches can be read")
}
