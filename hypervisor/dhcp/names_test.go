package dhcp

import (
	"errors"
	"io/fs"
	"strings"
	"testing"
)

func TestDnsmasqNames(t *testing.T) {
	runCases(t, readReservations, dnsmasqConfig, []readCase{
		{
			name: "address", text: lines("address=/fig.lab/*.apps.lab/yam/192.0.2.1", "address=/fig.lab/2001:db8::1"),
			want: []string{"name fig.lab 192.0.2.1", "name yam 192.0.2.1", "name fig.lab 2001:db8::1"},
		},
		{
			name: "addresses of no host",
			text: lines("address=/a/", "address=/b/#", "address=/c/0.0.0.0", "address=/d/::1", "address=/#/192.0.2.1"),
		},
		{name: "bad domain", text: `domain="a,192.0.2.0/24"`, warnings: []string{"f:1: want domain="}},
		{name: "bad address", text: "address=/a/192.0.2", warnings: []string{"f:1: want address="}},
		{
			name: "ptr-record", text: lines("ptr-record=1.2.0.192.in-addr.arpa.,fig.lab", "ptr-record=_ipp._tcp,a"),
			want: []string{"name fig.lab 192.0.2.1"},
		},
		{
			name: "wildcard", text: "host-record=*.apps,fig,192.0.2.1",
			want: []string{"name fig 192.0.2.1"}, warnings: []string{"f:1: a name that"},
		},
	})
}

func TestWildcardInAHostsFile(t *testing.T) {
	runCases(t, readReservations, hostsFile, []readCase{{
		text: "192.0.2.1 fig *.apps.lab fig.lab",
		want: []string{"name fig 192.0.2.1", "name fig.lab 192.0.2.1"}, warnings: []string{"f:1: a name that"},
	}})
}

func TestFilesThatDnsmasqGoesOnWithout(t *testing.T) {
	for _, option := range []string{"addn-hosts", "hostsdir", "dhcp-hostsfile", "dhcp-hostsdir"} {
		runCases(t, readReservations, dnsmasqConfig, []readCase{{
			name: option, text: lines(option+"=gone", "dhcp-host="+mac1),
			want: []string{"host " + mac1}, warnings: []string{"f:1: " + option + ` is set, but "gone" does not exist`},
		}})
	}
	_, err := readReservations(newMemFS(files{"f": "conf-dir=gone"}), "f")
	wantError(t, err, "f:1: ", "gone")
}

// closedFS lets this user open no file whose name ends in "key".
type closedFS struct{ memFS }

func (c closedFS) Open(name string) (fs.File, error) {
	if strings.HasSuffix(name, "key") {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrPermission}
	}
	return c.memFS.Open(name)
}

func TestAClosedIncludeLeavesTheRest(t *testing.T) {
	const host = "host " + mac1
	kea := func(more string) string { return strings.Replace(includers[keaConfig].leaf, `"subnet4"`, more, 1) }
	for text, want := range map[string]string{
		lines(`include "key";`, includers[iscConfig].leaf):             host,
		lines("conf-file=key", "dhcp-host="+mac1):                      host,
		lines("conf-dir=dirkey", "dhcp-host="+mac1):                    host,
		lines("addn-hosts=key", "dhcp-host="+mac1):                     host,
		kea(`"lease-database": <?include "key"?>, "subnet4"`):          host,
		kea(`<?include "key"?>, "subnet4"`):                            host,
		lines("$ORIGIN lab.example.", "$INCLUDE key", "a A 192.0.2.1"): "name a.lab.example 192.0.2.1",
	} {
		got, err := readReservations(closedFS{newMemFS(files{"f": text, "key": "", "dirkey/a": ""})}, "f")
		wantRecords(t, got, err, want)
		if !errors.Is(got.Partial, fs.ErrPermission) || len(got.Warnings) != 1 {
			t.Errorf("%q: unreadable %v, warnings %q", text, got.Partial, got.Warnings)
		}
	}

	fsys := closedFS{newMemFS(files{"d/a": mac1, "d/key": "", "only/key": ""})}
	got, err := readReservations(fsys, "d")
	wantRecords(t, got, err, host)
	wantError(t, got.Partial, "d/key")
	for _, path := range []string{"d/key", "only"} {
		_, err = readReservations(fsys, path)
		wantError(t, err, "key: permission denied")
	}
}

func TestOptionsInNoFile(t *testing.T) {
	got, err := ParseDnsmasq("net", lines("no-ping", "addn-hosts=/etc/hosts", "address=/fig.lab/192.0.2.1",
		"address=/apps.lab/192.0.2.1", "dhcp-host="+mac1+",yam"))
	wantRecords(t, got, err, "host "+mac1+" name=yam", "name fig.lab 192.0.2.1")
	if len(got.Warnings) != 1 || !strings.HasPrefix(got.Warnings[0], "net:2: addn-hosts is not followed") {
		t.Errorf("warnings = %q", got.Warnings)
	}
}
