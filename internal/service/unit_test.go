package service

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/configs"
)

func text(t *testing.T, u unitFile) string {
	t.Helper()
	text, err := u.text()
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestQuoting(t *testing.T) {
	const odd = `/a b/5%i/$X ${Y}/"q" 'r'/\n\`
	got := text(t, unitFile{Account: Account{Name: "me", UID: 7, GID: 8},
		Command: []string{"/bin/x", "--plain=/a", "--odd=" + odd}, Environment: []string{"A=" + odd},
		Writable: []string{odd}})
	for _, want := range []string{
		`ExecStart=/bin/x --plain=/a "--odd=/a b/5%%i/$$X $${Y}/\"q\" 'r'/\\n\\"`,
		`ExecStartPre=-+/usr/bin/setpriv --reuid=7 --regid=8 --init-groups mkdir -p "/a b/5%%i/$$X $${Y}/\"q\" 'r'/\\n\\"`,
		`Environment="A=/a b/5%%i/$X ${Y}/\"q\" 'r'/\\n\\"`,
		`ReadWritePaths="-/a b/5%%i/$X ${Y}/\"q\" 'r'/\\n\\"`,
		`CapabilityBoundingSet=`,
		"StartLimitIntervalSec=0\n\n[Service]",
		"ProtectHome=read-only\n\nType=notify",
		"WantedBy=multi-user.target",
		"RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6 AF_NETLINK",
	} {
		if !strings.Contains(got, "\n"+want+"\n") {
			t.Errorf("want the line %s in:\n%s", want, got)
		}
	}
}

func TestWhatAUnitCannotHoldIsRefused(t *testing.T) {
	for _, bad := range []string{"/a\nUser=root", "/a\r", "/a\x00", "/a\xff"} {
		for _, u := range []unitFile{{Command: []string{bad}}, {Environment: []string{bad}}, {Writable: []string{bad}}} {
			if _, err := u.text(); err == nil || !strings.Contains(err.Error(), "cannot hold") {
				t.Errorf("%+v: got %v", u, err)
			}
		}
	}
}

func TestSystemdAnalyze(t *testing.T) {
	// verify wants the program to exist.
	const program, odd = "/bin/true", `/home/a b/5%z/$X/"q" 'r'/\`
	for name, content := range map[string]string{
		"template": strings.Replace(configs.UnitTemplate, "/usr/bin/nodevouch", program, 1),
		"user": text(t, unitFile{
			Account: Account{Name: "me", UID: 1000, GID: 1000}, Command: []string{program, odd},
			Environment: []string{"HOME=" + odd}, EnvironmentFile: "/etc/systemd/system/nodevouch@a.service.env",
			Writable: []string{odd},
		}),
		"root": text(t, unitFile{
			Account: Account{Name: "root"}, Command: []string{program}, Writable: []string{"/root/log", "/var/log/x"},
		}),
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "nodevouch@lab.service")
			if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
				t.Fatal(err)
			}
			if out, err := exec.Command("systemd-analyze", "verify", "--recursive-errors=no", path).
				CombinedOutput(); err != nil || len(out) > 0 {
				t.Errorf("verify: %v\n%s", err, out)
			}
			// The threshold is in tenths.
			out, err := exec.Command("systemd-analyze", "security", "--offline=true", "--threshold=20", path).CombinedOutput()
			_, score, found := strings.Cut(string(out), "Overall exposure level")
			if err != nil || !found {
				t.Errorf("security: %v\n%s", err, out)
			}
			t.Log(score)
		})
	}
}
