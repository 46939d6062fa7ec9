package dhcp

import (
	"fmt"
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
		{
			name: "an unindented SOA",
			text: lines(origin, "@ SOA ns admin(", "7;serial", "1", "2", "3", "4)", fig), want: wantFig,
		},
		{name: "a bad name", text: lines(origin, fig, "y,am A 192.0.2.2"), want: wantFig, warnings: []string{"f:3: a name"}},
		{name: "CRLF", text: strings.ReplaceAll(lines(origin, "@"+soa, fig), "\n", "\r\n"), want: wantFig},
		{name: "text hides syntax", text: lines(origin, `a TXT "(;\"" b\;`, fig), want: wantFig},
		{name: "as BIND writes it", text: lines("$ORIGIN .", "lab.example"+soa, origin, fig), want: wantFig},
		{name: "not a hosts file", text: lines("$ORIGIN in-addr.arpa.", "1.2.0.192 IN PTR fig.lab.example."), want: wantFig},
		{
			name: "a PTR without its dot",
			text: reverse + "2 PTR yam.lab.example", want: wantFig, warnings: []string{"f:6: a PTR"},
		},
		{
			name: "aliases keep their order", text: lines(origin, fig, "etcd-0 A 192.0.2.1"),
			want: append(wantFig, "name etcd-0.lab.example 192.0.2.1"),
		},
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
		lines("@"+soa, fig):                        `"$ORIGIN ZONE."`,
		lines(origin, fig, "yam A 192.0.2.300"):    "f:3: the name or the value of the A record",
		lines("$ORIGIN lab.example", "@"+soa, fig): "lacks its final dot",
		lines(origin, "$INCLUDE gone"):             fs.ErrNotExist.Error(),
		lines(origin, "$INCLUDE f"):                "f:2: include cycle",
		lines(origin, "@ SOA ns admin ( 1 2", fig): "f:2: a parenthesis is never closed",
		lines(origin, `a TXT "b`, fig):             "f:2: a string lacks",
		lines(origin, fig, " yam A 192.0.2.2"):     "f:3: want a record",
		lines(origin, fig, "# yam is new"):         "f:3: want a record",
	} {
		_, err := readReservations(newMemFS(files{"f": text}), "f")
		wantError(t, err, why)
	}
}

func TestTheNameOfAZoneThatDoesNotStateIt(t *testing.T) {
	zone := func(server string, records ...string) string {
		return lines("$TTL 1h", "@ IN SOA "+server+" root ( 1 2 3 4 5 )", " IN NS "+server) + lines(records...)
	}
	const fig, dns = "fig IN A 192.0.2.1", "dns IN A 192.0.2.2"
	for name, c := range map[string]struct{ path, text, dnsDomains, want, warning, err string }{
		"its server's record":   {text: zone("dns.k1.lab.test.", fig, dns), want: "fig.k1.lab.test"},
		"in any case":           {text: zone("DNS.Lab.test.", fig, dns), want: "fig.lab.test"},
		"a server further down": {text: zone("dns.k1.lab.test.", fig, "dns.k1 A 192.0.2.2"), want: "fig.lab.test"},
		"an odd file name":      {path: "forward.zone.j2", text: zone("dns.lab.test.", fig, dns), want: "fig.lab.test"},
		"db.ZONE":               {path: "db.k1.lab.test", text: zone("dns.lab.test.", fig), want: "fig.k1.lab.test"},
		"ZONE.zone":             {path: "lab.test.zone", text: zone("lab.test.", fig), want: "fig.lab.test"},
		"only the file's name": {
			path: "lab.test.db", text: zone("dns", fig, dns), want: "fig.lab.test", warning: "only the file's name shows",
		},
		"--dns-domain":        {text: zone("dns", fig, dns), dnsDomains: "lab.test", want: "fig.lab.test"},
		"the records beat it": {text: zone("dns.a.test.", fig, dns), dnsDomains: "b.test", want: "fig.a.test"},
		"the file's name picks one": {
			path: "db.b.test", text: zone("dns", fig), dnsDomains: "a.test b.test", want: "fig.b.test",
		},
		"it settles a disagreement": {
			path: "db.k1.lab.test", text: zone("dns.lab.test.", fig, dns), dnsDomains: "k1.lab.test", want: "fig.k1.lab.test",
		},
		"only the zone's own record is relative": {
			text: zone("dns.lab.test.", "@ A 192.0.2.2", "*.apps A 192.0.2.2", "fig.lab.test. A 192.0.2.1"),
			want: "fig.lab.test",
		},
		"signs that disagree": {
			path: "db.k1.lab.test", text: zone("dns.lab.test.", fig, dns), err: "could be k1.lab.test. or lab.test.: put",
		},
		"two records of the server": {
			text: zone("dns.k1.lab.test.", dns, "dns.k1 A 192.0.2.2"), err: "could be k1.lab.test. or lab.test.",
		},
		"two --dns-domains":  {text: zone("dns", fig), dnsDomains: "a.test b.test", err: "could be a.test. or b.test."},
		"a server elsewhere": {text: zone("ns.provider.test.", fig), err: "nothing shows the name of its zone"},
	} {
		t.Run(name, func(t *testing.T) {
			if c.path == "" {
				c.path = "zonefile.db"
			}
			got, err := ReadReservations(writeFiles(t, files{c.path: c.text})+"/"+c.path, strings.Fields(c.dnsDomains)...)
			if c.err != "" {
				wantError(t, err, c.path, c.err, "$ORIGIN ZONE.", "--dns-domain")
				return
			}
			if err != nil || len(got.DNS) == 0 || got.DNS[0].Name != c.want {
				t.Errorf("got %v, %v; want %s first", got.DNS, err, c.want)
			}
			if said := strings.Join(got.Warnings, ""); !strings.Contains(said, c.warning) || c.warning == "" && said != "" {
				t.Errorf("warnings = %q, want %q", got.Warnings, c.warning)
			}
		})
	}
}

