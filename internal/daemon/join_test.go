package daemon

import (
	"errors"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/approver"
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
