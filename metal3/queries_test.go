package metal3_test

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	. "github.com/nodevouch/nodevouch/metal3"
)

func whoAnswers(addr string) inventory.Query {
	return inventory.Query{Kind: inventory.WhoAnswers, Addr: netip.MustParseAddr(addr)}
}

func fresh(queries ...inventory.Query) inventory.QueryStatuses {
	statuses := inventory.QueryStatuses{}
	for _, q := range queries {
		statuses[q] = inventory.QueryStatus{Fresh: true}
	}
	return statuses
}

func TestAWriteWaitsForAFreshAnswer(t *testing.T) {
	for name, change := range map[string]func(*scene){
		"an addition": func(s *scene) {
			s.vm.Answers(static)
			s.LiveNode("worker-1", s.vm.UUID, static)
		},
		"a removal of inspection's": func(s *scene) {
			s.found("worker-1", static)
			s.vm.Off()
			s.VM("vm2", home).Answers(static)
		},
		"a removal of ours": func(s *scene) {
			s.wrote("worker-1", static)
			s.vm.Off()
			s.VM("vm2", home).Answers(static)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			oneBareMetalHost(s)
			change(s)
			query := whoAnswers(static)
			s.QueryStatuses = inventory.QueryStatuses{query: {}}
			if p := s.plan(); p.Outcome != Wait || !slices.Contains(p.Queries, query) {
				t.Fatalf("with an old answer, got %+v", p)
			}
			s.QueryStatuses = fresh(s.plan().Queries...)
			if !s.apply() {
				t.Fatalf("with a fresh answer, got %+v", s.plan())
			}
			s.QueryStatuses = inventory.QueryStatuses{query: {}}
			if p := s.plan(); p.Outcome == Write || len(p.Queries) > 0 {
				t.Errorf("once it is written, got %+v", p)
			}
		})
	}
}
