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
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
		coordinationv1.AddToScheme(scheme), authorizationv1.AddToScheme(scheme)))
}

// Connection is an unbroken stretch of contact with one API server. Nothing that
// it has read outlives it.
type Connection struct {
	old         Session
	jobs        rbac.Jobs
	server      *url.URL
	addrs       []netip.Addr
	name        string
	identity    string
	caData      []byte
	opened      time.Time
	witness     *witness
	frozenTimes bool
	// version and unready are as they were when the session opened.
	version string
	unready bool

	core, certificates, coordination, authorization *rest.RESTClient
	// heartbeats is for the watch of the Leases alone.
	heartbeats *rest.RESTClient
	dynamic    dynamic.Interface

	csrs                   *feed[filing]
	nodes                  *feed[NodeState]
	leases                 *feed[heartbeat]
	statements             *feed[[]inventory.StoredEntry]
	machines               *feed[object[metal3.Machine]]
	bareMetalHosts         *feed[object[metal3.BareMetalHost]]
	clusterMachines        *feed[object[metal3.ClusterMachine]]
	hardwareData           *feed[object[inspection]]
	hostSubnets, egressIPs *feed[object[[]inventory.EgressIP]]
	infrastructures        *feed[object[[]netip.Addr]]
	feeds                  []*feedState
	groups                 groupCache
	objects                atomic.Pointer[sortedObjects]

	// unmarked is why the last mark could not be written, or nil.
	unmarked atomic.Pointer[inventory.Problem]
	// troubled asks the link for an early probe.
	troubled chan struct{}
	changed  func()
	dialer   *connrotation.Dialer
	cancel   context.CancelFunc
	running  sync.WaitGroup
}

func openSession(ctx context.Context, a access, opts Options) (*Connection, error) {
	s := &Connection{
		jobs:     opts.Jobs,
		name:     a.name,
		identity: fmt.Sprintf("%s %x", a.config.Host, sha256.Sum256(a.config.CAData)),
		caData:   a.config.CAData,
		witness:  &witness{},
		troubled: make(chan struct{}, 1),
		changed:  opts.Changed,
	}
	s.old = Session{s}
	if err := s.makeClients(a.config); err != nil {
		return nil, unusable(a.source, err)
	}
	ctx, s.cancel = context.WithCancel(ctx)
	if err := s.signIn(ctx); err != nil {
		s.close()
		return nil, err
	}
	s.opened = time.Now()
	if s.jobs.Nodes {
		s.addrs = resolve(ctx, s.server.Hostname())
		s.csrs = startFeed(ctx, s, s.csrSource())
		s.nodes = startFeed(ctx, s, s.nodeSource())
		s.leases = startFeed(ctx, s, s.leaseSource())
		s.statements = startFeed(ctx, s, s.statementSource())
	}
	s.hostSubnets = startCustom(ctx, s, hostSubnets, hostSubnet.convert)
	s.egressIPs = startCustom(ctx, s, egressIPs, egressIP.convert)
	s.infrastructures = startCustom(ctx, s, infrastructures, infrastructure.convert)
	s.bareMetalHosts = startCustom(ctx, s, bareMetalHosts, bareMetalHost.convert)
	s.machines = startCustom(ctx, s, machines, machine.convert)
	s.clusterMachines = startCustom(ctx, s, clusterMachines, clusterMachine.convert)
	s.hardwareData = startCustom(ctx, s, hardwareData, hardwareDatum.convert)
	return s, nil
}

