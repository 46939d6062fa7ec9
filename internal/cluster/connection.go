package cluster

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/rbac"
	"github.com/nodevouch/nodevouch/metal3"
)

// Connection is an unbroken stretch of contact with one API server. Nothing that
// it has read outlives it.
type Connection struct {
	jobs        rbac.Jobs
	server      *url.URL
	clusterName string
	contextName string
	identity    string
	caData      []byte
	opened      time.Time
	frozenTimes bool
	// version and unready are as they were when the connection opened.
	version string
	unready bool

	clock       serverClock
	serverFacts serverFacts
	// hasCertificates is set once the API server's certificates have been fetched, if a job needs them.
	hasCertificates atomic.Bool

	core, certificates, coordination, authorization *rest.RESTClient
	dynamic                                         dynamic.Interface
	// anonymous is core without the credential.
	anonymous *rest.RESTClient

	csrs                   *resourceCache[kubeletCSR]
	nodes                  *resourceCache[NodeState]
	leases                 *resourceCache[heartbeat]
	services               *resourceCache[inventory.Service]
	manualEntries          *resourceCache[[]inventory.ApprovedEntry]
	machines               *resourceCache[object[metal3.Machine]]
	bareMetalHosts         *resourceCache[object[metal3.BareMetalHost]]
	clusterMachines        *resourceCache[object[metal3.ClusterMachine]]
	hardwareData           *resourceCache[object[inspection]]
	hostSubnets, egressIPs *resourceCache[object[[]inventory.EgressIP]]
	infrastructures        *resourceCache[object[[]netip.Addr]]
	// cacheStates has a function for each of those that is in use.
	cacheStates []func() cacheState
	groups      apiGroups

	// unmarked is why the last mark could not be written, or nil.
	unmarked atomic.Pointer[inventory.Problem]

	probes   probeState
	probeNow chan struct{}
	// wentBack is set once the cluster has given older data than it did before.
	wentBack atomic.Bool

	changed func()
	dialer  *connrotation.Dialer
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// connect signs in to the API server, and starts the caches that the jobs need.
func connect(ctx context.Context, a access, opts Options) (*Connection, error) {
	c := &Connection{
		jobs:        opts.Jobs,
		clusterName: a.name,
		contextName: a.context,
		caData:      a.config.CAData,
		probeNow:    make(chan struct{}, 1),
		changed:     opts.Changed,
	}
	endpoint, err := endpointOf(a.config)
	if err == nil {
		err = c.makeClients(a.config, newDialer(endpoint, opts.dialed))
	}
	if err != nil {
		return nil, unusable(a.source, err)
	}
	ctx, c.cancel = context.WithCancel(ctx)
	err = c.signIn(ctx)
	if err == nil && c.jobs.Nodes {
		err = c.resolveServer(ctx, endpoint)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	c.identity = fmt.Sprintf("%s %x", a.config.Host, sha256.Sum256(c.serverFacts.rootPEM(c.caData)))
	c.opened = time.Now()
	if c.jobs.Nodes {
		c.running.Go(func() { c.followServer(ctx, endpoint) })
	}
	c.startCaches(ctx)
	return c, nil
}

// resolveServer fails unless the API server's addresses are known, since no guest may be
// given one of them. Behind a proxy, the name may be one that only the proxy can resolve.
func (c *Connection) resolveServer(ctx context.Context, to Endpoint) error {
	_, err := c.serverFacts.resolve(ctx, to.Server.Hostname())
	if err != nil && to.Proxy == nil {
		return fmt.Errorf("%s: %w", c, classify(err))
	}
	return nil
}

func (c *Connection) close() {
	c.cancel()
	c.dialer.CloseAll()
	c.running.Wait()
}

// String names the API server, without credentials.
func (c *Connection) String() string { return "the API server at " + c.server.String() }

// URL is the API server's, without credentials.
func (c *Connection) URL() string { return c.server.String() }

// Identity changes with the server's address, and with the CA that verifies its certificate.
// It does not change with a credential, or when an installer adds another CA to the kubeconfig.
func (c *Connection) Identity() string { return c.identity }

// ClusterName is the name that the kubeconfig gives the cluster.
func (c *Connection) ClusterName() string { return c.clusterName }

// ContextName is the kubeconfig's context. It is empty for a pod's service account.
func (c *Connection) ContextName() string { return c.contextName }
