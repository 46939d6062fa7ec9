package hypervisor

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

type fakeSource struct {
	delay           atomic.Int64
	inFlight, reads atomic.Int32
}

func (*fakeSource) Close() {}

func (f *fakeSource) Read(ctx context.Context) inventory.Records {
	if f.inFlight.Add(1) > 1 {
		panic("two reads in flight")
	}
	defer f.inFlight.Add(-1)
	f.reads.Add(1)
	select {
	case <-time.After(time.Duration(f.delay.Load())):
		return inventory.Records{}
	case <-ctx.Done():
		return inventory.Records{Err: ctx.Err()}
	}
}

func TestASourceThatHangsHoldsUpOneReadOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hung, sound := &fakeSource{}, &fakeSource{}
		hung.delay.Store(int64(time.Hour))
		s := &Sources{all: []*reader{{source: hung}, {source: sound}}}
		defer s.Close()
		for range 3 {
			records, asked := s.Read(t.Context())
			if records[0].Err == nil || records[1].Err != nil || time.Since(asked) > failedSourceWait {
				t.Fatalf("got %+v, asked %s ago", records, time.Since(asked))
			}
		}

		// It comes back, but slower than a failed source is waited for.
		hung.delay.Store(int64(time.Second))
		time.Sleep(ReadTimeout)
		if records, _ := s.Read(t.Context()); records[0].Err == nil {
			t.Error("an answer that has not come was used")
		}
		time.Sleep(time.Minute)
		before := hung.reads.Load()
		if records, _ := s.Read(t.Context()); records[0].Err != nil || hung.reads.Load() != before+1 {
			t.Errorf("want a fresh answer, got %+v", records[0])
		}
	})
}

func TestAReadThatWasCutShortIsNoFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := &fakeSource{}
		slow.delay.Store(int64(2 * failedSourceWait))
		s := &Sources{all: []*reader{{source: slow}}}
		defer s.Close()
		ctx, cancel := context.WithTimeout(t.Context(), failedSourceWait)
		defer cancel()
		if records, _ := s.Read(ctx); records[0].Err == nil {
			t.Error("an answer that has not come was used")
		}
		if records, _ := s.Read(t.Context()); records[0].Err != nil {
			t.Errorf("the source was not waited for: %v", records[0].Err)
		}
	})
}

func TestCloseEndsAReadThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hung := &fakeSource{}
		hung.delay.Store(int64(time.Hour))
		s := &Sources{all: []*reader{{source: hung}}}
		s.Read(t.Context())
		s.Read(t.Context())
		began := time.Now()
		s.Close()
		if took := time.Since(began); took > 0 || hung.inFlight.Load() > 0 {
			t.Errorf("it took %s, and left %d reads", took, hung.inFlight.Load())
		}
	})
}

func TestOpen(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	uri := "qemu:///system?socket=" + missing
	s := Open(Settings{Libvirt: []string{uri, uri, "bad"}, Leases: []string{missing}, Reservations: []string{missing}})
	defer s.Close()
	records, _ := s.Read(t.Context())
	var kinds []inventory.SourceKind
	for _, r := range records {
		kinds = append(kinds, r.Kind)
		if r.Err == nil {
			t.Errorf("%s answered", r.Source)
		}
	}
	want := []inventory.SourceKind{
		inventory.Hypervisor, inventory.Hypervisor, inventory.LeaseFile, inventory.ReservationFile,
	}
	if !slices.Equal(kinds, want) {
		t.Errorf("got %v, want %v", kinds, want)
	}
}

func TestAFileRemembersItsLeasesThroughConfigure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const stays, goes = "0 52:54:00:00:00:01 192.0.2.1 a *\n", "0 52:54:00:00:00:02 192.0.2.2 b *\n"
		path := filepath.Join(t.TempDir(), "leases")
		s := &Sources{}
		defer s.Close()
		for _, text := range []string{stays + goes, stays} {
			if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
			s.Configure(Settings{Leases: []string{path}})
			records, _ := s.Read(t.Context())
			if len(records[0].Networks) != 1 || len(records[0].Networks[0].Leases) != 2 {
				t.Fatalf("want both leases, got %+v", records)
			}
		}
	})
}
