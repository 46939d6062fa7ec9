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
	server.EnableHTTP2, server.TLS, server.Config.ErrorLog = true, &tls.Config{Certificates: []tls.Certificate{cert}}, quiet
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
	return c.WriteKubeconfig(t, filepath.Join(dir, NewUUID(), "kubeconfig"), server, c.Token(t, "kube-system", "nodevouch"))
}
