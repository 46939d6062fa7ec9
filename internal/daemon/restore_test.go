package daemon

import (
	"slices"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/test/fixture"
)

// restorable is a connector whose connection is a new one after each restore.
type restorable struct {
	*world
	restores int
}

func (w *world) restorable() *restorable {
	r := &restorable{world: w}
	w.daemon.newConnectors = func(config.Config, func()) connectors { return connectors{r, r} }
	return r
}

func (r *restorable) Connection() (*connection, error) {
	conn, err := r.world.Connection()
	r.quietly(func() { conn.reader = restoredReader{r.world, r.restores} })
	return conn, err
}

// restoredReader is equal only to a reader from between the same two restores.
type restoredReader struct {
	*world
	restores int
}

func TestAnObjectThatARestoreBringsBackIsWrittenAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		cluster := w.restorable()
		w.machine(w.VM("a", fixture.Home).Reserve("a", ip))
		w.start()
		for restores := range 2 * maxUndone {
			// Within one connection, the old version is only the cache's.
			w.change(func() {})
			w.wrote(0, 1+restores)
			w.change(func() { cluster.restores++ })
		}
	})
}

func TestACSRThatARestoreBringsBackIsApprovedAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		cluster := w.restorable()
		w.backlog(1)
		before := slices.Clone(w.pending)
		w.start()
		w.sent(0, 1, 1)
		w.change(func() {
			cluster.restores++
			w.pending = before
		})
		w.sent(time.Minute, 2, 1)
	})
}
