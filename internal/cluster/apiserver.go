package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

const (
	// certificateInterval is how often the API server's name is resolved and its certificates are fetched.
	certificateInterval = 30 * time.Second
	handshakeTimeout    = 2 * time.Second
	// firstRounds lets a balancer hand a new connection to each of three servers at the start.
	firstRounds = 3
	// noServerName makes crypto/tls send no name, as any IP address does.
	noServerName = "0.0.0.0"
)

// serverFacts holds the API server's addresses, and what is in the certificates
// of all the servers that have answered for it.
type serverFacts struct {
	mu        sync.Mutex
	addrs     []netip.Addr
	certNames []string
	certAddrs []netip.Addr
	// root is the CA that verified the first response.
	root *x509.Certificate
}

func (f *serverFacts) noteCertificate(cert *x509.Certificate) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, name := range cert.DNSNames {
		f.certNames = appendNew(f.certNames, strings.ToLower(name))
	}
	for _, ip := range cert.IPAddresses {
		addr, _ := netip.AddrFromSlice(ip)
		f.certAddrs = appendNew(f.certAddrs, addr.Unmap())
	}
}

func appendNew[T comparable](list []T, value T) []T {
	if slices.Contains(list, value) {
		return list
	}
	return append(list, value)
}

func (f *serverFacts) noteResponse(response *http.Response) {
	if response.TLS == nil || len(response.TLS.PeerCertificates) == 0 {
		return
	}
	f.noteCertificate(response.TLS.PeerCertificates[0])
	f.mu.Lock()
	defer f.mu.Unlock()
	if chains := response.TLS.VerifiedChains; f.root == nil && len(chains) > 0 {
		f.root = chains[0][len(chains[0])-1]
	}
}

// rootPEM returns the CA that verified the server, or the whole bundle if none did.
func (f *serverFacts) rootPEM(bundle []byte) []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.root == nil {
		return bundle
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: f.root.Raw})
}

// cluster returns a Cluster with only these facts.
func (f *serverFacts) cluster() inventory.Cluster {
	f.mu.Lock()
	defer f.mu.Unlock()
	return inventory.Cluster{
		APIAddrs: f.addrs, APICertNames: slices.Clone(f.certNames), APICertAddrs: slices.Clone(f.certAddrs),
	}
}

// resolve looks up the API server's name. After a failure the last addresses stay.
func (f *serverFacts) resolve(ctx context.Context, host string) (changed bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	addrs, err := lookUpHost(ctx, "ip", host)
	if err != nil {
		return false, err
	}
	for i, addr := range addrs {
		addrs[i] = addr.Unmap().WithZone("")
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	// Resolvers rotate their answers, and a new order is no change.
	sorted := func(addrs []netip.Addr) []netip.Addr {
		return slices.SortedFunc(slices.Values(addrs), netip.Addr.Compare)
	}
	if slices.Equal(sorted(addrs), sorted(f.addrs)) {
		return false, nil
	}
	f.addrs = addrs
	return true, nil
}

// lookUpHost asks this machine's resolver, so tests replace it.
var lookUpHost = net.DefaultResolver.LookupNetIP

// followServer keeps the server's facts up to date until ctx ends.
func (c *Connection) followServer(ctx context.Context, to Endpoint) {
	// An address that never answers must not hold up the start for long.
	first, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	for range firstRounds {
		c.fetchCertificates(first, to)
	}
	c.hasCertificates.Store(true)
	c.changed()
	for sleep(ctx, certificateInterval, nil) {
		moved, _ := c.serverFacts.resolve(ctx, to.Server.Hostname())
		if isNew := c.fetchCertificates(ctx, to); isNew || moved {
			c.changed()
		}
	}
}

// fetchCertificates opens new connections, since a balancer keeps ours with one server. It
// tries each address with the server's name and with none: OpenShift shows the certificate
// that has its Service's names and address only to a client that names no server.
func (c *Connection) fetchCertificates(ctx context.Context, to Endpoint) (isNew bool) {
	// A proxy that speaks TLS would go unverified as well, and it may be sent a password.
	hasTLSProxy := to.Proxy != nil && to.Proxy.Scheme == "https"
	if to.Server.Scheme != "https" || hasTLSProxy {
		return false
	}
	hosts := []string{to.Server.Hostname()}
	before := c.serverFacts.cluster()
	if to.Proxy == nil {
		hosts = nil
		for _, addr := range before.APIAddrs {
			hosts = append(hosts, addr.String())
		}
	}
	trust := cmp.Or(to.TLS, &tls.Config{})
	names := []string{noServerName}
	if name := cmp.Or(trust.ServerName, to.Server.Hostname()); net.ParseIP(name) == nil {
		names = append(names, name)
	}
	var running sync.WaitGroup
	for _, host := range hosts {
		for _, name := range names {
			running.Go(func() {
				address := net.JoinHostPort(host, cmp.Or(to.Server.Port(), "443"))
				chain := fetchChain(ctx, address, name, to.Proxy)
				// With no name, a balancer may lead to some other site.
				if len(chain) > 0 && isTrusted(chain, trust, name) {
					c.serverFacts.noteCertificate(chain[0])
				}
			})
		}
	}
	running.Wait()
	after := c.serverFacts.cluster()
	return len(after.APICertNames) > len(before.APICertNames) || len(after.APICertAddrs) > len(before.APICertAddrs)
}

// fetchChain returns the certificates that a server shows, unverified, or nil. It sends no credential.
func fetchChain(ctx context.Context, address, serverName string, proxy *url.URL) []*x509.Certificate {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	transport := &http.Transport{
		Proxy: http.ProxyURL(proxy), DisableKeepAlives: true,
		TLSClientConfig: &tls.Config{ServerName: serverName, InsecureSkipVerify: true}, //nolint:gosec // See isTrusted.
	}
	defer transport.CloseIdleConnections()
	request, err := http.NewRequestWithContext(ctx, http.MethodOptions, "https://"+address, nil)
	if err != nil {
		return nil
	}
	// "OPTIONS *" goes no further than the HTTP server. The API server would audit any other request
	// with no credential, and then close the connection, which a proxy may share with other clients.
	request.URL.Opaque = "*"
	request.Header.Set("User-Agent", component)
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil
	}
	_ = response.Body.Close()
	return response.TLS.PeerCertificates
}

// isTrusted reports whether a chain is one of this cluster's: whether the kubeconfig's own
// CAs signed it, or the system's did so for the server's name.
func isTrusted(chain []*x509.Certificate, trust *tls.Config, serverName string) bool {
	if trust.InsecureSkipVerify {
		return true
	}
	options := x509.VerifyOptions{Roots: trust.RootCAs, Intermediates: x509.NewCertPool()}
	if trust.RootCAs == nil {
		options.DNSName = serverName
	}
	for _, cert := range chain[1:] {
		options.Intermediates.AddCert(cert)
	}
	_, err := chain[0].Verify(options)
	return err == nil
}
