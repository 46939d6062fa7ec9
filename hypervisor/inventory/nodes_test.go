package inventory_test

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	. "github.com/nodevouch/nodevouch/test/fixture"
)

func TestRelation(t *testing.T) {
	const ip, strangeUUID = "192.0.2.10", "00000000-0000-4000-8000-000000000000"
	machineID := strings.Repeat("a", 32)
	link := func(l *Lab) { l.Cluster.Machines = []inventory.Machine{{Domain: "vm_", Node: "n"}} }
	unname := func(l *Lab) { l.Network(Home).Reservations[0].Name = "" }
	// Each case is about the Node n, and the domain vm_ that is reserved as w.
	for name, c := range map[string]struct {
		want  inventory.Relation
		build func(l *Lab, vm VM)
	}{
		"its UUID": {inventory.Is, func(l *Lab, vm VM) { unname(l); l.Node("n", vm.UUID) }},
		"byte-swapped": {inventory.Is, func(l *Lab, _ VM) {
			unname(l)
			l.Node("n", "00EFCDAB-0000-0040-8000-000000000001")
		}},
		"its hwuuid": {inventory.Is, func(l *Lab, vm VM) {
			unname(l)
			vm.Domain().HWUUID = strangeUUID
			l.Node("n", strangeUUID)
		}},
		"its Machine's link": {inventory.Is, func(l *Lab, _ VM) { unname(l); l.Node("n", strangeUUID); link(l) }},
		"its UUID and address, under another name than the reserved one": {inventory.MayBe, func(l *Lab, vm VM) {
			l.Node("n", vm.UUID, ip)
		}},
		"its link, under such a name": {inventory.MayBe, func(l *Lab, _ VM) { l.Node("n", strangeUUID); link(l) }},
		"a name and an address":       {inventory.Is, func(l *Lab, _ VM) { l.State("vm_=n"); l.Node("n", machineID, ip) }},
		"and another UUID": {inventory.MayBe, func(l *Lab, _ VM) {
			l.State("vm_=n")
			l.Node("n", strangeUUID, ip)
		}},
		"only a name": {inventory.MayBe, func(l *Lab, _ VM) {
			l.State("vm_=n")
			l.Node("n", machineID, "192.0.2.99")
		}},
		"only an address": {inventory.MayBe, func(l *Lab, _ VM) { l.Node("n", machineID, ip) }},
		"one that it claims in vain": {inventory.MayBe, func(l *Lab, vm VM) {
			vm.Lease("", "192.0.2.9")
			l.LiveNode("n", "", "192.0.2.9")
		}},
		"but as another host":         {inventory.IsNot, func(l *Lab, _ VM) { l.Node("n", l.VM("x_", Home).UUID, ip) }},
		"a link to another's Node":    {inventory.MayBe, func(l *Lab, _ VM) { l.Node("n", l.VM("x_", Home).UUID); link(l) }},
		"its UUID, beside a namesake": {inventory.MayBe, func(l *Lab, vm VM) { l.Node("n", vm.UUID); l.Node("w", vm.UUID) }},
		"its UUID, as one of two": {inventory.MayBe, func(l *Lab, vm VM) {
			unname(l)
			l.Node("n", vm.UUID)
			l.Node("m", vm.UUID)
		}},
		"the one of two with a name": {inventory.Is, func(l *Lab, vm VM) {
			l.State("vm_=n")
			l.Node("n", vm.UUID)
			l.Node("m", vm.UUID)
		}},
		"nothing in common": {inventory.IsNot, func(l *Lab, _ VM) { l.Node("n", machineID, "192.0.2.99") }},
		"a given name, where no address is known": {inventory.Is, func(l *Lab, _ VM) {
			l.Network(Home).Reservations = nil
			l.State("vm_=n")
			l.Node("n", machineID, "192.0.2.99")
		}},
	} {
		l := New()
		vm := l.VM("vm_", Home).Reserve("w", ip)
		c.build(l, vm)
		h, _ := l.Join().Domain(vm.UUID)
		if got := h.Relation("n"); got != c.want || (got == inventory.Is) != (h.Node != nil && h.Node.Name == "n") {
			t.Errorf("%s: got %d and the Node %v, want %d", name, got, h.Node, c.want)
		}
	}
}

func TestServers(t *testing.T) {
	const a, b, usb = "52:54:00:00:00:0a", "52:54:00:00:00:0b", "02:00:00:00:00:01"
	reserved := func(mac, name, ip string) inventory.Reservation {
		return inventory.Reservation{MAC: mac, Name: name, Addr: netip.MustParseAddr(ip)}
	}
	metal := func(l *Lab, reservations ...inventory.Reservation) {
		l.Records = inventory.Records{Kind: inventory.Absent}
		l.ReservationFile(reservations...)
	}
	runJoinCases(t, map[string]joinCase{
		"a MAC that two report joins nothing": {func(l *Lab) {
			metal(l, reserved(a, "a", "192.0.2.10"), reserved(b, "b", "192.0.2.11"), reserved(usb, "usb", "192.0.2.12"))
			l.LeaseFile(inventory.Lease{MAC: usb, Name: "bmc", Addr: Addrs("192.0.2.13")[0]})
			l.Cluster.BareMetalHosts = []inventory.BareMetalHost{{MACs: []string{a, usb}}, {MACs: []string{b, usb}}}
		}, []string{a + ": a | 192.0.2.10", b + ": b | 192.0.2.11"}},
		"a bond": {func(l *Lab) {
			metal(l, reserved(a, "w", "192.0.2.10"), reserved(b, "w.", "192.0.2.10"))
		}, []string{a + ": w | 192.0.2.10"}},
		"but not of two BareMetalHosts": {func(l *Lab) {
			metal(l, reserved(a, "w", "192.0.2.10"), reserved(b, "w", "192.0.2.10"))
			l.Cluster.BareMetalHosts = []inventory.BareMetalHost{{MACs: []string{a}}, {MACs: []string{b}}}
		}, []string{a + ": | !192.0.2.10 !w", b + ": | !192.0.2.10 !w"}},
		"another cluster's keeps its name and address from a guest": {func(l *Lab) {
			metal(l, reserved(a, "w", "192.0.2.10"))
			l.LeaseFile(inventory.Lease{MAC: b, Name: "w", Addr: Addrs("192.0.2.10")[0]})
			l.Cluster.BareMetalHosts = []inventory.BareMetalHost{{MACs: []string{a}, OtherCluster: "theirs"}}
		}, []string{b + ": | !192.0.2.10 !w"}},
	})
}

func TestALibvirtThatIsInstalledAndStopped(t *testing.T) {
	l := New()
	l.Records = inventory.Records{Source: "libvirt", Dormant: true, Err: errors.New("no socket")}
	l.State("52:54:00:00:00:0a=w")
	for listing, want := range map[bool]string{false: "1 0 true", true: "0 1 false"} {
		l.Options.EveryNetwork = listing
		inv := l.Join()
		if got := fmt.Sprint(len(inv.Problems()), len(inv.Warnings()), inv.Hosts()[0].Unread != ""); got != want {
			t.Errorf("as a listing (%t): got %s, want %s", listing, got, want)
		}
		if said := append(inv.Problems(), inv.Warnings()...)[0]; !strings.HasSuffix(said, "add --libvirt none") {
			t.Errorf("as a listing (%t): %q names no way out", listing, said)
		}
	}
}