func (s *Connection) makeClients(config *rest.Config) (err error) {
	config.UserAgent, config.QPS, config.WarningHandler = component, -1, rest.NoWarnings{}
	s.dialer = connrotation.NewDialer((&net.Dialer{Timeout: callTimeout}).DialContext)
	config.Dial = s.dialer.DialContext
	// A cluster is seldom far from its hypervisor, and compressing a list takes longer than sending it.
	config.DisableCompression = true
	config.Proxy = proxyOf(config)
	config.Wrap(s.witness.wrap)
	s.server, _, err = rest.DefaultServerUrlFor(config)
	if err != nil {
		return err
	}
	client, err := httpClientFor(config)
	if err != nil {
		return err
	}
	slow := rest.CopyConfig(config)
	slow.Dial = paced(s.dialer.DialContext)
	slowClient, err := httpClientFor(slow)
	if err != nil {
		return err
	}
	for field, group := range map[**rest.RESTClient]schema.GroupVersion{
		&s.core:          corev1.SchemeGroupVersion,
		&s.certificates:  certificatesv1.SchemeGroupVersion,
		&s.coordination:  coordinationv1.SchemeGroupVersion,
		&s.authorization: authorizationv1.SchemeGroupVersion,
	} {
		*field, err = typedClient(config, group, client)
		if err != nil {
			return err
		}
	}
	s.heartbeats, err = typedClient(config, coordinationv1.SchemeGroupVersion, slowClient)
	if err != nil {
		return err
	}
	s.dynamic, err = dynamic.NewForConfigAndClient(config, client)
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

func (s *Connection) close() {
	s.cancel()
	s.dialer.CloseAll()
	s.running.Wait()
}

// String names the API server, without credentials.
func (s *Connection) String() string { return "the API server at " + s.server.Redacted() }

// URL is the API server's, without credentials.
func (s *Connection) URL() string { return s.server.Redacted() }

// Identity changes with the server's address or its CA, and not with a credential.
func (s *Connection) Identity() string { return s.identity }

// ClusterName is the name that the kubeconfig gives the cluster.
func (s *Connection) ClusterName() string { return s.name }

// settled waits a little for every feed, so that no verdict is stale for a
// moment only. After that, one that is slow holds up only what needs it.
func (s *Connection) settled() bool {
	return s.allSettled() || time.Since(s.opened) > checkInterval && (s.csrs == nil || s.csrs.settled())
}

func (s *Connection) allSettled() bool {
	return !slices.ContainsFunc(s.feeds, func(f *feedState) bool { return !f.settled() })
}

// MissingPermissions returns the optional permissions that the cluster refuses just now.
func (s *Connection) MissingPermissions() []inventory.Problem {
	var lacks []inventory.Problem
	for _, f := range s.feeds {
		if lack := f.outcome().lack; lack != nil {
			lacks = append(lacks, *lack)
		}
	}
	if lack := s.unmarked.Load(); lack != nil {
		lacks = append(lacks, *lack)
	}
	return lacks
}

// probe checks that the API server still answers. It asks for something that is
// in etcd, since without etcd no heartbeat can be written either.
func (s *Connection) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := s.coordination.Get().Namespace(corev1.NamespaceNodeLease).Resource("leases").
		Param("limit", "1").MaxRetries(0).Do(ctx).Error()
	// A missing permission is for the feed that needs it to report.
	if err == nil || apierrors.IsForbidden(err) {
		return nil
	}
	return fmt.Errorf("%s: %w", s, classify(err))
}

// signIn shows that the API server answers, takes our credential and is new enough.
func (s *Connection) signIn(ctx context.Context) error {
	body, err := s.get(ctx, "/version")
	if err == nil || apierrors.IsForbidden(err) {
		readiness := s.awaitReady(ctx)
		s.unready = apierrors.IsInternalError(readiness) || utilnet.IsTimeout(readiness)
	}
	if apierrors.IsForbidden(err) {
		body, err = s.get(ctx, "/version")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s, classify(err))
	}
	s.version = decode[version.Info](body).GitVersion
	v, err := utilversion.ParseGeneric(s.version)
	s.frozenTimes = err != nil || v.LessThan(movingTimesVersion)
	switch {
	case s.version == "":
		return fmt.Errorf("%s does not give its version: %w", s,
			problem(Failing, "its answer is not that of a Kubernetes API server"))
	case err == nil && v.Major() > 0 && v.LessThan(minimumVersion):
		const format = "%s runs Kubernetes %s, and nodevouch needs %s (OpenShift 4.6) or later"
		return PermanentError{withFix(problem(TooOld, format, s, v, minimumVersion), "upgrade the cluster")}
	}
	return nil
}

// awaitReady lets a server that is starting load its CRDs and its RBAC. Until
// then a resource can look absent. One that is never ready is used all the same.
func (s *Connection) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for {
		err := s.readiness(ctx)
		if !isStarting(err) || !sleep(ctx, retryInterval/4, nil) {
			return err
		}
	}
}

func (s *Connection) readiness(ctx context.Context) error {
	_, err := s.get(ctx, "/readyz")
	return err
}

// isStarting is true only if the server says that it is not ready, or refuses what
// everybody may read, as it does until it has loaded its RBAC.
func isStarting(readiness error) bool {
	return apierrors.IsInternalError(readiness) || apierrors.IsForbidden(readiness)
}

func getJSON[T any](ctx context.Context, s *Connection, path string) (value T, err error) {
	body, err := s.get(ctx, path)
	if err == nil {
		err = json.Unmarshal(body, &value)
	}
	return value, err
}

func (s *Connection) get(ctx context.Context, path string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	result := s.core.Get().AbsPath(path).SetHeader("Accept", runtime.ContentTypeJSON).MaxRetries(0).Do(ctx)
	body, _ := result.Raw()
	return body, result.Error()
}

// resolve returns nothing for a name that only a proxy can resolve.
func resolve(ctx context.Context, host string) []netip.Addr {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	addrs, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	for i, addr := range addrs {
		addrs[i] = addr.Unmap().WithZone("")
	}
	return addrs
}
