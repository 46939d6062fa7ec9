package proof

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyANodesOwnCertificateGivesItsEnd(t *testing.T) {
	inWorld(t, func(w *world) {
		w.join("worker", "192.0.2.10", workers)
		w.join("shows-anothers", "192.0.2.11", masters)
		w.join("silent", "192.0.2.12", nil)
		w.start()
		time.Sleep(time.Minute)
		synctest.Wait()
		w.change(func() {})
		for node, want := range map[string]time.Time{"worker": workers.NotAfter, "shows-anothers": {}, "silent": {}} {
			if got := w.report.Nodes[node]; !got.CertificateEnd.Equal(want) {
				t.Errorf("%s: got %+v, want the end %s", node, got, want)
			}
		}
	})
}
