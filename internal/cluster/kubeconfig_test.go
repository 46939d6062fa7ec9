package cluster

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

const blockKubeconfig = `apiVersion: v1
kind: Config
current-context: a
clusters:
- name: a
  cluster:
    server: https://127.0.0.1:1
contexts:
- name: a
  context: {cluster: a, user: a}
users:
- name: a
  user:
    token: secret
`

func editedKubeconfig(t *testing.T, old, replacement string) string {
	t.Helper()
	return writeKubeconfig(t, strings.Replace(blockKubeconfig, old, replacement, 1))
}

func TestAKubeconfigsFaultIsNamedAndItsSecretIsNot(t *testing.T) {
	with := func(old, replacement string) string { return editedKubeconfig(t, old, replacement) }
	expired := "a." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp":1000}`)) + ".secret"
	const four = "\u00a0\u00a0\u00a0\u00a0"
	for _, c := range []struct{ path, want string }{
		{"/dev/zero", "/dev/zero cannot be read: it is larger than the limit of 8 MiB"},
		{with("token: secret", "tokenFile: /dev/zero"), "it names /dev/zero, which is not a file of at most 8 MiB"},
		{writeKubeconfig(t, "```yaml\n"+blockKubeconfig+"```"), "line 1 is \"```yaml\", a Markdown fence"},
		{with("token: ", "token:\u00a0"), `line 14 starts with "    token:\u00a0"`},
		{with("    token", four+"token"), `line 14 starts with "\u00a0\u00a0\u00a0\u00a0token:"`},
		{with("    server", four+"server"), `line 7 starts with "\u00a0\u00a0\u00a0\u00a0server:"`},
		{with("token: secret", "auth-provider: {name: gcp}"), "an exec plugin"},
		{with("token: secret", "auth-provider: {name: oidc}"), "run any kubectl command"},
		{with("token: secret", "auth-provider: {name: oidc, config: {id-token: "+expired+"}}"), "has expired"},
	} {
		_, err := loadAccess(Options{Kubeconfig: c.path})
		p, _ := errors.AsType[inventory.Problem](err)
		if p.Kind != BadKubeconfig || !strings.Contains(p.WithFix(), c.want) || strings.Contains(p.WithFix(), "secret") {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestAKubeconfigWithATabNamesTheLine(t *testing.T) {
	_, err := loadAccess(Options{Kubeconfig: editedKubeconfig(t, "    token", "\ttoken")})
	if kindOf(err) != HalfKubeconfig || !strings.HasSuffix(err.Error(), "the YAML breaks at line 14") {
		t.Errorf("got %v", err)
	}
}

func TestAPipeIsReadOnce(t *testing.T) {
	path := t.TempDir() + "/pipe"
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := awaitAccess(ended, Options{Kubeconfig: path}); !errors.Is(err, context.Canceled) {
		t.Errorf("with no writer, got %v", err)
	}
	if err := os.WriteFile(path, []byte(blockKubeconfig), 0o600); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if a, err := loadAccess(Options{Kubeconfig: path}); err != nil || a.config.BearerToken != "secret" {
			t.Errorf("got %v", err)
		}
	}
}

// BenchmarkLoadAccess shows that memory grows in step with the file.
func BenchmarkLoadAccess(b *testing.B) {
	for _, users := range []int{10, 100, 1000} {
		text := []byte(blockKubeconfig)
		for i := range users {
			text = fmt.Appendf(text, "- {name: u%d, user: {client-key-data: %s}}\n", i, strings.Repeat("QUJD", 2000))
		}
		path := b.TempDir() + "/kubeconfig"
		if err := os.WriteFile(path, text, 0o600); err != nil {
			b.Fatal(err)
		}
		b.Run(fmt.Sprint(len(text)>>10, "KiB"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := loadAccess(Options{Kubeconfig: path}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestAContrivedKubeconfigIsRefused(t *testing.T) {
	laughs := "a0: &a0 [x, x]\n"
	for i := range 40 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	const mib = 1 << 20
	for extra, want := range map[string]string{
		"a: &a " + strings.Repeat("x", mib) + "\nb: [" + strings.Repeat("*a,", 5000) + "]": "larger than the limit of 8 MiB",
		laughs:       "aliases expanded, it has more than the limit of 100000 values",
		"a: &a [*a]": "nests deeper",
		"a: " + strings.Repeat("[", 9000) + strings.Repeat("]", 9000): "nests deeper",
		"a: [" + strings.Repeat("a,", 3*mib) + "]":                    "limit of 100000 values",
		"a:\n" + strings.Repeat("-\n", 3*mib):                         "limit of 100000 values",
	} {
		_, err := loadAccess(Options{Kubeconfig: writeKubeconfig(t, blockKubeconfig+extra)})
		if kindOf(err) != BadKubeconfig || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %q", extra, err, want)
		}
	}
	shared := strings.Replace(blockKubeconfig, "  user:\n", "  user: &admin\n", 1) + "- {name: b, user: *admin}\n"
	if _, err := loadAccess(Options{Kubeconfig: writeKubeconfig(t, shared)}); err != nil {
		t.Errorf("with one alias, got %v", err)
	}
}

func TestABadValueIsNamedAndNotShown(t *testing.T) {
	for _, c := range []struct{ old, replacement, want string }{
		{"server:", "certificate-authority-data: /etc/secret.crt\n    server:",
			"certificate-authority-data on line 7 is not base64"},
		{"token: secret", "client-key-data: secret!", "client-key-data on line 14 is not base64"},
		{"server:", "insecure-skip-tls-verify: secret\n    server:", "insecure-skip-tls-verify is not true or false"},
		{"token: secret", "token: [secret]", "the value of token is not text"},
		{"token: secret", "exec: {args: secret}", "the value of args is not a list"},
		{"users:\n", "users:\n- {name: a, user: {token: secret}}\n", `two entries of one list have the name "a"`},
	} {
		_, err := loadAccess(Options{Kubeconfig: editedKubeconfig(t, c.old, c.replacement)})
		p, _ := errors.AsType[inventory.Problem](err)
		if p.Kind != BadKubeconfig || !strings.Contains(p.Found, c.want) || strings.Contains(p.WithFix(), "secret") {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
	cutShort := strings.Replace(blockKubeconfig, "token: secret\n", "client-key-data: QUJDR", 1)
	if _, err := loadAccess(Options{Kubeconfig: writeKubeconfig(t, cutShort)}); kindOf(err) != HalfKubeconfig {
		t.Errorf("for a file that ends in a value, got %v", err)
	}
}

func TestALoginInTheServersURLIsNeverShown(t *testing.T) {
	s := newFakeServer(t)
	host := strings.TrimPrefix(s.URL, "https://")
	for _, url := range []string{
		"https://secret@" + host, "https://me:secret@" + host, "https://a@secret@" + host,
		s.URL + "?token=secret", s.URL + "/#secret",
	} {
		c := mustConnect(t, s.kubeconfig(url))
		shown := fmt.Sprint(c, c.URL(), c.Identity())
		if strings.Contains(shown, "secret") || !strings.Contains(shown, host) {
			t.Errorf("%s is shown as %s", url, shown)
		}
	}
	if plain, _, _ := splitServerURL("secret@" + host); plain != host {
		t.Errorf("with no scheme, got %s", plain)
	}
	_, err := tryToConnect(t, s.kubeconfig("https://secret/x@"+host), nil)
	if kindOf(err) != BadKubeconfig || strings.Contains(err.Error(), "secret") {
		t.Errorf("with a slash in the login, got %v", err)
	}
}

func TestALoginInTheServersURLIsStillSent(t *testing.T) {
	a, err := loadAccess(Options{Kubeconfig: writeKubeconfig(t, kubeconfig("https://me:p%40ss@127.0.0.1:1", `""`))})
	if err != nil {
		t.Fatal(err)
	}
	echo := roundTripper(func(r *http.Request) (*http.Response, error) {
		user, password, _ := r.BasicAuth()
		return nil, errors.New(user + " " + password)
	})
	request := &http.Request{Header: http.Header{}}
	_, err = a.config.WrapTransport(echo).RoundTrip(request) //nolint:bodyclose // There is none.
	if err.Error() != "me p@ss" {
		t.Errorf("it sends %q", err)
	}
}

func TestAConnectorKeepsItsContext(t *testing.T) {
	inA := kubeconfig("https://127.0.0.1:1", "token")
	inB := strings.Replace(inA, "current-context: a", "current-context: b", 1)
	path := writeKubeconfig(t, "")
	connector := NewConnector(Options{Kubeconfig: path})
	for i, step := range []struct{ content, want string }{
		{"", ""},
		{inA, "a"},
		{inB, "a"},
		{inB[:50], "a"},
		{inB, "a"},
		{strings.Replace(inB, "{name: a, context", "{name: c, context", 1), "b"},
		{inA, "b"},
	} {
		if err := os.WriteFile(path, []byte(step.content), 0o600); err != nil {
			t.Fatal(err)
		}
		a, err := connector.load(t.Context())
		if connector.ContextName() != step.want || err == nil && a.name != step.want {
			t.Errorf("step %d: got context %q and cluster %q, want %q", i, connector.ContextName(), a.name, step.want)
		}
	}
	if a, err := NewConnector(Options{Kubeconfig: path}).load(t.Context()); err != nil || a.context != "b" {
		t.Errorf("after a reload, got %q and %v", a.context, err)
	}
	if a, err := NewConnector(Options{Kubeconfig: path, Context: "a"}).load(t.Context()); err != nil || a.context != "a" {
		t.Errorf("with --context, got %q and %v", a.context, err)
	}
}
