package cluster

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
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

func TestAKubeconfigsFaultIsNamedAndItsSecretIsNot(t *testing.T) {
	with := func(old, replacement string) string {
		return writeKubeconfig(t, strings.Replace(blockKubeconfig, old, replacement, 1))
	}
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
	_, err := loadAccess(Options{Kubeconfig: writeKubeconfig(t, strings.Replace(blockKubeconfig, "    token", "\ttoken", 1))})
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
