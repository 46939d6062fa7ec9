package doctor

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/rbac"
	"github.com/nodevouch/nodevouch/internal/snapshot"
)

const (
	// A credential with less than installTime left will not see an install through.
	installTime = time.Hour
	// noticeTime covers a lab that is left alone for a week.
	noticeTime = 7 * day
)

func checkCredential(cf ClusterFacts, now time.Time) Check {
	accepted := cf.Version != ""
	p := problemIn(cf.CredentialErr)
	switch {
	case p.Kind == cluster.PluginHangs:
		return fault("the credential plugin gives no answer").withFixOf(p)
	case p.Kind == cluster.PluginFails:
		return fault("%v", p).withFixOf(p)
	case len(cf.Credentials) == 0 && accepted:
		return ok("the kubeconfig has no credential, and the API server asks for none")
	case len(cf.Credentials) == 0 && cf.Route.Server.Scheme == "https":
		return fault("the kubeconfig has no credential for this context").fix("%s", freshKubeconfig(cf))
	case len(cf.Credentials) == 0:
		return skipped("the API server cannot be reached")
	}
	// With a certificate and a token, either is enough.
	c := slices.MaxFunc(cf.Credentials, func(a, b cluster.Credential) int {
		return cmp.Compare(timeLeft(a, now), timeLeft(b, now))
	})
	left := timeLeft(c, now)
	what := "the " + string(c.Kind)
	if c.User != "" {
		what += " of " + c.User
	}
	switch {
	case left <= 0:
		return renew(fault("%s expired on %s, %s ago", what, date(c.Until), span(left)), cf, c)
	case now.Before(c.From) && !accepted:
		return fault("%s is valid only from %s", what, date(c.From)).fix("set the clock that is wrong:").run(syncClock)
	case cf.CredentialErr != nil:
		const format = "the API server refuses %s, which may be revoked, expired, or from an earlier cluster: %v"
		return renew(fault(format, what, p.Cause), cf, c)
	case left < noticeTime:
		soon := warning("%s expires on %s, in %s", what, date(c.Until), span(left))
		return renew(soon, cf, c).faultIf(left < installTime)
	case c.Kind == cluster.LoginToken:
		return renew(warning("%s expires after a day by default", what), cf, c)
	case !accepted:
		return skipped("the API server could not be asked about " + what)
	case c.Until.IsZero():
		return ok("%s is accepted", what)
	}
	return ok("%s is accepted, and lasts for %s", what, span(left))
}

// timeLeft is long for a credential that names no end.
func timeLeft(c cluster.Credential, now time.Time) time.Duration {
	if c.Until.IsZero() {
		return 100 * 365 * day
	}
	return c.Until.Sub(now)
}

func renew(c Check, cf ClusterFacts, credential cluster.Credential) Check {
	account, isAccount := serviceAccount(credential.User)
	switch {
	case isAccount && credential.Kind == cluster.Token:
		return c.fix("%s, make a new token, and put it into %s:", asAdministrator(cf), cf.Kubeconfig).
			run("kubectl -n %s create token %s --duration 720h", account.Namespace, account.Name)
	case credential.Kind == cluster.LoginToken:
		return c.fix("run `oc login` again or, for a credential that lasts, %s", freshKubeconfig(cf))
	case credential.Kind == cluster.ClientCertificate && credential.User == "kubernetes-admin":
		return c.fix("renew it on a control-plane node, and copy /etc/kubernetes/admin.conf from there:").
			run("sudo kubeadm certs renew admin.conf")
	}
	return c.fix("renew it, or %s", freshKubeconfig(cf))
}

func serviceAccount(user string) (rbac.Subject, bool) {
	name, prefixed := strings.CutPrefix(user, rbac.ServiceAccountPrefix)
	account, err := rbac.ParseServiceAccount(name)
	return account, prefixed && err == nil
}

func isMissing(r cluster.Review) bool { return !r.Allowed && !r.Unserved }

func checkPermissions(cf ClusterFacts) []Check {
	if cf.ReviewsErr != nil {
		return warning("not checked, because the API server does not say what this user may do: %v", cf.ReviewsErr).
			fix("if that is forbidden, restore what every user has by default, %s:", asAdministrator(cf)).
			run("kubectl create clusterrolebinding basic-users --clusterrole=system:basic-user " +
				"--group=system:authenticated").asList()
	}
	var missing []rbac.Permission
	granted := 0
	for _, r := range cf.Reviews {
		last := len(missing) - 1
		switch {
		case r.Allowed:
			granted++
		case r.Unserved:
		case last >= 0 && missing[last].Group == r.Group && missing[last].Resource == r.Resource && len(r.Names) == 0:
			missing[last].Verbs = slices.Concat(missing[last].Verbs, r.Verbs)
		default:
			missing = append(missing, r.Permission)
		}
	}
	// Each line is for one purpose, and names every permission that it lacks.
	var found []Check
	for i, p := range missing {
		if i > 0 && p.Purpose == missing[i-1].Purpose {
			found[len(found)-1].Message += "; " + describePermission(p)
			continue
		}
		c := warning("to %s, nodevouch needs permission to %s", p.Purpose, describePermission(p))
		found = append(found, c.faultIf(!p.Optional).withFixOf(grant(cf)))
	}
	return orElse(found, ok("all %d permissions that nodevouch needs here are granted", granted))
}

func describePermission(p rbac.Permission) string {
	resource, subresource, _ := strings.Cut(p.Resource, "/")
	text := list(p.Verbs) + " " + strings.TrimSuffix(strings.TrimSuffix(resource+"."+p.Group, ".")+"/"+subresource, "/")
	for _, name := range p.Names {
		text += " named " + name
	}
	if p.Namespace != "" {
		text += " in namespace " + p.Namespace
	}
	return text
}

func grant(cf ClusterFacts) inventory.Problem {
	command := cf.Jobs.Command()
	advice := asAdministrator(cf) + ", run:"
	account, isAccount := serviceAccount(cf.User)
	switch {
	case cf.User == rbac.ServiceAccountPrefix+rbac.DefaultAccount:
	case isAccount:
		command += " --service-account=" + account.Namespace + ":" + account.Name
	case cf.User != "":
		command += " --user=" + snapshot.ShellWord(cf.User)
	default:
		command += " --user=USER"
		advice = "find the user with `kubectl auth whoami` or `oc whoami`. Then, " + advice
	}
	return inventory.Problem{Fix: advice, Command: command + " | kubectl apply -f -"}
}
