package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

// load takes flags and variables as words. A file's text, if any, becomes dir/c.yaml.
func load(t *testing.T, args, env, file string) (Config, error) {
	t.Helper()
	words := strings.Fields(args)
	if file != "" {
		t.Chdir(t.TempDir())
		if err := os.Mkdir("dir", 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile("dir/c.yaml", []byte(file), 0o600); err != nil {
			t.Fatal(err)
		}
		words = append(words, "--config", "dir/c.yaml")
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	AddFlags(flags, true)
	if err := flags.Parse(words); err != nil {
		t.Fatal(err)
	}
	return NewInput(flags, strings.Split(env, ";")).Load()
}

func brief(c Config) string {
	return fmt.Sprintf("%s networks=%q approve=%t patch=%t hosts=%d allow=%s dns=%s kubeconfig=%s level=%s warnings=%q",
		c.Sources.Libvirt, c.Hosts.Networks, c.Approve, c.PatchAddresses, len(c.Hosts.ManualEntries), c.Policy.AllowAddresses,
		c.Hosts.DNSDomains, c.Kubeconfig, c.LogLevel, c.Warnings)
}

func TestLoad(t *testing.T) {
	t.Setenv("HOME", "/home/u")
	for name, c := range map[string]struct{ args, env, file, want string }{
		"defaults": {want: `[qemu:///system] networks=[] approve=true patch=true hosts=0 allow=[] dns=[] ` +
			`kubeconfig= level=info warnings=[]`},
		"file": {file: "version: 1\nnetwork: [a, 010, no]\napprove: no",
			want: `networks=["a" "010" "no"] approve=false`},
		"variable beats file": {env: "NODEVOUCH_NETWORK=b c,d", file: "network: a", want: `networks=["b" "c" "d"]`},
		"flag beats variable": {args: "--network e --network f --approve",
			env: "NODEVOUCH_NETWORK=b;NODEVOUCH_APPROVE=0", want: `["e" "f"] approve=true`},
		"empty variable":     {env: "NODEVOUCH_NETWORK=", file: "network: a", want: `networks=["a"]`},
		"libvirt's variable": {env: "LIBVIRT_DEFAULT_URI=qemu+tcp://hv/system", want: "[qemu+tcp://hv/system]"},
		"file beats libvirt's": {env: "LIBVIRT_DEFAULT_URI=bad", file: "libvirt: [qemu:///session]",
			want: "[qemu:///session] "},
		"a host keeps commas": {env: "NODEVOUCH_HOST=a=b,192.0.2.1,192.0.2.2 c=d", want: "hosts=2"},
		"addresses and domains": {args: "--allow-address 192.0.2.9/24,2001:db8::1 --dns-domain .Lab.Test.",
			want: "allow=[192.0.2.0/24 2001:db8::1/128] dns=[lab.test]"},
		"a path in a file": {file: "kubeconfig: auth/k", want: "kubeconfig=dir/auth/k "},
		"a path from home": {file: "kubeconfig: ~/k", want: "kubeconfig=/home/u/k "},
		"as Windows saves it": {file: "\ufeff---\r\n# c\r\nnetwork:\r\n  - a  \r\n\r\nonly:\r\n---\r\n",
			want: `networks=["a"]`},
		"only comments": {file: "# nothing\n", want: "approve=true"},
		"a mistyped variable": {env: "NODEVOUCH_DRYRUN=1;NODEVOUCH_TEST_CRDS=x",
			want: `warnings=["the variable NODEVOUCH_DRYRUN is not a setting, and is ignored"]`},
	} {
		t.Run(name, func(t *testing.T) {
			cfg, err := load(t, c.args, c.env, c.file)
			if got := brief(cfg); err != nil || !strings.Contains(got, c.want) {
				t.Errorf("got %s, %v\nwant %s", got, err, c.want)
			}
		})
	}
}

func TestBadConfigNamesItsKey(t *testing.T) {
	for _, c := range []struct{ args, env, file, want string }{
		{file: "network: a\naprove: false", want: `dir/c.yaml:2: key "aprove": no such key; the keys are`},
		{file: "dryRun: true", want: `key "dryRun": no such key; did you mean "dry-run"?`},
		{file: "networks: [a]", want: `did you mean "network"?`},
		{file: "approve: true\napprove: false", want: `:2: key "approve" is given twice`},
		{file: "approve: maybe", want: `key "approve": "maybe" is neither true nor false`},
		{file: "approve:", want: `key "approve": want one plain value`},
		{file: "context: [a]", want: `key "context": want one plain value`},
		{file: "host:\n  a: b", want: `key "host": want a list`},
		{file: "allow-address:\n  - 192.0.2.0/24\n  - 192.0.2.0/33", want: `:3: key "allow-address": "192.0.2.0/33"`},
		{file: "version: 2", want: `key "version": this nodevouch reads version 1`},
		{file: "once: true\n---\napprove: false", want: "second YAML document"},
		{file: "```yaml\nnetwork: a\n```", want: "line 1 is \"```yaml\", a Markdown fence"},
		{file: "only: a\nnetwork:\u00a0a", want: `line 2 starts with "network:\u00a0", which has a no-break`},
		{file: "network:\n\u00a0\u00a0- a", want: `line 2 starts with "\u00a0\u00a0- "`},
		{file: "network:\n  -\u00a0a", want: `line 2 starts with "  -\u00a0"`},
		{file: "network:\n\t- a", want: "line 2 is indented with a tab"},
		{file: "only: *_ci", want: "put that value in quotes"},
		{args: "--config /dev/zero", want: "config file /dev/zero: it is larger than the limit of 2 MiB"},
		{file: "context: &a " + strings.Repeat("a", 1<<20) + "\nonly: [*a, *a, *a]", want: "its aliases make the file"},
		{file: "network: &a [" + strings.Repeat("a", 1<<20) + "]\nonly: *a", want: `key "only": its aliases make the file`},
		{file: "only: &a [*a, *a]", want: "want a list of plain values"},
		{file: "- a", want: "key: value"},
		{file: "network: [a", want: "dir/c.yaml: yaml: line 1"},
		{args: "--log-level info", file: "log-level: loud", want: `key "log-level"`},
		{env: "NODEVOUCH_DRY_RUN=perhaps", want: "NODEVOUCH_DRY_RUN: "},
		{env: "NODEVOUCH_CONFIG=/no/such", want: "config file /no/such: no such file"},
		{env: "LIBVIRT_DEFAULT_URI=bad", want: "LIBVIRT_DEFAULT_URI: want a libvirt URI"},
		{args: "--network=", want: "--network: the value is empty"},
		{args: "--kubeconfig=", want: "--kubeconfig: the value is empty"},
		{args: "--libvirt none", want: "the hosts must come from --leases"},
		{args: "--libvirt none --libvirt qemu:///system", want: "--libvirt: none cannot be given along with a URI"},
		{args: "--libvirt qemu:///system --libvirt none", want: "--libvirt: none cannot be given along with a URI"},
		{args: "--libvirt none --leases f --network br0", want: "--network would choose nothing"},
		{args: "--only [", want: "--only: "},
		{args: "--host a", want: `--host: in "a"`},
		{args: "--dns-domain a_b", want: "--dns-domain: "},
		{args: "-o yaml", want: `--output: "yaml" is not one of table, json`},
		{args: "--log-level panic", want: "--log-level: "},
	} {
		t.Run(c.want, func(t *testing.T) {
			if _, err := load(t, c.args, c.env, c.file); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestASecretIsNeverQuoted(t *testing.T) {
	const uri = "qemu+ssh://me:hunter2@hv/system?password=hunter2"
	for _, file := range []string{
		"hunter2", "sha256~hunter2\n", "*hunter2", "@hunter2", "~~~hunter2", "- hunter2", "hunter2: x", "\thunter2",
		`{"hunter2": 1}`, `"hunter2`, "version: hunter2", "-----BEGIN KEY-----\nhunter2\n-----END KEY-----",
		"libvirt: [" + uri, "libvirt: " + uri + ": x", "libvirt:\n" + uri + ":", uri, "libvirt: [" + uri + ", none]",
		"libvirt: qemu+ssh://hv:port/system?password=hunter2",
		"libvirt: xen+odd://hv/system?password=hunter2",
		"dns-server: " + uri, "listen: " + uri,
	} {
		if _, err := load(t, "", "", file); err == nil || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%q gives %v, want an error without the secret", file, err)
		}
	}
}

func TestZoneFilesGetTheDNSDomains(t *testing.T) {
	cfg, err := load(t, "--dns-domain Lab.Test.", "", "")
	if got := fmt.Sprint(cfg.Sources.DNSDomains); err != nil || got != "[lab.test]" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestWhenLibvirtMayBeAbsent(t *testing.T) {
	for args, want := range map[string]bool{
		"": false, "--host a=b": false, "--leases f --network br0": false, "--leases f --libvirt qemu:///system": false,
		"--leases f": true, "--reservations f": true, "--host 52:54:00:00:00:01=b": true,
	} {
		if cfg, err := load(t, args, "", ""); err != nil || cfg.Sources.LibvirtOptional != want {
			t.Errorf("%q: want %t, got %v", args, want, err)
		}
	}
}

func TestTheExampleAndTheManualKeepUp(t *testing.T) {
	cfg, err := load(t, "--config "+filepath.Join("..", "..", "configs", "nodevouch.yaml"), "", "")
	if err != nil || !cfg.Hosts.RequireReservation || len(cfg.Hosts.ManualEntries) != 2 {
		t.Errorf("the example gives %+v, %v", cfg, err)
	}
	manual, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range settings {
		if !strings.Contains(string(manual), "| `--"+s.name) {
			t.Errorf("docs/configuration.md has no row for --%s", s.name)
		}
	}
}

func TestAListThatLosesValuesIsWarnedOf(t *testing.T) {
	const file = "host: [a=b, c=d]\ncontext: x\nnetwork: m,n"
	for args, want := range map[string]string{
		"--host a=b --host e=f": `--host replaces the whole list from dir/c.yaml:1: key "host", and so drops 1 of its 2 `,
		"--host a=b --host c=d --host e=f --context y --network n,m": "",
	} {
		cfg, err := load(t, args, "", file)
		got := strings.Join(cfg.Warnings, "")
		if err != nil || !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, %v", args, got, err)
		}
	}
}

// BenchmarkLoad shows that memory grows in step with the file.
func BenchmarkLoad(b *testing.B) {
	for _, hosts := range []int{300, 3000, 30000} {
		text := []byte("host:\n")
		for i := range hosts {
			text = fmt.Appendf(text, "  - ostest_extraworker_%05d=extraworker-%05[1]d,10.0.%d.%d\n", i, i/250, 1+i%250)
		}
		path := b.TempDir() + "/c.yaml"
		if err := os.WriteFile(path, text, 0o600); err != nil {
			b.Fatal(err)
		}
		b.Run(fmt.Sprint(len(text)>>10, "KiB"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := (Input{Flags: map[string][]string{configFlag: {path}}}).Load(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
