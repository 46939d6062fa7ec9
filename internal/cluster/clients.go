package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"syscall"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
)

// component is our user agent, field manager and Event source.
const component = "nodevouch"

// scheme has only the groups in use. The full clientset costs a third more memory.
var scheme = runtime.NewScheme()

func init() {
	utilruntime.Must(errors.Join(corev1.AddToScheme(scheme), certificatesv1.AddToScheme(scheme),
		coordinationv1.AddToScheme(scheme), authorizationv1.AddToScheme(scheme), metav1.AddMetaToScheme(scheme)))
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
