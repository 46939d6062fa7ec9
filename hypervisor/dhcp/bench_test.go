package dhcp

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// layout writes a file of any size. A record's arguments are a MAC, an IPv4 address, an IPv6 address and a name.
type layout struct{ name, start, record, between, end string }

func (l layout) text(n int) string {
	all := make([]string, n)
	for i := range all {
		high, mid, low := i>>16, i>>8&0xff, i&0xff
		all[i] = fmt.Sprintf(l.record, fmt.Sprintf("52:54:00:%02x:%02x:%02x", high, mid, low),
			fmt.Sprintf("10.%d.%d.%d", high, mid, low), fmt.Sprintf("2001:db8::%x:%x", high, i&0xffff),
			fmt.Sprint("node-", i))
	}
	return l.start + strings.Join(all, l.between) + l.end
}

var leaseLayouts = []layout{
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
}

var reservationLayouts = []layout{
	{name: "dnsmasq.conf", record: "dhcp-host=%[1]s,%[2]s,%[4]s\n"},
	{name: "dhcpd.conf", record: "host %[4]s {\n  hardware ethernet %[1]s;\n  fixed-address %[2]s;\n}\n"},
	{
		name: "kea.conf", start: `{"Dhcp4": {"subnet4": [{"reservations": [`, between: ",\n", end: "]}]}}",
		record: `{"hw-address": "%[1]s", "ip-address": "%[2]s", "hostname": "%[4]s"}`,
	},
	{name: "hosts", record: "%[2]s %[4]s\n"},
	{name: "ethers", record: "%[1]s %[4]s\n"},
	{name: "zone", start: "$ORIGIN lab.example.\n", record: "%[4]s IN A %[2]s\n"},
}

func eachLayout(do func(layout, readFunc)) {
	for _, l := range leaseLayouts {
		do(l, readLeases)
	}
	for _, l := range reservationLayouts {
		do(l, readReservations)
	}
}

func BenchmarkRead(b *testing.B) {
	eachLayout(func(l layout, read readFunc) {
		for _, n := range []int{maxRecords / 10, maxRecords} {
			b.Run(fmt.Sprintf("%s/%d", l.name, n), func(b *testing.B) {
				path := filepath.Join(writeFiles(b, files{"f": l.text(n)}), "f")
				b.ReportAllocs()
				for b.Loop() {
					file, err := read(hostFS{}, path)
					if got := len(file.Leases) + len(file.Reservations) + len(file.DNS); err != nil || got != n {
						b.Fatalf("%d records, error %v", got, err)
					}
				}
			})
		}
	})
}
