package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

func kubeconfig(server, token string) string {
	return fmt.Sprintf(`{current-context: a,
contexts: [{name: a, context: {cluster: a, user: a}}, {name: b, context: {cluster: b, user: a}}],
clusters: [{name: a, cluster: {server: %q}}, {name: b, cluster: {server: "https://127.0.0.1:2"}}],
users: [{name: a, user: {token: %s}}]}`, server, token)
}

func writeKubeconfig(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func kindOf(err error) inventory.ProblemKind {
	p, _ := errors.AsType[inventory.Problem](err)
	return p.Kind
}

func TestAPodUsesItsOwnClusterOnlyIfNoOtherIsNamed(t *testing.T) {
	home := clientcmd.RecommendedHomeFile
	t.Cleanup(func() { clientcmd.RecommendedHomeFile, inClusterConfig = home, rest.InClusterConfig })
	inClusterConfig = func() (*rest.Config, error) { return &rest.Config{Host: "https://127.0.0.1:1"}, nil }
	late := filepath.Join(t.TempDir(), "late")
	clientcmd.RecommendedHomeFile = late
	for _, c := range []struct {
		variable, path, context string
		want                    inventory.ProblemKind
	}{
		{"", "", "", ""},
		{late, "", "", NoKubeconfig},
		{"", writeKubeconfig(t, ""), "", NoKubeconfig},
		{"", "", "lab", NoKubeconfig},
	} {
		t.Setenv("KUBECONFIG", c.variable)
		a, err := loadAccess(Options{Kubeconfig: c.path, Context: c.context})
		if kindOf(err) != c.want || a.inPod != (c.want == "") {
			t.Errorf("%+v: got %v, and in the pod's cluster: %t", c, err, a.inPod)
		}
	}
}

func TestKubeconfigsThatCannotBeUsed(t *testing.T) {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "late"))
	good := kubeconfig("https://127.0.0.1:1", "secret")
	withProxy := func(url string) string {
		return writeKubeconfig(t, strings.Replace(good, "server:", `proxy-url: "`+url+`", server:`, 1))
	}
	for _, c := range []struct {
		path, context, want string
		kind                inventory.ProblemKind
	}{
		{"", "", "late does not exist yet", NoKubeconfig},
		{"/no/such", "", "/no/such does not exist yet", NoKubeconfig},
		{writeKubeconfig(t, ""), "", "is empty", NoKubeconfig},
		{writeKubeconfig(t, good[:len(good)-3]), "", "half written", HalfKubeconfig},
		{t.TempDir(), "", "is a directory", BadKubeconfig},
		{writeKubeconfig(t, good), "typo", "typo", BadContext},
		{writeKubeconfig(t, strings.Replace(good, "current-context: a,", "", 1)), "", "current-context", BadContext},
		{withProxy("http://me:secret@127.0.0.1:x"), "", "proxy-url", BadProxy},
		{withProxy("ftp://me:secret@127.0.0.1"), "", "proxy-url", BadProxy},
	} {
		_, err := loadAccess(Options{Kubeconfig: c.path, Context: c.context})
		awaited := c.kind == NoKubeconfig || c.kind == HalfKubeconfig
		if kindOf(err) != c.kind || errors.As(err, &PermanentError{}) == awaited ||
			!strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %#v, want %q", c.path, err, c.want)
		}
	}
}

func TestOneCauseHasOneKind(t *testing.T) {
	dial := func(err error) error { return &net.OpError{Op: "dial", Err: err} }
	for want, errs := range map[inventory.ProblemKind][]error{
		Gone: {
			dial(syscall.ECONNREFUSED), dial(syscall.ECONNRESET), dial(syscall.EPIPE), io.EOF, io.ErrUnexpectedEOF,
			errors.New("http2: client connection lost"), errors.New("http2: server sent GOAWAY"),
		},
		Silent:       {context.DeadlineExceeded, dial(os.ErrDeadlineExceeded), apierrors.NewTimeoutError("", 1)},
		Unreachable:  {dial(syscall.EHOSTUNREACH)},
		Unresolved:   {dial(&net.DNSError{IsTimeout: true})},
		Busy:         {apierrors.NewTooManyRequests("", 1)},
		Unauthorized: {apierrors.NewUnauthorized("")},
		PluginFails:  {errors.New("getting credentials: exec: it failed")},
		Connecting:   {ErrConnecting},
		Failing:      {apierrors.NewInternalError(errors.New("etcd"))},
	} {
		for _, err := range errs {
			if got := kindOf(cannotRead("Nodes", &url.Error{Err: err})); got != want {
				t.Errorf("%v: got %q, want %q", err, got, want)
			}
		}
	}
}

