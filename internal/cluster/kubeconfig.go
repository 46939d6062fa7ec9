package cluster

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"syscall"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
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

// loadAccess reads the kubeconfig afresh.
func loadAccess(path, context string) (access, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules, rules.WarnIfAllMissing = path, nil, false
	name := "the kubeconfig " + strings.Join(rules.GetLoadingPrecedence(), ":")

	// Load flattens most of its errors into text.
	raw, err := rules.Load()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return access{}, problem(NoKubeconfig, "%s does not exist yet", name)
	case err != nil && strings.Contains(err.Error(), fs.ErrPermission.Error()):
		return access{}, Fault{withFix(problem(BadKubeconfig, "%s cannot be read: permission denied", name),
			"run nodevouch as the file's owner, or give it a copy that this user can read")}
	case err != nil && strings.Contains(err.Error(), syscall.EISDIR.Error()):
		return access{}, Fault{problem(BadKubeconfig, "%s is a directory", name)}
	case err != nil:
		// The parser's error may quote the file, and with it a credential.
		return access{}, problem(HalfKubeconfig, "%s is half written, or is no kubeconfig", name)
	case api.IsConfigEmpty(raw):
		// A CI pod that waits for the lab's kubeconfig must not fall back on the
		// cluster that it runs in, as kubectl would.
		if path == "" && context == "" && os.Getenv(clientcmd.RecommendedConfigPathEnvVar) == "" {
			if config, err := inClusterConfig(); err == nil {
				return access{config: config, source: name, inPod: true}, nil
			}
		}
		return access{}, problem(NoKubeconfig, "%s does not exist yet, or is empty", name)
	}
	raw.CurrentContext = cmp.Or(context, raw.CurrentContext)
	if raw.Contexts[raw.CurrentContext] == nil {
		return access{}, Fault{problem(BadContext, "%s cannot be used: %w", name, api.MinifyConfig(raw))}
	}
	a, err := accessFrom(raw)
	a.source = name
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
	// client-go names the field at fault only in words.
	if strings.Contains(text, "proxy-url") {
		p.Kind = BadProxy
		p.Fix = "write it as http://HOST:PORT, https://HOST:PORT or socks5://HOST:PORT"
	}
	return Fault{p}
}

func accessFrom(raw *api.Config) (access, error) {
	if err := api.MinifyConfig(raw); err != nil {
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
	return access{config: config, name: raw.Contexts[raw.CurrentContext].Cluster, digest: sha256.Sum256(flat)}, err
}

// proxyOf states even the default, which keeps client-go from caching each session's transport for ever.
func proxyOf(config *rest.Config) func(*http.Request) (*url.URL, error) {
	if config.Proxy != nil {
		return config.Proxy
	}
	return utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
}
