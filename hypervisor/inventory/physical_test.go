package inventory_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/nodevouch/nodevouch/hypervisor/files"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	. "github.com/nodevouch/nodevouch/test/fixture"
)

const (
	macA, macB = "52:54:00:00:00:0a", "52:54:00:00:00:0b"
	opaque     = "00:02:00:00:ab:11:01"
)

func duidOf(mac string) string { return "00:03:00:01:" + mac }

func lease(mac, duid, name, ip string, hours int) inventory.Lease {
	return inventory.Lease{
		MAC: mac, DUID: duid, Name: name, Addr: Addrs(ip)[0], Expiry: Now.Add(time.Duration(hours) * time.Hour),
	}
}

func reservation(mac, duid, name, ip string) inventory.Reservation {
	return inventory.Reservation{MAC: mac, DUID: duid, Name: name, Addr: Addrs(ip)[0]}
}

func TestFilesBesideLibvirt(t *testing.T) {
	runJoinCases(t, map[string]joinCase{
		"a lease joins a domain, but makes no host": {func(l *Lab) {
			l.LeaseFile(lease(l.VM("a_", Home).MAC, "", "w", "192.0.2.10", 1), lease(macA, "", "x", "192.0.2.11", 1))
		}, []string{"a_: w | 192.0.2.10"}},
		"a reservation makes one, unless it is a domain's": {func(l *Lab) {
			l.ReservationFile(reservation(macA, "", "w", "192.0.2.10"),
				reservation(l.VM("a_", Other).MAC, "", "x", "192.0.2.11"))
		}, []string{macA + ": w | 192.0.2.10"}},
		"so does a BareMetalHost, with all its cards": {func(l *Lab) {
			l.Cluster.BareMetalHosts = []inventory.BareMetalHost{{MACs: []string{"", strings.ToUpper(macA), macB}}}
			l.LeaseFile(lease(macB, "", "w", "192.0.2.10", 1))
		}, []string{macA + ": w | 192.0.2.10"}},
		"but not one that is a domain": {func(l *Lab) {
			l.Cluster.BareMetalHosts = []inventory.BareMetalHost{
				{MACs: []string{macA, l.VM("a_", Other).MAC}}, {MACs: []string{macB}, UUID: l.VM("b_", Other).UUID},
			}
		}, nil},
		"the newest lease of any source": {func(l *Lab) {
			l.LeaseFile(lease(l.VM("a_", Home).Lease("old", "192.0.2.10").MAC, "", "new", "192.0.2.11", 2))
		}, []string{"a_: new | 192.0.2.11 (192.0.2.10)"}},
		"a DUID joins by its MAC or UUID": {func(l *Lab) {
			a, b := l.VM("a_", Home), l.VM("b_", Home)
			l.LeaseFile(lease("", duidOf(a.MAC), "a", "2001:db8::a", 1),
				lease("", "00:04:"+strings.ReplaceAll(b.UUID, "-", ""), "b", "2001:db8::b", 1))
		}, []string{"a_: a | 2001:db8::a", "b_: b | 2001:db8::b"}},
		"but not beside a MAC": {func(l *Lab) {
			l.LeaseFile(lease(macA, duidOf(l.VM("a_", Home).MAC), "a", "2001:db8::a", 1))
		}, []string{"a_: |"}},
		"a forged DUID displaces nothing": {func(l *Lab) {
			a, b := l.VM("a_", Home).Lease("a", "2001:db8::a"), l.VM("b_", Home)
			l.LeaseFile(lease("", duidOf(a.MAC), "0evil", "2001:db8::1:1", 9), lease("", duidOf(b.MAC), "a", "2001:db8::a", 9))
		}, []string{"a_: a 0evil | 2001:db8::a 2001:db8::1:1", "b_: | !2001:db8::a !a"}},
		"a hosts file": {func(l *Lab) {
			l.VM("a", Home).Reserve("", "192.0.2.10")
			l.VM("b_", Home).Lease("registry", "192.0.2.11")
			file := l.ReservationFile()
			for name, ip := range map[string]string{
				"a": "127.0.1.1", "a.home.test": "192.0.2.80", "alias": "192.0.2.10", "registry": "192.0.2.90",
			} {
				file.DNS = append(file.DNS, inventory.DNSEntry{Name: name, Addr: Addrs(ip)[0]})
			}
		}, []string{"a: alias a | 192.0.2.80 192.0.2.10", "b_: | 192.0.2.11 !registry"}},
	})
}

