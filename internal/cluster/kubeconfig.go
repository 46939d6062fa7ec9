package cluster

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"syscall"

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
}

// loadAccess reads the kubeconfig afresh.
func loadAccess(path, context string) (access, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules, rules.WarnIfAllMissing = path, nil, false
	name := "the kubeconfig " + strings.Join(rules.GetLoadingPrecedence(), ":")

	// Load flattens most of its errors into text.
	raw, err := rules.Load()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return access{}, fmt.Errorf("%s does not exist yet", name)
	case err != nil && strings.Contains(err.Error(), fs.ErrPermission.Error()):
		return access{}, Fault{fmt.Errorf("%s cannot be read: permission denied", name)}
	case err != nil && strings.Contains(err.Error(), syscall.EISDIR.Error()):
		return access{}, Fault{fmt.Errorf("%s is a directory", name)}
	case err != nil:
		// The parser's error may quote the file, and with it a credential.
		return access{}, fmt.Errorf("%s is half written, or is no kubeconfig", name)
	case api.IsConfigEmpty(raw):
		// A CI pod that waits for the lab's kubeconfig must not fall back on the
		// cluster that it runs in, as kubectl would.
		if path == "" && context == "" && os.Getenv(clientcmd.RecommendedConfigPathEnvVar) == "" {
			if config, err := rest.InClusterConfig(); err == nil {
				return access{config: config}, nil
			}
		}
		return access{}, fmt.Errorf("%s does not exist yet, or is empty", name)
	}
	a, err := accessFrom(raw, context)
	if err != nil {
		return access{}, unusable(name, err)
	}
	return a, nil
}

// userInfo is the part of a URL that may be a credential.
var userInfo = regexp.MustCompile(`"(\w+://)?.*@`)

// unusable drops the credential from a URL, which client-go quotes if it cannot parse it.
func unusable(kubeconfig string, err error) error {
	text := err.Error()
	if strings.Contains(strings.ToLower(text), "url") || strings.Contains(text, "parse") {
		text = userInfo.ReplaceAllString(text, `"$1`)
	}
	return Fault{fmt.Errorf("%s cannot be used: %s", kubeconfig, text)}
}

func accessFrom(raw *api.Config, context string) (access, error) {
	raw.CurrentContext = cmp.Or(context, raw.CurrentContext)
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
	return access{config, raw.Contexts[raw.CurrentContext].Cluster, sha256.Sum256(flat)}, err
}
