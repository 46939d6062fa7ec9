package dhcp

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestDnsmasqLeases(t *testing.T) {
	const good = "2113557867 " + mac1 + " 192.0.2.1 Node 01:" + mac1
	const want = "lease 192.0.2.1 " + mac1 + " name=Node 2113557867"
	runCases(t, readLeases, dnsmasqLeases, []readCase{
		{
			name: "infinite and nameless", text: lines("0 " + mac1 + " 192.0.2.1 * *"),
			want: []string{"lease 192.0.2.1 " + mac1 + " never"},
		},
		{name: "only the server's DUID", text: lines("duid " + duid1)},
		{
			name: "lines of 2.92", text: lines(good, "vendorclass 192.0.2.1 75:64", "agent-info 192.0.2.1 01:02"),
			want: []string{want},
		},
		{
			name: "IPv6", text: lines("0 7 2001:db8::1 a "+duid1, "0 T7 2001:db8::2 * "+duid1),
			want: []string{
				"lease 2001:db8::1 id=" + duid1 + " name=a never", "lease 2001:db8::2 id=" + duid1 + " never temporary",
			},
		},
		{
			name: "other hardware is known by its client id",
			text: lines("0 06-"+mac2+" 192.0.2.1 * 01:"+mac1, "0 20- 192.0.2.2 * ff:00:00:00:07:00:02:ab",
				"0 20- 192.0.2.3 * "+duid1),
			want: []string{
				"lease 192.0.2.1 id=" + duid1 + " never", "lease 192.0.2.2 id=00:02:ab never",
				"lease 192.0.2.3 id=ff:ff:" + duid1 + " never",
			},
		},
		{
			name: "mapped address", text: lines("0 " + mac1 + " ::ffff:192.0.2.1 * *"),
			want: []string{"lease 192.0.2.1 " + mac1 + " never"},
		},
		{
			name: "no clock", text: lines("3600 " + mac1 + " 192.0.2.1 * *"),
			want:     []string{"lease 192.0.2.1 " + mac1 + " 3600"},
			warnings: []string{"f:1: the expiry looks like a lease's length"},
		},
		{
			name: "cut in the client id", text: good + "\n0 " + mac2 + " 192.0.2.2 b 01:52", want: []string{want},
			truncated: true, warnings: []string{"f:2: the last line"},
		},
		{
			name: "bad lines",
			text: lines("junk", good, "0 "+mac2+" \x1b[2J b *", "0 "+mac2+" 192.0.2.2 b c *",
				"0 52:54 192.0.2.2 b *"), want: []string{want},
			warnings: []string{
				"f:1: want 5 fields", "f:3: bad address", "f:4: want 5 fields", "f:5: bad MAC",
			},
		},
	})
}

func TestDnsmasqHostEntries(t *testing.T) {
	for _, c := range []struct{ entry, want, warning string }{
		{entry: "12h,a,set:x,192.0.2.1," + mac1, want: "host " + mac1 + " name=a 192.0.2.1"},
		{entry: mac1 + "," + mac2 + ",a,3600", want: "host " + mac1 + " " + mac2 + " name=a"},
		{entry: "1-" + mac1 + `,"a",,1w`, want: "host " + mac1 + " name=a"},
		{entry: "a,192.0.2.1", want: "host name=a 192.0.2.1"},
		{entry: mac1 + ",id:*,net:x,id", want: "host " + mac1 + " name=id"},
		{entry: "id:01:" + mac1 + ",192.0.2.1", want: "host id=" + duid1 + " 192.0.2.1"},
		{entry: "id:ff:00:00:00:01:" + duid1 + ",a", want: "host id=" + duid1 + " name=a"},
		{entry: "id:" + duid1 + ",[2001:db8::1]", want: "host id=" + duid1 + " 2001:db8::1"},
		{entry: "id:" + duid1 + ",192.0.2.1", want: "host id=ff:ff:" + duid1 + " 192.0.2.1"},
		{entry: "id:abc,a", want: "host id=ff:ff:61:62:63 name=a"},
		{entry: "a,[2001:db8::4/127]", want: "host name=a 2001:db8::4 2001:db8::5"},
		{entry: mac1 + ",[2001:db8::/64]", want: "host " + mac1, warning: "an IPv6 block wider"},
		{entry: mac1 + ",[::11],192.0.2.1", want: "host " + mac1 + " 192.0.2.1", warning: "a bare IPv6 suffix"},
		{entry: mac1 + ",a,ignore"},
		{entry: "*:*:*:*:*:*,ignore"},
		{entry: "52:54:00:*:*:*,a,192.0.2.1", warning: "a MAC with wildcards"},
		{entry: "06-" + mac1 + ",a,192.0.2.1", warning: "a hardware address is not"},
		{entry: "52-54-00-aa-00,192.0.2.1", warning: "a hardware address is not"},
		{entry: "5254.00aa.0001,192.0.2.1", warning: "a hardware address is not"},
		{entry: mac1 + ",tag:x,a", warning: "the entry holds only"},
		{entry: mac1 + ",192.0.2.300", warning: "field 2 is not"},
		{entry: mac1 + ",a,b", warning: "field 3 is a second name"},
		{entry: mac1 + ",192.0.2.1,192.0.2.2", warning: "field 3 is a second IPv4"},
		{entry: mac1 + ",[2001:db8::5/126]", warning: "field 2 is not the start"},
		{entry: "id:0g:01,a", warning: "the client id"},
		{entry: "192.0.2.1", warning: "the entry has no MAC"},
		{entry: "a,infinite", warning: "the entry has a name, but"},
	} {
		rc := readCase{name: c.entry, text: "dhcp-host=" + c.entry}
		if c.want != "" {
			rc.want = []string{c.want}
		}
		if c.warning != "" {
			rc.warnings = []string{"f:1: " + c.warning}
		}
		runCases(t, readReservations, dnsmasqConfig, []readCase{rc})
	}
}

