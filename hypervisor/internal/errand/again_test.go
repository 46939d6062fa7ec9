package errand

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

func TestAQuestionThatWasCutShortIsPutInTheNextRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := New(func(context.Context, inventory.Query) (inventory.Result, error) {
			time.Sleep(time.Second)
			return inventory.Result{}, nil
		})
		r.Want([]Want{{}})
		for want, length := range []time.Duration{time.Second / 2, 2 * time.Second} {
			ctx, cancel := context.WithTimeout(t.Context(), length)
			r.Run(ctx, func() {})
			cancel()
			if got := r.Look(map[inventory.Query]inventory.QueryStatus{}); len(got) != want {
				t.Errorf("after a run of %s, got %d answers", length, len(got))
			}
		}
	})
}
