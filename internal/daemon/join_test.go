package daemon

import (
	"errors"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/test/fixture"
)

func TestNothingPassesUntilTheBareMetalHostsHaveBeenReadOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		w.VM("a", fixture.Home)
		w.VM("b", fixture.Home)
		w.hostsErr = errors.New("down")
		w.start()
		w.file("a")
		w.waits("a", time.Minute, approver.StaleEvidence)
		w.change(func() { w.hostsErr = nil })
		w.passesWithin("a", time.Minute)

		w.change(func() { w.hostsErr = errors.New("down") })
		w.file("b")
		w.passesWithin("b", time.Minute)
	})
}

func TestANewManagementClusterMustBeReadOnceToo(t *testing.T) {
	inWorld(t, func(w *world) {
		w.VM("a", fixture.Home)
		w.start()
		w.quietly(func() { w.hostsErr = errors.New("down") })
		w.daemon.Reload(config.Config{Approve: true, MachinesKubeconfig: "management"})
		synctest.Wait()
		w.file("a")
		w.waits("a", time.Minute, approver.StaleEvidence)
		w.change(func() { w.hostsErr = nil })
		w.passesWithin("a", time.Minute)
	})
}

func TestBareMetalHostsKeepTheirLastAnswerWhileAnotherKindWasNeverRead(t *testing.T) {
	forbidden, down := errors.New("forbidden"), errors.New("down")
	hosts := []inventory.BareMetalHost{{Name: "spare"}}
	now := joinInput{cluster: inventory.Cluster{BareMetalHostsErr: down, MachinesErr: down}, objectsErr: down}
	for kind, machinesErr := range map[string]error{"HardwareData": nil, "Machines": forbidden} {
		last := joinInput{cluster: inventory.Cluster{BareMetalHosts: hosts, MachinesErr: machinesErr}, objectsErr: forbidden}
		if _, replaced := last.withLastAnswers(last); replaced {
			t.Errorf("%s: it has a last answer, though it never answered", kind)
		}
		if got, replaced := now.withLastAnswers(last); !replaced || !reflect.DeepEqual(got, last) {
			t.Errorf("%s: the last answer is %+v", kind, got)
		}
	}
}
