package programs

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
)

// machine is an installer on a PATH that has only the given scripts, with a
// release server whose files hold their own names.
func machine(t *testing.T, serve func(name, content string) string, scripts map[string]string) (*Installer,
	*strings.Builder) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		dir, name := path.Split(r.URL.Path)
		content := name
		if program, isSum := strings.CutSuffix(name, ".sha256"); isSum {
			content = fmt.Sprintf("%x", sha256.Sum256([]byte(program)))
		}
		if content = serve(name, content); content == "" || dir != "/v"+kubernetesVersion+"/bin/linux/amd64/" {
			http.NotFound(w, r)
			return
		}
		_, _ = fmt.Fprint(w, content)
	}))
	t.Cleanup(server.Close)
	bin, out := t.TempDir(), &strings.Builder{}
	t.Setenv("PATH", bin)
	for name, script := range scripts {
		if err := os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\n"+script), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return &Installer{Cache: t.TempDir(), Release: server.URL, Out: out}, out
}

func honestly(_, content string) string { return content }

func TestDownloadsWhatPathLacks(t *testing.T) {
	in, _ := machine(t, honestly, map[string]string{"kubelet": ""})
	if err := in.installKubernetes(); err != nil {
		t.Fatal(err)
	}
	content, err := os.ReadFile(in.lookPath("kube-apiserver"))
	if err != nil || string(content) != "kube-apiserver" || len(in.missingKubernetes()) > 0 {
		t.Errorf("got %q, %v, and %q missing", content, err, in.missingKubernetes())
	}
	if files, _ := os.ReadDir(in.releaseDir()); len(files) != 2 || strings.HasPrefix(in.lookPath("kubelet"), in.Cache) {
		t.Errorf("the kubelet on PATH was passed over: %v", files)
	}
}

func TestAVersionThatIsAskedForBeatsPath(t *testing.T) {
	in, _ := machine(t, honestly, map[string]string{"kubelet": ""})
	in.Kubernetes = kubernetesVersion
	if err := in.installKubernetes(); err != nil || !strings.HasPrefix(in.lookPath("kubelet"), in.Cache) {
		t.Errorf("got %v and %s", err, in.lookPath("kubelet"))
	}
}

func TestBadDownloadLeavesNothing(t *testing.T) {
	for _, c := range []struct{ file, content, want string }{
		{"kube-apiserver", "tampered", "checksum"},
		{"kube-apiserver.sha256", "<html>", "checksum"},
		{"kube-apiserver.sha256", "", "404"},
		{"kube-apiserver", "", "404"},
	} {
		in, _ := machine(t, func(name, content string) string {
			if name == c.file {
				return c.content
			}
			return content
		}, nil)
		err := in.installKubernetes()
		if files, _ := os.ReadDir(in.releaseDir()); err == nil || !strings.Contains(err.Error(), c.want) || len(files) > 0 {
			t.Errorf("%+v: got %v, leaving %v", c, err, files)
		}
	}
}

func TestCondaComesBeforeTheRelease(t *testing.T) {
	unasked := func(string, string) string { t.Error("the release was asked"); return "" }
	in, _ := machine(t, unasked, map[string]string{"mamba": `echo "$@"; exit 1`})
	err := in.installKubernetes()
	if err == nil || !strings.Contains(err.Error(), "\ncreate --quiet") ||
		!strings.Contains(err.Error(), "--override-channels --channel conda-forge kubernetes-server=") {
		t.Errorf("want the failure with its output, got %v", err)
	}
}

func TestAptIsQuietAndLeavesNoServiceEnabled(t *testing.T) {
	wants := t.TempDir()
	defer func(usual string) { unitLinks = usual }(unitLinks)
	unitLinks = wants + "/*"
	if err := os.WriteFile(wants+"/mine.service", nil, 0o644); err != nil {
		t.Fatal(err)
	}
	in, out := machine(t, honestly, map[string]string{
		"sudo": `exec "$@"`, "env": `exec /usr/bin/env "$@"`, "rm": `exec /bin/rm "$@"`,
		"apt-get": `echo Unpacking; : >` + wants + `/libvirtd.service; [ "$SYSTEMD_OFFLINE" = 1 ]`,
	})
	err := in.aptInstall([]string{"libvirt-daemon-system"})
	left, _ := filepath.Glob(unitLinks)
	if err != nil || out.Len() > 0 || fmt.Sprint(left) != "["+wants+"/mine.service]" {
		t.Errorf("got %v, the output %q, and the links %q", err, out, left)
	}
}

func TestWithoutAptItListsThePackages(t *testing.T) {
	in, out := machine(t, honestly, nil)
	err := in.Install()
	if err == nil || !strings.Contains(err.Error(), "no apt") ||
		!strings.Contains(err.Error(), "qemu-system-x86 ipxe-qemu") || out.Len() > 0 {
		t.Errorf("got %v and %q", err, out)
	}
}
