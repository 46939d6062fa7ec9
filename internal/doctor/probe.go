package doctor

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/nodevouch/nodevouch/internal/cluster"
)

// stepTimeout bounds a name's look-up and a connection. It lets a lost packet
// be sent again twice.
const stepTimeout = 5 * time.Second

// ClusterFacts is what the probes found of one cluster.
type ClusterFacts struct {
	cluster.Checks
	Route Route
}

// probeCluster traces the way to a cluster, and checks the cluster if it is reached.
// The connection, which may be nil, lasts until ctx ends.
func probeCluster(ctx context.Context, connector *cluster.Connector) (cf ClusterFacts, s *cluster.Connection) {
	cf.Checks, s = connector.Check(ctx, func(to cluster.Endpoint) bool {
		cf.Route = traceRoute(ctx, to)
		return cf.Route.connected() && cf.Route.TunnelErr == nil && cf.Route.TLSErr == nil
	})
	return cf, s
}

// Route is how far an attempt to reach the API server came. What follows the
// first failure is zero.
type Route struct {
	// Server and Proxy hold no credentials. Proxy is nil if none applies.
	Server, Proxy *url.URL
	// HasCA is set if the kubeconfig has a CA, and Insecure if it turns verification off.
	HasCA, Insecure bool

	// ResolveErr and Dials are about the first hop.
	ResolveErr error
	Dials      []Dial
	// TunnelErr is why the proxy did not reach the server.
	TunnelErr error
	TLSErr    error

	// Skew is how far the server's clock is ahead of ours, give or take SkewMargin,
	// which is zero if the server did not give its time.
	Skew, SkewMargin time.Duration
}

// Dial is an attempt to connect to one address.
type Dial struct {
	To  netip.AddrPort
	Err error
}

func (r Route) firstHop() *url.URL { return cmp.Or(r.Proxy, r.Server) }

// connected reports whether any address of the first hop took a connection.
func (r Route) connected() bool {
	return slices.ContainsFunc(r.Dials, func(d Dial) bool { return d.Err == nil })
}

// withPort drops all but the scheme and the host, and spells out the port.
func withPort(u *url.URL) *url.URL {
	if u == nil {
		return nil
	}
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "socks5": "1080", "socks5h": "1080"}[u.Scheme], "443")
	return &url.URL{Scheme: u.Scheme, Host: net.JoinHostPort(u.Hostname(), port)}
}

// traceRoute takes the steps of a request one by one.
func traceRoute(ctx context.Context, to cluster.Endpoint) Route {
	r := Route{Server: withPort(to.Server), Proxy: withPort(to.Proxy)}
	if to.TLS != nil {
		r.HasCA, r.Insecure = to.TLS.RootCAs != nil, to.TLS.InsecureSkipVerify
	}
	r.Dials, r.ResolveErr = dialAll(ctx, r.firstHop())
	if r.connected() {
		transport := &http.Transport{Proxy: http.ProxyURL(to.Proxy), TLSClientConfig: to.TLS, DisableKeepAlives: true}
		r.requestVersion(ctx, to.Server, transport)
	}
	return r
}

func dialAll(ctx context.Context, hop *url.URL) ([]Dial, error) {
	lookup, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	port, err := net.DefaultResolver.LookupPort(lookup, "tcp", hop.Port())
	if err != nil {
		return nil, err
	}
	addrs, err := net.DefaultResolver.LookupNetIP(lookup, "ip", hop.Hostname())
	dials := make([]Dial, len(addrs))
	var running sync.WaitGroup
	for i, addr := range addrs {
		running.Go(func() {
			to := netip.AddrPortFrom(addr.Unmap(), uint16(port))
			conn, err := (&net.Dialer{Timeout: stepTimeout}).DialContext(ctx, "tcp", to.String())
			dials[i] = Dial{to, err}
			if err == nil {
				_ = conn.Close()
			}
		})
	}
	running.Wait()
	return dials, err
}

// requestVersion sends a request with no token. Any answer will do, since even a refusal
// has the server's time.
func (r *Route) requestVersion(ctx context.Context, server *url.URL, transport *http.Transport) {
	ctx, cancel := context.WithTimeout(ctx, 2*stepTimeout)
	defer cancel()
	// A proxy that speaks TLS has a handshake of its own, before the server's.
	begun, connected := make(chan struct{}, 2), make(chan time.Time, 1)
	ownHandshakes := 0
	if r.Proxy != nil && r.Proxy.Scheme == "https" {
		ownHandshakes = 1
	}
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		TLSHandshakeStart: func() { begun <- struct{}{} },
		GotConn:           func(httptrace.GotConnInfo) { connected <- time.Now() },
	})
	target := &url.URL{Scheme: server.Scheme, Host: server.Host, Path: path.Join("/", server.Path, "version")}
	request := &http.Request{Method: http.MethodGet, URL: target, Header: http.Header{"User-Agent": {"nodevouch"}}}
	response, err := transport.RoundTrip(request.WithContext(ctx))
	switch {
	case err == nil:
		_ = response.Body.Close()
		if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
			// The header is rounded down to a second.
			sent := <-connected
			r.SkewMargin = (time.Since(sent) + time.Second) / 2
			r.Skew = date.Add(time.Second).Sub(sent) - r.SkewMargin
		}
	case len(connected) > 0:
		// The way is open. The next request says what is wrong with the server.
	case r.Proxy != nil && len(begun) <= ownHandshakes:
		r.TunnelErr = err
	default:
		r.TLSErr = err
	}
}
