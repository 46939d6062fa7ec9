package dhcp

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// Each host is named for the first label of the domain that it must have.
func TestEachHostHasTheDomainInScope(t *testing.T) {
	host := func(name, body string) string {
		return fmt.Sprintf("host x { hardware ethernet %s; option host-name %q; %s }", mac1, name, body)
	}
	const subnet = "subnet 192.0.2.0 netmask 255.255.255.128 { "
	kea := func(name, rest string) string { return `{"duid": "01", "hostname": "` + name + `"` + rest + "}" }
	dnsmasq := func(rest string) string { return "dhcp-host=" + mac1 + "," + rest }
	for name, c := range map[string]struct{ text, fileDomain string }{
		"ISC scopes": {text: lines(`option domain-name "top.test";`,
			subnet+host("net", "")+`option domain-name "net.test"; }`,
			host("net", "fixed-address 192.0.2.127;"), host("top", "fixed-address 192.0.2.128;"), host("top", ""),
			`group { option domain-name "group.test";`+host("group", "fixed-address 192.0.2.1;")+"}",
			host("own", `fixed-address 192.0.2.2; option domain-name "own.test";`))},
		"ISC spellings": {fileDomain: "top.test", text: lines(`option domain-name = "top.test";`, host("top", ""),
			host("a", `supersede domain-name "A.test.";`), host("b", `option dhcp.domain-name "b.test c.test";`),
			subnet+`pool { default domain-name "pool.test";`+host("pool", "")+"} }")},
		"Kea": {text: `{"Dhcp4": {"reservations-global": true, "reservations": [` +
			kea("top", "") + "," + kea("net", `, "ip-address": "192.0.2.9"`) + `],
			"subnet4": [{"subnet": "192.0.2.0/24", "option-data": [{"code": 15, "data": "net.test"}],
			"reservations": [` + kea("net", "") + "," +
			kea("a", `, "option-data": [{"code": 15, "csv-format": false, "data": "612E74657374"}]`) + "," +
			kea("net", `, "option-data": [{"code": 15, "space": "vendor", "data": "b.test"}]`) + `]}],
			"ddns-qualifying-suffix": "top.test"}}`},
		"dnsmasq ranges": {text: lines("domain=net.test,192.0.2.0/25,local", "domain=top.test",
			"domain=few.test,192.0.2.200,192.0.2.209", dnsmasq("net,192.0.2.1"), dnsmasq("few,192.0.2.209"),
			dnsmasq("top,192.0.2.210"), dnsmasq("top"))},
		"dnsmasq tags": {fileDomain: "top.test", text: lines("domain=top.test",
			"dhcp-range=set:n,192.0.2.50,192.0.2.60,255.255.255.0", "dhcp-option=tag:n,option:domain-name,net.test",
			`dhcp-option-force=h,15,"own.test"`, dnsmasq("net,192.0.2.1"), dnsmasq("set:h,own,192.0.2.2"),
			dnsmasq("top,198.51.100.1"))},
		"dnsmasq option": {fileDomain: "top.test", text: lines("dhcp-option=15,top.test",
			"dhcp-option=vendor:x,15,a.test", "dhcp-option=55,15,b.test", dnsmasq("top"))},
	} {
		t.Run(name, func(t *testing.T) {
			file := mustRead(t, readReservations, c.text)
			if file.DNSDomain != c.fileDomain || len(file.Warnings) > 0 || len(file.Reservations) == 0 {
				t.Errorf("got %+v, want hosts and the domain %q", file, c.fileDomain)
			}
			for i, res := range file.Reservations {
				name, domain, _ := strings.Cut(res.Name, ".")
				if got := cmp.Or(domain, file.DNSDomain); got != name+".test" {
					t.Errorf("host %d, %s, has the domain %q", i, res.Name, got)
				}
			}
		})
	}
}

func TestDomainsOfRanges(t *testing.T) {
	file := mustRead(t, readReservations, `option domain-name "top.test";
		subnet 192.0.2.0 netmask 255.255.255.0 { pool { range 192.0.2.5 192.0.2.9; option domain-name "p.test"; } }
		subnet6 2001:db8::/112 { option domain-name "six.test"; }`)
	var got []string
	for _, d := range file.DNSRanges {
		got = append(got, fmt.Sprintln(d.Name, d.First, d.Last))
	}
	want := []string{
		"six.test 2001:db8:: 2001:db8::ffff\n", "p.test 192.0.2.5 192.0.2.9\n", "top.test 192.0.2.0 192.0.2.255\n",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