func TestFilesWithoutLibvirt(t *testing.T) {
	cases := map[string]joinCase{
		"each client that holds a lease": {func(l *Lab) {
			l.LeaseFile(lease(macA, "", "a", "192.0.2.10", 1), lease("", duidOf(macA), "a", "2001:db8::a", 1),
				lease(macB, "", "gone", "192.0.2.11", -1), lease("", opaque, "c", "2001:db8::c", 1))
		}, []string{macA + ": a | 192.0.2.10 2001:db8::a", "MAC: c | 2001:db8::c"}},
		"a reservation with several cards": {func(l *Lab) {
			r := reservation(macA, "", "w", "192.0.2.10")
			r.OtherMACs = []string{macB}
			l.ReservationFile(r).DNSDomain = "Corp.test."
			l.LeaseFile(lease(macB, "", "w", "192.0.2.10", 1))
		}, []string{macA + ": w w.corp.test | 192.0.2.10"}},
		"one name, by MAC and by an opaque DUID": {func(l *Lab) {
			l.ReservationFile(reservation("", opaque, "w", "2001:db8::a"), reservation(macA, "", "w", "192.0.2.10"))
		}, []string{macA + ": w | 192.0.2.10 2001:db8::a"}},
		"and the DUID's lease": {func(l *Lab) {
			l.ReservationFile(reservation("", opaque, "w", "2001:db8::a"), reservation(macA, "", "w", "192.0.2.10"))
			l.LeaseFile(lease("", opaque, "w", "2001:db8::a", 1))
		}, []string{macA + ": w | 192.0.2.10 2001:db8::a"}},
		"a reservation by name is its leaseholder's": {func(l *Lab) {
			l.ReservationFile(reservation("", "", "w", "192.0.2.10"), reservation("", "", "w", "2001:db8::a"))
			l.LeaseFile(lease(macA, "", "w", "192.0.2.10", 1))
		}, []string{macA + ": w | 192.0.2.10"}},
		"and no machine by itself": {func(l *Lab) {
			l.ReservationFile(reservation("", "", "w", "192.0.2.10"))
		}, nil},
		"a reservation by client id holds once it is leased": {func(l *Lab) {
			l.ReservationFile(reservation("", "ff:ff:01", "w", "192.0.2.10"))
			l.LeaseFile(lease(macA, "", "w", "192.0.2.10", 1))
			l.Options.RequireReservation = true
		}, []string{macA + ": | !192.0.2.10 !w", "MAC: w | 192.0.2.10"}},
		"an opaque DUID joins by no other name": {func(l *Lab) {
			l.ReservationFile(reservation(macA, "", "in_valid", "192.0.2.10"), reservation("", opaque, "", "2001:db8::a"),
				reservation(macB, "", "w.a.test", "192.0.2.11"), reservation("", opaque+":02", "w.b.test", "2001:db8::b"))
		}, []string{
			macA + ": | 192.0.2.10 !in_valid", macB + ": w.a.test | 192.0.2.11", "MAC: | 2001:db8::a",
			"MAC: w.b.test | 2001:db8::b",
		}},
		"cards that one reservation ties together": {func(l *Lab) {
			r := reservation(macA, "", "w", "192.0.2.12")
			r.OtherMACs = []string{macB}
			l.ReservationFile(reservation(macA, "", "", "192.0.2.10"), reservation(macB, "", "", "192.0.2.11"), r)
		}, []string{macA + ": w | 192.0.2.10 192.0.2.12 192.0.2.11"}},
		"a DUID's lease replaces only that DUID's": {func(l *Lab) {
			l.LeaseFile(lease("", duidOf(macA), "old", "2001:db8::1", 1), lease("", duidOf(macA), "w", "2001:db8::2", 2),
				lease("", "00:01:00:01:00:00:00:00:"+macA, "", "2001:db8::3", 3))
		}, []string{macA + ": w | 2001:db8::3 2001:db8::2 (2001:db8::1)"}},
		"--only holds for each name that a guest chose": {func(l *Lab) {
			l.LeaseFile(lease(macA, "", "worker-9", "192.0.2.10", 1), lease(macA, "", "master-3", "2001:db8::a", 2))
			l.ReservationFile(reservation(macB, "", "", "192.0.2.11")).
				DNS = []inventory.DNSEntry{{Name: "worker-1", Addr: Addrs("192.0.2.11")[0]}}
			l.Options.Only = []string{"worker-*"}
		}, []string{macA + ": worker-9 | 192.0.2.10 2001:db8::a !master-3", macB + ": worker-1 | 192.0.2.11"}},
		"--only goes by the administrator's name first": {func(l *Lab) {
			l.ReservationFile(reservation(macA, "", "bastion", "192.0.2.10"))
			l.LeaseFile(lease(macA, "", "worker-9", "192.0.2.10", 1), lease(macB, "", "Worker-1", "192.0.2.11", 1))
			l.Options.Only = []string{"worker-*"}
		}, []string{macB + ": worker-1 | 192.0.2.11"}},
	}
	for name, c := range cases {
		cases[name] = joinCase{func(l *Lab) { l.Records = inventory.Records{Kind: inventory.Absent}; c.build(l) }, c.want}
	}
	runJoinCases(t, cases)
}

