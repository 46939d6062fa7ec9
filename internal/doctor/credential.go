package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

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

func checkCredential(e cluster.Exam, now time.Time) []Check {
	accepted := e.Version != ""
	switch {
	case errors.Is(e.CredentialErr, cluster.ErrHangs):
		return fault("the credential plugin gives no answer").fix("run the command under exec in the kubeconfig by hand; it must need no input").alone()
	case e.CredentialErr != nil && !e.Refused:
		return fault("%v", e.CredentialErr).fix("run the command under exec in the kubeconfig by hand, and log in if it asks").alone()
	case len(e.Credentials) == 0 && accepted:
		return ok("none is sent").alone()
	case len(e.Credentials) == 0 && e.Route.Server.Scheme == "https":
		return fault("the kubeconfig has no credential for this context").fix("%s", freshKubeconfig(e)).alone()
	case len(e.Credentials) == 0:
		return skipped("the API server is not reached").alone()
	}
	// With a certificate and a token, either is enough.
	c := slices.MaxFunc(e.Credentials, func(a, b cluster.Credential) int { return cmp.Compare(timeLeft(a, now), timeLeft(b, now)) })
	what, left := "the "+string(c.Kind), timeLeft(c, now)
	if c.User != "" {
		what += " of " + c.User
	}
	switch {
	case left <= 0:
		return renew(fault("%s expired on %s, %s ago", what, date(c.Until), span(left)), e, c)
	case now.Before(c.From) && !accepted:
		return fault("%s is valid only from %s", what, date(c.From)).fix("set the clock that is wrong:").run(syncClock).alone()
	case e.Refused:
		return renew(fault("the API server refuses %s, which may be revoked, expired or an earlier cluster's: %v", what, e.CredentialErr), e, c)
	case left < noticeTime:
		return renew(warning("%s expires on %s, in %s", what, date(c.Until), span(left)).faultIf(left < installTime), e, c)
	case c.Kind == cluster.LoginToken:
		return renew(warning("%s lasts a day by default", what), e, c)
	case !accepted:
		return skipped("the API server has not seen " + what).alone()
	case c.Until.IsZero():
		return ok("%s is accepted", what).alone()
	}
	return ok("%s is accepted, and lasts for %s", what, span(left)).alone()
}

// timeLeft is long for a credential that names no end.
func timeLeft(c cluster.Credential, now time.Time) time.Duration {
	if c.Until.IsZero() {
		return 100 * 365 * day
	}
	return c.Until.Sub(now)
}

func renew(c Check, e cluster.Exam, credential cluster.Credential) []Check {
	account, isAccount := serviceAccount(credential.User)
	switch {
	case isAccount && credential.Kind == cluster.Token:
		return c.fix("%s, make a new token, and put it into %s:", asAdministrator(e), e.Kubeconfig).
			run("kubectl -n %s create token %s --duration 720h", account.Namespace, account.Name).alone()
	case credential.Kind == cluster.LoginToken:
		return c.fix("run `oc login` again or, for a credential that lasts, %s", freshKubeconfig(e)).alone()
	case credential.Kind == cluster.ClientCertificate && credential.User == "kubernetes-admin":
		return c.fix("renew it on a control-plane node, and copy /etc/kubernetes/admin.conf from there:").run("sudo kubeadm certs renew admin.conf").alone()
	}
	return c.fix("renew it, or %s", freshKubeconfig(e)).alone()
}

func serviceAccount(user string) (rbac.Subject, bool) {
	name, prefixed := strings.CutPrefix(user, rbac.ServiceAccountPrefix)
	account, err := rbac.ParseServiceAccount(name)
	return account, prefixed && err == nil
}

func isMissing(r cluster.Review) bool { return !r.Allowed && !r.Unserved }

func checkPermissions(e cluster.Exam) []Check {
	grant, advice := grantCommand(e)
	if e.ReviewsErr != nil {
		return warning("not checked, as the API server does not say what this user may do: %v", e.ReviewsErr).
			fix("if that is forbidden, restore what every user has by default, %s:", asAdministrator(e)).
			run("kubectl create clusterrolebinding basic-users --clusterrole=system:basic-user --group=system:authenticated").alone()
	}
	// Each line is for one purpose, and names every permission that it lacks.
	var purposes []string
	lacks, granted := map[string][]rbac.Permission{}, 0
	for _, r := range e.Reviews {
		if r.Allowed {
			granted++
		}
		if !isMissing(r) {
			continue
		}
		rules := lacks[r.Purpose]
		switch last := len(rules) - 1; {
		case last < 0:
			purposes = append(purposes, r.Purpose)
			fallthrough
		case rules[last].Group != r.Group || rules[last].Resource != r.Resource || len(r.Names) > 0:
			lacks[r.Purpose] = append(rules, r.Permission)
		default:
			rules[last].Verbs = slices.Concat(rules[last].Verbs, r.Verbs)
		}
	}
	var found []Check
	for _, purpose := range purposes {
		var texts []string
		for _, p := range lacks[purpose] {
			texts = append(texts, describePermission(p))
		}
		c := fault("to %s, it needs to %s", purpose, strings.Join(texts, "; "))
		c.Fix, c.Command = advice, grant
		found = append(found, c)
	}
	return orElse(found, ok("all %d that these settings need here are granted", granted))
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

func grantCommand(e cluster.Exam) (command, advice string) {
	words := []string{e.Jobs.Command()}
	advice = asAdministrator(e) + ", run:"
	switch account, isAccount := serviceAccount(e.User); {
	case e.User == rbac.ServiceAccountPrefix+rbac.DefaultAccount:
	case isAccount:
		words = append(words, fmt.Sprintf("--service-account=%s:%s", account.Namespace, account.Name))
	case e.User != "":
		words = append(words, "--user="+snapshot.ShellWord(e.User))
	default:
		words, advice = append(words, "--user=USER"), "find the user with `kubectl auth whoami` or `oc whoami`. Then, "+advice
	}
	return strings.Join(words, " ") + " | kubectl apply -f -", advice
}
