package doctor

import (
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/screen"
	"github.com/nodevouch/nodevouch/test/fixture"
)

func TestAGuestWithACauseIsOneFault(t *testing.T) {
	s := healthy()
	vm := s.VM("lab_worker_1", fixture.Home).Reserve("worker-1", "192.0.2.11")
	console := inventory.Console{
		WasSought: true, Path: "/log", Written: fixture.Now, Lines: []string{"No bootable device."},
	}
	s.activities = map[string]inventory.Activity{vm.UUID: {Console: console}}
	result := s.diagnose()
	text := result.Text(screen.Style{})
	if result.Faults != 1 || result.Warnings != 0 || !strings.Contains(text, "is stuck (NothingToBoot)") {
		t.Errorf("got:\n%s", text)
	}
}

func TestAStoppedNetworkIsOneFaultForAllItsGuests(t *testing.T) {
	s := healthy()
	s.Options.Networks, s.Network(fixture.Home).Active = []string{fixture.Home}, false
	result := s.diagnose()
	if text := result.Text(screen.Style{}); result.Faults != 1 || !strings.Contains(text, "network home is stopped") {
		t.Errorf("got:\n%s", text)
	}
}
