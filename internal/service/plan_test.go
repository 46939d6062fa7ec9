package service

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/pflag"

	"github.com/nodevouch/nodevouch/internal/config"
)

func kubeconfig(context, user string) string {
	return "{apiVersion: v1, kind: Config, current-context: " + context + ", contexts: [{name: " + context +
		", context: {user: " + context + "}}], users: [{name: " + context + ", user: " + user + "}]}"
}

func jwt(claims string) string {
	return "{token: a." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".c}"
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

// newHome has a working directory ~/work.
func newHome(t *testing.T) string {
	t.Helper()
	home := t.TempDir()
	t.Setenv("HOME", home)
	const certificate = "{client-certificate-data: YQ==}"
	for path, content := range map[string]string{
		".kube/config":   kubeconfig("usual", certificate),
		"work/admin":     kubeconfig("admin", certificate),
		"work/login":     kubeconfig("login", "{token: sha256~hunter2}"),
		"work/bound":     kubeconfig("bound", jwt(`{"exp":2000000000}`)),
		"work/lasting":   kubeconfig("lasting", jwt(`{}`)),
		"work/static":    kubeconfig("static", "{token: hunter2}"),
		"work/plugin":    kubeconfig("plugin", "{exec: {command: x}}"),
		"work/torn":      "users: [{token: hunter2",
		"work/nodevouch": "binary",
		"etc/full.yaml":  "{kubeconfig: ../work/admin, audit-log: log/audit, report-dir: ~/report}",
		"etc/hv.yaml":    "libvirt: qemu:///system",
		"etc/once.yaml":  "once: true",
		"etc/dry.yaml":   "dry-run: true",
	} {
		write(t, filepath.Join(home, path), content)
	}
	t.Chdir(home + "/work")
	if err := syscall.Mkfifo(home+"/work/pipe", 0o644); err != nil {
		t.Fatal(err)
	}
	return home
}

// plan takes a command line: variables, and then flags.
func plan(t *testing.T, home, line string) (*Plan, error) {
	t.Helper()
	r := Request{
		Name: "lab", Account: Account{Name: "me", Home: home, UID: 1000, GID: 1000},
		Dir: home + "/work", Binary: home + "/work/nodevouch",
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddFlags(flags, true)
	if err := flags.Parse(strings.Split(line, " ")); err != nil {
		t.Fatal(err)
	}
	r.Input = config.NewInput(flags, flags.Args())
	return NewPlan(r)
}

func TestPlan(t *testing.T) {
	home := newHome(t)
	const usual = " run --kubeconfig=~/.kube/config --context=usual"
	for _, c := range []struct{ line, want, warning string }{
		{"", "ExecStart=/usr/local/bin/nodevouch@lab" + usual +
			"\nUser=me\nEnvironment=HOME=~\nCapabilityBoundingSet=\n", ""},
		{"--kubeconfig admin --leases ../l --leases ~/m --approve=false",
			" run --kubeconfig=~/work/admin --context=admin --leases=~/l --leases=~/m --approve=false\n", ""},
		{"NODEVOUCH_NETWORK=a NODEVOUCH_ONLY=b NODEVOUCH_REQUIRE_RESERVATION=yes --only c",
			usual + " --network=a --only=c --require-reservation=true\n", "--only replaces the whole list"},
		{"NODEVOUCH_NETWROK=a", usual + "\n", "NODEVOUCH_NETWROK is not a setting"},
		{"--listen :80", usual + " --listen=:80\n", "from 1024 up"},
		{"--listen :1024", usual + " --listen=:1024\n", ""},
		{"--dry-run", usual + "\n", ""},

		{"KUBECONFIG=admin", " run --kubeconfig=~/work/admin --context=admin\n", ""},
		{"KUBECONFIG=login --kubeconfig admin", " run --kubeconfig=~/work/admin --context=admin\n", ""},
		{"KUBECONFIG=absent::admin:login",
			" run --context=admin\nUser=me\nEnvironment=HOME=~\n" +
				"Environment=KUBECONFIG=~/work/absent:~/work/admin:~/work/login\n", ""},
		{"--machines-kubeconfig admin", "--context=usual --machines-kubeconfig=~/work/admin --machines-context=admin\n", ""},
		{"--kubeconfig absent", " run --kubeconfig=~/work/absent\n",
			"does not exist yet, so the service will follow whichever context is current"},
		{"--kubeconfig absent --context c", " run --kubeconfig=~/work/absent --context=c\n", ""},
		{"--kubeconfig pipe", " run --kubeconfig=~/work/pipe\n", "to pin one"},
		{"--kubeconfig torn", " run --kubeconfig=~/work/torn\n", "cannot be read"},
		{"--context c", " run --kubeconfig=~/.kube/config --context=c\n", `has no context "c"`},
		{"--kubeconfig login", "--context=login\n", "has a login token"},
		{"--machines-kubeconfig login", "--machines-context=login\n", "has a login token"},
		{"--kubeconfig bound", "--context=bound\n", "expires on 2033-05-18"},
		{"--kubeconfig lasting", "--context=lasting\n", ""},
		{"--kubeconfig static", "--context=static\n", ""},
		{"--kubeconfig plugin", "--context=plugin\n", "through a plugin"},

		{"KUBECONFIG=login --config ../etc/full.yaml", " run --config=~/etc/full.yaml --context=admin\n", ""},
		{"NODEVOUCH_CONFIG=../etc/full.yaml", "ReadWritePaths=-~/etc/log\nReadWritePaths=-~/report\n", ""},
		{"--config ../etc/dry.yaml", " run --config=~/etc/dry.yaml --kubeconfig=~/.kube/config --context=usual\n",
			"the config file sets dry-run"},
		{"--audit-log out/audit --report-dir out", "CapabilityBoundingSet=\nReadWritePaths=-~/work/out\nProtectHome", ""},

		{"LIBVIRT_DEFAULT_URI=qemu+tcp://hv/system", "Environment=LIBVIRT_DEFAULT_URI=qemu+tcp://hv/system\n", ""},
		{"--libvirt qemu+tls://hv/system?pkipath=pki", `"--libvirt=qemu+tls://hv/system?pkipath=~/work/pki"`, ""},
		{"--libvirt qemu+ssh://hv/system?keyfile=~/k&socket=s", `"--libvirt=qemu+ssh://hv/system?keyfile=~/k&socket=s"`, ""},
		{"--libvirt qemu:///system?socket=s", `"--libvirt=qemu:///system?socket=~/work/s"`, ""},
		{"--libvirt qemu+ssh://hv/system", "--libvirt=qemu+ssh://hv/system\n", "no ssh-agent"},
		{"--libvirt qemu:///session", "Environment=XDG_RUNTIME_DIR=/run/user/1000\n", ""},
		{"https_proxy=http://p:3128 NO_PROXY=a,b", "Environment=https_proxy=http://p:3128\nEnvironment=NO_PROXY=a,b\n", ""},
	} {
		p, err := plan(t, home, c.line)
		if err != nil {
			t.Errorf("%s: %v", c.line, err)
			continue
		}
		if want := strings.ReplaceAll(c.want, "~", home); !strings.Contains(p.String(), want) {
			t.Errorf("%s: want %q in:\n%s", c.line, want, p)
		}
		warnings := strings.Join(p.Warnings, "\n")
		if !strings.Contains(warnings, c.warning) || c.warning == "" && warnings != "" ||
			strings.Contains(warnings, "hunter2") {
			t.Errorf("%s: got the warnings %q, want %q", c.line, warnings, c.warning)
		}
		if p.DryRun != (c.line == "--dry-run") {
			t.Errorf("%s: DryRun is %t", c.line, p.DryRun)
		}
	}
}

func TestRefusals(t *testing.T) {
	home := newHome(t)
	for line, want := range map[string]string{
		"--once":                           "cannot have the setting once",
		"NODEVOUCH_ONCE=1":                 "cannot have the setting once",
		"--config ../etc/once.yaml":        "cannot have the setting once",
		"--config absent":                  "no such file",
		"--config /dev/null":               "must be a plain file",
		"--config pipe":                    "must be a plain file",
		"--kubeconfig /dev/fd/63":          "/dev/fd/63 belongs to this command",
		"KUBECONFIG=/proc/self/fd/63":      "/proc/self/fd/63 belongs to this command",
		"--leases /dev/stdin":              "/dev/stdin belongs to this command",
		"--audit-log /dev/stdout":          "/dev/stdout belongs to this command",
		"--audit-log /root/audit":          "such as /root/nodevouch",
		"--kubeconfig=":                    "--kubeconfig: the value is empty",
		"NODEVOUCH_ALLOW_ADDRESS=x":        "NODEVOUCH_ALLOW_ADDRESS: ",
		"--kubeconfig a\nUser=root":        "control character",
		"HTTPS_PROXY=http://a:hunter2@p\n": "HTTPS_PROXY has a control character",
	} {
		_, err := plan(t, home, line)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", line, err, want)
		}
	}
}

func TestPasswordsStayOutOfTheUnit(t *testing.T) {
	home := newHome(t)
	for line, want := range map[string]string{
		"HTTPS_PROXY=http://a:hunter2$\"@p":                  `HTTPS_PROXY="http://a:hunter2\$\"@p"`,
		"--libvirt qemu+ssh://hv/system?password=hunter2":    `NODEVOUCH_LIBVIRT="qemu+ssh://hv/system?password=hunter2"`,
		"LIBVIRT_DEFAULT_URI=qemu+ssh://a:hunter2@hv/system": `LIBVIRT_DEFAULT_URI="qemu+ssh://a:hunter2@hv/system"`,
		"LIBVIRT_DEFAULT_URI=qemu+ssh://a:hunter2%@hv/system --config " +
			"../etc/hv.yaml": `LIBVIRT_DEFAULT_URI="qemu+ssh://a:hunter2%@hv/system"`,
		"--libvirt qemu:///system --libvirt qemu+ssh://a:hunter2@hv/system": `NODEVOUCH_LIBVIRT=` +
			`"qemu:///system qemu+ssh://a:hunter2@hv/system"`,
	} {
		p, err := plan(t, home, line)
		if err != nil {
			t.Fatal(err)
		}
		public := p.String() + strings.Join(p.Warnings, "")
		if string(p.files[1].content) != mark+want+"\n" || strings.Contains(public, "hunter2") ||
			strings.Contains(public, "--libvirt") ||
			!strings.Contains(public, "\nEnvironmentFile=/etc/systemd/system/nodevouch@lab.service.env\n") {
			t.Errorf("%s: got\n%s\n%s", line, p.files[1].content, public)
		}
	}
}

func TestTheUnitChangesWithTheBinaryAndTheConfigFile(t *testing.T) {
	home := newHome(t)
	unit := func() string {
		p, err := plan(t, home, "--config ../etc/dry.yaml")
		if err != nil {
			t.Fatal(err)
		}
		return p.String()
	}
	for _, path := range []string{"etc/dry.yaml", "work/nodevouch"} {
		before := unit()
		if unit() != before {
			t.Fatal("the unit changed by itself")
		}
		if write(t, filepath.Join(home, path), "approve: false"); unit() == before {
			t.Errorf("the unit did not change with %s", path)
		}
	}
}

func TestOnlyASystemsBinaryStaysInPlace(t *testing.T) {
	if !staysInPlace("/bin/sh", Account{Home: "/home/me"}) {
		t.Error("/bin/sh would be copied")
	}
	own, _ := os.Executable()
	for binary, home := range map[string]string{
		"/bin/sh": "/bin", "/etc/../bin/sh": "/home/me", own: "/home/me", "/usr/absent": "/home/me",
	} {
		if staysInPlace(binary, Account{Home: home}) {
			t.Errorf("%s would stay, with the home %s", binary, home)
		}
	}
}

func TestAUserWhomOnlyGetentKnows(t *testing.T) {
	bin := t.TempDir()
	if err := os.WriteFile(bin+"/getent", []byte("#!/bin/sh\necho 'a.b@corp:*:70001:70002:A:/net/a b:/bin/sh'"),
		0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", bin)
	got, err := lookUp("a.b@corp")
	want := (Account{Name: "a.b@corp", Home: "/net/a b", UID: 70001, GID: 70002})
	if err != nil || got != want || got.inUnit() != "70001" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAnotherServicesCopyIsCopied(t *testing.T) {
	// With this test(1), every file seems to be there.
	bin := t.TempDir()
	if err := os.WriteFile(bin+"/test", []byte("#!/bin/sh\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", bin)
	for binary, want := range map[string]bool{"/usr/local/bin/nodevouch": true, Name("other").copyPath(): false} {
		if got := staysInPlace(binary, Account{Home: "/home/me"}); got != want {
			t.Errorf("%s stays: %t", binary, got)
		}
	}
}

func TestRootSeesTmpOnlyIfASettingLeadsThere(t *testing.T) {
	home := newHome(t)
	for flag, want := range map[string]bool{
		"kubeconfig=/home/absent/k": true, "kubeconfig=/tmp/k": false, "report-dir=/var/tmp": false,
		"libvirt=qemu:///system?socket=/tmp/s": false,
	} {
		name, value, _ := strings.Cut(flag, "=")
		r := Request{Name: "lab", Account: Account{Name: "root", Home: "/absent"}, Dir: "/", Binary: home + "/work/nodevouch"}
		r.Flags = map[string][]string{name: {value}}
		p, err := NewPlan(r)
		if err != nil || strings.Contains(p.String(), "\nPrivateTmp=yes\n") != want {
			t.Errorf("%s: got %v, and\n%s", flag, err, p)
		}
	}
}
