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

func checkCluster(g group, f Facts, e Exam, readErr error) {
	const unreached = "the API server cannot be reached"
	serverNow := f.Now.Add(e.Route.Skew)
	g.gate("kubeconfig", "there is no kubeconfig to use", func() []Check { return checkKubeconfig(e).alone() })
	// A credential's dates can be read without the server.
	offline := g.unless("")
	g.gate("dns", unreached, func() []Check { return checkName(f, e.Route).alone() })
	g.gate("port", unreached, func() []Check { return checkPort(e.Route) })
	g.gate("tls", unreached, func() []Check { return checkTLS(e, f.Now).alone() })
	g.check("clock", func() []Check { return checkClock(e.Route).alone() })
	offline.check("credential", func() []Check { return checkCredential(e, serverNow).alone() })
	if e.CredentialErr != nil {
		g = g.unless("the credential does not work")
	}
	g.gate("server", "the API server does not work", func() []Check { return checkServer(e).alone() })
	g.check("permissions", func() []Check { return checkPermissions(e) })
	g.unless(mayNotRead(e, "")).check("objects", func() []Check { return checkObjects(readErr).alone() })
	if !e.Jobs.Nodes {
		return
	}
	g.add("approver", checkApprover(e)...)
	g = g.unless(mayNotRead(e, "certificatesigningrequests"))
	if e.DecidedErr != nil {
		g = g.unless("the CSRs cannot be read")
	}
	g.check("signer", func() []Check { return checkSigner(e, serverNow) })
	g.check("denials", func() []Check { return checkDenials(e, f.Inventory) })
}

// freshKubeconfig says where a working kubeconfig is to be had.
func freshKubeconfig(e Exam) string {
	if !e.Jobs.Nodes {
		return "give the management cluster's current kubeconfig with --machines-kubeconfig FILE"
	}
	return "give this cluster's current kubeconfig with --kubeconfig FILE: the installer's auth/kubeconfig, " +
		"or kubeadm's /etc/kubernetes/admin.conf"
}

func checkKubeconfig(e Exam) Check {
	contextFlag := "--context"
	if !e.Jobs.Nodes {
		contextFlag = "--machines-context"
	}
	p := problemIn(e.KubeconfigErr)
	switch {
	case e.KubeconfigErr == nil && e.Kubeconfig == "":
		return ok("this pod's service account, for %s", e.Route.Server)
	case e.KubeconfigErr == nil:
		return ok("%s has cluster %s at %s", e.Kubeconfig, e.Cluster, e.Route.Server)
	case p.Kind == cluster.BadProxy:
		return fault("the proxy-url in %s is not valid", e.Kubeconfig).mend(p)
	case p.Kind == cluster.BadContext:
		return fault("%v", p).fix("name one of its contexts with %s NAME:", contextFlag).
			run("kubectl" + sameFile(e) + " config get-contexts")
	}
	return fault("%v", p).fix("%s", cmp.Or(p.Fix, freshKubeconfig(e)))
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

func checkServer(e Exam) Check {
	const readyz = "/readyz?verbose"
	getRaw := "kubectl get --raw %s" + sameCluster(e)
	p := problemIn(e.ServerErr)
	switch {
	case e.ServerErr == nil && e.Unready:
		return warning("Kubernetes %s answers, but is not ready", e.Version).
			fix("wait if it is starting. This shows the part that fails:").run(getRaw, readyz)
	case e.ServerErr == nil:
		return ok("Kubernetes %s", e.Version)
	case p.Fix != "":
		return fault("%v", p).mend(p)
	case e.Version == "":
		return fault("%s does not give its version: %v", e.Route.Server.Host, e.ServerErr).
			fix("check that the kubeconfig's server is the API server, and wait if it is starting")
	}
	return fault("the API server answers, but cannot read its stored objects: %v", e.ServerErr).
		fix("check that etcd is running. This shows the part that fails:").run(getRaw, readyz)
}

// mayNotRead is the obstacle of a missing permission to read the resource, or any.
func mayNotRead(e Exam, resource string) string {
	if slices.ContainsFunc(e.Reviews, func(r cluster.Review) bool {
		reads := r.Verbs[0] == "list" || r.Verbs[0] == "watch"
		return reads && isMissing(r) && !r.Optional && (resource == "" || r.Resource == resource)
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
