package metal3_test

import (
	"errors"
	"testing"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

func TestAnAliasIsNotWritten(t *testing.T) {
	const master = "master-0.home.test"
	with := func(change func(s *scene)) func(*scene) {
		return func(s *scene) {
			s.unnamed()
			s.vm.Domain().Name = "no_name"
			s.DNS(master, ip)
			s.DNS("etcd-0.home.test", ip)
			change(s)
		}
	}
	runCases(t, oneBareMetalHost, map[string]planCase{
		"into a blank": {"write: " + master + card(ip), with(func(*scene) {})},
		"for a CSR": {"write: " + master + card(ip), with(func(s *scene) {
			s.Vouched = []string{"etcd-0.home.test"}
		})},
		"and ours goes":  {"write: " + master + card(ip), with(func(s *scene) { s.wrote("etcd-0.home.test", ip) })},
		"a short one is": {"write: master-0" + card(ip), with(func(s *scene) { s.Vouched = []string{"master-0"} })},
		"so is a Node's": {"write: etcd-0.home.test" + card(ip), with(func(s *scene) {
			s.LiveNode("etcd-0.home.test", s.vm.UUID, ip)
		})},
	})
}

func TestOurNameGoesWithItsEvidence(t *testing.T) {
	lookup := inventory.Query{Kind: inventory.AddressesOf, Name: "old.home.test"}
	with := func(change func(s *scene)) func(*scene) {
		return func(s *scene) {
			s.unnamed()
			s.vm.Domain().Name = "no_name"
			s.wrote(lookup.Name, ip)
			change(s)
		}
	}
	runCases(t, oneBareMetalHost, map[string]planCase{
		"no record has it":      {"write:" + card(ip), with(func(*scene) {})},
		"on a host that is off": {"write:" + card(ip), with(func(s *scene) { s.vm.Off() })},
		"another is reserved": {"write: new" + card(ip), with(func(s *scene) {
			s.Network(home).Reservations[0].Name = "new"
		})},
		"the resolver has none": {"write:" + card(ip), with(func(s *scene) {
			s.Probes()
			s.QueryStatuses = fresh(lookup)
		})},

		"a lease still has it": {"leave:", with(func(s *scene) { s.vm.Lease("old", ip) })},
		"so does a silent Node": {"wait: not running", with(func(s *scene) {
			s.Node(lookup.Name, s.vm.Off().UUID, ip)
		})},
		"so does the resolver":            {"leave:", with(func(s *scene) { s.Resolves(lookup.Name, ip) })},
		"the resolver is yet to be asked": {"wait: being asked", with(func(s *scene) { s.Probes() })},
		"the resolver fails": {"leave:", with(func(s *scene) {
			s.Probes()
			s.QueryStatuses = inventory.QueryStatuses{lookup: {Failed: true, None: "timeout"}}
		})},
		"another source fails": {"leave:", with(func(s *scene) {
			s.More = []inventory.Records{{Err: errors.New("down")}}
		})},
	})
}
