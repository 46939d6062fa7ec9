package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/test/lab"
)

// The image's user is nobody, and so is the user who runs podman here.
const nobody = 65534

func TestAUserWithNoPasswdEntry(t *testing.T) {
	s := parallelScene(t)
	domain := s.vm("a")
	hosts := func(wantStatus, uidOutside int, uri string) string {
		cmd := shared.Command("hosts", "--network", s.net.Name, "--libvirt", uri)
		stdout, stderr := s.finish(wantStatus, lab.Rootless(s, cmd, nobody, uidOutside))
		return stdout + stderr
	}
	// By default podman gives the image's user a subordinate uid. With the manual's options, it has the caller's own.
	const subordinate = 165533
	lab.Contains(s, hosts(1, subordinate, "qemu:///system"), "no passwd entry", "165533")
	lab.Contains(s, hosts(0, nobody, "qemu:///system"), domain.Name)

	overSSH := shared.Command("hosts", "--libvirt", "qemu+ssh://127.0.0.1:1/system")
	_, stderr := s.finish(1, lab.Rootless(s, overSSH, subordinate, subordinate))
	lab.Contains(s, stderr, "no passwd entry", "165533")
}

func TestPolkitRefuses(t *testing.T) {
	s := parallelScene(t)
	// polkit knows these users of Debian by name. The last gets the rule that the manual shows.
	uri := shared.PolkitHypervisor(s, `polkit.addRule(function(action, subject) {
		if (action.id == "org.libvirt.unix.monitor" && subject.user == "nobody") return polkit.Result.YES;
		return subject.user == "daemon" ? polkit.Result.NO : polkit.Result.AUTH_ADMIN;
	});`)
	const daemon, bin = 1, 2
	for _, uid := range []int{daemon, bin} {
		_, stderr := s.finish(1, lab.Rootless(s, shared.Command("hosts", "--libvirt", uri), uid, uid))
		lab.Contains(s, stderr, "polkit does not give this user the permission org.libvirt.unix.monitor")
	}
	s.finish(0, lab.Rootless(s, shared.Command("hosts", "--libvirt", uri), nobody, nobody))
}

func TestTheSecretsOfALibvirtURIStayHidden(t *testing.T) {
	s := parallelScene(t)
	const listen = "127.0.0.1:19424"
	report := t.TempDir()
	s.run("--dry-run", "--listen", listen, "--report-dir", report, "--log-level", "debug",
		"--libvirt", "qemu+tcp://me:hunter2@127.0.0.1:1/system?password=hunter2",
		"--libvirt", lab.LibvirtTCP+"?token=hunter2")
	const shown = "qemu+tcp://me:xxxxx@127.0.0.1:1/system"
	s.logs(shown)
	get := func(path string) string { return lab.Fetch(s, "http://"+listen+path) }
	lab.Eventually(s, "/readyz to name the source", func() bool { return strings.Contains(get("/readyz"), shown) })
	outputs := map[string]string{"/readyz": get("/readyz"), "/metrics": get("/metrics")}
	s.daemon.Stop(s)
	outputs["the log"] = s.daemon.String()
	files, _ := filepath.Glob(report + "/*")
	var wholeReport string
	for _, path := range files {
		text, _ := os.ReadFile(path)
		wholeReport += string(text)
	}
	outputs["the report"] = wholeReport
	for name, text := range outputs {
		if !strings.Contains(text, shown) || strings.Contains(text, "hunter2") {
			t.Errorf("%s must name the source without its secrets:\n%s", name, text)
		}
	}
	_, stderr := s.command(2, "hosts", "--libvirt", "qemu+ext://hv/system?password=hunter2")
	if strings.Contains(stderr, "hunter2") {
		t.Errorf("a URI that is refused shows its secret: %s", stderr)
	}
}
