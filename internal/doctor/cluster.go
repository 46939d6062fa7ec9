package doctor

import (
	"errors"
	"slices"
	"strings"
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

func checkCluster(g group, f Facts, e cluster.Exam, readErr error) {
	const unreached = "the API server is not reached"
	serverNow := f.Now.Add(e.Route.Skew)
	g.gate("kubeconfig", "there is no kubeconfig to use", func() []Check { return checkKubeconfig(e) })
	// A credential's dates can be read without the server.
	offline := g.unless("")
	g.gate("dns", unreached, func() []Check { return checkName(f, e.Route) })
	g.gate("port", unreached, func() []Check { return checkPort(e.Route) })
	g.gate("tls", unreached, func() []Check { return checkTLS(e, f.Now) })
	g.check("clock", func() []Check { return checkClock(e.Route) })
	offline.check("credential", func() []Check { return checkCredential(e, serverNow) })
	if e.Refused || e.CredentialErr != nil {
		g = g.unless("the credential does not work")
	}
	g.gate("server", "the API server cannot be used", func() []Check { return checkServer(e) })
	g.check("permissions", func() []Check { return checkPermissions(e) })
	g.unless(mayNotRead(e, "")).check("objects", func() []Check { return checkObjects(readErr) })
	if !e.Jobs.Nodes {
		return
	}
	g = g.unless(mayNotRead(e, "certificatesigningrequests"))
	if e.DecidedErr != nil {
		g.gate("signer", "the CSRs cannot be read", func() []Check { return checkObjects(e.DecidedErr) })
	} else {
		g.check("signer", func() []Check { return checkSigner(e, serverNow) })
	}
	g.check("denials", func() []Check { return checkDenials(e) })
}

// freshKubeconfig says where a working kubeconfig is to be had.
func freshKubeconfig(e cluster.Exam) string {
	if !e.Jobs.Nodes {
		return "give the management cluster's present kubeconfig with --machines-kubeconfig FILE"
	}
	return "give the present cluster's with --kubeconfig FILE: the installer's auth/kubeconfig, or kubeadm's /etc/kubernetes/admin.conf"
}

func checkKubeconfig(e cluster.Exam) []Check {
	contextFlag := "--context"
	if !e.Jobs.Nodes {
		contextFlag = "--machines-context"
	}
	switch err := e.KubeconfigErr; {
	case err == nil && e.Kubeconfig == "":
		return ok("this pod's service account, for %s", e.Route.Server).alone()
	case err == nil:
		return ok("%s has cluster %s at %s", e.Kubeconfig, e.Cluster, e.Route.Server).alone()
	case errors.Is(err, cluster.ErrHangs):
		return fault("%s cannot be read: %v", e.Kubeconfig, err).fix("see that it is a regular file, and that its file system answers").alone()
	case strings.Contains(err.Error(), "proxy-url"):
		return fault("the proxy-url in %s is not valid", e.Kubeconfig).fix("write it as http://HOST:PORT, https://HOST:PORT or socks5://HOST:PORT").alone()
	case strings.Contains(err.Error(), "permission denied"):
		return fault("%v", err).fix("run nodevouch as the file's owner, or give it a copy that this user can read").alone()
	case strings.Contains(err.Error(), "current-context"), strings.Contains(err.Error(), "locate context"):
		return fault("%v", err).fix("name one of its contexts with %s NAME:", contextFlag).run("kubectl" + sameFile(e) + " config get-contexts").alone()
	default:
		return fault("%v", err).fix("%s", freshKubeconfig(e)).alone()
	}
}

func checkClock(r cluster.Route) []Check {
	sure, way := r.Skew.Abs()-r.SkewMargin, "ahead of"
	if r.Skew < 0 {
		way = "behind"
	}
	switch {
	case r.SkewMargin == 0:
		return skipped("the API server does not give its time").alone()
	case sure < noticeableSkew:
		return ok("the API server's clock agrees with this machine's").alone()
	}
	return warning("the API server's clock is %s %s this machine's", span(r.Skew), way).faultIf(sure >= harmfulSkew).
		fix("turn on NTP on whichever is wrong. A guest that was suspended has lost that time:").run(syncClock).alone()
}

func checkServer(e cluster.Exam) []Check {
	const readyz = "/readyz?verbose"
	switch {
	case e.ServerErr == nil && e.Unready:
		return warning("Kubernetes %s answers, but is not ready", e.Version).
			fix("wait if it is starting. This names the part that fails:").run("kubectl get --raw %s"+sameCluster(e), readyz).alone()
	case e.ServerErr == nil:
		return ok("Kubernetes %s", e.Version).alone()
	case strings.Contains(e.ServerErr.Error(), "nodevouch needs"):
		return fault("%v", e.ServerErr).fix("upgrade the cluster").alone()
	case e.Version == "":
		return fault("%s does not give its version: %v", e.Route.Server.Host, e.ServerErr).
			fix("see that the kubeconfig's server is the API server, and wait if it is starting").alone()
	}
	return fault("it gives its version, but no object: %v", e.ServerErr).
		fix("see that etcd is up. This names the part that fails:").run("kubectl get --raw %s"+sameCluster(e), readyz).alone()
}

// mayNotRead is the obstacle of a missing permission to read the resource, or any.
func mayNotRead(e cluster.Exam, resource string) string {
	if slices.ContainsFunc(e.Reviews, func(r cluster.Review) bool {
		return isMissing(r) && (resource == "" && r.Verbs[0] == "watch" || (resource == "" || r.Resource == resource) && r.Verbs[0] == "list")
	}) {
		return "a permission is missing"
	}
	return ""
}

func checkObjects(readErr error) []Check {
	if readErr != nil {
		return fault("%v", readErr).fix("see the API server's log. A custom resource may need its conversion webhook to be up").alone()
	}
	return ok("all that nodevouch watches can be read").alone()
}
