package publish

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/internal/snapshot/snapshottest"
)

func TestTheHistoryEndsOnlyWithItsCluster(t *testing.T) {
	for name, c := range map[string]struct {
		change func(r *reporter)
		isNew  bool
	}{
		"its CA or its address changes": {func(*reporter) {}, false},
		"so it does during a restart": {func(r *reporter) {
			r.stored()
			r.restart()
		}, false},
		"so it does during a restart in an outage": {func(r *reporter) {
			r.publish(r.Away("192.0.2.5"))
			r.stored()
			r.restart()
		}, false},
		"it is installed anew with the same names": {func(r *reporter) { r.Nodes[0].Created = r.Ago(0) }, true},
	} {
		snapshottest.Run(t, func(t *testing.T, in *snapshottest.Install) {
			r := newReporter(t, in)
			in.Register("a", in.Boot("lab_a", "a", "192.0.2.30", time.Hour).UUID, "192.0.2.30", time.Minute)
			in.File("csr-stranger", "stranger", 0)
			r.pass(0)
			in.CSRs, in.Identity = nil, "another"
			c.change(r)
			r.pass(time.Minute)

			hasLostTheStranger := len(r.stored().History) == 1
			_, err := os.Stat(filepath.Join(r.dir, previousFile))
			if hasLostTheStranger != c.isNew || (err == nil) != c.isNew {
				t.Errorf("%s: the history is %s, and the previous snapshot gives %v", name, r.outcomes(), err)
			}
		})
	}
}
