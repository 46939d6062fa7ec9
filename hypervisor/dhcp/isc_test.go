package dhcp

import "testing"

func TestISCLeases(t *testing.T) {
	lease := func(body string) string {
		return "lease 192.0.2.1 { binding state active; hardware ethernet " + mac1 + "; " + body + " }\n"
	}
	want := func(rest string) []string { return []string{"lease 192.0.2.1 " + mac1 + " " + rest} }
	const iaaddr = " { binding state active; ends never; }"
	const host = "host a { dynamic; hardware ethernet " + mac1 + "; fixed-address 192.0.2.1; "
	runCases(t, readLeases, iscLeases, []readCase{
		{name: "only a header", text: sample(t, "isc4-fixed-address/dhcpd.leases")},
		{name: "date in UTC", text: lease("ends 1 2036/12/22 11:24:22;"), want: want("2113557862")},
		{name: "epoch", text: lease("ends epoch 2113557862; # Mon }\n"), want: want("2113557862")},
		{name: "expired is kept", text: lease("ends epoch 0;"), want: want("0")},
		{name: "no ends", text: lease("")},
		{name: "no state", text: "lease 192.0.2.1 { ends never; next binding state active; }"},
		{
			name: "other states", text: lease("ends never; next binding state free; rewind binding state free;"),
			want: want("never"),
		},
		{
			name: "nested blocks", text: lease("ends never; on expiry { if a { binding state free; } }"),
			want: want("never"),
		},
		{name: "last wins", text: lease(`ends never; client-hostname "a";`) + lease("ends epoch 5;"), want: want("5")},
		{name: "abandoned", text: lease("ends never;") + "lease 192.0.2.1 { ends never; binding state abandoned; }"},
		{
			name: "unfinished last record", text: lease("ends never;") + "lease 192.0.2.1 { binding state free;",
			want: want("never"),
		},
		{
			name: "a name cannot forge",
			text: lease(`ends never; uid "\"; } #\\"; client-hostname "x;}host b{#\101\"";`),
			want: want(`name=x;}host b{#A" never`),
		},
		{
			name: "a newline cannot forge",
			text: lease("ends never; set a = \"\n}\n" + lease("ends epoch 5;") + "\";"), want: want("never"),
		},
		{
			name: "no MAC", text: `lease 192.0.2.1 { binding state active; ends never; hardware infiniband 1:2;
				uid "\001RT\000\252\000\001"; }
				lease 192.0.2.2 { binding state active; ends never; uid ff:0:0:0:1:0:2:ab; }`,
			want: []string{"lease 192.0.2.1 id=" + duid1 + " never", "lease 192.0.2.2 id=00:02:ab never"},
		},
		{
			name: "bad records",
			text: lease("ends 1 0001/01/01 00:00:00;") + "lease 192.0.2.2 {\n" + "lease x { }\n" +
				lease("ends never;"), want: want("never"),
			warnings: []string{"f:1: bad ends", "f:2: the record lacks", "f:3: bad address"},
		},
		{
			name: "IPv6",
			text: lines("ia-na 0:0:0:1:"+duid1+" { iaaddr 2001:db8::1"+iaaddr+" iaaddr 2001:db8::2"+iaaddr+" }",
				"ia-ta 0:0:0:1:"+duid1+" { iaaddr 2001:db8::3"+iaaddr+" }",
				"ia-pd 0:0:0:1:"+duid1+" { iaprefix 2001:db8:1::/56"+iaaddr+" }",
				`ia-na "abcd" { iaaddr 2001:db8::4`+iaaddr+" }",
				"ia-na 0:0:0:1:"+duid1+" { iaaddr 2001:db8::5"+iaaddr),
			want: []string{
				"lease 2001:db8::1 id=" + duid1 + " never", "lease 2001:db8::2 id=" + duid1 + " never",
				"lease 2001:db8::3 id=" + duid1 + " never temporary",
			},
			warnings: []string{"f:4: the key"},
		},
		{
			name: "OMAPI host", text: host + `supersede host-name = "n"; }`,
			want: []string{"host " + mac1 + " name=n 192.0.2.1"},
		},
		{name: "OMAPI host deleted", text: host + "}\nhost a { dynamic; deleted; }"},
		{name: "OMAPI host denied", text: host + "supersede server.allow-booting = 00; }"},
		{
			name: "OMAPI host added again", text: "host a { deleted; }\n" + host + "}",
			want: []string{"host " + mac1 + " 192.0.2.1"},
		},
	})
}

