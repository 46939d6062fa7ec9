package probe

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

func TestAHandshakeSettlesOnlyWithNoChangeAndNoGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var last lastResult
		for i, step := range []struct {
			after   time.Duration
			outcome inventory.Outcome
			want    bool
		}{
			{0, inventory.InternalError, false},
			{4 * time.Second, inventory.InternalError, false},
			{time.Second, inventory.InternalError, true},
			{time.Second, inventory.Refused, false},
			{time.Second, inventory.InternalError, false},
			{repeatInterval, inventory.InternalError, false},
			{5 * time.Second, inventory.InternalError, true},
		} {
			time.Sleep(step.after)
			result := inventory.Result{Handshake: &inventory.Handshake{Outcome: step.outcome}}
			last = last.next(inventory.Query{Kind: inventory.KubeletAt}, result, nil)
			if last.hasSettled() != step.want {
				t.Errorf("step %d: it has settled: %t, want %t", i, !step.want, step.want)
			}
		}
	})
}
