package service

import (
	"cmp"
	"os"
	"strings"

	"github.com/samber/lo"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/nodevouch/nodevouch/internal/cluster"
)

// pinContext sets a flag to the current context unless one is chosen, and warns
// of a credential that will stop working for a service.
func (p *Plan) pinContext(flag, chosen string, paths []string) {
	account := p.unit.Account
	plain := plainFiles(paths)
	for _, path := range plain {
		if !account.may("-r", path) {
			p.warn("the service runs as %s, who cannot read the kubeconfig %s", account.Name, path)
		}
		if info, err := os.Stat(path); err == nil && account.UID == 0 && ownerOf(info) != 0 {
			p.warn("the service runs as root, and so would any program that user %d names in the kubeconfig %s; "+
				"install it from that account, with sudo", ownerOf(info), path)
		}
	}
	file, state := "the kubeconfig "+strings.Join(paths, ":"), "has no current context"
	raw, err := cluster.ReadKubeconfig(plain)
	switch {
	case len(plain) == 0:
		raw, state = api.NewConfig(), "does not exist yet"
	case err != nil:
		raw, state = api.NewConfig(), "cannot be read"
	}
	name := cmp.Or(chosen, raw.CurrentContext)
	if name == "" {
		p.warn("%s %s, so the service will follow whichever context is current; "+
			"to pin one, add --%s NAME or install again later", file, state, flag)
		return
	}
	if chosen == "" {
		p.given.Flags[flag] = []string{name}
	}
	context := raw.Contexts[name]
	if context == nil {
		if !api.IsConfigEmpty(raw) {
			p.warn("%s has no context %q, so the service will wait for one", file, name)
		}
		return
	}
	if problem := credentialProblem(raw.AuthInfos[context.AuthInfo]); problem != "" {
		p.warn("the context %q %s; use the installer's kubeconfig, or another with a client certificate", name,
			problem)
	}
}

// plainFiles leaves out what is absent, and what could hang or be used up by a read.
func plainFiles(paths []string) []string {
	return lo.Filter(paths, func(path string, _ int) bool {
		info, err := os.Stat(path)
		return err == nil && info.Mode().IsRegular()
	})
}

// credentialProblem says why a credential may not work once the lab has slept.
func credentialProblem(user *api.AuthInfo) string {
	switch {
	case user == nil, user.ClientCertificate != "", len(user.ClientCertificateData) > 0:
		return ""
	case user.AuthProvider != nil:
		return "has an auth-provider, whose token the service cannot renew"
	case user.Exec != nil:
		return "logs in through a plugin, which the service runs with no terminal and a read-only home directory"
	}
	token := cluster.ReadToken(user.Token)
	switch {
	case token.Kind == cluster.LoginToken:
		return "has a login token, which may have expired when the lab resumes"
	case !token.Until.IsZero():
		return "has a token that expires on " + token.Until.UTC().Format("2006-01-02 at 15:04 UTC")
	}
	return ""
}