func TestISCConfig(t *testing.T) {
	host := func(label, body string) string {
		return "host " + label + " { hardware ethernet " + mac1 + "; " + body + " }\n"
	}
	const bare = "host " + mac1
	runCases(t, readReservations, iscConfig, []readCase{
		{
			name:   "no hosts",
			text:   `option domain-name "Lab.Example."; subnet6 2001:db8::/64 { range6 2001:db8::/120; }`,
			domain: "lab.example",
		},
		{
			name: "pools", want: []string{bare + " name=a", bare},
			text: "subnet 192.0.2.0 netmask 255.255.255.0 { pool { use-host-decl-names on; deny unknown-clients;" +
				host("a", "") + "} } subnet6 2001:db8::/64 { pool6 {" + host("b", "") + "} }",
		},
		{name: "a label is no name", text: host("a", ""), want: []string{bare}},
		{
			name: "scopes",
			text: "shared-network n { subnet 192.0.2.0 netmask 255.255.255.0 {" + host("a",
				"") + "group {" + host("b", "") + "use-host-decl-names off; }" +
				host(`"c"`, `option host-name "d";`) + "} USE-HOST-DECL-NAMES true; }" + host("e", ""),
			want: []string{bare + " name=a", bare, bare + " name=d", bare},
		},
		{
			name: "inherited host-name",
			text: `group { option host-name "g"; use-host-decl-names on;` + host("a", "") + "}",
			want: []string{bare + " name=g"},
		},
		{
			name: "computed host-name", text: host("a", `option host-name = concat("a", "b");`), want: []string{bare},
			warnings: []string{"f:1: a host-name"},
		},
		{
			name: "booting",
			text: host("a", "deny booting;") + "group { ignore booting;" + host("b", "") + host("c",
				"allow booting; fixed-address 192.0.2.3;") + "}", want: []string{bare + " 192.0.2.3"},
		},
		{
			name: "address list", text: host("a", "fixed-address 192.0.2.1,a.lab, 192.0.2.2, 192.0.2.300;"),
			want:     []string{bare + " name=a.lab", bare + " 192.0.2.1 192.0.2.2"},
			warnings: []string{"f:1: a fixed-address that"},
		},
		{
			name: "identifiers",
			text: lines(`host a { option dhcp-client-identifier 1:`+mac1+`; }`,
				`host b { option dhcp-client-identifier "ab"; }`,
				`host c { host-identifier option dhcp6.client-id `+duid1+
					`; fixed-address6 2001:db8::1; fixed-prefix6 2001:db8:1::/56; }`,
				`host d { host-identifier option x "a"; }`),
			want: []string{
				"host id=" + duid1, "host id=ff:ff:61:62", "host id=" + duid1 + " 2001:db8::1",
				"host id=ff:ff:78:3d:61",
			},
		},
		{
			name: "not one machine",
			text: lines(`host a { option host-name "a"; fixed-address 192.0.2.1; }`,
				"host b { hardware token-ring "+mac1+"; }", "if x {"+host("c", "")+"}"),
			warnings: []string{"f:2: the hardware address", "f:3: a host in a conditional", "f:1: the host has no"},
		},
		{
			name:   "includes share the scope",
			text:   `group { include "d/on"; include "d/a"; } group { include "d/on";` + host("b", "") + "}",
			others: files{"d/on": "use-host-decl-names on;", "d/a": `include "b";`, "d/b": host("a", "")},
			want:   []string{bare + " name=a", bare + " name=b"},
		},
		{name: "strings hide syntax", text: host("a", "filename \"}; # \\\" \n host\";"), want: []string{bare}},
		{
			name: "lost semicolon", text: host("a", "fixed-address 192.0.2.1") + "ping-check off\n" + host("b", ""),
			want: []string{bare}, warnings: []string{"f:1: the statement lacks", "f:2: the statement lacks"},
		},
		{
			name: "lost quote", text: host("a", "option host-name \"a;\n") + host("b", `option host-name "b";`),
			want: []string{bare + " name=b"}, warnings: []string{"f:1: the statement lacks"},
		},
		{
			name: "lost brace", text: "host a {\n" + host("b", ""), want: []string{bare}, truncated: true,
			warnings: []string{"f:1: the host lacks"},
		},
		{
			name: "cut", text: host("a", "") + "host b { hardware ethernet " + mac2 + ";", want: []string{bare},
			truncated: true, warnings: []string{"f:2: the file ends"},
		},
		{
			name: "cut include", text: `include "a";`, others: files{"a": "group {" + host("a", "")},
			want: []string{bare}, truncated: true, warnings: []string{"a:1: the file ends"},
		},
	})
}

func TestAnISCHostKeepsItsLabel(t *testing.T) {
	const body = " { dynamic; hardware ethernet " + mac1 + "; fixed-address 192.0.2.1, 192.0.2.2; }"
	fromLeases := mustRead(t, readLeases, "host kiwi"+body)
	fromConfig := mustRead(t, readReservations, `host "kiwi" { hardware ethernet `+mac1+"; }")
	all := append(fromLeases.Reservations, fromConfig.Reservations...)
	if len(all) != 3 {
		t.Fatalf("reservations = %v", all)
	}
	for _, res := range all {
		if res.Label != "kiwi" || res.Name != "" {
			t.Errorf("got %+v, want the label kiwi and no name", res)
		}
	}
}
