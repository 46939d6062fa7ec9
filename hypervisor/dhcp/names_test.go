package dhcp

import (
	"errors"
	"io/fs"
	"strings"
	"testing"
)

func TestZoneFile(t *testing.T) {
	const soa = " IN SOA ns admin ( 7 ; serial\n 1H 1H 1W 5M )"
	const origin, fig = "$ORIGIN lab.example.", "fig A 192.0.2.1"
	wantFig := []string{"name fig.lab.example 192.0.2.1"}
	reverse := lines("$ORIGIN 2.0.192.in-addr.arpa.", "@"+soa, "1 PTR fig.lab.example.", "b._dns-sd PTR x.")
	runCases(t, readReservations, zoneFile, []readCase{
		{
			name: "relative, repeated and absolute names",
			text: lines("; Ours", "$TTL 1D", origin, "@"+soa, "\tNS ns", "fig.k8s 60 IN A 192.0.2.1",
				"\tAAAA 2001:db8::1", "*.apps A 192.0.2.9", "www CNAME fig.k8s", "$ORIGIN b", "yam in a 192.0.2.2",
				"far.example. A 192.0.2.3"),
			want: []string{
				"name fig.k8s.lab.example 192.0.2.1", "name fig.k8s.lab.example 2001:db8::1",
				"name yam.b.lab.example 192.0.2.2", "name far.example 192.0.2.3",
			},
		},
		{name: "the SOA names the zone", text: lines("lab.example."+soa, fig), want: wantFig},
		{name: "only full names", text: "@" + soa + "\nfig.lab.example. A 192.0.2.1", want: wantFig},
		{name: "reverse", text: reverse, want: wantFig},
		{
			name: "reverse IPv6", want: []string{"name fig.lab.example 2001:db8::a"},
			text: lines("$ORIGIN 8.b.d.0.1.0.0.2.ip6.arpa.", "A"+strings.Repeat(".0", 23)+" PTR fig.lab.example."),
		},
		{
			name: "includes", text: lines(origin, `$INCLUDE "d/a" k8s ; nodes`, fig),
			others: files{"d/a": lines("$INCLUDE b"), "d/b": "yam A 192.0.2.2"},
			want:   append([]string{"name yam.k8s.lab.example 192.0.2.2"}, wantFig...),
		},
		{
			name: "generated", text: lines(origin, "$GENERATE 1-2 w$ A 192.0.2.$"),
			want: []string{"name w1.lab.example 192.0.2.1", "name w2.lab.example 192.0.2.2"},
		},
		{
			name: "names that a DHCP server added", want: wantFig,
			text: lines(origin, fig, "a A 192.0.2.2", ` TXT "31`+strings.Repeat("0f", 16)+`"`,
				"B DHCID AAEB", "b A 192.0.2.3"),
		},
		{name: "reverse with updates", text: reverse, others: files{"f.jnl": ""}, warnings: []string{"f:1: the zone"}},
	})
	for text, why := range map[string]string{
		lines("@"+soa, fig):                     `"$ORIGIN ZONE."`,
		lines("@"+soa, "1 PTR fig.example."):    `"$ORIGIN ZONE."`,
		lines(origin, fig, "yam A 192.0.2.300"): "line: 3",
		lines(origin, "$INCLUDE gone"):          fs.ErrNotExist.Error(),
		lines(origin, "$INCLUDE f"):             "too deeply nested",
	} {
		_, err := readReservations(newMemFS(files{"f": text}), "f")
		wantError(t, err, why)
	}
}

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
