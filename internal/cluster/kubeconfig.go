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

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/userfile"
)

// access is how to reach one cluster.
type access struct {
	config *rest.Config
	// name is the kubeconfig's for the cluster. Cluster API makes it the Cluster's.
	name string
	// digest changes when the server, its CA or the credential does.
	digest [sha256.Size]byte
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
	return userfile.Await(ctx, func() (access, error) { return loadAccess(opts.Kubeconfig, opts.Context) })
}

// loadAccess reads the kubeconfig afresh. It hangs on a pipe that nobody writes, or a dead mount.
func loadAccess(path, context string) (access, error) {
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
	raw.CurrentContext = cmp.Or(context, raw.CurrentContext)
	if raw.Contexts[raw.CurrentContext] == nil {
		lack := fmt.Sprintf("has no context %q", raw.CurrentContext)
		if raw.CurrentContext == "" {
			lack = "sets no current-context"
		}
		return access{}, cmp.Or[error](spoiled, PermanentError{problem(BadContext, "%s %s", name, lack)})
	}
	a, err := accessFrom(raw)
	a.source = name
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
	if err := checkNamedFiles(cmp.Or(raw.Clusters[context.Cluster], api.NewCluster()), user); err != nil {
		return access{}, err
	}
	if err := replaceProvider(user); err != nil {
		return access{}, err
	}
	if err := api.FlattenConfig(raw); err != nil {
		return access{}, err
	}
	flat, err := clientcmd.Write(*raw)
	if err != nil {
		return access{}, err
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*raw, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	return access{config: config, name: context.Cluster, digest: sha256.Sum256(flat)}, err
}

// proxyOf states even the default, which keeps client-go from caching each session's transport for ever.
func proxyOf(config *rest.Config) func(*http.Request) (*url.URL, error) {
	if config.Proxy != nil {
		return config.Proxy
	}
	return utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
}
