package inventory_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	. "github.com/nodevouch/nodevouch/test/fixture"
)

func TestApprovedEntries(t *testing.T) {
	type entry = inventory.ApprovedEntry
	for name, c := range map[string]struct {
		owner, warning string
		build          func(vm VM) entry
	}{
		"by UUID": {"a_", "", func(vm VM) entry { return entry{Node: "w", UUID: vm.UUID, Domain: "renamed"} }},
		"by a physical MAC": {"02:00:00:00:00:09", "", func(VM) entry {
			return entry{Node: "w", MAC: "02:00:00:00:00:09"}
		}},
		"named by address": {"a_", "", func(vm VM) entry { return entry{Node: "192.0.2.80", UUID: vm.UUID} }},
		"a deleted domain's": {"b_", "has been deleted", func(VM) entry {
			return entry{Node: "w", UUID: "1", Domain: "a_"}
		}},
		"a cluster's name": {"", "no one host", func(vm VM) entry { return entry{Node: "api", UUID: vm.UUID} }},
		"no host":          {"b_", "names no domain", func(VM) entry { return entry{Node: "w"} }},
		"a later version": {"b_", "too new", func(vm VM) entry {
			return entry{Node: "w", UUID: vm.UUID, Err: errors.New("too new")}
		}},
	} {
		l := New()
		s := c.build(l.VM("a_", Home))
		l.VM("b_", Home).Lease("w", "192.0.2.10")
		l.Options.ApprovedEntries = []entry{s}
		inv := l.Join()
		var owner string
		for _, h := range inv.Lookup(s.Node, true) {
			owner += h.ID()
		}
		warnings := strings.Join(inv.Warnings(), "\n")
		if owner != c.owner || !strings.Contains(warnings, c.warning) || (warnings == "") != (c.warning == "") {
			t.Errorf("%s: the name is %q's, and the warnings are %q", name, owner, warnings)
		}
	}
}

func TestAnApprovedEntryResolvesToOneHostOfTheCluster(t *testing.T) {
	l := New()
	vm, far := l.VM("a_", Home), l.VM("far_", Other)
	twin := l.VM("twin_", Home)
	l.VM("clone_", Home).Domain().NICs[0].MAC = twin.MAC
	for want, asked := range map[string]inventory.ApprovedEntry{
		vm.UUID:           {MAC: vm.MAC},
		twin.UUID:         {Domain: "twin_"},
		"another network": {MAC: far.MAC},
		"2 domains have":  {MAC: twin.MAC},
		"no domain named": {Domain: "A_"},
	} {
		s, err := l.Join().ResolveEntry(asked)
		if err == nil && (s.UUID != want || s.MAC != "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %+v, %v; want %s", asked, s, err, want)
		}
	}
}

func TestAnApprovedEntryHoldsWhileItsHypervisorIsDown(t *testing.T) {
	l := New()
	l.More = []inventory.Records{{Source: "far", Kind: inventory.Hypervisor, Err: errors.New("gone")}}
	l.VM("b_", Home).Reserve("w", "192.0.2.10")
	l.Options.ApprovedEntries = []inventory.ApprovedEntry{{Node: "w", UUID: "1", Domain: "a_"}}
	if hosts := l.Join().Lookup("w", true); len(hosts) > 0 {
		t.Errorf("the name is %s's", hosts[0])
	}
}
