package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/rbac"
	"github.com/nodevouch/nodevouch/metal3"
)

// component is our user agent, field manager and Event source.
const component = "nodevouch"

// minimumVersion brought certificates.k8s.io/v1.
var minimumVersion = utilversion.MajorMinor(1, 19)

// Before movingTimesVersion, a managed field's time may stay as it is when only
// the field's value changes.
var movingTimesVersion = utilversion.MajorMinor(1, 25)

// scheme has only the groups in use. The full clientset costs a third more memory.
var scheme = runtime.NewScheme()

func init() {
	utilruntime.Must(errors.Join(corev1.AddToScheme(scheme), certificatesv1.AddToScheme(scheme),
		coordinationv1.AddToScheme(scheme), authorizationv1.AddToScheme(scheme), metav1.AddMetaToScheme(scheme)))
}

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
		c.csrs = startCache(ctx, c, c.csrResource())
		c.nodes = startCache(ctx, c, c.nodeResource())
		c.leases = startCache(ctx, c, c.leaseResource())
		c.services = startCache(ctx, c, c.serviceResource())
		c.manualEntries = startCache(ctx, c, c.manualEntryResource())
	}
	c.hostSubnets = startCustom(ctx, c, hostSubnets, hostSubnet.convert)
	c.egressIPs = startCustom(ctx, c, egressIPs, egressIP.convert)
	c.infrastructures = startCustom(ctx, c, infrastructures, infrastructure.convert)
	c.bareMetalHosts = startCustom(ctx, c, bareMetalHosts, bareMetalHost.convert)
	c.machines = startCustom(ctx, c, machines, machine.convert)
	c.clusterMachines = startCustom(ctx, c, clusterMachines, clusterMachine.convert)
	c.hardwareData = startCustom(ctx, c, hardwareData, hardwareDatum.convert)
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

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// noteResponses has each response give its time and its certificate.
func (c *Connection) noteResponses(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		sent := time.Now()
		response, err := next.RoundTrip(request)
		if err == nil {
			c.clock.note(response, sent)
			c.serverFacts.noteResponse(response)
		}
		return response, err
	})
}

// newDialer tells dialed, which may be nil, of each address of the API server that it tries.
func newDialer(to Endpoint, dialed func(netip.Addr)) *net.Dialer {
	dialer := &net.Dialer{Timeout: callTimeout}
	if dialed == nil || to.Proxy != nil {
		return dialer
	}
	dialer.Control = func(_, address string, _ syscall.RawConn) error {
		if target, err := netip.ParseAddrPort(address); err == nil {
			dialed(target.Addr().Unmap())
		}
		return nil
	}
	return dialer
}

func (c *Connection) makeClients(config *rest.Config, dialer *net.Dialer) (err error) {
	config.UserAgent, config.QPS, config.WarningHandler = component, -1, rest.NoWarnings{}
	c.dialer = connrotation.NewDialer(dialer.DialContext)
	config.Dial = c.dialer.DialContext
	// A cluster is seldom far from its hypervisor, and compressing a list takes longer than sending it.
	config.DisableCompression = true
	config.Proxy = proxyOf(config)
	config.Wrap(c.noteResponses)
	c.server, _, err = rest.DefaultServerUrlFor(config)
	if err != nil {
		return err
	}
	client, err := httpClientFor(config)
	if err != nil {
		return err
	}
	for field, group := range map[**rest.RESTClient]schema.GroupVersion{
		&c.core:          corev1.SchemeGroupVersion,
		&c.certificates:  certificatesv1.SchemeGroupVersion,
		&c.coordination:  coordinationv1.SchemeGroupVersion,
		&c.authorization: authorizationv1.SchemeGroupVersion,
	} {
		*field, err = typedClient(config, group, client)
		if err != nil {
			return err
		}
	}
	if c.anonymous, err = anonymousClient(config); err != nil {
		return err
	}
	c.dynamic, err = dynamic.NewForConfigAndClient(config, client)
	return err
}