func TestPhysicalHostWhileASourceIsUnread(t *testing.T) {
	for want, spoil := range map[string]func(l *Lab){
		"libvirt does not answer: down": func(l *Lab) { l.Records.Err = errors.New("down") },
		"forbidden":                     func(l *Lab) { l.Cluster.BareMetalHostsErr = errors.New("forbidden") },
		"cut off":                       func(l *Lab) { l.More[0].Unsettled = errors.New("cut off") },
		"":                              func(*Lab) {},
	} {
		l := New()
		l.ReservationFile(reservation(macA, "", "w", "192.0.2.10"))
		spoil(l)
		if hosts := l.Join().Hosts(); len(hosts) != 1 || hosts[0].Unread != want {
			t.Errorf("got %+v, want one host with %q", hosts[0], want)
		}
	}
}

func TestVanishedLeaseHoldsUpOnlyItsOwnHost(t *testing.T) {
	l := New()
	l.Records = inventory.Records{Kind: inventory.Absent}
	l.LeaseFile(lease(macA, "", "a", "192.0.2.10", 1), lease(macB, "", "b", "192.0.2.11", 1)).Leases[0].Vanished = true
	hosts := l.Join().Hosts()
	if !strings.Contains(hosts[0].Unread, "has just gone") || hosts[1].Unread != "" || len(hosts[1].Names) != 1 {
		t.Errorf("got %+v and %+v", hosts[0], hosts[1])
	}
}

func TestSamplesGiveTheirHosts(t *testing.T) {
	answers, _ := filepath.Glob("../dhcp/testdata/*/want.json")
	if len(answers) == 0 {
		t.Fatal("no samples")
	}
	for _, answer := range answers {
		t.Run(filepath.Dir(answer), func(t *testing.T) {
			var sample struct {
				File  string
				Hosts []struct {
					MAC, Name string
					Addresses []string
				}
			}
			if content, err := os.ReadFile(answer); err != nil || json.Unmarshal(content, &sample) != nil {
				t.Fatal("cannot read", answer)
			}
			newFile := files.NewLeases
			if ext := filepath.Ext(sample.File); ext == ".conf" || ext == ".hostsfile" {
				newFile = files.NewReservations
			}
			records := newFile(filepath.Join(filepath.Dir(answer), sample.File)).Read(t.Context())
			// The samples were made on this day.
			inv := inventory.Join([]inventory.Records{records}, inventory.Options{EveryNetwork: true},
				inventory.Cluster{}, time.Date(2026, 12, 26, 0, 0, 0, 0, time.UTC))

			var got, want []string
			for _, h := range sample.Hosts {
				if strings.Contains(answer, "claimed-names") && h.Name == "master-0" {
					h.Name = "" // Two guests claim it.
				}
				want = append(want, fmt.Sprint(h.MAC, h.Addresses, h.Name))
			}
			for _, h := range inv.Hosts() {
				var addresses []string
				for _, a := range h.Addresses {
					addresses = append(addresses, a.Addr.String())
				}
				slices.Sort(addresses)
				got = append(got, fmt.Sprint(strings.Join(h.MACs, ","), addresses, append(h.Names, inventory.Name{})[0].Name))
			}
			slices.Sort(got)
			slices.Sort(want)
			if diff := cmp.Diff(want, got); diff != "" || len(inv.Problems()) > 0 {
				t.Error(inv.Problems(), diff)
			}
		})
	}
}

func BenchmarkJoin(b *testing.B) {
	for _, names := range []string{"distinct", "same"} {
		for _, n := range []int{5000, 50000} {
			b.Run(fmt.Sprint(names, "/", n), func(b *testing.B) {
				l := New()
				l.Records = inventory.Records{Kind: inventory.Absent}
				file := l.LeaseFile()
				for i := range n {
					name := map[string]string{"distinct": fmt.Sprint("host-", i), "same": "ubuntu"}[names]
					file.Leases = append(file.Leases, lease(fmt.Sprintf("52:54:00:00:%02x:%02x", i>>8, i&0xff), "",
						name, fmt.Sprintf("2001:db8::1:%x", i), 1))
				}
				b.ReportAllocs()
				for b.Loop() {
					if hosts := l.Join().Hosts(); len(hosts) != n {
						b.Fatal(len(hosts))
					}
				}
			})
		}
	}
}