func TestAStartingServerIsNoRefusedCredential(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) <= 2 || r.URL.Path != "/version" && r.URL.Path != "/readyz" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		_, _ = fmt.Fprint(w, `{"gitVersion": "v1.34.0"}`)
	}))
	defer server.Close()
	connector := NewConnector(Options{Kubeconfig: writeKubeconfig(t, kubeconfig(server.URL, "token"))})
	e, s := connector.Check(t.Context(), func(Endpoint) bool { return true })
	if s == nil || e.CredentialErr != nil || e.Version != "v1.34.0" {
		t.Errorf("got %+v", e)
	}
}

func TestAPluginThatHangsIsAFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		loggedIn, runs := make(chan struct{}), 0
		plugin := &api.ExecConfig{Command: t.TempDir()}
		transport := boundPlugin(plugin, roundTripper(func(*http.Request) (*http.Response, error) {
			<-loggedIn
			runs++
			return nil, io.EOF
		}))
		call := func() error {
			ctx, cancel := context.WithTimeout(t.Context(), callTimeout)
			defer cancel()
			request := httptest.NewRequestWithContext(ctx, "GET", "/", nil)
			_, err := transport.RoundTrip(request) //nolint:bodyclose // There is none.
			return err
		}
		for range 3 {
			if err := call(); !errors.As(err, &PermanentError{}) {
				t.Errorf("got %v", err)
			}
		}
		close(loggedIn)
		synctest.Wait()
		if !errors.Is(call(), io.EOF) || runs != 2 {
			t.Errorf("the plugin ran %d times", runs)
		}
	})
}

func TestABadServerURLGivesAwayNoPassword(t *testing.T) {
	path := writeKubeconfig(t, kubeconfig(`https://me:a "secret@127.0.0.1:x`, "token"))
	err := NewConnector(Options{Kubeconfig: path}).serve(t.Context())
	if err == nil || strings.Contains(err.Error(), "secret") || !strings.Contains(err.Error(), "127.0.0.1:x") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyTheContextInUseCounts(t *testing.T) {
	load := func(server, token, context string) access {
		a, err := loadAccess(Options{Kubeconfig: writeKubeconfig(t, kubeconfig(server, token)), Context: context})
		if err != nil {
			t.Fatal(err)
		}
		return a
	}
	b := load("https://127.0.0.1:1", "one", "b")
	if b.config.Host != "https://127.0.0.1:2" || b.digest != load("https://127.0.0.1:3", "one", "b").digest {
		t.Errorf("context b leads to %s, or depends on context a", b.config.Host)
	}
	if b.digest == load("https://127.0.0.1:1", "two", "b").digest {
		t.Error("a new credential goes unnoticed")
	}
}

func TestOlderClusterIsToldTheMinimum(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, `{"gitVersion": "v1.18.3+6c42de8"}`)
	}))
	defer server.Close()
	_, err := connect(context.Background(), access{config: &rest.Config{Host: server.URL}}, Options{})
	if !errors.As(err, &PermanentError{}) || !strings.Contains(err.Error(), "1.18.3, and nodevouch needs 1.19") {
		t.Errorf("got %v", err)
	}
}

func TestHeartbeatIgnoresTheGuestsClock(t *testing.T) {
	day := func(n int) time.Time { return time.Date(2026, 1, n, 0, 0, 0, 0, time.UTC) }
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.Time{Time: day(1)},
			ManagedFields: []metav1.ManagedFieldsEntry{
				{Time: &metav1.Time{Time: day(3)}}, {}, {Time: &metav1.Time{Time: day(2)}},
			}},
		Spec: coordinationv1.LeaseSpec{RenewTime: &metav1.MicroTime{Time: day(9)}},
	}
	if beat, _ := convertLease(lease); !beat.at.Equal(day(3)) {
		t.Errorf("got %s", beat.at)
	}
	lease.ManagedFields = nil
	if beat, _ := convertLease(lease); !beat.at.Equal(day(9)) {
		t.Errorf("with no managed fields, got %s", beat.at)
	}
}