func httpClientFor(config *rest.Config) (*http.Client, error) {
	client, err := rest.HTTPClientFor(config)
	if err == nil && config.ExecProvider != nil {
		client.Transport = boundPlugin(config.ExecProvider, client.Transport)
	}
	return client, err
}

func typedClient(config *rest.Config, group schema.GroupVersion, client *http.Client) (*rest.RESTClient, error) {
	typed := rest.CopyConfig(config)
	typed.GroupVersion, typed.APIPath = &group, "/apis"
	if group.Group == "" {
		typed.APIPath = "/api"
	}
	typed.ContentType = runtime.ContentTypeProtobuf
	typed.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	return rest.RESTClientForConfigAndClient(typed, client)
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

// isUsable waits a little for every cache, so that no verdict is stale for a
// moment only. After that, one that is slow holds up only what needs it.
func (c *Connection) isUsable() bool {
	if c.hasReadAll() {
		return true
	}
	hasCSRs := c.csrs == nil || c.csrs.currentState().known
	return hasCSRs && time.Since(c.opened) > checkInterval
}

// hasReadAll reports whether the first attempt to read each thing has ended.
func (c *Connection) hasReadAll() bool {
	if c.jobs.Nodes && !c.hasCertificates.Load() {
		return false
	}
	return !slices.ContainsFunc(c.cacheStates, func(state func() cacheState) bool { return !state().known })
}

// MissingPermissions returns the optional permissions that the cluster refuses just now.
func (c *Connection) MissingPermissions() []inventory.Problem {
	var all []inventory.Problem
	for _, state := range c.cacheStates {
		if missing := state().missing; missing != nil {
			all = append(all, *missing)
		}
	}
	if missing := c.unmarked.Load(); missing != nil {
		all = append(all, *missing)
	}
	return all
}

// signIn shows that the API server answers, takes our credential and is new enough.
func (c *Connection) signIn(ctx context.Context) error {
	body, err := c.get(ctx, "/version")
	if err == nil || apierrors.IsForbidden(err) {
		readiness := c.awaitReady(ctx)
		c.unready = apierrors.IsInternalError(readiness) || utilnet.IsTimeout(readiness)
	}
	if apierrors.IsForbidden(err) {
		body, err = c.get(ctx, "/version")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", c, classify(err))
	}
	c.version = decode[version.Info](body).GitVersion
	v, err := utilversion.ParseGeneric(c.version)
	c.frozenTimes = err != nil || v.LessThan(movingTimesVersion)
	switch {
	case c.version == "":
		return fmt.Errorf("%s does not give its version: %w", c,
			problem(Failing, "its answer is not that of a Kubernetes API server"))
	case err == nil && v.Major() > 0 && v.LessThan(minimumVersion):
		const format = "%s runs Kubernetes %s, and nodevouch needs %s (OpenShift 4.6) or later"
		return PermanentError{withFix(problem(TooOld, format, c, v, minimumVersion), "upgrade the cluster")}
	}
	return nil
}

// awaitReady lets a server that is starting load its CRDs and its RBAC. Until
// then a resource can look absent. One that is never ready is used all the same.
func (c *Connection) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for {
		err := c.readiness(ctx)
		if !isStarting(err) || !sleep(ctx, retryInterval/4, nil) {
			return err
		}
	}
}

func (c *Connection) readiness(ctx context.Context) error {
	_, err := c.get(ctx, "/readyz")
	return err
}

// isStarting is true only if the server says that it is not ready, or refuses what
// everybody may read, as it does until it has loaded its RBAC.
func isStarting(readiness error) bool {
	return apierrors.IsInternalError(readiness) || apierrors.IsForbidden(readiness)
}

func getJSON[T any](ctx context.Context, c *Connection, path string) (value T, err error) {
	body, err := c.get(ctx, path)
	if err == nil {
		err = json.Unmarshal(body, &value)
	}
	return value, err
}

func (c *Connection) get(ctx context.Context, path string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	result := c.core.Get().AbsPath(path).SetHeader("Accept", runtime.ContentTypeJSON).MaxRetries(0).Do(ctx)
	body, _ := result.Raw()
	return body, result.Error()
}
