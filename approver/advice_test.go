package approver_test

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	. "github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// leaseToBond gives an address to a MAC that no domain has.
func (s *scene) leaseToBond(addr string) {
	network := s.Network(home)
	network.Leases = append(network.Leases, inventory.Lease{
		MAC: "02:00:00:00:00:01", Addr: netip.MustParseAddr(addr), Renewed: now, Expiry: now.Add(time.Hour),
	})
}

func TestTheFixSuitsTheGuest(t *testing.T) {
	for name, c := range map[string]struct {
		kind      Kind
		change    func(*scene)
		want, not string
	}{
		"it fell back to its image's name": {Client, func(s *scene) { s.ask("fedora") }, "hostnamectl", "approve"},
		"it leased that name, though another is reserved": {Client, func(s *scene) {
			s.Network(home).Leases[0].Name = "fedora"
			s.ask("fedora")
		}, "hostnamectl", "approve"},
		"it is named by its MAC": {Client, func(s *scene) {
			s.ask("node-" + strings.ReplaceAll(s.vm.MAC, ":", "-"))
		}, "--domain vm1", "DOMAIN"},
		"it is named by its MAC in one word": {Client, func(s *scene) {
			s.ask(strings.ReplaceAll(s.vm.MAC, ":", "") + ".home.test")
		}, "--domain vm1", "DOMAIN"},
		"it leased under another MAC": {Client, func(s *scene) {
			s.Records.Domains = s.Records.Domains[:1]
			s.VM("lab_bonded", home).Domain().Started = now.Add(-time.Minute)
			s.leaseToBond("192.0.2.77")
			s.ask("bonded")
		}, "approve bonded --domain lab_bonded", "wait for"},
		"it serves at an address that another MAC leased": {Serving, func(s *scene) {
			s.Network(home).Leases = nil
			s.leaseToBond("192.0.2.77")
			s.ask("worker-1", "worker-1", "192.0.2.77")
		}, "end that clash", "wait for"},
		"another guest leases its Node's name": {Serving, func(s *scene) {
			s.Options.RequireReservation = true
			s.Records = inventory.Records{Kind: inventory.Absent}
			s.LeaseFile(
				inventory.Lease{MAC: "02:00:00:00:00:01", Name: "guest", Addr: netip.MustParseAddr("192.0.2.77")},
				inventory.Lease{MAC: "02:00:00:00:00:02", Addr: netip.MustParseAddr("192.0.2.30")})
			s.live("guest", "", "192.0.2.30")
			s.ask("guest", "guest", "192.0.2.30")
		}, "another name", "02:00:00:00:00:01"},
		"its Node is one of two with that first label": {Serving, func(s *scene) {
			s.Options.RequireReservation = true
			s.Records = inventory.Records{Kind: inventory.Absent}
			s.LeaseFile(inventory.Lease{MAC: "02:00:00:00:00:01", Name: "guest", Addr: netip.MustParseAddr("192.0.2.77")})
			s.live("guest", "", "192.0.2.77")
			s.live("guest.home.test", "", "192.0.2.30")
			s.ask("guest", "guest", "192.0.2.77")
		}, "Node guest.home.test is alive", "02:00:00:00:00:01"},
		"it was reinstalled under another name, at its old static address": {Client, func(s *scene) {
			vm := s.VM("lab_static", home)
			vm.Answers("192.0.2.77")
			s.Node("old", "abcdef00-0000-4000-8000-000000000099", "192.0.2.77")
			s.Resolves("new.home.test", "192.0.2.77")
			s.ask("new")
		}, "kubectl delete node old", "approve"},
		"it was reinstalled in a new domain under its old name": {Client, func(s *scene) {
			s.VM("lab_static", home).Answers("192.0.2.77")
			s.Node("old", "abcdef00-0000-4000-8000-000000000099", "192.0.2.77")
			s.Resolves("old.home.test", "192.0.2.77")
			s.ask("old")
		}, "kubectl delete node old", "approve"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(c.kind)
			s.Options.ReadsApprovedEntries = true
			c.change(s)
			if v := s.judge(); !strings.Contains(v.Fix, c.want) || strings.Contains(v.Fix, c.not) {
				t.Errorf("want a fix with %q and without %q, got %+v", c.want, c.not, v)
			}
		})
	}
}
