package dhcp

import "testing"

func TestOdhcpdLeases(t *testing.T) {
	const v4 = "# lan0 525400aa0001 ipv4 fig 2113557867 c0000201 32 192.0.2.1/32"
	const want = "lease 192.0.2.1 " + mac1 + " name=fig 2113557867"
	const v6 = "# lan0 00030001525400aa0001 1f - -1 a 128 2001:db8::a/128 fd00::a/128 "
	withHosts := lines("192.0.2.1\tfig.lan\tfig", v4)
	runCases(t, readLeases, odhcpdLeases, []readCase{
		{name: "IPv4", text: lines(v4), want: []string{want}},
		{name: "hosts lines", text: withHosts, want: []string{want}},
		{
			name: "MAC with colons", text: lines("# lan0 52:54:0:aa:0:1 ipv4 - -1 1 32 192.0.2.1/32"),
			want: []string{"lease 192.0.2.1 " + mac1 + " never"},
		},
		{
			name: "IPv6", text: lines(v6),
			want: []string{"lease 2001:db8::a id=" + duid1 + " never", "lease fd00::a id=" + duid1 + " never"},
		},
		{name: "delegated", text: lines("# lan0 00030001525400aa0001 1 - -1 4 62 2001:db8:0:4::/62")},
		{name: "ended", text: lines("# lan0 525400aa0001 ipv4 fig 0 1 32 192.0.2.1/32")},
		{name: "bad line", text: lines(v4, "# lan0"), want: []string{want}, warnings: []string{"f:2: not a lease"}},
		{name: "cut", text: v4 + "\n" + v4[:20], want: []string{want}, truncated: true, warnings: []string{"f:2: the last"}},
	})
	// The names in its hosts lines are the guests' own.
	fsys := newMemFS(files{"f": withHosts, "conf": "addn-hosts=f"})
	for _, path := range []string{"f", "conf"} {
		_, err := readReservations(fsys, path)
		wantError(t, err, odhcpdLeases, "--leases")
	}
}

func TestOpenBSDLeases(t *testing.T) {
	lease := func(extra string) string {
		return lines("lease 192.0.2.1 {", "starts 5 2026/12/25 11:24:22 UTC;", "ends 1 2036/12/22 11:24:22 UTC;",
			"hardware ethernet "+mac1+";", "uid 01:"+mac1+";", extra, "}")
	}
	runCases(t, readLeases, iscLeases, []readCase{
		{
			name: "no state", text: lease(`client-hostname "fig";`),
			want: []string{"lease 192.0.2.1 " + mac1 + " name=fig 2113557862"},
		},
		{name: "abandoned", text: lease("") + lease("abandoned;")},
	})
}
