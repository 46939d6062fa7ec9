package lab

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/rest"
)

// Hooks let a test see, hold up or change what passes a proxy. Either may be nil.
type Hooks struct {
	Request  func(*http.Request)
	Response func(*http.Response)
}

// Proxy starts an HTTPS proxy for the API server until the test ends, and
// returns a kubeconfig that goes through it.
func (c *Cluster) Proxy(t T, hooks Hooks) (kubeconfig string) {
	t.Helper()
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(c.admin))
	check(t, err)
	cert, err := tls.LoadX509KeyPair(filepath.Join(c.pki, "servercert.pem"), filepath.Join(c.pki, "serverkey.pem"))
	check(t, err)
	quiet := log.New(io.Discard, "", 0)
	server := httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: quiet,
		Rewrite: func(r *httputil.ProxyRequest) {
			if r.SetURL(&url.URL{Scheme: "https", Host: c.Address()}); hooks.Request != nil {
				hooks.Request(r.In)
			}
		},
		ModifyResponse: func(r *http.Response) error {
			if hooks.Response != nil {
				hooks.Response(r)
			}
			return nil
		},
	})
	server.EnableHTTP2, server.TLS, server.Config.ErrorLog = true,
		&tls.Config{Certificates: []tls.Certificate{cert}}, quiet
	server.StartTLS()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return c.KubeconfigFor(t, server.URL)
}

// KubeconfigFor returns a new kubeconfig like c.Kubeconfig, for another way to the API server.
func (c *Cluster) KubeconfigFor(t T, server string) string {
	t.Helper()
	return c.WriteKubeconfig(t, filepath.Join(dir, NewUUID(), "kubeconfig"), server,
		c.Token(t, "kube-system", "nodevouch"))
}

// Gate holds up the approvals that pass a proxy.
type Gate struct {
	// Kubeconfig leads through the gate.
	Kubeconfig string
	// Open lets every approval pass, those that wait too.
	Open func()

	holding atomic.Bool
}

// Gate lets so many approvals through, and holds the rest.
func (c *Cluster) Gate(t T, free int32) *Gate {
	t.Helper()
	var seen atomic.Int32
	opened := make(chan struct{})
	g := &Gate{Open: sync.OnceFunc(func() { close(opened) })}
	g.Kubeconfig = c.Proxy(t, Hooks{Request: func(r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/approval") || seen.Add(1) <= free {
			return
		}
		g.holding.Store(true)
		select {
		case <-opened:
		case <-r.Context().Done():
		}
	}})
	return g
}

// AwaitApproval waits until an approval has been held up.
func (g *Gate) AwaitApproval(t T) {
	t.Helper()
	Eventually(t, "an approval to reach the gate", g.holding.Load)
}