func TestDnsmasqConfig(t *testing.T) {
	host := func(name string) string { return "dhcp-host=" + mac1 + "," + name }
	want := func(names ...string) (hosts []string) {
		for _, name := range names {
			hosts = append(hosts, "host "+mac1+" name="+name)
		}
		return hosts
	}
	suffix := "dhcp-host=" + mac1 + ",[::11]"
	runCases(t, readReservations, dnsmasqConfig, []readCase{
		{name: "no reservations", text: lines("user=nobody", "bind-dynamic", "conf-file=")},
		{
			name:   "one domain",
			text:   lines("domain=Lab.Example.,192.0.2.0/24,local", "domain=lab.example", "domain=#"),
			domain: "lab.example",
		},
		{name: "two domains", text: lines("domain=a.example", "domain=b.example")},
		{
			name: "host-record", text: lines("host-record=a,b.lab,192.0.2.1,2001:db8::1,60", "host-record=c"),
			want: []string{
				"name a 192.0.2.1", "name a 2001:db8::1", "name b.lab 192.0.2.1", "name b.lab 2001:db8::1",
			},
			warnings: []string{"f:2: host-record needs"},
		},
		{
			name: "relative includes", text: "conf-file=d/a",
			others: files{"d/a": "conf-file=b", "d/b": host("b"), "b": host("wrong")}, want: want("b"),
		},
		{
			name: "a file is read once", text: lines("conf-file=a", "conf-file=./a"), others: files{"a": host("a")},
			want: want("a"),
		},
		{
			name: "conf-dir with excluded suffixes", text: "conf-dir=/d,.bak,.old", want: want("a", "b"),
			others: files{
				"d/a": host("a"), "d/b.conf": host("b"), "d/c.bak": host("c"), "d/.e": host("e"), "d/f~": host("f"),
				"d/#g#": host("g"), "d/sub/h": host("h"),
			},
		},
		{
			name: "conf-dir with a wanted suffix", text: "conf-dir=d/,*.conf",
			others: files{"d/a": host("a"), "d/b.conf": host("b")}, want: want("b"),
		},
		{
			name: "hosts in other files",
			text: lines("dhcp-hostsfile=a", "dhcp-hostsfile=d", "dhcp-hostsdir=e", "addn-hosts=h", "read-ethers"),
			others: files{
				"a": mac1 + ",a", "d/b": mac1 + ",b", "e/c": mac1 + ",c", "h": "192.0.2.1 h", "etc/ethers": mac1 + " e",
			},
			want: append(want("a", "b", "c", "e"), "name h 192.0.2.1"),
		},
		{name: "no ethers file", text: "read-ethers", warnings: []string{"f:1: read-ethers is set"}},
		{
			name: "a bad line in an include", text: "conf-file=a", others: files{"a": lines("What?", host("a"))},
			want: want("a"), warnings: []string{"a:1: not a dnsmasq option"},
		},
		{
			name: "suffix and range",
			text: lines(suffix, "dhcp-range=192.0.2.5,192.0.2.9",
				"dhcp-range=set:x,2001:db8::100,2001:db8::1ff,64,3600"),
			want: []string{"host " + mac1 + " 2001:db8::11"},
		},
		{
			name: "suffix and two ranges",
			text: lines(suffix, "dhcp-range=2001:db8::,static", "dhcp-range=2001:db8:1::,static"),
			want: []string{"host " + mac1}, warnings: []string{"f:1: a bare"},
		},
		{
			name: "suffix and constructor", text: lines(suffix, "dhcp-range=::1,::ff,constructor:br0"),
			want: []string{"host " + mac1}, warnings: []string{"f:1: a bare"},
		},
	})
}

func TestHostsAndEthers(t *testing.T) {
	runCases(t, readReservations, hostsFile, []readCase{{
		name:     "hosts",
		text:     lines("192.0.2.1 a b#c", "fe80::1%eth0 d", "::ffff:192.0.2.2 e", "192.0.2.300 f", "192.0.2.3"),
		want:     []string{"name a 192.0.2.1", "name b 192.0.2.1", "name d fe80::1", "name e 192.0.2.2"},
		warnings: []string{"f:4: the first field", "f:5: want an address"},
	}})
	runCases(t, readReservations, ethersFile, []readCase{{
		name: "ethers", text: lines("52:54:0:AA:0:1 a", mac2+" 192.0.2.2", "52:54:00:aa:00 c"),
		want:     []string{"host " + mac1 + " name=a", "host " + mac2 + " 192.0.2.2"},
		warnings: []string{"f:3: the first field"},
	}})
}

func TestPathsCoverIncludes(t *testing.T) {
	got,
		err := readReservations(newMemFS(files{"f": lines("conf-dir=d", "read-ethers"), "d/a": "addn-hosts=../h",
		"h": ""}), "f")
	wantRecords(t, got, err)
	if diff := cmp.Diff([]string{"f", "d", "d/a", "h", "/etc/ethers"}, got.Paths); diff != "" {
		t.Errorf("paths (-want +got):\n%s", diff)
	}
}
