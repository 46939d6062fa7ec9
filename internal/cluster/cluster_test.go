package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd/api"
)

func kubeconfig(server, token string) string {
	return fmt.Sprintf(`{current-context: a, contexts: [{name: a, context: {cluster: a, user: a}}, {name: b, context: {cluster: b, user: a}}],
clusters: [{name: a, cluster: {server: %q}}, {name: b, cluster: {server: "https://127.0.0.1:2"}}], users: [{name: a, user: {token: %s}}]}`, server, token)
}

func writeKubeconfig(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestKubeconfigsThatCannotBeUsed(t *testing.T) {
	// Looking like a pod must not make it fall back on the pod's own cluster.
	t.Setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
	t.Setenv("KUBERNETES_SERVICE_PORT", "1")
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "late"))
	good := kubeconfig("https://127.0.0.1:1", "secret")
	for _, c := range []struct {
		path, context, want string
		fault               bool
	}{
		{"", "", "late does not exist yet", false},
		{"/no/such", "", "/no/such does not exist yet", false},
		{writeKubeconfig(t, ""), "", "is empty", false},
		{writeKubeconfig(t, good[:len(good)-3]), "", "half written", false},
		{t.TempDir(), "", "is a directory", true},
		{writeKubeconfig(t, good), "typo", "typo", true},
		{writeKubeconfig(t, strings.Replace(good, "server:", `proxy-url: "http://me:secret@127.0.0.1:x", server:`, 1)), "", "proxy-url", true},
		{writeKubeconfig(t, strings.Replace(good, "server:", `proxy-url: "ftp://me:secret@127.0.0.1", server:`, 1)), "", "proxy-url", true},
	} {
		_, err := loadAccess(c.path, c.context)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret") || errors.As(err, &Fault{}) != c.fault {
			t.Errorf("%s: got %#v, want %q", c.path, err, c.want)
		}
	}
}

func TestAPluginThatHangsIsAFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		loggedIn, runs := make(chan struct{}), 0
		transport := boundPlugin(&api.ExecConfig{Command: t.TempDir()}, roundTripper(func(*http.Request) (*http.Response, error) {
			<-loggedIn
			runs++
			return nil, io.EOF
		}))
		call := func() error {
			ctx, cancel := context.WithTimeout(t.Context(), callTimeout)
			defer cancel()
			_, err := transport.RoundTrip(httptest.NewRequestWithContext(ctx, "GET", "/", nil)) //nolint:bodyclose // There is none.
			return err
		}
		for range 3 {
			if err := call(); !errors.As(err, &Fault{}) {
				t.Errorf("got %v", err)
			}
		}
		close(loggedIn)
		if synctest.Wait(); !errors.Is(call(), io.EOF) || runs != 2 {
			t.Errorf("the plugin ran %d times", runs)
		}
	})
}

func TestABadServerURLGivesAwayNoPassword(t *testing.T) {
	err := NewLink(Options{Kubeconfig: writeKubeconfig(t, kubeconfig(`https://me:a "secret@127.0.0.1:x`, "token"))}).serve(t.Context())
	if err == nil || strings.Contains(err.Error(), "secret") || !strings.Contains(err.Error(), "127.0.0.1:x") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyTheContextInUseCounts(t *testing.T) {
	load := func(server, token, context string) access {
		a, err := loadAccess(writeKubeconfig(t, kubeconfig(server, token)), context)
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
	_, err := openSession(context.Background(), access{config: &rest.Config{Host: server.URL}}, Options{})
	if !errors.As(err, &Fault{}) || !strings.Contains(err.Error(), "1.18.3, and nodevouch needs 1.19") {
		t.Errorf("got %v", err)
	}
}

func TestTimeIsTheAPIServers(t *testing.T) {
	var w witness
	if !w.now().IsZero() {
		t.Error("it knows the time before any response")
	}
	w.note(&http.Response{StatusCode: http.StatusOK, Header: http.Header{"Date": {"Sat, 01 Jan 2000 00:00:00 GMT"}}})
	w.note(&http.Response{StatusCode: http.StatusBadGateway, Header: http.Header{"Date": {"Tue, 01 Jan 2030 00:00:00 GMT"}}})
	if year := w.now().Year(); year != 2000 {
		t.Errorf("it is the year %d", year)
	}
}

func TestHeartbeatIgnoresTheGuestsClock(t *testing.T) {
	day := func(n int) time.Time { return time.Date(2026, 1, n, 0, 0, 0, 0, time.UTC) }
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.Time{Time: day(1)}, ManagedFields: []metav1.ManagedFieldsEntry{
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
