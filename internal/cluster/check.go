package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"
	"os"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/rbac"
)

// SigningTime is how long a signer that works may take.
const SigningTime = 5 * time.Second

// Checks is what one check of a cluster found. What follows the first
// failure is zero.
type Checks struct {
	Jobs rbac.Jobs
	// Kubeconfig is the file or files. It is empty for a pod's service account.
	Kubeconfig string
	// Context is empty for the current one, and Cluster is the kubeconfig's name for it.
	Context, Cluster string
	KubeconfigErr    error

	Credentials []Credential
	// User is the name that permissions are given to, if the kubeconfig shows it.
	User string
	// CredentialErr is why no request with the credential came through.
	CredentialErr error
	// Version is set once the server has taken the credential.
	Version   string
	ServerErr error
	// Unready is set if the server answers, but does not say that it is ready.
	Unready bool

	Reviews    []Review
	ReviewsErr error
	// Decided is as of DecidedAt, by this machine's clock.
	Decided    []Decided
	DecidedAt  time.Time
	DecidedErr error
	// OtherApprovers is read only in the cluster of the Nodes.
	OtherApprovers OtherApprovers
}

// Endpoint is the way to an API server.
type Endpoint struct {
	// Proxy is nil if none applies.
	Server, Proxy *url.URL
	TLS           *tls.Config
}

// Check opens a connection, if reach finds the way open, and notes how each step
// went. It writes nothing, and returns when ctx ends at the latest. The connection,
// which may be nil, lasts until then.
func (cn *Connector) Check(ctx context.Context, reach func(Endpoint) bool) (Checks, *Connection) {
	e := Checks{Jobs: cn.opts.Jobs, Context: cn.opts.Context}
	a, endpoint, err := e.readKubeconfig(ctx, cn.opts)
	e.KubeconfigErr = err
	if err != nil || !reach(endpoint) {
		return e, nil
	}
	if len(e.Credentials) == 0 && endpoint.Server.Scheme == "https" {
		e.CredentialErr = problem(Unauthorized, "the kubeconfig has no credential for this context")
		return e, nil
	}
	c, err := connect(ctx, a, cn.opts)
	if err == nil {
		context.AfterFunc(ctx, c.close)
		e.Version, e.Unready = c.version, c.unready
		err = c.probe(ctx)
	}
	p, _ := errors.AsType[inventory.Problem](err)
	switch p.Kind {
	case "":
		e.Reviews, e.ReviewsErr = c.reviewAll(ctx)
		// A cache that is slower than this reports that as its error.
		await(ctx, 2*callTimeout, c.hasReadAll)
		// A fresh approval shows whether the signer works only once that has had its time.
		await(ctx, SigningTime+retryInterval, c.signerHasHadTime)
		e.Decided, e.DecidedAt = c.Decisions(), time.Now()
		_, e.DecidedErr = c.CSRs()
		if e.Jobs.Nodes {
			e.OtherApprovers = c.readOtherApprovers(ctx)
		}
		return e, c
	case BadKubeconfig:
		e.KubeconfigErr = p
	// Any user may ask for the version, though some clusters refuse a stranger.
	case Unauthorized, Forbidden, PluginFails, PluginHangs:
		e.CredentialErr = p
	default:
		e.ServerErr = p
	}
	return e, nil
}

func (e *Checks) readKubeconfig(ctx context.Context, opts Options) (access, Endpoint, error) {
	fromEnvironment := os.Getenv(clientcmd.RecommendedConfigPathEnvVar)
	e.Kubeconfig = cmp.Or(opts.Kubeconfig, fromEnvironment, clientcmd.RecommendedHomeFile)
	ctx, cancel := context.WithTimeout(ctx, checkInterval)
	defer cancel()
	a, err := awaitAccess(ctx, opts)
	if ctx.Err() != nil {
		err = withFix(problem(BadKubeconfig, "%s cannot be read: it hangs", e.Kubeconfig),
			"see that it is a regular file, and that its file system answers")
	}
	if err != nil {
		return access{}, Endpoint{}, err
	}
	if a.inPod {
		e.Kubeconfig = ""
	}
	e.Cluster = a.name
	e.Credentials = credentialsOf(a.config, a.inPod)
	e.User = a.config.Impersonate.UserName
	if len(e.Credentials) > 0 {
		e.User = cmp.Or(e.User, e.Credentials[0].User)
	}
	endpoint, err := endpointOf(a.config)
	return a, endpoint, unusable(a.source, err)
}

func endpointOf(config *rest.Config) (e Endpoint, err error) {
	e.Server, _, err = rest.DefaultServerUrlFor(config)
	if err != nil {
		return e, err
	}
	e.Proxy, err = proxyOf(config)(&http.Request{URL: e.Server})
	if err != nil {
		return e, err
	}
	// A plugin that hangs must not look like a server that does.
	e.TLS, err = rest.TLSConfigFor(&rest.Config{TLSClientConfig: config.TLSClientConfig})
	return e, err
}

func (c *Connection) signerHasHadTime() bool {
	isBeingSigned := func(d Decided) bool { return d.Outcome == Unsigned && c.clock.now().Sub(d.At) <= SigningTime }
	return !slices.ContainsFunc(c.Decisions(), isBeingSigned)
}

func await(ctx context.Context, limit time.Duration, done func() bool) {
	condition := func(context.Context) (bool, error) { return done(), nil }
	_ = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, limit, true, condition)
}