func TestAReverseZoneThatDoesNotStateItsName(t *testing.T) {
	const soa = "@ IN SOA dns.lab.test. root ( 1 2 3 4 5 )"
	const fig, yam = "name fig.lab.test 192.0.2.1", "name yam.lab.test 192.0.2.3"
	reverse, forward := lines(soa, "1 IN PTR fig.lab.test.", "3 IN PTR yam.lab.test."), "fig.lab.test. A 192.0.2.1"
	private := []string{"name fig.lab.test 192.168.7.1", "name yam.lab.test 192.168.7.3"}
	for name, c := range map[string]struct {
		files   files
		want    []string
		skipped bool
	}{
		"its file's name":      {files: files{"d/2.0.192.in-addr.arpa.zone": reverse}, want: []string{fig, yam}},
		"a later forward zone": {files: files{"d/a": reverse, "d/b": forward}, want: []string{fig, fig, yam}},
		"a private network":    {files: files{"d/db.192.168.7": reverse}, want: private},
		"written backwards":    {files: files{"d/7.168.192.rev": reverse}, want: private},
		"with a relative server": {
			files: files{"d/7.168.192.rev": reverse + lines("@ NS ns", "ns A 192.168.7.9")}, want: private,
		},
		"private both ways":   {files: files{"d/10.168.192.rev": reverse}, skipped: true},
		"nothing":             {files: files{"d/reverse.db": reverse}, skipped: true},
		"signs that disagree": {files: files{"d/db.10.1.1": reverse, "d/f": forward}, want: []string{fig}, skipped: true},
		"one record that agrees by chance": {
			files: files{"d/r": reverse + "4 PTR oak.lab.test.", "d/f": forward}, want: []string{fig}, skipped: true,
		},
		"one file for both directions": {
			files: files{"d/f": reverse + lines("dns A 192.0.2.2", "fig A 192.0.2.1")},
			want:  []string{"name dns.lab.test 192.0.2.2", fig, fig, yam},
		},
		"IPv6": {
			files: files{"d/a": lines(soa, "1.0.0.0.0.0 PTR fig.lab.test."), "d/b": "fig.lab.test. AAAA 2001:db8::1"},
			want:  []string{"name fig.lab.test 2001:db8::1", "name fig.lab.test 2001:db8::1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := readReservations(newMemFS(c.files), "d")
			wantRecords(t, got, err, c.want...)
			skipped := strings.Contains(fmt.Sprint(got.Warnings), "which network")
			if skipped != c.skipped || got.Partial != nil {
				t.Errorf("warnings %q, partial %v", got.Warnings, got.Partial)
			}
		})
	}
}

func TestAnIncludedZoneIsNotReadAgainFromItsDirectory(t *testing.T) {
	got, err := readReservations(newMemFS(files{
		"d/a.nodes.zone": "fig A 192.0.2.1",
		"d/main":         lines("lab.test. SOA dns root 1 2 3 4 5", "$INCLUDE a.nodes.zone k1"),
	}), "d")
	wantRecords(t, got, err, "name fig.k1.lab.test 192.0.2.1")
}

func TestGenerateCannotBlowUp(t *testing.T) {
	const origin = "$ORIGIN lab.test.\n"
	wide := strings.Repeat("${0,255} ", 100)
	for _, recordType := range []string{"TXT", "SPF", "CNAME", "NS", "DHCID", "TYPE65280"} {
		text := origin + strings.Repeat("$GENERATE 0-65535 w$ "+recordType+" "+wide+"\n", 100) + "fig A 192.0.2.1"
		wantRecords(t, mustRead(t, readReservations, text), nil, "name fig.lab.test 192.0.2.1")
	}
	for text, want := range map[string]string{
		"$GENERATE 0-999999999 w$ AAAA ::1":                          "than the limit of 100000",
		"$GENERATE 0-65535 w$ PTR " + strings.Repeat("${0,255}", 99): "f:2: want $GENERATE",
		"$GENERATE 0-65535 $$INCLUDE A b":                            "f:2: want $GENERATE",
		"$GENERATE 9-1 w$ A 192.0.2.$":                               "f:2: want $GENERATE",
	} {
		_, err := readReservations(newMemFS(files{"f": origin + text}), "f")
		wantError(t, err, want)
	}
}
