package cluster

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/transport"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/userfile"
)

// access is how to reach one cluster.
type access struct {
	config *rest.Config
	// name is the kubeconfig's for the cluster. Cluster API makes it the Cluster's.
	name string
	// context is the name of the one in use.
	context string
	// digest changes when the server, its CA or the credential does.
	digest [sha256.Size]byte
	// files are the kubeconfig's own, and those of the certificates and the key that it names.
	files []string
	// content is their contentDigest from just before they were read, or empty.
	content string
	// source names the kubeconfig in messages.
	source string
	inPod  bool
}

// inClusterConfig reads a path that only root may write, so tests replace it.
var inClusterConfig = rest.InClusterConfig

// KubeconfigPaths lists the files that make up the kubeconfig, as kubectl does.
func KubeconfigPaths(path string) []string {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	return rules.GetLoadingPrecedence()
}

func nameOf(paths []string) string { return "the kubeconfig " + strings.Join(paths, ":") }

// awaitAccess is loadAccess for as long as ctx lasts.
func awaitAccess(ctx context.Context, opts Options) (access, error) {
	return userfile.Await(ctx, func() (access, error) { return loadCheckedAccess(opts) })
}

// loadAccess reads the kubeconfig afresh. It hangs on a pipe that nobody writes, or a dead mount.
func loadAccess(opts Options) (access, error) {
	path, context := opts.Kubeconfig, opts.Context
	paths := KubeconfigPaths(path)
	name := nameOf(paths)
	raw, spoiled, err := readKubeconfig(paths)
	switch {
	case err != nil:
		return access{}, err
	case api.IsConfigEmpty(raw) && spoiled != nil:
		return access{}, spoiled
	case api.IsConfigEmpty(raw):
		// A CI pod that waits for the lab's kubeconfig must not fall back on the
		// cluster that it runs in, as kubectl would.
		if path == "" && context == "" && os.Getenv(clientcmd.RecommendedConfigPathEnvVar) == "" {
			if config, err := inClusterConfig(); err == nil {
				return access{config: config, source: name, inPod: true}, nil
			}
		}
		if _, err := os.Stat(path); err != nil && path != "" {
			return access{}, problem(NoKubeconfig, "%s does not exist yet", name)
		}
		return access{}, problem(NoKubeconfig, "%s does not exist yet, or is empty", name)
	}
	if context == "" && raw.Contexts[opts.keptContext] != nil {
		context = opts.keptContext
	}
	raw.CurrentContext = cmp.Or(context, raw.CurrentContext)
	if raw.Contexts[raw.CurrentContext] == nil {
		missing := fmt.Sprintf("has no context %q", raw.CurrentContext)
		if raw.CurrentContext == "" {
			missing = "sets no current-context"
		}
		return access{}, cmp.Or[error](spoiled, PermanentError{problem(BadContext, "%s %s", name, missing)})
	}
	a, err := accessFrom(raw)
	a.source, a.files = name, append(a.files, paths...)
	// A spoiled line is skipped as an unknown key, which may leave the user with no credential.
	if spoiled != nil && (err != nil || len(credentialsOf(a.config, false)) == 0) {
		return access{}, spoiled
	}
	return a, unusable(name, err)
}

// userInfo is the part of a URL that may be a credential.
var userInfo = regexp.MustCompile(`"(\w+://)?.*@`)

// unusable drops the credential from a URL, which client-go quotes if it cannot parse it.
func unusable(kubeconfig string, err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	if strings.Contains(strings.ToLower(text), "url") || strings.Contains(text, "parse") {
		text = userInfo.ReplaceAllString(text, `"$1`)
	}
	p := problem(BadKubeconfig, "%s cannot be used: %s", kubeconfig, text)
	if own, ok := errors.AsType[inventory.Problem](err); ok {
		p.Fix = own.Fix
	}
	// client-go names the field at fault only in words.
	if strings.Contains(text, "proxy-url") {
		p.Kind = BadProxy
		p.Fix = "write it as http://HOST:PORT, https://HOST:PORT or socks5://HOST:PORT"
	}
	return PermanentError{p}
}

func accessFrom(raw *api.Config) (access, error) {
	if err := api.MinifyConfig(raw); err != nil {
		return access{}, err
	}
	context := raw.Contexts[raw.CurrentContext]
	user := cmp.Or(raw.AuthInfos[context.AuthInfo], api.NewAuthInfo())
	cluster := cmp.Or(raw.Clusters[context.Cluster], api.NewCluster())
	if err := checkNamedFiles(cluster, user); err != nil {
		return access{}, err
	}
	if err := replaceProvider(user); err != nil {
		return access{}, err
	}
	files := []string{cluster.CertificateAuthority, user.ClientCertificate, user.ClientKey}
	if err := api.FlattenConfig(raw); err != nil {
		return access{}, err
	}
	flat, err := clientcmd.Write(*raw)
	if err != nil {
		return access{}, err
	}
	cluster = cmp.Or(raw.Clusters[context.Cluster], api.NewCluster())
	var login string
	cluster.Server, login, err = splitServerURL(cluster.Server)
	if err != nil {
		return access{}, err
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*raw, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return access{}, err
	}
	if login != "" {
		config.Wrap(basicAuth(login))
	}
	return access{
		config: config, name: context.Cluster, context: raw.CurrentContext, digest: sha256.Sum256(flat), files: files,
	}, nil
}

var serverURLParts = regexp.MustCompile(`(?s)^(\w+://)?(?:(.*)@)?([^?#]*)`)

// splitServerURL takes out of a server's URL all that may be a secret, so that no message can
// show it: the login before the host, and a query, which client-go never sends.
func splitServerURL(server string) (plain, login string, _ error) {
	parts := serverURLParts.FindStringSubmatch(server)
	scheme, login, hostAndPath := parts[1], parts[2], parts[3]
	if strings.ContainsAny(login, "/?#") {
		return "", "", withFix(problem(BadKubeconfig, "its server has an @ after a /, ? or #, so its host is not clear"),
			"write it as https://HOST:PORT, and give the credential under users")
	}
	return scheme + hostAndPath, login, nil
}

// basicAuth sends the login of a server's URL with each request that has no other credential in its header.
func basicAuth(login string) transport.WrapperFunc {
	unescape := func(text string) string {
		plain, _ := url.PathUnescape(text)
		return cmp.Or(plain, text)
	}
	user, password, _ := strings.Cut(login, ":")
	return func(next http.RoundTripper) http.RoundTripper {
		return transport.NewBasicAuthRoundTripper(unescape(user), unescape(password), next)
	}
}

// proxyOf states even the default, which keeps client-go from caching each connection's transport for ever.
func proxyOf(config *rest.Config) func(*http.Request) (*url.URL, error) {
	if config.Proxy != nil {
		return config.Proxy
	}
	return utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
}
