package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/internal/rbac"
	"github.com/nodevouch/nodevouch/test/fixture"
)

// fakeServer answers as an API server does that has only the built-in resources.
type fakeServer struct {
	*httptest.Server
	ca fixture.CA

	mu       sync.Mutex
	revision int
	// items has the JSON of each resource's objects, by its plural.
	items map[string]string
	// events has a channel for each open watch. Closing it ends the watch.
	events map[string]chan string
	// requests counts by the names that requestName gives.
	requests map[string]int
	// failing has the status with which such requests fail.
	failing map[string]int
	groups  string
	// certificate chooses one for a new connection.
	certificate func(serverName string) tls.Certificate
}

var listKinds = map[string]string{
	"nodes": `"apiVersion": "v1", "kind": "NodeList"`, "services": `"apiVersion": "v1", "kind": "ServiceList"`,
	"configmaps": `"apiVersion": "v1", "kind": "ConfigMapList"`,
	"leases":     `"apiVersion": "coordination.k8s.io/v1", "kind": "LeaseList"`,
	csrPlural:    `"apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequestList"`,
}

func newFakeServer(t *testing.T) *fakeServer {
	t.Helper()
	s := &fakeServer{
		ca: fixture.NewCA("cluster"), revision: 1000, items: map[string]string{},
		events: map[string]chan string{}, requests: map[string]int{}, failing: map[string]int{},
	}
	s.certificate = func(string) tls.Certificate { return issue(s.ca, "127.0.0.1") }
	s.Server = httptest.NewUnstartedServer(s)
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.TLS = &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		certificates := []tls.Certificate{s.certificate(hello.ServerName)}
		return &tls.Config{Certificates: certificates, NextProtos: []string{"h2", "http/1.1"}}, nil
	}}
	s.EnableHTTP2 = true
	s.StartTLS()
	t.Cleanup(s.Close)
	return s
}

func issue(ca fixture.CA, sans ...string) tls.Certificate {
	return ca.Issue("server", func(c *x509.Certificate) {
		for _, san := range sans {
			if ip := net.ParseIP(san); ip != nil {
				c.IPAddresses = append(c.IPAddresses, ip)
			} else {
				c.DNSNames = append(c.DNSNames, san)
			}
		}
	})
}

func (s *fakeServer) do(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *fakeServer) count(name string) (n int) {
	s.do(func() { n = s.requests[name] })
	return n
}

func (s *fakeServer) watchOf(plural string) (events chan string) {
	s.do(func() { events = s.events[plural] })
	return events
}

func requestName(r *http.Request) string {
	name := path.Base(r.URL.Path)
	switch {
	case r.URL.Query().Has("watch"):
		return "watch " + name
	case r.URL.Query().Get("limit") == "1":
		return "probe"
	case strings.Contains(r.Header.Get("Accept"), "PartialObjectMetadata"):
		return "metadata of " + name
	}
	return name
}

func (s *fakeServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	events := s.answer(w, r)
	for events != nil {
		w.(http.Flusher).Flush()
		select {
		case <-r.Context().Done():
			return
		case event, open := <-events:
			if !open {
				return
			}
			_, _ = fmt.Fprintln(w, event)
		}
	}
}

// answer returns the events to send next, if the request is a watch.
func (s *fakeServer) answer(w http.ResponseWriter, r *http.Request) chan string {
	s.mu.Lock()
	defer s.mu.Unlock()
	name, plural := requestName(r), path.Base(r.URL.Path)
	s.requests[name]++
	kind := listKinds[plural]
	if strings.HasPrefix(name, "metadata") {
		kind = `"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadataList"`
	}
	switch {
	case s.failing[name] != 0:
		if s.failing[name] == http.StatusTooManyRequests && name == "probe" {
			w.Header().Set("Retry-After", "7")
		}
		w.WriteHeader(s.failing[name])
	case strings.HasPrefix(name, "watch"):
		s.events[plural] = make(chan string)
		return s.events[plural]
	case kind != "":
		_, _ = fmt.Fprintf(w, `{%s, "metadata": {"resourceVersion": "%d"}, "items": [%s]}`, kind, s.revision, s.items[plural])
	default:
		_, _ = fmt.Fprintf(w, `{"gitVersion": "v1.34.0", "groups": [%s]}`, s.groups)
	}
	return nil
}

// kubeconfig names the server by that URL, or by its own, and trusts its CA after the others.
func (s *fakeServer) kubeconfig(url string, others ...fixture.CA) string {
	var bundle []byte
	for _, ca := range append(others, s.ca) {
		bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Leaf.Raw})...)
	}
	ca := "certificate-authority-data: " + base64.StdEncoding.EncodeToString(bundle)
	return strings.Replace(kubeconfig(cmp.Or(url, s.URL), "token"), "server:", ca+", server:", 1)
}

func tryToConnect(t *testing.T, kubeconfig string, changed func()) (*Connection, error) {
	t.Helper()
	opts := Options{Kubeconfig: writeKubeconfig(t, kubeconfig), Jobs: rbac.Jobs{Nodes: true}, Changed: changed}
	a, err := loadAccess(opts)
	if err != nil {
		return nil, err
	}
	c, err := connect(context.Background(), a, opts)
	if err == nil {
		t.Cleanup(c.close)
		eventually(t, "every cache", c.hasReadAll)
	}
	return c, err
}

func mustConnect(t *testing.T, kubeconfig string) *Connection {
	t.Helper()
	c, err := tryToConnect(t, kubeconfig, func() {})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	if await(t.Context(), time.Minute, done); !done() {
		t.Fatalf("waited in vain for %s", what)
	}
}
