package dhcp

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func BenchmarkReadLeases(b *testing.B) {
	// A record's arguments are a MAC, an IPv4 address, an IPv6 address and a name.
	for _, f := range []struct{ name, start, record, between, end string }{
		{name: "dnsmasq", record: "2113557867 %[1]s %[2]s %[4]s 01:%[1]s\n"},
		{name: "libvirt", start: "[\n", between: ",\n", end: "\n]\n", record: `  {
    "ip-address": "%[2]s",
    "mac-address": "%[1]s",
    "hostname": "%[4]s",
    "client-id": "01:%[1]s",
    "expiry-time": 2113557865
  }`},
		{name: "isc4", record: `lease %[2]s {
  starts 5 2026/12/25 11:24:22;
  ends 1 2036/12/22 11:24:22;
  cltt 5 2026/12/25 11:24:22;
  binding state active;
  next binding state free;
  hardware ethernet %[1]s;
  uid "\001RT\000\252\000\003";
  client-hostname "%[4]s";
}
`},
		{name: "isc6", record: `ia-na 00:00:00:01:00:03:00:01:%[1]s {
  cltt 5 2026/12/25 11:20:14;
  iaaddr %[3]s {
    binding state active;
    preferred-life 315360000;
    max-life 315360000;
    ends 1 2036/12/22 11:20:14;
  }
}
`},
		{name: "kea4", start: lines(keaHeader4), record: "%[2]s,%[1]s,01:%[1]s,315360000,2113557863,1,0,0,%[4]s,0,\n"},
		{
			name: "kea6", start: lines(keaHeader6),
			record: "%[3]s,00:03:00:01:%[1]s,315360000,2113557865,1,315360000,0,1,128,0,0,%[4]s.,%[1]s,0,,1,2\n",
		},
	} {
		for _, n := range []int{5_000, 50_000} {
			b.Run(fmt.Sprintf("%s/%d", f.name, n), func(b *testing.B) {
				all := make([]string, n)
				for i := range all {
					all[i] = fmt.Sprintf(f.record, fmt.Sprintf("52:54:00:00:%02x:%02x", i>>8, i&0xff),
						fmt.Sprintf("10.0.%d.%d", i>>8, i&0xff), fmt.Sprintf("2001:db8::%x", i), fmt.Sprint("node-", i))
				}
				path := filepath.Join(writeFiles(b, files{"f": f.start + strings.Join(all, f.between) + f.end}), "f")
				b.ReportAllocs()
				for b.Loop() {
					if file, err := ReadLeases(path); err != nil || len(file.Leases) != n {
						b.Fatalf("%d leases, error %v", len(file.Leases), err)
					}
				}
			})
		}
	}
}
