package metal3_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/nodevouch/nodevouch/metal3"
)

func TestWhatIsReplacedIsKept(t *testing.T) {
	s := newScene()
	oneBareMetalHost(s)
	s.found("inspected", static)
	s.LiveNode("worker-1", s.vm.UUID, ip)
	s.apply()
	inspected := []Removal{
		{MachineAddress: addresses(static)[0], MAC: mac}, {MachineAddress: addresses("Hostname=inspected")[0]},
	}
	if got := s.metal().Removed; !slices.Equal(got, inspected) {
		t.Fatalf("got %+v", got)
	}

	// A guest that keeps changing its lease fills the list, but pushes out nothing of inspection's.
	s.Cluster.Nodes = nil
	for i := range 50 {
		s.Network(home).Leases = nil
		s.vm.Lease("", fmt.Sprint("192.0.2.", 100+i))
		s.apply()
	}
	got := s.metal().Removed
	last := Removal{MachineAddress: addresses("192.0.2.148")[0], MAC: mac, Ours: true}
	if len(got) != 32 || !slices.Equal(got[:2], inspected) || got[31] != last {
		t.Errorf("got %+v", got)
	}
}

func TestAMachineKeepsWhatIsRemovedToo(t *testing.T) {
	s := newScene()
	s.vm.Off()
	s.VM("vm2", home).Lease("", static)
	s.Machines = []Machine{{Name: "vm1", Addresses: addresses(static)}}
	s.apply()
	if got := s.machine().Removed; !slices.Equal(got, []Removal{{MachineAddress: addresses(static)[0]}}) {
		t.Errorf("got %+v", got)
	}
}

func TestAKeptValueIsNoLongerThanAName(t *testing.T) {
	s := newScene()
	oneBareMetalHost(s)
	s.found(strings.Repeat("é", 100_000), ip)
	s.LiveNode("worker-1", s.vm.UUID, ip)
	s.apply()
	if got := s.metal().Removed[0].Address; got != strings.Repeat("é", 253) {
		t.Errorf("got %d bytes", len(got))
	}
}
